"""Recorders and readers in processes of their own share one file."""

import contextlib
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from a2atap.store import migrations
from support.forking import warm_python
from support.recordings import DB, rows

TESTS = Path(__file__).parents[1]
ROUNDS, CALLS = 3, 25

START = f"""
import contextlib, sys, threading, time
sys.path.insert(0, {str(TESTS)!r})
from pathlib import Path
from a2atap.util.errors import BadInput
from a2atap.query.sources import SOURCES
from a2atap.store import schema
from a2atap.store.read.recording import Recording
from support.recordings import recording
from support.traffic import send, task

def files():
    while name := input("ready\\n"):
        yield Path(name)
"""
RECORDER = f"""
for db in files():
    with recording(db=db) as session:
        for n in range({CALLS}):
            session.play(send(task("COMPLETED", said := f"{{session.recorder.run}} {{n}}", id=f"t{{n}}"), said))
            session.recorder.when_saved((saved := threading.Event()).set)
            assert saved.wait(20)
"""
READER = f"""
for db in files():
    deadline, ours = time.monotonic() + 30, []
    while len(ours) < {2 * CALLS}:
        assert time.monotonic() < deadline
        try:
            with Recording.open(db, "all") as opened:
                assert {{run.status for run in opened.runs}} <= {{"recording", "finished"}}, opened.runs
                ours = [row for row in opened.rows(SOURCES["delegations"]) if row["peer"] == "peer" and row["state"]]
                assert all(row["text"] == row["reply"] for row in ours)
        except BadInput as error:
            assert "there is no recording" in str(error), error
        time.sleep(0.005)
"""


@pytest.fixture(scope="module")
def all_open():
    """Yields a function that has two recorders and two readers open a file at once, and waits for them to finish."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(subprocess.Popen([warm_python(), "-c", START + script], **pipes))
            for script in (RECORDER, READER) * 2
        ]

        def until_ready():
            assert [each.stdout.readline() for each in processes] == ["ready\n"] * len(processes)

        def go(db):
            for each in processes:
                print(db.resolve(), file=each.stdin)
            until_ready()

        for each in processes:
            stack.callback(each.kill)
        until_ready()
        yield go


@pytest.mark.parametrize("start", [None, "format-1.db"])
def test_two_recorders_and_two_readers_open_a_file_at_once(all_open, start):
    for db in (DB.with_stem(str(n)) for n in range(ROUNDS)):
        if start:
            shutil.copy(TESTS / "fixtures" / start, db)
        before = rows("calls", "id", "response", db=db, run="all") if start else []
        all_open(db)
        calls = rows("calls", "id", "response", db=db, run="all")
        assert calls[: len(before)] == before and len(dict(calls)) == len(before) + 2 * CALLS
        with contextlib.closing(sqlite3.connect(db)) as connection:
            assert migrations.format_of(connection) == migrations.current_format()
            for (run,) in connection.execute("SELECT id FROM runs ORDER BY id").fetchall()[-2:]:
                assert rows("delegations", "reply", db=db, run=run) == [f"{run} {n}" for n in range(CALLS)]
