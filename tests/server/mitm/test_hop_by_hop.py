"""Headers for one connection stop at the tap, and no upgrade takes A2A traffic out of it."""

import json
from dataclasses import replace
from http.client import RemoteDisconnected
from urllib.parse import urlsplit

import pytest

from a2atap.http.hop_by_hop import has_any, strip_request, strip_response
from support.cli import Tap, forward
from support.policies import manifest, rule
from support.recordings import rows
from support.sockets.raw_http import connect, exchange, tunnel
from support.sockets.scripted import call, scripted
from support.traffic import JSON, Step, card, fetch_card, result, send, task

DONE = result({"task": task("COMPLETED", "x")})
H2C = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
WEBSOCKET = {"Connection": "Upgrade", "Upgrade": "websocket"}


def offering(connection, step, offer, url=""):
    headers = {"Host": "tap", **step.request_headers, **offer}
    return exchange(connection, f"{step.method} {url}{step.path}", headers, step.request_bytes)


@pytest.mark.parametrize(
    ("sent", "forwarded"),
    [
        (H2C, {}),
        ({"Upgrade": "H2C", "HTTP2-Settings": "x"}, {}),
        ({"Connection": "upgrade", "Upgrade": "TLS/1.2"}, {}),
        (WEBSOCKET, WEBSOCKET),
        (H2C | {"Upgrade": "h2c, websocket"}, WEBSOCKET),
        ({"Connection": "close,X-HOP", "X-Hop": "1", "X-End": "2"}, {"Connection": "close", "X-End": "2"}),
        ({"Connection": "keep-alive", "Keep-Alive": "5"}, {"Connection": "keep-alive", "Keep-Alive": "5"}),
        ({"Connection": "TE", "TE": "gzip, trailers"}, {"Connection": "TE", "TE": "trailers"}),
        ({"Connection": "TE", "TE": "gzip"}, {}),
        *(
            ({"Connection": name, name: "1"}, {name: "1"})
            for name in ("Content-Length", "Transfer-Encoding", "Content-Encoding", "Host")
        ),
    ],
)
def test_what_is_left_of_a_request(sent, forwarded):
    headers = tuple(sent.items())
    assert has_any(headers) or sent == forwarded
    assert dict(strip_request(headers)) == forwarded


@pytest.mark.parametrize(("status", "kept"), [(200, {}), (101, WEBSOCKET), (426, WEBSOCKET)])
def test_a_response_keeps_its_upgrade_only_where_its_status_needs_it(status, kept):
    assert dict(strip_response(status, tuple(WEBSOCKET.items()))) == kept


def test_a_listener_declines_h2c_and_records_the_offer_and_so_does_a_replay():
    hop = {"Connection": "X-Hop, Content-Length", "X-Hop": "1", "Content-Length": str(len(DONE))}
    step, upload = send(DONE, reply_headers=JSON | hop), Step(b"x", [b"ok"], path="/upload", verb="PUT")
    with (
        scripted(step, upload, step) as peer,
        Tap("record", *forward(peer=peer.url), "--cassette", "c.jsonl") as tap,
        connect(tap.url) as connection,
    ):
        replies = [offering(connection, *each) for each in ((step, H2C), (upload, H2C), (step, WEBSOCKET))]
    assert [reply.body for reply in replies] == [DONE, b"ok", DONE] and "X-Hop" not in replies[0].headers
    assert not any(name in each.headers for each in peer.received for name in H2C)
    assert [headers["upgrade"] for headers in rows("calls", "headers")] == ["h2c", "websocket"]
    with Tap("replay", "c.jsonl") as tap, connect(tap.url) as connection:
        reply = offering(connection, step, H2C)
    assert json.loads(reply.body) == json.loads(DONE) and "X-Hop" not in reply.headers


def test_the_proxy_declines_h2c_in_and_out_of_tunnels_and_under_a_rewrite():
    step = send(DONE, reply_headers=JSON | {"Connection": "X-Hop", "X-Hop": "1"})
    with (
        scripted(step, step) as peer,
        Tap("record", "--rewrite", "delay=1ms times=1") as tap,
        connect(tap.proxy) as plain,
        tunnel(tap.proxy, peer.url) as tunnelled,
    ):
        replies = [offering(plain, step, H2C, peer.url), offering(tunnelled, step, H2C)]
    assert [(reply.status, reply.headers["X-Hop"]) for reply in replies] == [(200, None)] * 2
    assert [each.headers["Upgrade"] for each in peer.received] == [None, None]


def test_a_push_reaches_its_webhook_without_the_offer():
    push = Step({"task": task("COMPLETED")}, [b"{}"])
    with scripted(push) as webhook, scripted(step := send(DONE)) as peer:
        step.request["params"]["configuration"] = {"taskPushNotificationConfig": {"url": webhook.url}}
        with Tap("record", *forward(peer=peer.url), "--capture-push") as tap:
            call(tap.url, step)
            url = json.loads(peer.received[0].body)["params"]["configuration"]["taskPushNotificationConfig"]["url"]
            with connect(url) as connection:
                assert offering(connection, replace(push, path=urlsplit(url).path), H2C).status == 200
    assert not any(name in webhook.received[0].headers for name in H2C)


def test_under_enforcement_only_other_traffic_may_upgrade():
    switches = Step(None, [], H2C | {"Content-Length": "0"}, status=101, path="/health")
    fetch, at_endpoint, other = fetch_card(card("ORIGIN/rpc")), *(Step(None, [], path=at) for at in ("/rpc", "/chat"))
    policy = "--acs", manifest(rule("snapshot.text", "contains", "secret")), "--acs-enforce"
    with (
        scripted(fetch, at_endpoint, other, switches) as peer,
        Tap("record", *forward(peer=peer.url), *policy) as tap,
        connect(tap.url) as connection,
    ):
        call(tap.url, fetch)
        offering(connection, at_endpoint, WEBSOCKET), offering(connection, other, WEBSOCKET)
        assert b"stopped this call" in offering(connection, send(DONE, "a secret"), H2C).body
        with pytest.raises(RemoteDisconnected):
            offering(connection, switches, H2C)
    assert [each.headers["Upgrade"] for each in peer.received] == [None, None, "websocket", None]
    assert "switched to a protocol that the tap did not offer" in tap.log
