"""A listener replaces Host, so it checks that header in the peer's place. Its cards follow the client's scheme."""

import json
from dataclasses import replace

from support.cli import Tap, a2atap, forward
from support.recordings import rows
from support.sockets.raw_http import connect, exchange, get_over_http2
from support.sockets.scripted import begin, call, scripted
from support.traffic import Step, card, fetch_card, send, task

PAGE = {"Origin": "http://page.example"}
BROWSER = {"User-Agent": "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0"}
FETCH = fetch_card(card(additionalInterfaces=[{"url": "ORIGIN", "transport": "GRPC"}]))

FOREIGN = [
    {"Host": "rebound.example:8700", **PAGE},
    {"Host": "rebound.example", **BROWSER},
    {"Host": "rebound.example", "Origin": "null"},
    *({"Host": host, **PAGE} for host in ("localhost.rebound.example", "127.0.0.1.example", "x.app.test", "a!b.test")),
]
WELCOME = [
    *({"Host": host, **PAGE} for host in ("localhost:1", "LOCALHOST.", "a.localhost", "10.0.0.7:1", "[::1]:1")),
    {"Host": "App.Test:8443", **BROWSER},
    {"Host": "host.docker.internal:8700", "User-Agent": "node", "Sec-Fetch-Mode": "cors"},
]


def check_hosts(tap):
    for headers in FOREIGN:
        with begin(tap.url, replace(FETCH, headers=headers)) as response:
            assert response.status == 403 and b"--browser-host" in response.read()
    assert [begin(tap.url, replace(FETCH, headers=headers)).status for headers in WELCOME] == [200] * len(WELCOME)
    [(status, reason)] = get_over_http2(tap.url, {":authority": "rebound.example", "origin": "null"})
    assert status == 403 and b"--browser-host rebound.example" in reason


def check_schemes(tap):
    for said, scheme in (("https", "https"), ("HTTPS, http", "https"), ("http", "http"), ("javascript", "http")):
        served = call(tap.url, replace(FETCH, headers={"Host": "tap.test", "X-Forwarded-Proto": said}))
        assert json.loads(served)["supportedInterfaces"][0]["url"] == f"{scheme}://tap.test/"
        assert json.loads(served)["additionalInterfaces"][0]["url"].startswith(f"{scheme}://tap.test:")


def test_hosts_and_schemes_in_a_recording_and_in_its_replay():
    step, allowed = send(task("COMPLETED")), ("--browser-host", "other.test", "--browser-host", "app.test")
    with (
        scripted(step, *[FETCH] * 20) as peer,
        Tap("record", *forward(peer=peer.url), *allowed, "--cassette", "c.jsonl") as tap,
    ):
        call(tap.url, step)
        check_hosts(tap)
        assert len(peer.received) == 1 + len(WELCOME)
        check_schemes(tap)
    assert len(rows("calls")) == len(peer.received) and tap.log.count("DNS rebinding") == 1
    with Tap("replay", "c.jsonl", *allowed) as tap:
        call(tap.url, step)
        check_hosts(tap)
        check_schemes(tap)
    assert tap.code == 0


def test_a_page_cannot_call_the_proxy_but_a_browser_may_use_it():
    with scripted(Step(None, [b"ok"])) as peer, Tap("record") as tap, connect(tap.proxy) as connection:
        host = {"Host": peer.url.removeprefix("http://")}
        assert exchange(connection, "GET /", host | PAGE).status == 400
        assert exchange(connection, f"GET {peer.url}/", host | PAGE).body == b"ok"


def test_a_mistaken_browser_host_is_explained():
    assert "not a host name" in a2atap("record", *forward(a="http://127.0.0.1:1"), "--browser-host", "*").stderr
    assert "is for listeners" in a2atap("record", "--browser-host", "app.test").stderr
