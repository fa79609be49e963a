import contextlib
import os
import shutil
import socket
import sqlite3
import stat
from pathlib import Path

import pytest

from a2atap.store import migrations, schema
from a2atap.store.read.tables import TABLES
from a2atap.store.runs import delete_runs
from a2atap.util.errors import BadInput, Unavailable
from support.captured.steps import ALL, chat, play
from support.cli import a2atap
from support.recordings import DB, on_disk, record, recording, rows
from support.traffic import Step, encode, message, send, task
from support.waiting import wait_for

STEP = send(task("COMPLETED", "x"))


def sql(statement, db=DB):
    with contextlib.closing(sqlite3.connect(db, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_a_recording_and_its_side_files_are_private_and_cleaned_up():
    DB.touch(0o644)
    with recording() as session:
        session.play(STEP)
        wait_for(lambda: rows("calls"), "the commit")
        assert {stat.S_IMODE(path.stat().st_mode) for path in Path().iterdir()} == {0o600}
    assert list(Path().iterdir()) == [DB]


def newer():
    record(STEP)
    sql("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    "make, says",
    [
        (lambda: DB.write_text("notes\n" * 100), "not an a2atap recording"),
        (lambda: sql("CREATE TABLE runs (x)"), "not an a2atap recording"),
        (newer, "from a newer a2atap"),
    ],
)
@pytest.mark.parametrize("use", [lambda: rows("calls"), record, lambda: delete_runs(DB, [1])])
def test_a_file_that_is_not_ours_is_refused_and_untouched(make, says, use):
    make()
    DB.chmod(0o644)
    before = on_disk(), DB.stat().st_mode
    with pytest.raises(BadInput, match=says):
        use()
    assert (on_disk(), DB.stat().st_mode) == before


def test_a_damaged_file_is_named():
    record(*[STEP] * 50)
    os.truncate(DB, DB.stat().st_size // 2)
    with pytest.raises(BadInput, match="is damaged"):
        rows("calls")


def test_a_missing_folder_is_named():
    with pytest.raises(Unavailable, match="cannot create"):
        record(db=Path("absent/x.db"))


def test_an_old_format_is_migrated_by_a_recorder_but_only_in_a_copy_by_a_reader(monkeypatch):
    record(STEP)
    released = migrations.current_format()
    monkeypatch.setattr(
        migrations, "STEPS", [*migrations.STEPS, lambda db: db.execute("UPDATE calls SET peer = 'new'")]
    )
    assert rows("calls", "peer") == ["new"]
    assert sql("SELECT peer, user_version FROM calls, pragma_user_version") == [("peer", released)]
    record()
    assert sql("SELECT peer, user_version FROM calls, pragma_user_version") == [("new", released + 1)]


def test_the_empty_events_of_a_format_2_recording_do_not_count_as_unreadable():
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "format-2-empty-event.db", DB)
    assert [(each["call"], each["kind"]) for each in rows("events")] == [
        *(("c1", kind) for kind in ("task", "status", "artifact", "status")),
        ("c2", "undecodable"),
    ]
    record()
    assert sql("SELECT count(*) FROM frames WHERE exchange = 1") == [(6,)]
    assert sql("SELECT first_event_at FROM calls") == sql("SELECT min(at) FROM events GROUP BY call")


def test_an_error_that_format_2_named_after_a_vendors_detail_gets_its_own_name():
    details = [{"reason": "QUOTA", "domain": "acme.test"}, {"reason": "TASK_NOT_FOUND", "domain": "a2a-protocol.org"}]
    failure = encode({"error": {"code": 404, "message": "no", "details": details}})
    record(Step({"message": message("hi")}, [failure], status=404, path="/message:send"), STEP)
    for table in ("calls", "delegations"):
        sql(f"UPDATE {table} SET error = 'QUOTA' WHERE error IS NOT NULL")
    for column in ("request_http_version", "reply_http_version", "kind", "held_until", "original_request"):
        sql(f"ALTER TABLE exchanges DROP COLUMN {column}")
    for added in (
        "TABLE model_calls",
        "TABLE tool_calls",
        "TABLE http_calls",
        "TABLE large_bodies",
        "INDEX ix_cards_peer",
    ):
        sql(f"DROP {added}")
    sql("PRAGMA user_version = 2")
    assert rows("calls", "error") == rows("delegations", "error") == ["TaskNotFound", None]


def test_a_failed_migration_leaves_the_file_as_it_was(monkeypatch):
    record(STEP)
    steps = [lambda db: db.execute("DELETE FROM calls"), lambda db: db.execute("nonsense")]
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, *steps])
    with pytest.raises(Unavailable):
        record()
    assert sql("SELECT count(*) FROM calls") == [(1,)]


def test_two_recorders_share_a_file_and_ids_stay_unique():
    with recording() as first, recording() as second:
        for n in range(30):
            (first, second)[n % 2].play(send(task("COMPLETED", str(n), id=f"t{n}"), str(n)))
    assert len(set(rows("calls", "id", run="all"))) == 30
    assert rows("delegations", "text", "reply", run=2) == [(str(n), str(n)) for n in range(1, 30, 2)]


def test_a_deleted_run_leaves_no_bytes_and_the_others_whole():
    record(send(task("COMPLETED", "gone-for-good")))
    record(STEP)
    kept = rows("calls")
    delete_runs(DB, [1])
    assert rows("calls", run="all") == kept and b"gone-for-good" not in on_disk()
    tables = [name for (name,) in sql("SELECT tbl_name FROM sqlite_master WHERE sql LIKE '%run INTEGER%'")]
    assert tables and [name for name in tables if sql(f"SELECT * FROM {name} WHERE run = 1")] == []


def test_a_live_or_unknown_run_is_not_deleted():
    record(STEP)
    with recording(), pytest.raises(BadInput, match="still being recorded"):
        delete_runs(DB, [1, 2])
    with pytest.raises(BadInput, match="no run 7"):
        delete_runs(DB, [1, 7])
    assert len(rows("calls", run=1)) == 1


def test_new_recordings_have_the_tables_of_the_models():
    kept = Path(schema.__file__).with_suffix(".sql")
    text = f"-- Made from schema.py by its test, with UPDATE_DOCS=1.\n{schema.as_sql()}"
    if os.environ.get("UPDATE_DOCS"):
        kept.write_text(text)
    assert kept.read_text() == text


def test_readers_have_the_columns_of_the_models():
    def types(tables):
        return {str(column): str(column.type) for table in tables.values() for column in table.columns}

    assert types(TABLES) == types(schema.TABLES)


@pytest.mark.parametrize("fixture", ["format-1.db", "format-2.db", "format-3.db", "format-4.db"])
def test_a_migrated_recording_has_the_tables_of_a_new_one_and_takes_captured_calls(fixture):
    def layout():
        columns = "SELECT m.name, c.name, c.type, c.[notnull] FROM sqlite_master m, pragma_table_info(m.name) c"
        indexes = "SELECT m.name, c.name, c.seqno FROM sqlite_master m, pragma_index_info(m.name) c"
        return set(sql(columns)), set(sql(indexes))

    record()
    new = layout()
    shutil.copy(Path(__file__).parents[1] / "fixtures" / fixture, DB)
    if fixture != "format-3.db":
        assert rows("model_calls") == [] and set(rows("delegations", "input_tokens")) == {None}
    with recording(capture=ALL) as session:
        play(session, "model", chat())
    assert layout() == new and rows("model_calls", "reply") == ["hello"]


def test_a_recording_of_format_4_keeps_its_large_request():
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "format-4.db", DB)
    record(send(task("COMPLETED"), "wide " * 300_000))
    texts = [request["message"]["parts"][0]["text"] for request in rows("calls", "request", run="all")]
    assert texts == ["long " * 8000, "wide " * 300_000]


def test_a_large_request_is_deleted_with_its_run():
    record(send(task("COMPLETED"), message("", parts=[{"data": "wide " * 8000}])))
    assert sql("SELECT length(body), length(data) > 40000 FROM exchanges, large_bodies") == [(0, 1)]
    delete_runs(DB, [1])
    assert b"wide " not in on_disk()


def test_a_recording_of_format_3_opens_whole():
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "format-3.db", DB)
    assert rows("delegations", "agent", "input_tokens") == [("Stationer", 12)]
    assert rows("model_calls", "reply", "parent") == [("Order paper", None), ("In stock", "d1")]
    assert rows("tool_calls", "reply") == ["1.10"] and len(rows("http_calls")) == 2


def test_a_tap_that_cannot_start_migrates_nothing():
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "format-3.db", DB)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert a2atap("mock", "--listen", taken.getsockname()[1]).returncode == 3
    assert sql("PRAGMA user_version") == [(3,)]


def test_a_recording_of_format_1_opens_whole():
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "format-1.db", DB)
    assert rows("delegations", "peer", "state", "turns")[1:] == [
        ("flights", "completed", 1),
        ("hotels", "completed", 2),
    ]
    assert rows("tasks", "text")[1] == "TP 1351 leaves 09:40, lands 12:20, €142."
    assert all(call["response"] for call in rows("calls")) and len(rows("cards")) == 3
    record(STEP)
    assert rows("delegations", "id") == ["d4"]
