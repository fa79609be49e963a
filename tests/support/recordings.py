"""Makes and reads recordings in this process, for tests that need no socket."""

import contextlib
import time
from pathlib import Path

from a2atap.model.runs import RunConfig
from a2atap.model.traffic import EndReason, Peer, Request
from a2atap.query.sources import SOURCES
from a2atap.store.read.recording import Recording
from a2atap.store.write.recorder import Recorder
from support.traffic import CUT

DB = Path("a2atap.db")


class Warnings(list):
    warn = list.append

    def saved(self, changes):
        pass

    def idle(self):
        pass


class Session:
    def __init__(self, recorder):
        self.recorder = recorder

    def ask(self, step, peer="peer"):
        """Starts a call and returns its CallWriter, for a test that interleaves several."""
        request = Request(
            step.method, f"http://{peer}{step.path}", tuple(step.request_headers.items()), step.request_bytes
        )
        call_writer = self.recorder.begin(peer, time.time(), request)
        if step.status:
            call_writer.head(step.status, tuple(step.reply_headers.items()))
        return call_writer

    def finish(self, call_writer, step):
        for chunk in step.chunks:
            if chunk is not CUT:
                call_writer.data(chunk)
        call_writer.end(EndReason.PEER_CLOSED if CUT in step.chunks or not step.status else EndReason.OK)

    def play(self, *steps, peer="peer"):
        for step in steps:
            self.finish(self.ask(step, peer), step)


@contextlib.contextmanager
def recording(*peers, db=DB, **setup):
    warnings = Warnings()
    named = tuple(Peer(name, f"http://{name}") for name in peers or ["peer"])
    recorder = Recorder(db, RunConfig("record", named, **setup), warnings)
    try:
        yield Session(recorder)
    finally:
        lost = recorder.close()
    assert (lost, warnings) == (0, [])


def record(*steps, **options):
    with recording(**options) as session:
        session.play(*steps)


def rows(source, *fields, db=DB, run="latest"):
    """Whole rows, or one field of each, or a tuple of several."""
    with Recording.open(db, run) as opened:
        found = list(opened.rows(SOURCES[source]))
        if len(fields) == 1:
            return [row[fields[0]] for row in found]
        return [tuple(row[field] for field in fields) if fields else dict(row) for row in found]


def on_disk():
    """Every byte in the current folder."""
    return b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
