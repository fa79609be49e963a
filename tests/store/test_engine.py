import gc
import sqlite3
from pathlib import Path

import pytest

from a2atap.query.sources import CALLS
from a2atap.store.read.engine import sqlalchemy_connection
from a2atap.store.read.recording import Recording
from support.recordings import DB, record
from support.traffic import send, task


def test_open_recordings_share_statements_and_not_rows():
    paths = {"one": Path("one.db"), "two": Path("two.db")}
    for text, path in paths.items():
        record(send(task("COMPLETED"), text), db=path)
    with Recording.open(paths["one"]) as one:
        with Recording.open(paths["two"]) as two:
            assert [row["text"] for each in (one, two) for row in each.rows(CALLS)] == ["one", "two"]
        assert [row["text"] for row in one.rows(CALLS)] == ["one"]


def test_a_row_still_loads_after_its_recording_is_garbage():
    record(send(task("COMPLETED"), "hello"))
    (row,) = Recording.open(DB).rows(CALLS)
    gc.collect()
    assert row["request"]["message"]["parts"] == [{"text": "hello"}]


def test_closing_the_connection_closes_the_database():
    db = sqlite3.connect(":memory:")
    sqlalchemy_connection(db).close()
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        db.execute("SELECT 1")
