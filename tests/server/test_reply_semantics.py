"""What a status means to HTTP and gRPC clients is the same live, in a replay and under a rewrite."""

import http.client
import json
from collections import Counter
from dataclasses import replace
from urllib.parse import urlsplit

import grpc
import pytest
from a2a import types as t
from a2a.types.a2a_pb2_grpc import A2AServiceStub

from support.cli import Tap, forward
from support.replaying import cassette_of
from support.sockets.raw_grpc import channel, said, serving
from support.sockets.scripted import begin, scripted
from support.traffic import CARD_PATH, JSON, Step, card, fetch_card, send, task

RETRIES = {
    "maxAttempts": 3,
    "initialBackoff": "0.01s",
    "maxBackoff": "0.01s",
    "backoffMultiplier": 1,
    "retryableStatusCodes": ["UNAVAILABLE", "INTERNAL"],
}
ANSWER = t.SendMessageResponse(message=t.Message(message_id="a", role=t.Role.ROLE_AGENT, parts=[t.Part(text="ok")]))
ANSWER_BYTES = ANSWER.SerializeToString() + b"\xf8\x07\x01"  # with a field that the SDK does not know


@pytest.fixture
def flaky_peer():
    """A peer that fails every other call with a given text, and always fails the text "down"."""
    calls = Counter()

    def answer(request, context):
        calls[text := t.SendMessageRequest.FromString(request).message.parts[0].text] += 1
        if text == "head first":
            context.send_initial_metadata([("x-early", "1")])
        if text == "down":
            context.set_trailing_metadata([("x-why", "repairs")])
        if text != "steady" and (calls[text] % 2 or text in ("down", "head first")):
            context.abort(grpc.StatusCode.UNAVAILABLE, "busy")
        yield ANSWER_BYTES

    with serving(SendMessage=answer, SendStreamingMessage=answer) as server:
        yield server.url


def outcomes(url, *texts):
    """Returns what a retrying client gets for each text. A failure is its code, initial and trailing metadata."""
    config = json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": RETRIES}]})

    def outcome(text):
        try:
            if text == "stream":
                return next(stub.SendStreamingMessage(said(text), timeout=10)).message.parts[0].text
            return stub.SendMessage(said(text), timeout=10).message.parts[0].text
        except grpc.RpcError as error:
            return error.code().name, dict(error.initial_metadata()), dict(error.trailing_metadata())

    with grpc.insecure_channel(urlsplit(url).netloc, [("grpc.service_config", config)]) as line:
        stub = A2AServiceStub(line)
        return list(map(outcome, texts))


def test_a_grpc_client_retries_exactly_where_it_does_without_the_tap(flaky_peer):
    texts = "unary", "stream", "down", "head first"
    direct = outcomes(flaky_peer, *texts)
    assert direct == ["ok", "ok", ("UNAVAILABLE", {}, {"x-why": "repairs"}), ("UNAVAILABLE", {"x-early": "1"}, {})]
    for words in (
        ["record", *forward(peer=flaky_peer), "--cassette", "c.jsonl"],
        ["record", *forward(peer=flaky_peer), "--rewrite", "delay=1ms"],
        ["replay", "c.jsonl", "--strict"],
        ["replay", "c.jsonl", "--strict", "--speed", "100"],
        ["replay", "c.jsonl", "--strict", "--rewrite", "quirk=split"],
    ):
        with Tap(*words) as tap:
            assert outcomes(tap.url, *texts) == direct, words
        assert tap.code == 0


def test_a_grpc_client_retries_an_injected_error_and_gets_an_unedited_message_whole(flaky_peer):
    rules = ["--rewrite", "error=InternalError times=1", "--rewrite", "error=InternalError times=1 forward=true"]
    with Tap("record", *forward(peer=flaky_peer), *rules, "--rewrite", "delay=1ms") as tap:
        assert outcomes(tap.url, "steady") == ["ok"]
        with channel(tap.url) as line:
            assert A2AServiceStub(line).SendMessage(said("steady"), timeout=10).SerializeToString() == ANSWER_BYTES


def framing(url, step):
    with begin(url, step) as response:
        return response.status, response.getheader("Content-Length"), response.getheader("Transfer-Encoding")


@pytest.mark.parametrize("speed", [0, 100])
def test_a_reply_without_a_body_has_no_length(speed):
    delete = Step(None, [], {}, 204, "/tasks/t1/pushNotificationConfigs/c", verb="DELETE")
    cassette_of(delete, sent := send(task("COMPLETED")))
    with Tap("replay", "c.jsonl", "--speed", speed, "--rewrite", "http=204 times=1", "--rewrite", "http=205") as tap:
        assert [framing(tap.url, step) for step in (delete, sent, sent)] == [(204, None, None)] * 2 + [(205, "0", None)]
        connection = http.client.HTTPConnection(urlsplit(tap.url).netloc, timeout=10)
        connection.connect()
        connection.send(b"HEAD /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        with connection.sock, connection.sock.makefile("rb") as raw:
            assert raw.read().endswith(b"\r\n\r\n")


def test_a_recorded_304_is_given_only_to_a_client_that_has_that_version():
    cached = Step(None, [], {"ETag": '"1"'}, 304, CARD_PATH, {"If-None-Match": '"1"'})
    cassette_of(cached)
    with Tap("replay", "c.jsonl", "--speed", 100) as tap:
        assert framing(tap.url, cached) == (304, None, None)
        assert framing(tap.url, replace(cached, headers={"If-None-Match": '"0", W/"1"'})) == (304, None, None)
        assert framing(tap.url, replace(cached, headers={"If-None-Match": '"2"'}))[0] == 500
        assert framing(tap.url, replace(cached, headers={}))[0] == 500
    assert tap.code == 1 and "was recorded only as 304 Not Modified" in tap.log


def test_an_unconditional_card_fetch_gets_the_recorded_card_every_time():
    fetch = fetch_card(card("http://peer/"), reply_headers=JSON | {"ETag": '"1"'})
    cached = replace(fetch, chunks=[], status=304, headers=fetch.headers | {"If-None-Match": '"1"'})
    cassette_of(cached, fetch, cached)
    with Tap("replay", "c.jsonl") as tap:
        assert [framing(tap.url, fetch)[0] for _ in range(4)] == [200] * 4
    assert tap.code == 0


def test_a_rewrite_that_edits_the_body_asks_the_peer_for_one():
    step = fetch_card(card(), reply_headers=JSON | {"ETag": '"1"'}, headers={"If-None-Match": '"1"'})
    rules = ["--rewrite", "hostile=forged-card times=1", "--rewrite", 'delay=1ms when method == "GetAgentCard"']
    with scripted(step, step) as peer, Tap("record", *forward(peer=peer.url), "--keep-card", *rules) as tap:
        for etag in (None, '"1"'):
            with begin(tap.url, step) as response:
                assert response.read() and response.getheader("ETag") == etag
    assert [each.headers["If-None-Match"] for each in peer.received] == [None, '"1"']
