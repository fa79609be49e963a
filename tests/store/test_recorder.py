import contextlib
import sqlite3

from a2atap.analysis.tracker import Tracker
from a2atap.model.runs import Setup
from a2atap.store import intake, recorder
from a2atap.store.recording import Recording
from support.recordings import DB, Session, Warnings, rows
from support.traffic import send, task
from support.waiting import wait_for

STEP = send(task("COMPLETED", "x"))


@contextlib.contextmanager
def locked():
    with contextlib.closing(sqlite3.connect(DB, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        yield


def start():
    warnings = Warnings()
    return Session(recorder.Recorder(DB, Setup("record"), warnings)), warnings


def run_status():
    with Recording.open(DB) as opened:
        return opened.runs[0].status


def test_calls_wait_out_a_locked_file():
    session, warnings = start()
    with locked():
        session.play(STEP, STEP)
        wait_for(lambda: session.recorder.is_stalled, "the write to fail")
        session.play(STEP)
        assert run_status() == "recording"
    assert session.recorder.close() == 0
    assert len(rows("calls")) == 3 and "database is locked" in warnings[0] and run_status() == "finished"


def test_calls_past_the_backlog_are_counted_as_lost(monkeypatch):
    monkeypatch.setattr(recorder, "BACKLOG_BYTES", 10_000)
    session, _ = start()
    with locked():
        session.play(STEP)
        wait_for(lambda: session.recorder.is_stalled, "the write to fail")
        session.play(*[STEP] * 19)
    lost = session.recorder.close()
    assert lost > 0 and rows("calls", "ended").count("ok") == 20 - lost and run_status() == "incomplete"


def test_a_file_that_stays_locked_loses_the_calls_and_says_so(monkeypatch):
    monkeypatch.setattr(intake, "_LAST_LOCK_WAIT_MILLISECONDS", 10)
    session, _ = start()
    with locked():
        session.play(STEP, STEP)
        assert session.recorder.close() == 2
    assert run_status() == "interrupted"


def test_a_fault_of_ours_costs_one_call_and_quotes_no_traffic(monkeypatch):
    real = Tracker.frame

    def faulty(self, call, frame):
        if b"poison" in frame.data:
            raise KeyError(frame.data)
        real(self, call, frame)

    monkeypatch.setattr(Tracker, "frame", faulty)
    session, warnings = start()
    session.play(send(task("COMPLETED", "poison")), STEP)
    assert session.recorder.close() == 1
    assert rows("calls", "ended")[1] == "ok" and "KeyError" in warnings[0] and "poison" not in warnings[0]
