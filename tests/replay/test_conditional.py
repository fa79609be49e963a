"""Headers in a replay that depend on the body: validators, digests, and those of a translated reply."""

import base64
import hashlib
from dataclasses import replace

import pytest

from a2atap.cassette.reader import read_cassette
from a2atap.protocol.decode.requests import decode_request
from a2atap.replay.conditional import answer_conditionally
from a2atap.replay.replayer import Replayer, replay_setup
from support.replaying import Client, cassette_of, documents, drain, request_of
from support.traffic import JSON, Step, card, encode, fetch_card, message, result, rpc, send, task

TAGGED = JSON | {"ETag": '"1"'}


def revalidation(step, tag='"1"'):
    return replace(
        step, chunks=[], status=304, reply_headers={"ETag": tag}, headers=step.headers | {"If-None-Match": tag}
    )


def replayed(recorded, live):
    """The status and the documents of each reply."""
    cassette = read_cassette(cassette_of(*recorded))
    replayer, found = Replayer(cassette, replay_setup(cassette), clock=lambda: 0), []
    for request in map(request_of, live):
        response = replayer.answer("peer", request, decode_request(request), ())
        response_stream = answer_conditionally(response, request.headers, needs_body=False)
        found.append((response_stream[0].status, documents(response_stream)))
    return found


FETCH = fetch_card(card(), reply_headers=TAGGED)


@pytest.mark.parametrize("recorded", [[FETCH, revalidation(FETCH)], [revalidation(FETCH, '"0"'), FETCH]])
def test_an_unconditional_fetch_gets_the_recorded_card(recorded):
    assert replayed(recorded, [FETCH] * 3) == [(200, [card()])] * 3


def test_a_conditional_fetch_gets_the_304_only_for_the_version_that_it_has():
    live = [FETCH, revalidation(FETCH), revalidation(FETCH, '"other"')]
    assert replayed(live[:2], live) == [(200, [card()]), (304, []), (200, [card()])]


def test_a_poll_that_was_not_modified_repeats_the_snapshot():
    working, done = (
        Step(None, [encode(task(state))], JSON | {"ETag": f'"{state}"'}, path="/tasks/t1")
        for state in ("WORKING", "COMPLETED")
    )
    found = replayed([working, revalidation(working, '"WORKING"'), done], [working] * 2)
    assert found == [(200, [task("WORKING")]), (200, [task("COMPLETED")])]


def test_a_digest_is_replayed_only_with_the_bytes_that_it_is_of():
    compact = result({"task": task("COMPLETED")}).replace(b" ", b"")
    digest = base64.b64encode(hashlib.sha256(compact).digest()).decode()
    step = send(compact, reply_headers=JSON | {"Content-Digest": f"sha-256=:{digest}:"})
    cassette_of(step)
    head, body, _ = drain(Client().begin(step))
    assert body.data == step.reply_bytes and dict(head.headers) == step.reply_headers
    head, *_ = drain(Client().begin(replace(step, request=step.request | {"id": 2})))
    assert dict(head.headers) == JSON


def test_a_translated_error_keeps_retry_after():
    busy = encode({"error": {"code": 500, "status": "INTERNAL", "message": "busy"}})
    cassette_of(Step({"message": message("hi")}, [busy], JSON | {"Retry-After": "7"}, 500, "/message:send"))
    head, *_ = drain(Client().begin(Step(rpc("SendMessage", {"message": message("hi")}), [])))
    assert dict(head.headers)["Retry-After"] == "7"
