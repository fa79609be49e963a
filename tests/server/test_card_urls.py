import gzip
import json
from dataclasses import replace
from urllib.parse import urlsplit

from support.cli import Tap, forward
from support.recordings import rows
from support.sockets.scripted import begin, call, scripted
from support.traffic import CARD_PATH, JSON, Step, card, encode, fetch_card, result, rpc, send, task

SEND = send(task("COMPLETED", "x"))


def urls_in(body):
    listed = body.get("supportedInterfaces", []) + body.get("additionalInterfaces", [])
    return [holder["url"] for holder in [body, *listed] if "url" in holder]


def test_every_interface_of_every_card_leads_to_the_tap():
    merged = card("ORIGIN/a?x=1", additionalInterfaces=[{"url": "http://0.0.0.0:1/r"}, {"url": "http://[::]:1/s"}])
    merged |= {"url": "ORIGIN", "provider": {"url": "https://example.com"}}
    steps = [
        fetch_card(merged),
        fetch_card(merged, "/.well-known/agent.json"),
        fetch_card(merged, "/r/extendedAgentCard"),
        fetch_card(merged, "/r/v1/card", headers={}),
        fetch_card(merged, "/static/agent-card.json"),
        Step(rpc("agent/getAuthenticatedExtendedCard", {}), [result(merged)]),
    ]
    with scripted(*steps) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        for step in steps:
            body = json.loads(call(tap.url, step))
            body = body.get("result", body)
            assert urls_in(body) == [tap.url + path for path in ("", "/a?x=1", "/r", "/s")]
            assert body["provider"] == merged["provider"]
    assert [urls_in(body)[0] for body in rows("cards", "body")] == [peer.url]
    assert "only agent cards were fetched" in tap.log


def test_only_the_url_changes_and_it_is_the_one_that_the_client_used():
    text = b'{\n  "name": "caf\\u00e9", "n": 1.0E3,\n  "url": "%s/a"\n}'
    step = fetch_card(text % b"ORIGIN", headers={"Host": "tap.internal:99"})
    with scripted(step) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        assert call(tap.url, step) == text % b"http://tap.internal:99"
    assert peer.received[0].headers["Host"] == urlsplit(peer.url).netloc


def test_another_origin_gets_a_listener_under_the_same_peer():
    with scripted(SEND) as elsewhere:
        zipped = gzip.compress(encode(card(f"{elsewhere.url}/rpc")))
        step = fetch_card(zipped, reply_headers=JSON | {"Content-Encoding": "gzip", "Content-Length": str(len(zipped))})
        with scripted(step, step) as peer, Tap("record", *forward(peer=peer.url)) as tap:
            first, again = (urls_in(json.loads(call(tap.url, step)))[0] for _ in range(2))
            assert first == again and not first.startswith((tap.url, elsewhere.url))
            assert call(first, replace(SEND, path=urlsplit(first).path)) == SEND.reply_bytes
    assert rows("calls", "peer", "url")[-1] == ("peer", f"{elsewhere.url}/rpc")


def test_a_card_opens_a_bounded_number_of_listeners():
    step = fetch_card(card(additionalInterfaces=[{"url": f"http://127.0.0.2:{port}"} for port in range(1, 21)]))
    with scripted(step) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        hosts = [urlsplit(url).hostname for url in urls_in(json.loads(call(tap.url, step)))]
    assert hosts == ["127.0.0.1"] * 17 + ["127.0.0.2"] * 4 and "will go around the tap" in tap.log


def test_no_cache_keeps_a_rewritten_card_and_a_broken_signature_is_mentioned_once():
    caching = {"ETag": '"1"', "Cache-Control": "max-age=3600", "Last-Modified": "Mon, 05 Jan 2026 10:00:00 GMT"}
    signed = card(signatures=[{"protected": "a", "signature": "b"}])
    step = fetch_card(signed, reply_headers=JSON | caching, headers={"If-None-Match": '"1"'})
    with scripted(step, step) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        call(tap.url, step)
        with begin(tap.url, step) as response:
            assert [response.getheader(name) for name in caching] == [None, "no-store", None]
    assert "If-None-Match" not in peer.received[0].headers
    assert tap.log.count("breaks the signature") == 1 and rows("cards", "signature") == ["invalid"]


def test_keep_card_changes_nothing():
    step = fetch_card(card(), reply_headers=JSON | {"ETag": '"1"'}, headers={"If-None-Match": '"0"'})
    with (
        scripted(step) as peer,
        Tap("record", "--keep-card", *forward(peer=peer.url)) as tap,
        begin(tap.url, step) as got,
    ):
        assert (got.read(), got.getheader("ETag")) == (encode(card(f"{peer.url}/")), '"1"')
    assert peer.received[0].headers["If-None-Match"] == '"0"' and "With --keep-card" in tap.log


def test_redirects_lead_back_through_the_tap():
    def redirect(step, location):
        return replace(step, status=307, chunks=[], reply_headers={"Location": location})

    page = Step(None, [], path="/login")
    steps = [
        redirect(SEND, "ORIGIN/a/?x=1"),
        redirect(SEND, "/relative"),
        redirect(page, "ORIGIN/home"),
        redirect(page, "https://sso.invalid/"),
        redirect(fetch_card({}), f"http://127.0.0.2:1{CARD_PATH}"),
    ]
    with scripted(*steps) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        *locations, moved = (begin(tap.url, step).getheader("Location") for step in steps)
    assert locations == [f"{tap.url}/a/?x=1", "/relative", f"{tap.url}/home", "https://sso.invalid/"]
    assert (urlsplit(moved).hostname, urlsplit(moved).path) == ("127.0.0.1", CARD_PATH)


def test_a_card_that_moved_or_has_an_odd_url_is_still_rerouted():
    moved = replace(fetch_card({}), status=302, reply_headers={"Location": "../meta/info"})
    odd = card(additionalInterfaces=[{"url": "http://a..b/x"}])
    step = fetch_card(odd, "/meta/info")
    with scripted(moved, step) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        call(tap.url, moved)
        assert urls_in(json.loads(call(tap.url, step))) == [f"{tap.url}/", "http://a..b/x"]
    assert rows("cards", "name") == ["Stationer"]
