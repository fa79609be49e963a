import contextlib
import gzip
import sqlite3
import threading
import tracemalloc

from a2atap.analysis.tracker import Tracker
from a2atap.model.runs import RunConfig
from a2atap.store.read.recording import Recording
from a2atap.store.write import ingest, recorder
from a2atap.store.write.writer import Writer
from support.recordings import DB, Session, Warnings, on_disk, rows
from support.traffic import JSON, send, task
from support.waiting import wait_for

STEP = send(task("COMPLETED", "x"))


@contextlib.contextmanager
def locked():
    with contextlib.closing(sqlite3.connect(DB, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        yield


def start():
    warnings = Warnings()
    return Session(recorder.Recorder(DB, RunConfig("record"), warnings)), warnings


def run_status():
    with Recording.open(DB) as opened:
        return opened.runs[0].status


def test_calls_wait_out_a_locked_file():
    session, warnings = start()
    with locked():
        session.play(STEP, STEP)
        wait_for(lambda: session.recorder.is_stalled, "the write to fail")
        session.play(STEP)
        wait_for(lambda: run_status() == "incomplete", "the recorder to report the loss")
    wait_for(lambda: run_status() == "recording", "the retry")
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
    monkeypatch.setattr(ingest, "_LAST_LOCK_WAIT_MILLISECONDS", 10)
    session, _ = start()
    with locked():
        session.play(STEP, STEP)
        assert session.recorder.close() == 2
    assert run_status() == "incomplete"


def test_an_internal_error_loses_one_call_and_quotes_no_traffic(monkeypatch):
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


@contextlib.contextmanager
def disk_that_hangs(monkeypatch):
    """Blocks writes until the block ends. Yields a list of the size of each commit."""
    gate, sizes, real = threading.Event(), [], Writer.write

    def write(self, changes, fingerprints):
        sizes.append(sum(len(decoded.frame.data) for decoded in changes.decoded_frames))
        gate.wait(30)
        real(self, changes, fingerprints)

    monkeypatch.setattr(Writer, "write", write)
    try:
        yield sizes
    finally:
        gate.set()


def test_a_slow_disk_holds_no_more_than_the_backlog_and_the_loss_shows_at_once(monkeypatch):
    monkeypatch.setattr(recorder, "BACKLOG_BYTES", 2**20)
    session, warnings = start()
    with disk_that_hangs(monkeypatch) as commits:
        session.play(STEP)
        wait_for(lambda: commits, "the write to begin")
        tracemalloc.start()
        for _ in range(500):
            session.play(send(task("COMPLETED", "x" * 100_000)))
        kept, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert kept < 2 * 2**20
    wait_for(lambda: run_status() == "incomplete", "the recorder to report the loss")
    assert "fallen too far behind" in warnings[0]
    assert session.recorder.close() == 501 - rows("calls", "ended").count("ok") > 480


def test_a_compressed_backlog_is_unpacked_a_part_at_a_time(monkeypatch):
    monkeypatch.setattr(recorder, "_BYTES_PER_COMMIT", 250_000)
    packed = gzip.compress(send(task("COMPLETED", "x" * 100_000)).reply_bytes)
    session, _ = start()
    with disk_that_hangs(monkeypatch) as commits:
        session.play(STEP)
        wait_for(lambda: commits, "the write to begin")
        session.play(*[send(packed, reply_headers=JSON | {"Content-Encoding": "gzip"})] * 20)
    assert session.recorder.close() == 0 and max(commits) < 400_000 < sum(commits)


def test_a_credential_that_passes_while_the_file_is_locked_is_still_learnt():
    session, _ = start()
    with locked():
        session.play(STEP)
        wait_for(lambda: session.recorder.is_stalled, "the write to fail")
        session.recorder.learn_secrets((("Authorization", "Bearer model-key-123"),))
        session.play(send(task("COMPLETED"), "use model-key-123"))
    assert session.recorder.close() == 0 and b"model-key-123" not in on_disk()
