"""A malformed call to an endpoint that a card names is a call like any other."""

import json
from dataclasses import replace

import httpx
import pytest

from support.cli import Tap, a2atap, forward
from support.policies import manifest, rule
from support.recordings import on_disk, rows
from support.sockets.network import ask, through
from support.sockets.scripted import scripted
from support.traffic import Step, card, encode, error, fetch_card, message, poll, rpc, task

INTERFACES = [
    {"url": f"ORIGIN{path}", "protocolBinding": binding, "protocolVersion": "1.0"}
    for path, binding in (("/rpc", "JSONRPC"), ("/rest", "HTTP+JSON"))
]
FETCH = fetch_card(card(supportedInterfaces=INTERFACES))


def bad_rpc(body, code, **headers):
    return Step(body, [error(code)], path="/rpc", headers=headers)


def bad_rest(verb, path, body=None, status=404):
    return Step(body, [encode({"detail": path})], status=status, path=f"/rest{path}", headers={}, verb=verb)


UNREADABLE = [
    bad_rpc(b"{oops", -32700),
    bad_rpc(b"", -32700),
    bad_rpc([], -32600),
    bad_rpc(b'{"id": 1, "params": {}}', -32600),
    bad_rpc(b"<send/>", -32700, **{"Content-Type": "application/xml"}),
    bad_rest("POST", "/message/send", b"oops"),
]
UNKNOWN = [
    bad_rpc(rpc("frobnicate", {}), -32601),
    bad_rest("POST", "/bogus", b"{}"),
    bad_rest("DELETE", "/tasks/7", status=405),
    bad_rest("GET", "/tasks/7/history"),
]
OTHERS = [
    Step({"model": "m", "messages": ["private-words"]}, [b"{}"], path="/v1/chat/completions"),
    Step({"user": "private-words"}, [b"{}"], path="/rest/login", headers={}),
    Step(rpc("tools/call", {"name": "private-words"}), [b"{}"], path="/rpc"),
]


def answers(tap, peer, steps):
    with through(tap) if tap.proxy else httpx.Client(trust_env=False) as client:
        ask(client, url := tap.url or peer.url, FETCH)
        return [(reply.status_code, reply.json()) for reply in (ask(client, url, step) for step in steps)]


@pytest.mark.parametrize("flag", ["--forward", "--name"])
def test_it_is_recorded_and_replayed_and_other_traffic_is_not_stored(flag):
    steps = UNREADABLE + UNKNOWN
    with scripted(FETCH, *steps, *OTHERS) as peer, Tap("record", flag, f"shop={peer.url}", "--cassette=c.jsonl") as tap:
        live = answers(tap, peer, steps + OTHERS)
    assert live == [(step.status, json.loads(step.reply_bytes)) for step in steps + OTHERS]
    assert rows("calls", "method")[1:] == [
        *("Undecodable", "Undecodable", "Batch", "Undecodable", "Undecodable", "Undecodable"),
        *("frobnicate", "Undecodable", "DELETE /tasks/7", "GET /tasks/7/history"),
    ]
    assert rows("calls", "binding")[6] == "rest"
    assert any('no route "POST /rest/message/send"' in each for each in rows("findings", "message"))
    assert set(rows("calls", "peer")) == {"shop"} and b"private-words" not in on_disk()
    found = set(rows("findings", "rule"))
    assert {"http/not-json", "rpc/envelope", "rpc/unknown-method"} <= found and "rpc/wrong-error" not in found
    assert "{oops" in a2atap("show", "c2", "--raw").stdout
    with Tap("replay", "c.jsonl") as tap:
        assert answers(tap, peer, steps) == live[: len(steps)]
    assert tap.code == 0


def test_an_enforced_policy_stops_what_it_cannot_read():
    policy = "--acs", manifest(rule("snapshot.text", "contains", "secret")), "--acs-enforce"
    with scripted(FETCH) as peer, Tap("record", *forward(shop=peer.url), *policy) as tap:
        assert all("stopped this call" in body["error"]["message"] for _, body in answers(tap, peer, UNREADABLE))
    assert len(peer.received) == 1


def test_a_message_under_an_unknown_method_is_put_to_the_policy():
    policy = "--acs", manifest(rule("snapshot.text", "contains", "secret")), "--acs-enforce"
    denied, allowed = ({"message": message(text)} for text in ("a secret", "hi"))
    steps = [bad_rpc(rpc("sendMessage", params), -32601) for params in (denied, allowed)]
    steps.append(bad_rest("PUT", "/message:send", denied))
    with scripted(FETCH, steps[1]) as peer, Tap("record", *forward(shop=peer.url), *policy) as tap:
        assert [body["error"]["code"] for _, body in answers(tap, peer, steps)] == [-32090, -32601, 403]


def test_a_replay_tells_a_wrong_verb_from_the_right_one():
    right = replace(poll(task("COMPLETED")), path="/rpc")
    wrong = replace(right, verb="PUT", status=405, chunks=[b"{}"])
    with scripted(FETCH, wrong, right) as peer, Tap("record", *forward(shop=peer.url), "--cassette=c.jsonl") as tap:
        live = answers(tap, peer, [wrong, right])
    with Tap("replay", "c.jsonl") as tap:
        assert answers(tap, peer, [right, wrong]) == live[::-1]
