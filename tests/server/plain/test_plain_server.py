"""An offline replay on listeners, which the plain server answers."""

import asyncio
import http.client
import json
import ssl
from urllib.parse import urlsplit

from a2atap.server.plain.adapter import protocol_factory
from a2atap.util.urls import Origin
from support.cli import Tap
from support.pipeline import in_process_tap
from support.recordings import rows
from support.replaying import Client, cassette_of, timed
from support.sockets.raw_http import connect, exchange, get_over_http2, read_response
from support.traffic import CARD_PATH, card, fetch_card, lifecycle, send, stream, task

DONE, STREAM = send(task("COMPLETED", "booked"), "book"), stream(lifecycle("a", id="t2"), "watch")


def head(step, *more, version="1.1"):
    fields = [f"{name}: {value}" for name, value in step.request_headers.items()]
    return "\r\n".join([f"POST / HTTP/{version}", "Host: tap", *fields, *more, "", ""]).encode()


def whole(step, *more, **options):
    return head(step, f"Content-Length: {len(step.request_bytes)}", *more, **options) + step.request_bytes


def until_closed(connection):
    return b"".join(iter(lambda: connection.recv(2**16), b""))


def test_the_forms_of_an_http1_request():
    cassette_of(DONE, STREAM)
    body = DONE.request_bytes
    with Tap("replay", "c.jsonl") as tap:
        with connect(tap.url) as connection:
            connection.sendall(whole(STREAM) + whole(DONE) + whole(DONE, "Connection: close"))
            pipelined = until_closed(connection)
        with connect(tap.url) as connection:
            connection.sendall(head(DONE, "Transfer-Encoding: chunked", "Expect: 100-continue"))
            assert connection.recv(99) == b"HTTP/1.1 100 Continue\r\n\r\n"
            connection.sendall(b"5\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n" % (body[:5], len(body) - 5, body[5:]))
            assert b"booked" in read_response(connection).body
        with connect(tap.url) as connection:
            connection.sendall(whole(STREAM, version="1.0"))
            old = until_closed(connection)
    assert pipelined.count(b"HTTP/1.1 200 OK") == 3 and pipelined.index(b"data:") < pipelined.index(b"booked")
    assert b"chunked" not in old and old.partition(b"\r\n\r\n")[2].startswith(b"data:")
    assert tap.code == 0 and rows("calls", "ended") == ["ok"] * 5


def test_tls_http2_and_odd_requests_are_handed_to_mitmproxy():
    cassette_of(fetch_card(card()), DONE)
    with Tap("replay", "c.jsonl") as tap:
        [(status, served)] = get_over_http2(tap.url, {":path": CARD_PATH})
        secure = http.client.HTTPSConnection(
            "127.0.0.1", urlsplit(tap.url).port, context=ssl._create_unverified_context()
        )
        secure.request("POST", "/", DONE.request_bytes, DONE.request_headers)
        assert b"booked" in secure.getresponse().read()
        secure.close()
        with connect(tap.url) as connection:
            replies = [
                exchange(connection, "POST /", DONE.request_headers | more, DONE.request_bytes)
                for more in ({"Host": "tap"}, {"Not A Token": "1"}, {"X-Large": "x" * 200_000})
            ]
        with connect(tap.url) as connection:
            connection.sendall(whole(DONE) + b"\r\n" + whole(DONE, "Connection: close"))
            after_a_blank_line = until_closed(connection)
    assert (status, json.loads(served)["name"]) == (200, card()["name"])
    assert [reply.status for reply in replies] == [200, 200, 431]
    assert after_a_blank_line.count(b"booked") == 2


def test_a_client_that_leaves_is_recorded_as_having_left():
    cassette_of(STREAM)
    with Tap("replay", "c.jsonl", "--rewrite", "stall=1") as tap, connect(tap.url) as connection:
        connection.sendall(whole(STREAM))
        received = b""
        while b"data:" not in received:
            received += connection.recv(999)
    assert rows("calls", "ended") == ["client-closed"]


def test_a_fault_in_sending_fails_the_replay_and_is_not_blamed_on_the_client(monkeypatch):
    async def ask(pipeline):
        factory = protocol_factory(pipeline, lambda _: asyncio.Protocol(), Origin.of("http://peer"))
        async with await asyncio.get_running_loop().create_server(factory, "127.0.0.1", 0) as server:
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(whole(STREAM))
            assert await asyncio.wait_for(reader.read(), 10) == b""
            writer.close()

    monkeypatch.setattr("a2atap.server.plain.http_server.Responder._encode", lambda *_: 1 / 0)
    with in_process_tap(replayer=Client(timed(STREAM)).replayer) as tap:
        asyncio.run(ask(tap.pipeline))
    assert "ZeroDivisionError" in str(tap.results.misses[0]) and rows("calls", "ended") == ["interrupted"]
