"""A client that doesn't read makes the peer wait, so that nothing piles up in the tap."""

import contextlib
import socket
import time
from urllib.parse import urlsplit

import h2.connection
import h2.events
import pytest
from a2a import types as t
from a2a.types.a2a_pb2_grpc import A2AServiceStub

from support.cli import Tap, forward
from support.recordings import rows
from support.sockets.network import private_tls
from support.sockets.raw_grpc import channel, said, serving
from support.sockets.scripted import begin, scripted
from support.traffic import chunk, frames, stream
from support.waiting import wait_for

EVENTS, TEXT = 400, "x" * 2**18
"""Far more than the sockets on the way can hold."""


class Counted(list):
    """A list that counts how many of its items have been iterated over."""

    taken = 0

    def __iter__(self):
        for self.taken, item in enumerate(super().__iter__(), 1):
            yield item

    def taken_once_at_rest(self):
        wait_for(lambda: self.taken, "the first event")
        before = None
        while before != (before := self.taken):
            time.sleep(0.4)
        return self.taken


@contextlib.contextmanager
def in_http1(url, step):
    """Sends the request, and provides a function that reads the reply."""
    with begin(url, step) as response:
        yield response.read


@contextlib.contextmanager
def in_http2(url, step):
    def read(size):
        data = bytearray()
        while len(data) < size:
            for event in line.receive_data(connection.recv(2**20) or pytest.fail("closed")):
                if isinstance(event, h2.events.DataReceived):
                    data += event.data
                    line.acknowledge_received_data(event.flow_controlled_length, 1)
            connection.sendall(line.data_to_send())
        return data[:size]

    line, head = h2.connection.H2Connection(), {":method": "POST", ":path": "/", ":scheme": "http", ":authority": "tap"}
    line.initiate_connection()
    line.send_headers(
        1, [*head.items(), *step.request_headers.items(), ("content-length", str(len(step.request_bytes)))]
    )
    line.send_data(1, step.request_bytes, end_stream=True)
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=15) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(line.data_to_send())
        yield read


@pytest.mark.parametrize("client, flags", [(in_http1, []), (in_http2, []), (in_http2, ["--rewrite", "delay=1ms"])])
def test_a_peer_in_http1_waits(client, flags):
    step = stream([])
    step.chunks = Counted(frames([chunk(TEXT)]) * EVENTS)
    with scripted(step, tls=private_tls()) as peer:  # over TLS, the tap finds out that the peer has no HTTP/2
        with (
            Tap("record", *forward(peer=peer.url), "--upstream-ca", "ca.pem", *flags) as tap,
            client(tap.url, step) as read,
        ):
            assert (taken := step.chunks.taken_once_at_rest()) < EVENTS
            assert read(len(step.chunks[0]) * (taken + 2)) == step.chunks[0] * (taken + 2)
    assert rows("calls", "ended") == ["client-closed"]


def test_a_grpc_peer_waits_and_the_other_streams_of_the_channel_go_on():
    event = t.StreamResponse(message=t.Message(parts=[t.Part(text=TEXT)]))
    unread, other = Counted([event.SerializeToString()] * EVENTS), [event.SerializeToString()] * 20
    replies = iter([unread, other])
    with serving(SendStreamingMessage=lambda *_: iter(next(replies))) as peer:
        with Tap("record", *forward(peer=peer.url)) as tap, channel(tap.url) as line:
            events = A2AServiceStub(line).SendStreamingMessage(said("a"), timeout=60)
            assert next(events) == event and (taken := unread.taken_once_at_rest()) < EVENTS
            assert sum(each == event for each in A2AServiceStub(line).SendStreamingMessage(said("b"), timeout=60)) == 20
            assert all(next(events) == event for _ in range(taken + 2))
            events.cancel()
    assert rows("calls", "ended") == ["client-closed", "ok"]
