"""Traffic that is only observed arrives as it was sent, and the recording says what became of it."""

import contextlib
import gzip
import http.client
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from support.cli import Tap, forward
from support.recordings import DB, on_disk, rows
from support.sockets.scripted import begin, call, scripted
from support.traffic import CUT, JSON, SSE, Step, encode, frames, lifecycle, result, rpc, send, stream, task
from support.waiting import free_port, wait_for

DONE = result({"task": task("COMPLETED", "x")})


@contextlib.contextmanager
def tapped(*steps):
    with scripted(*steps) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        yield peer, tap


def test_bytes_and_headers_pass_unchanged():
    odd = {"X-odd_CASE": "é", "Set-Cookie": "sid=cookie-1234"}
    steps = [
        send(DONE, reply_headers=JSON | odd | {"Content-Length": str(len(DONE))}, headers=odd, path="/a%20b?q=%2f&&"),
        send(gzip.compress(DONE), reply_headers=JSON | {"Content-Encoding": "gzip"}),
        stream([b"\xef\xbb", b"\xbf: hi\r\r", *frames(lifecycle("a"), b"\r\n")]),
        *map(send, [b"[" * 100_000, b"\xff\xfe\x00", b"null", result({"task": {"id": [], "status": "x"}})]),
        send(b"not gzip", reply_headers=JSON | {"Content-Encoding": "gzip"}),
        Step(gzip.compress(send(DONE).request_bytes), [DONE], headers={"Content-Encoding": "gzip"}),
    ]
    with scripted(*steps, *steps) as peer, Tap("record", *forward(peer=peer.url)) as tap:

        def seen_by_client(url):
            return [(reply.status, reply.getheaders(), reply.read()) for reply in (begin(url, step) for step in steps)]

        assert seen_by_client(tap.url) == seen_by_client(peer.url)
    seen_by_peer = [(path, headers.items(), body) for path, headers, body in peer.received]
    assert seen_by_peer[: len(steps)] == seen_by_peer[len(steps) :]
    assert rows("calls", "ended") == ["ok"] * len(steps) and rows("calls", "text")[-1] == "hi"


def test_other_traffic_streams_through_and_is_not_stored():
    gate = threading.Event()
    model = Step({"prompt": "private-words"}, [b"data: 1\n\n", gate, b"data: 2\n\n"], SSE, path="/v1/chat")
    others = [
        Step(None, [b"private-words"], path="/health"),
        Step(rpc("tools/call", {"name": "private-words"}), [b"{}"], path="/mcp"),
        Step(None, [encode({"id": 7, "title": "private-words"})], path="/todo/tasks/7", headers={}),
        Step(b"private-words" * 9999, [b"ok"], path="/upload", headers={"Content-Type": "image/png"}, verb="PUT"),
    ]
    with tapped(model, *others) as (peer, tap):
        with begin(tap.url, model) as response:
            assert response.readline() == b"data: 1\n"
            gate.set()
            assert response.read() == b"\ndata: 2\n\n"
        assert [call(tap.url, step) for step in others] == [step.reply_bytes for step in others]
    assert peer.received[-1].body == others[-1].request
    assert rows("calls") == [] and b"private-words" not in on_disk()
    assert "no A2A call was seen, though 5 other requests passed" in tap.log


def test_a_commonplace_route_is_stored_if_its_reply_is_a2a():
    step = Step(None, [encode(task("WORKING"))], path="/r/v1/tasks/t1", headers={})
    with tapped(step) as (_, tap):
        call(tap.url, step)
    assert rows("calls", "method", "version", "binding") == [("GetTask", "0.3", "rest")]


def test_an_upgraded_connection_passes_as_raw_bytes():
    def echo(server):
        connection, _ = server.accept()
        with connection:
            connection.recv(9999)
            connection.sendall(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
            connection.sendall(connection.recv(99)[::-1])

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=echo, args=(server,), daemon=True).start()
        with (
            Tap("record", *forward(peer=f"http://127.0.0.1:{server.getsockname()[1]}")) as tap,
            socket.create_connection(("127.0.0.1", urlsplit(tap.url).port), timeout=10) as client,
        ):
            client.sendall(b"GET /ws HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\r\n")
            assert b" 101 " in client.recv(999)
            client.sendall(b"\x01\x02\x03")
            assert client.recv(99) == b"\x03\x02\x01"


def test_each_event_is_delivered_and_readable_as_it_comes():
    gate, (first, *rest) = threading.Event(), lifecycle("a")
    step = stream([first, gate, *rest])
    with tapped(step) as (_, tap), begin(tap.url, step) as response:
        assert response.readline() == step.chunks[0][:-1]
        wait_for(lambda: rows("events"), "the first event")
        assert rows("calls", "ended", "duration") == [("open", None)]
        gate.set()
        response.read()
    times = rows("events", "at")
    assert len(times) == 4 and times[0] < times[1] and times == sorted(times)


def test_a_broken_call_keeps_what_it_had_and_says_who_left():
    gate, (first, second, *_) = threading.Event(), frames(lifecycle("a"))
    left, cut = stream([first, gate]), stream([first, second, second[:20], CUT])
    silent, short = send(b"", status=None), send(DONE, reply_headers=JSON | {"Content-Length": "9999"})
    short.chunks.append(CUT)
    with tapped(left, cut, silent, short) as (_, tap):
        with begin(tap.url, left) as response:
            response.readline()
        wait_for(lambda: rows("calls", "ended") == ["client-closed"], "the call to end")
        gate.set()
        with pytest.raises(http.client.IncompleteRead) as broken:
            call(tap.url, cut)
        assert broken.value.partial == cut.reply_bytes
        for step in (silent, short):
            with pytest.raises((http.client.RemoteDisconnected, http.client.IncompleteRead)):
                call(tap.url, step)
    assert rows("calls", "ended", "status") == [("client-closed", 200), *(("peer-closed", s) for s in (200, None, 200))]
    assert rows("events", "call", "state")[:3] == [("c1", "submitted"), ("c2", "submitted"), ("c2", "working")]
    assert "abandoned by the client" in tap.log and "cut off by the peer" in tap.log


def test_a_dead_peer_is_a_502_and_an_unanswered_delegation():
    with Tap("record", *forward(peer=f"http://127.0.0.1:{free_port()}")) as tap:
        assert begin(tap.url, send(DONE)).status == 502
    assert rows("calls", "ended") == ["unreachable"] and rows("delegations", "text", "state") == [("hi", None)]
    assert "could not reach the peer" in tap.log


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_stopping_the_tap_loses_no_answered_call_and_interrupts_open_ones(stop):
    gate = threading.Event()
    held = stream([lifecycle()[0], gate])
    steps = [send(DONE, reply_headers=JSON | {"Content-Length": str(len(DONE))}), send(DONE)] * 4
    with tapped(held, *steps) as (_, tap), begin(tap.url, held) as response:
        response.readline()
        for step in steps:
            call(tap.url, step)
        getattr(tap.process, stop)()
        tap.process.wait(10)
    gate.set()
    assert rows("calls", "ended") == ["interrupted"] + ["ok"] * 8
    assert tap.code == {"terminate": 0, "kill": -9}[stop]


def test_many_streams_at_once():
    gate = threading.Event()
    steps = [stream([(events := lifecycle("a", "b", id=f"t{n}"))[0], gate, *events[1:]]) for n in range(24)]
    with tapped(*steps) as (_, tap):
        responses = [begin(tap.url, step) for step in steps]
        gate.set()
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(lambda response: response.read(), responses)) == [step.reply_bytes for step in steps]
    assert rows("tasks", "state", "text") == [("completed", "ab")] * 24


def test_traffic_flows_while_the_recording_is_locked_and_the_loss_is_exit_3():
    with scripted(*[send(DONE)] * 3) as peer, contextlib.closing(sqlite3.connect(":memory:")) as holder:
        with Tap("record", *forward(peer=peer.url)) as tap:
            holder.execute("ATTACH ? AS recording", (str(DB),))
            holder.execute("BEGIN IMMEDIATE")
            assert [call(tap.url, send(DONE)) for _ in range(3)] == [DONE] * 3
        assert tap.code == 3 and "3 calls passed but could not be stored" in tap.log


def test_interim_replies_and_trailers_pass():
    sent = b"POST / HTTP/1.1\r\nHost: %s\r\nTransfer-Encoding: chunked\r\n\r\n" + chunked(send(DONE).request_bytes)
    reply = b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n"
    reply += b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunked(DONE)

    def read_to_trailer(connection):
        data = b""
        while not data.endswith(b"X-Sum: 1\r\n\r\n"):
            data += connection.recv(9999) or pytest.fail(f"closed after {data}")
        return data

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(10)
        authority = f"127.0.0.1:{server.getsockname()[1]}"
        with (
            Tap("record", *forward(peer=f"http://{authority}")) as tap,
            socket.create_connection(("127.0.0.1", urlsplit(tap.url).port), timeout=10) as client,
        ):
            client.sendall(sent % b"tap")
            with server.accept()[0] as peer:
                peer.settimeout(10)
                assert read_to_trailer(peer) == sent % authority.encode()
                peer.sendall(reply)
                assert read_to_trailer(client) == reply
    assert rows("calls", "status", "ended") == [(200, "ok")]


def chunked(body):
    return b"%x\r\n%s\r\n0\r\nX-Sum: 1\r\n\r\n" % (len(body), body)


def test_a_credential_of_other_traffic_is_kept_out_of_a2a_calls():
    model = Step({"prompt": "x"}, [b"{}"], path="/v1/chat", headers={"Authorization": "Bearer model-key-123"})
    with tapped(model, leak := send(DONE, "use model-key-123")) as (_, tap):
        call(tap.url, model), call(tap.url, leak)
    assert len(rows("calls")) == 1 and b"model-key-123" not in on_disk()
