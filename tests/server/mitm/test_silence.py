"""Calls may be silent for hours. The tap's clocks are put forward, which sets off any timer in it or in mitmproxy."""

import contextlib
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from a2a import types as t
from a2a.types.a2a_pb2_grpc import A2AServiceStub

from support.cli import Tap, forward
from support.recordings import rows
from support.replaying import cassette_of
from support.sockets.network import ask, private_tls, through
from support.sockets.raw_grpc import channel, said, serving
from support.sockets.scripted import begin, call, scripted
from support.traffic import JSON, lifecycle, send, stream, task
from support.waiting import wait_for

CLOCKS = """
import signal, time

ahead = 0

def skip(*_):
    global ahead
    ahead += 12 * 3600
    open("skipped", "w").close()

for name in ("time", "monotonic"):
    setattr(time, name, lambda real=getattr(time, name): real() + ahead)
signal.signal(signal.SIGUSR1, skip)
"""


def skip_12_hours(tap):
    tap.process.send_signal(signal.SIGUSR1)
    wait_for(Path("skipped").exists, "the clocks")
    Path("skipped").unlink()
    with socket.create_connection(("127.0.0.1", urlsplit(tap.url or tap.proxy).port)):  # wakes the loop
        time.sleep(0.2)


@pytest.mark.parametrize("route", ["listener", "rewrite", "proxy"])
def test_a_stream_and_a_blocking_call_outlast_half_a_day(route):
    gate, (first, *rest) = threading.Event(), lifecycle("a")
    steps = [stream([first, gate, *rest]), send(task("COMPLETED", id="t2"))]
    steps[1].chunks.insert(0, gate)
    steps[1].reply_headers = JSON | {"Content-Length": str(len(steps[1].reply_bytes))}
    with scripted(*steps, tls=private_tls()) as peer, contextlib.ExitStack() as stack:
        flags = {"listener": [], "rewrite": ["--rewrite", "delay=1ms"]}
        words = forward(peer=peer.url) + flags[route] if route in flags else []
        tap = stack.enter_context(Tap("record", *words, "--upstream-ca", "ca.pem", prelude=CLOCKS))
        client = tap.proxy and stack.enter_context(through(tap, timeout=15))
        pool, replies = stack.enter_context(ThreadPoolExecutor()), []
        for step in steps:
            replies.append(
                pool.submit(lambda s: ask(client, peer.url, s).content if client else call(tap.url, s), step)
            )
            wait_for(lambda: len(peer.received) == len(replies), "the request")
        wait_for(lambda: rows("events"), "the first event")
        skip_12_hours(tap)
        gate.set()
        assert [reply.result() for reply in replies] == [step.reply_bytes for step in steps]
    assert [(ended, seconds // 3600) for ended, seconds in rows("calls", "ended", "duration")] == [("ok", 12)] * 2


def test_so_does_grpc():
    gate, event = threading.Event(), t.StreamResponse(task=t.Task(id="t1"))

    def tell(request, context):
        yield event.SerializeToString()
        gate.wait(30)
        yield event.SerializeToString()

    def answer(request, context):
        gate.wait(30)
        yield t.SendMessageResponse(task=event.task).SerializeToString()

    with serving(SendStreamingMessage=tell, SendMessage=answer) as peer:
        with Tap("record", *forward(peer=peer.url), prelude=CLOCKS) as tap, channel(tap.url) as line:
            blocking = A2AServiceStub(line).SendMessage.future(said("a"))
            events = A2AServiceStub(line).SendStreamingMessage(said("b"), timeout=20)
            assert next(events) == event and wait_for(lambda: len(rows("calls")) == 2, "both calls")
            skip_12_hours(tap)
            gate.set()
            assert list(events) == [event] and blocking.result(20).task == event.task
    assert [(ended, seconds // 3600) for ended, seconds in rows("calls", "ended", "duration")] == [("ok", 12)] * 2


def test_so_does_a_replay():
    steps = [stream(lifecycle("a")[:1], "stream"), send(task("COMPLETED", id="t2"), "block")]
    cassette_of(*steps)
    with Tap("replay", "c.jsonl", "--rewrite", "delay=1200m", prelude=CLOCKS) as tap, ThreadPoolExecutor() as pool:
        replies = [pool.submit(begin, tap.url, step) for step in steps]
        wait_for(lambda: rows("calls", "ended") == ["open"] * 2, "both calls")
        skip_12_hours(tap)
        assert not any(reply.done() for reply in replies)
        skip_12_hours(tap)
        assert [b"TASK_STATE" in reply.result().read() for reply in replies] == [True, True]
    assert [(ended, seconds // 3600) for ended, seconds in rows("calls", "ended", "duration")] == [("ok", 24)] * 2
