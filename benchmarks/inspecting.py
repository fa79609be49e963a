"""The TUI in a pseudo-terminal: how soon it opens, and how soon it answers a key while events pour in."""

import contextlib
import fcntl
import json
import os
import pty
import select
import struct
import subprocess
import termios
import threading
import time
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

from a2atap.model.runs import RunConfig
from a2atap.model.traffic import EndReason, Request
from a2atap.store.write.ingest import IngestPipeline
from benchmarks import load
from benchmarks.asserting import make_run
from benchmarks.measure import Comparison, interleaved
from benchmarks.servers import tool

EVENTS_A_SECOND = 1000
EVENTS_A_STREAM = 20


class Terminal:
    def __init__(self, line):
        self._line = line

    def until(self, text):
        seen = b""
        while text.encode() not in seen:
            assert select.select([self._line], [], [], 60)[0], f"never saw {text}"
            seen = seen[-100:] + os.read(self._line, 2**16)

    def rest(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self._line], [], [], left)[0]:
                os.read(self._line, 2**16)

    def answer_time(self, key, text):
        began = time.perf_counter()
        os.write(self._line, key.encode())
        self.until(text)
        return time.perf_counter() - began


@contextlib.contextmanager
def tui(db):
    ours, its = pty.openpty()
    fcntl.ioctl(its, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    process = subprocess.Popen([tool("a2atap"), "tui", "--db", db], stdin=its, stdout=its, stderr=its)
    try:
        yield Terminal(ours)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(its)


def opening_time(db):
    began = time.perf_counter()
    with tui(db) as terminal:
        terminal.until("Conversation")
        return time.perf_counter() - began


def pour(ingest, is_on, is_over):
    """Streams, one after another, committed as often as a recorder would."""
    began, sent = time.monotonic(), 0
    for n in count():
        if is_over.is_set():
            return
        if not is_on.is_set():
            is_on.wait()
            began, sent = time.monotonic(), 0
        request = load.send_request(f"Find flight {n}") | {"method": "SendStreamingMessage"}
        ingest.begin(
            n, "flights", time.time(), Request("POST", "http://flights/", (), json.dumps(request).encode()), ()
        )
        ingest.head(n, time.time(), 200, (("Content-Type", "text/event-stream"),))
        artifact = {"artifactId": "a", "parts": [{"text": "word "}]}
        chunk = {"result": {"artifactUpdate": {"taskId": str(n), "artifact": artifact, "append": True}}}
        end = {"result": {"statusUpdate": {"taskId": str(n), "status": {"state": "TASK_STATE_COMPLETED"}}}}
        for event in [*[chunk] * (EVENTS_A_STREAM - 1), end]:
            ingest.data(n, time.time(), f"data: {json.dumps(event)}\n\n".encode())
        ingest.end(n, time.time(), EndReason.OK, None)
        if n % 2:
            ingest.commit()
        sent += EVENTS_A_STREAM
        time.sleep(max(began + sent / EVENTS_A_SECOND - time.monotonic(), 0))


@contextlib.contextmanager
def pouring(db):
    """Records a live run. Events pour in while the event that it yields is set."""
    ingest, is_on, is_over = IngestPipeline(db, RunConfig("record"), print), threading.Event(), threading.Event()
    is_on.set()
    thread = threading.Thread(target=pour, args=(ingest, is_on, is_over))
    thread.start()
    try:
        yield is_on
    finally:
        is_over.set()
        is_on.set()
        thread.join()
        ingest.close(lost=0)


def busy_and_idle(is_on, measure):
    def after(switch):
        switch()
        return measure()

    return interleaved(partial(after, is_on.set), partial(after, is_on.clear))


def key_time(terminal):
    times = []
    for key, text in [("2", "outcome"), ("1", "asked")] * 5:
        terminal.rest(0.37)
        times.append(terminal.answer_time(key, text))
    return median(times)


def key_times(db):
    with pouring(db) as is_on, tui(db) as terminal:
        terminal.until("Conversation")
        return busy_and_idle(is_on, partial(key_time, terminal))


def run():
    small, large = map(make_run, (10, 100_000))
    pairs = interleaved(partial(opening_time, large), partial(opening_time, small))
    yield Comparison("Opening the TUI, 100,000 calls", "10 calls", 2, pairs)
    yield Comparison("A key's answer in the TUI, at 1,000 events a second", "no events", 2, key_times(Path("live.db")))
