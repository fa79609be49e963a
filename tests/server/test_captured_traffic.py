"""Capturing a call doesn't hold it up, and a replay lets out only what it was told to. These use real sockets."""

import contextlib
import http.client
import json
import socket
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from a2atap.cassette.reader import read_cassette
from support.cli import Tap, forward
from support.replaying import cassette_of
from support.sockets.network import ask, through
from support.sockets.raw_http import connect, get_over_http2, read_response, tunnel
from support.sockets.scripted import begin, call, scripted
from support.traffic import CUT, SSE, Step, card, fetch_card, send, task

DONE = send(task("COMPLETED", "booked"), "book")
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
UPLOAD = b"PUT /audio HTTP/1.1\r\nHost: tap\r\nContent-Type: audio/wav\r\nTransfer-Encoding: chunked\r\n\r\n"


def capturing(url, *flags):
    return Tap("record", "--capture", "all", "--cassette", "c.jsonl", *forward(api=url), *flags)


def captured():
    return read_cassette(Path("c.jsonl")).captured


@contextlib.contextmanager
def raw_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(5)
        yield server, f"http://127.0.0.1:{server.getsockname()[1]}"


def read_until(connection, end):
    connection.settimeout(5)
    data = b""
    while not data.endswith(end):
        data += connection.recv(9999) or pytest.fail(f"closed after {data}")
    return data


@pytest.mark.parametrize("flags", [(), ("--web", "--break", "")])
def test_an_upload_passes_as_it_comes_and_is_stored_and_replayed(flags):
    first, rest = b"3\r\none\r\n", b"3\r\ntwo\r\n0\r\n\r\n"
    with raw_server() as (server, url), capturing(url, *flags) as tap, connect(tap.url) as client:
        client.sendall(UPLOAD + first)
        with server.accept()[0] as peer:
            read_until(peer, first)
            client.sendall(rest)
            read_until(peer, rest)
            peer.sendall(OK)
            assert read_response(client).body == b"ok"
            client.sendall(UPLOAD + first)
            read_until(peer, first)
            peer.sendall(OK.replace(b"200 OK", b"413 No"))
            assert read_response(client).status == 413
            client.sendall(rest)
            read_until(peer, rest)
    stored = [(each.request.body, each.request.truncated, each.reply.status) for each in captured()]
    assert stored == [(b"onetwo", False, 200), (b"", True, 413)]
    with Tap("replay", "c.jsonl") as tap, connect(tap.url) as client:
        client.sendall(UPLOAD + first + rest)
        assert read_response(client).body == b"ok"
        client.sendall(UPLOAD + b"0\r\n\r\n")
        assert b"request is not whole" in read_response(client).body


def test_a_download_passes_as_it_comes_even_if_it_is_cut():
    gate = threading.Event()
    step = Step(None, [b"one\n", gate, b"two", CUT], {"Content-Length": "99"}, path="/file", headers={})
    with scripted(step) as peer, capturing(peer.url) as tap, begin(tap.url, step, timeout=5) as response:
        assert response.readline() == b"one\n"
        gate.set()
        with pytest.raises(http.client.IncompleteRead) as broken:
            response.read()
    assert broken.value.partial == b"two" and [each.ended for each in captured()] == ["peer-closed"]


def test_a_stream_of_unknown_kind_that_is_open_at_the_end_is_stored():
    gate = threading.Event()
    steps = [
        Step(None, [first, gate], SSE, path=path, headers={"Accept": "text/event-stream"})
        for path, first in (("/news", b": hello\n\n"), ("/tasks", b"data: 1\n\n"))
    ]
    with scripted(*steps) as peer, contextlib.ExitStack() as stack, capturing(peer.url) as tap:
        for step in steps:
            assert stack.enter_context(begin(tap.url, step)).readline() == step.chunks[0][:-1]
    gate.set()
    assert [(each.reply.status, each.ended) for each in captured()] == [(200, "interrupted")] * 2


def test_a_replayed_head_request_gets_the_recorded_length():
    def length_at(url, answer=lambda: None):
        with connect(url) as client:
            client.sendall(b"HEAD /file HTTP/1.1\r\nHost: tap\r\n\r\n")
            answer()
            return read_until(client, b"\r\n\r\n").lower().partition(b"content-length: ")[2].split()[0]

    def answer():
        with server.accept()[0] as peer:
            read_until(peer, b"\r\n\r\n")
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1234\r\n\r\n")

    with raw_server() as (server, url), capturing(url) as tap:
        assert length_at(tap.url, answer) == b"1234"
    for flags in (), ("--live", "model"):  # the plain server, and mitmproxy
        with Tap("replay", "c.jsonl", *flags) as tap:
            assert length_at(tap.url) == b"1234"


def test_a_rewritten_call_may_expect_100_continue():
    body = DONE.request_bytes
    head = f"POST / HTTP/1.1\r\nHost: tap\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
    with (
        scripted(DONE) as peer,
        Tap("record", "--rewrite", "state=failed", *forward(peer=peer.url)) as tap,
        connect(tap.url) as client,
    ):
        client.sendall(head.encode())
        assert b" 100 " in read_until(client, b"\r\n\r\n")
        client.sendall(body)
        response = read_response(client)
    assert response.status == 200 and b"TASK_STATE_FAILED" in response.body


@pytest.mark.parametrize("flags", [(), ("--ignore-host", "localhost")])
def test_offline_opens_no_tunnel_even_if_a_kind_is_live(flags):
    with scripted(DONE) as peer, Tap("record", "--cassette", "c.jsonl") as tap, through(tap) as client:
        ask(client, peer.url, DONE)
    with raw_server() as (server, url), Tap("replay", "c.jsonl", "--offline", "--live", "model", *flags) as tap:
        with tunnel(tap.proxy, url.replace("127.0.0.1", "localhost")) as client:
            client.sendall(b"\x00\x01 not HTTP")
            client.settimeout(5)
            with suppress(ConnectionResetError):  # a socket that is closed with unread bytes is reset
                assert client.recv(99) == b""
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_replayed_peers_grpc_port_is_not_probed_even_if_a_kind_is_live():
    with raw_server() as (server, url):
        interface = {"url": url.removeprefix("http://"), "protocolBinding": "GRPC", "protocolVersion": "1.0"}
        cassette_of(step := fetch_card(card(supportedInterfaces=[interface])))
        with Tap("replay", "c.jsonl", "--live", "model") as tap:
            [served] = json.loads(call(tap.url, step))["supportedInterfaces"]
            assert get_over_http2(f"http://{served['url']}", {":path": "/other"})[0][0] == 502
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
