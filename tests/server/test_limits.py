"""Traffic past a limit passes byte for byte, and is stored truncated, with a finding."""

import gzip
import json
import sqlite3
import sys
import threading
import zlib
from contextlib import closing

import httpx
import psutil
import pytest

from a2atap.util.limits import BODY_BYTES
from support.cli import Tap, forward
from support.recordings import DB, rows
from support.sockets.scripted import begin, call, scripted
from support.traffic import JSON, Step, fetch_card, lifecycle, result, send, stream, task
from support.waiting import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps and measures another process")

MIB = 2**20
LOW_LIMIT = MIB
FILLER = b"0123456789abcde " * (LOW_LIMIT // 64 // 16)
DONE = result({"task": task("COMPLETED", "x")})
OPENING, CLOSING = result({"task": task("COMPLETED", "@")}).split(b"@")


def tap_with_a_low_limit(peer):
    """Passing the real limit takes seconds, so only the test of a bomb does that."""
    prelude = f"import a2atap.util.limits; a2atap.util.limits.BODY_BYTES = {LOW_LIMIT}"
    return Tap("record", *forward(peer=peer.url), fresh=True, prelude=prelude)


def cap(tap):
    """Lets the tap grow by 700 MiB at most."""
    import resource

    most = psutil.Process(tap.process.pid).memory_info().data + 700 * MIB
    resource.prlimit(tap.process.pid, resource.RLIMIT_DATA, (most, most))
    resource.prlimit(tap.process.pid, resource.RLIMIT_CPU, (60, 60))


def sql(statement):
    with closing(sqlite3.connect(DB)) as db:
        return db.execute(statement).fetchall()


def not_kept():
    return [(call, side) for rule, call, side in rows("findings", "rule", "call", "side") if rule == "http/not-kept"]


def bomb():
    """Returns compressed data that expands to 2 GiB."""
    return gzip.compress(OPENING) + gzip.compress(FILLER * 256) * 512


def test_an_event_past_the_limit_costs_only_itself():
    first, *rest = lifecycle("a")
    step = stream([first, b"data: " + OPENING, *[FILLER] * 65, CLOSING + b"\n\n", *rest])
    with scripted(step) as peer, tap_with_a_low_limit(peer) as tap:
        assert zlib.crc32(call(tap.url, step)) == zlib.crc32(step.reply_bytes)
    assert rows("events", "kind") == ["task", "undecodable", "status", "artifact", "status"]
    assert sql("SELECT max(length(data)) FROM frames") == [(LOW_LIMIT,)] and not_kept() == [("c1", "peer")]


def test_a_bomb_is_unpacked_no_further_than_the_limit():
    step = send(bomb(), reply_headers=JSON | {"Content-Encoding": "gzip"})
    with scripted(step, send(DONE)) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        cap(tap)
        assert call(tap.url, step) == step.reply_bytes and call(tap.url, send(DONE)) == DONE
    assert tap.code == 0 and rows("events", "kind") == ["undecodable", "task"]
    assert sql("SELECT max(length(data)) FROM frames") == [(BODY_BYTES,)] and not_kept() == [("c1", "peer")]


def test_a_reply_that_would_be_held_is_streamed_once_it_is_past_the_limit():
    gate, step = threading.Event(), fetch_card({})
    step.chunks = [b'{"name": "', *[FILLER] * 66, gate, b'"}']
    with scripted(step) as peer, tap_with_a_low_limit(peer) as tap:
        with begin(tap.url, step) as response:
            start = response.read(65 * len(FILLER))
            gate.set()
            assert zlib.crc32(start + response.read()) == zlib.crc32(step.reply_bytes)
    assert rows("calls", "ended") == ["ok"] and not_kept() == [("c1", "peer")]


def test_a_request_past_the_limit_is_sent_on_as_it_comes():
    opening, closing = send(DONE, "@").request_bytes.split(b"@")
    body = [opening, *[FILLER] * 66, closing]

    def upload():
        yield from body[:-1]
        wait_for(lambda: peer.asked, "the peer to hear of the request before its end")
        yield closing

    headers = send(DONE).request_headers | {"Content-Length": str(sum(map(len, body)))}
    with scripted(send(DONE)) as peer, tap_with_a_low_limit(peer) as tap:
        peer.asked = []
        peer.verify_request = lambda _, address: not peer.asked.append(address)
        assert httpx.post(tap.url, content=upload(), headers=headers, timeout=60, trust_env=False).content == DONE
    assert zlib.crc32(peer.received[0].body) == zlib.crc32(b"".join(body))
    assert sql("SELECT sum(length(data)), truncated, ended FROM exchanges, large_bodies") == [(LOW_LIMIT, 1, "ok")]
    assert not_kept() == [("c1", "client")]


def test_json_is_read_to_a_depth_of_200():
    def nested(document, depth, around):
        return document.replace(b'"@"', b"[" * (depth - around) + b"]" * (depth - around))

    reply, request = result({"task": task("COMPLETED", metadata={"x": "@"})}), send(DONE).request
    request = json.dumps(request | {"params": request["params"] | {"metadata": {"x": "@"}}}).encode()
    steps = [send(nested(reply, depth, 4)) for depth in (200, 201, 500_000)]
    steps += [Step(nested(request, depth, 3), [DONE]) for depth in (200, 201, 500_000)]
    with scripted(*steps) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        cap(tap)
        assert [call(tap.url, step) for step in steps] == [step.reply_bytes for step in steps]
    assert [each.body for each in peer.received] == [step.request_bytes for step in steps]
    assert rows("events", "kind")[:3] == ["task", "undecodable", "undecodable"]
    assert not_kept() == [("c2", "peer"), ("c5", "client")]  # the same finding is not repeated
    assert "rpc/not-refused" not in rows("findings", "rule")
