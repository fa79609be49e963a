"""Headers that are too large, or never end, are refused before they fill the memory."""

import contextlib
import socket

import pytest

from a2atap.util.limits import REQUEST_HEADER_BYTES, RESPONSE_HEADER_BYTES
from support.cli import Tap, forward
from support.recordings import rows
from support.sockets.raw_http import connect, exchange, get_over_http2, read_response, tunnel
from support.sockets.scripted import scripted
from support.traffic import Step, send, task
from support.waiting import free_port

TOO_LARGE = "a" * REQUEST_HEADER_BYTES
OK = Step(None, [b"ok"])


def assert_refused(connection, data):
    with connection:
        connection.sendall(data.encode())
        response = read_response(connection)
    assert response.status == 431 and b"limit of 128 KiB" in response.body


def test_a_listener_refuses_large_request_headers():
    with scripted(OK) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        for head in (f"X: {TOO_LARGE}\r\n\r\n", f"X: {TOO_LARGE * 32}", "X: 1\r\n" * 2**15):
            assert_refused(connect(tap.url), f"GET / HTTP/1.1\r\n{head}")
        with connect(tap.url) as connection:
            large = {"Host": "tap", "X-A": "a" * 60_000, "X-B": "b" * 60_000}
            assert exchange(connection, "PUT /", large, TOO_LARGE.encode() * 4).body == b"ok"
            connection.sendall(f"GET /{TOO_LARGE}".encode())
            assert read_response(connection).status == 431 and connection.recv(1) == b""
    assert len(peer.received) == 1


def test_http2_refuses_the_stream_and_keeps_the_connection():
    with Tap("record", *forward(peer=f"http://127.0.0.1:{free_port()}")) as tap:
        large = {f"x-{n}": "a" * 1000 for n in range(140)}
        (refused, reason), (next_status, _) = get_over_http2(tap.url, large, {})
    assert (refused, next_status) == (431, 502) and b"limit of 128 KiB" in reason


def test_the_proxy_refuses_them_in_a_connect_and_in_its_tunnel():
    with Tap("record") as tap, scripted() as peer:
        assert_refused(connect(tap.proxy), f"CONNECT 127.0.0.1:1 HTTP/1.1\r\nX: {TOO_LARGE}")
        assert_refused(tunnel(tap.proxy, peer.url), f"GET / HTTP/1.1\r\nX: {TOO_LARGE}")


@pytest.mark.parametrize(
    "start",
    [
        b"HTTP/1.1 200 OK\r\nX: ",
        b"HTTP/1.1 103 Early Hints\r\nX: ",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX: ",
    ],
)
def test_a_peer_whose_headers_never_end_is_cut_off(start):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(10)
        with (
            Tap("record", *forward(peer=f"http://127.0.0.1:{server.getsockname()[1]}")) as tap,
            connect(tap.url) as client,
        ):
            body = send(task("COMPLETED")).request_bytes
            client.sendall(b"POST / HTTP/1.1\r\nHost: tap\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
            with server.accept()[0] as peer:
                with contextlib.suppress(ConnectionError):
                    peer.sendall(start + b"a" * 2 * RESPONSE_HEADER_BYTES)
                while client.recv(9999):
                    pass
    assert rows("calls", "ended") == ["peer-closed"] and "limit of 1 MiB" in tap.log
