"""The tap is killed or interrupted in the middle of traffic."""

import contextlib
import fcntl
import http.client
import itertools
import json
import os
import signal
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from support import forking
from support.cli import Tap, a2atap, command_line, forward
from support.recordings import DB, rows
from support.sockets.scripted import begin, call, scripted
from support.traffic import chunk, frames, lifecycle, result, send, stream, task
from support.waiting import wait_for

ENDINGS = ("length", "chunks", "close")
MOST_ROUNDS = 3000
SLEEPER = "import signal, time; signal.signal(2, signal.SIG_DFL); open('up', 'w'); time.sleep(60)"


class Busy(BaseHTTPRequestHandler):
    """A message's first word says how its reply is to end. A stream goes on until its client leaves."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        said = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["params"]["message"]["parts"][0]["text"]
        body, self.close_connection = result({"task": task("COMPLETED", said, id=said)}), True
        write, head = self.wfile.write, b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
        with contextlib.suppress(OSError):
            match said.split()[0]:
                case "length":
                    write(head + b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
                case "chunks":
                    write(head + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))
                case "close":
                    write(head + b"\r\n" + body)
                    time.sleep(0.05)
                case _:
                    write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
                    for n in range(MOST_ROUNDS):
                        write(*frames([chunk(f"{said} {n}", id=said, append=n > 0)]))
                        time.sleep(0.01)


@pytest.fixture
def busy_peer():
    with ThreadingHTTPServer(("127.0.0.1", 0), Busy) as server:
        server.socket.listen(64)
        server.handle_error = lambda *_: None  # half a request, from a tap that was killed
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def kill_under_load(peer):
    """Checks what must always hold. Returns how long before the kill the oldest lost event had reached its client."""
    answered, received_at = [], {}

    def ask(ending, client):
        with contextlib.suppress(OSError, http.client.HTTPException):
            for n in range(MOST_ROUNDS):
                if call(tap.url, send(b"", said := f"{ending} {client} {n}")):
                    answered.append(said)

    def listen(name):
        with contextlib.suppress(OSError, http.client.HTTPException), begin(tap.url, stream([], name)) as response:
            for n, _ in enumerate(line for line in response if line.endswith(b"}\n")):
                received_at[f"{name} {n}"] = time.monotonic()

    with ThreadPoolExecutor(9) as pool, Tap("record", *forward(peer=peer)) as tap:
        clients = [pool.submit(ask, *each) for each in itertools.product(ENDINGS, "ab")]
        clients += [pool.submit(listen, f"stream-{name}") for name in "abc"]
        wait_for(lambda: len(answered) > 100 and all(f"stream-{name} 50" in received_at for name in "abc"), "the load")
        killed_at = time.monotonic()
        tap.process.kill()
    assert [client.result() for client in clients] and {said.split()[0] for said in answered} == set(ENDINGS)
    with contextlib.closing(sqlite3.connect(DB)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    endings, replies = dict(rows("calls", "text", "ended")), set(rows("events", "text"))
    assert [said for said in answered if endings.get(said) != "ok" or said not in replies] == []
    assert [endings[f"stream-{name}"] for name in "abc"] == ["interrupted"] * 3
    assert set(endings.values()) == {"ok", "interrupted"}
    return killed_at - min([killed_at, *(at for text, at in received_at.items() if text not in replies)])


def test_a_kill_under_load_loses_no_answer_and_only_the_last_moment_of_a_stream(busy_peer):
    # The best of a few, since a busy machine can hold up any one.
    assert any(kill_under_load(busy_peer) <= 0.1 for _ in range(5))
    verdict = a2atap("assert", "some call")
    assert verdict.returncode == 1 and "was cut off" in verdict.stdout


@pytest.mark.parametrize("command", [[], ["--", sys.executable, "-c", SLEEPER]])
def test_ctrl_c_with_streams_open_leaves_nothing_behind(command, tmp_path):
    gate = threading.Event()
    silent, unread = stream([lifecycle()[0], gate]), stream([chunk("x" * 2**20)] * 12 + [gate])
    steps = [silent] * 10 + [unread]
    with scripted(*steps) as peer:
        with Tap("record", *forward(peer=peer.url), *command) as tap:
            responses = [begin(tap.url, step) for step in steps]
            wait_for(lambda: not command or (tmp_path / "up").exists(), "the command")
            children = psutil.Process(tap.process.pid).children(recursive=True)
            os.killpg(tap.process.pid, signal.SIGINT)
            assert tap.process.wait(10) == (130 if command else 0)  # the streams would last for 30 s
        gate.set()
    assert bool(children) == bool(command) and not any(child.is_running() for child in children)
    for response in responses:
        with response, pytest.raises((http.client.IncompleteRead, ConnectionError)):
            response.read()
    assert rows("calls", "ended") == ["interrupted"] * 11 and "Exception" not in tap.log
    assert [path.name for path in tmp_path.glob("a2atap.db*")] == ["a2atap.db"]


@pytest.mark.skipif(sys.platform != "linux", reason="it aims a signal at one thread")
@pytest.mark.parametrize("command, code", [([], 0), (["--", sys.executable, "-c", SLEEPER], 143)])
def test_an_idle_tap_does_not_sleep_through_a_signal(command, code, tmp_path):
    with scripted() as peer, Tap("record", *forward(peer=peer.url), *command) as tap:
        process = psutil.Process(tap.process.pid)
        wait_for(lambda: not command or (tmp_path / "up").exists(), "the command")
        time.sleep(0.2)  # for the event loop to fall asleep
        # The loop's wait is then not interrupted, just as when a signal comes the moment before it begins.
        os.kill(next(thread.id for thread in process.threads() if thread.id != process.pid), signal.SIGTERM)
        assert tap.process.wait(10) == code


@pytest.mark.skipif(sys.platform != "linux", reason="shrinks a pipe")
def test_a_tap_whose_output_nobody_reads_stores_on_and_ends(tmp_path):
    steps, (unread, pipe) = [send(task("COMPLETED", id=f"t{n}")) for n in range(100)], os.pipe()
    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
    with scripted(*steps) as peer, open(unread, "rb"), open(pipe, "wb"):  # noqa: PTH123
        words = command_line("record", *forward(peer=peer.url), "--listen", "0", "--ready-file", "ready.json")
        process = forking.start(words, stderr=pipe)
        try:
            wait_for((tmp_path / "ready.json").exists, "the ready file")
            url = json.loads((tmp_path / "ready.json").read_text())["peers"]["peer"]
            for step in steps:
                call(url, step)
            wait_for(lambda: len(rows("calls")) == 100, "every call to be stored")
            process.terminate()
            assert process.wait(20) == 0
        finally:
            process.kill()
