"""Imports HAR entries in the forms that browsers write."""

import base64
import gzip
import json
from pathlib import Path

import pytest

from a2atap.har.schema import HAR_BYTES
from support.cli import Tap, a2atap
from support.recordings import on_disk, rows
from support.traffic import card, frames, message, result, rpc, task, update

URL = "https://shop.example/a2a"
JSON, SSE = {"content-type": "application/json"}, {"content-type": "text/event-stream"}
DONE = result({"task": task("COMPLETED", "café")}).decode().replace(r"\u00e9", "é")
EVENTS = [{"task": task("SUBMITTED", second=1)}, update("WORKING", second=3), update("COMPLETED", second=9)]
STREAM = b"".join(frames(EVENTS)).decode()
SECRET = "Zq81LmPw4Kd7Xc2VbN5t"


def pairs(named):
    return [{"name": name, "value": value} for name, value in named.items()]


def entry(url=URL, verb="GET", headers=None, text=None, reply_headers=JSON, second=0, request=None, **response):
    return {
        "startedDateTime": f"2025-03-01T10:00:{second:02}.000+01:00",
        "time": 900,
        "timings": {"wait": 899, "receive": 1, "dns": -1},
        "request": {
            "method": verb,
            "url": url,
            "httpVersion": "h2",
            "headers": pairs(headers or {}),
            **(request or {}),
        },
        "response": {"status": 200, "headers": pairs(reply_headers), "content": {"text": text}, **response},
    }


def send(said="hi", text=DONE, method="SendMessage", headers=None, request=None, **more):
    posted = {"postData": {"text": json.dumps(rpc(method, {"message": message(said)}))}} | (request or {})
    headers = JSON | {":authority": "shop.example", "a2a-version": "1.0"} | (headers or {})
    return entry(URL, "POST", headers, text, request=posted, **more)


def stream(text=STREAM, **more):
    return send(text=text, method="SendStreamingMessage", reply_headers=SSE, **more)


def fetch_card(second=0, **changes):
    return entry(
        "https://shop.example/.well-known/agent-card.json", text=json.dumps(card(URL, **changes)), second=second
    )


def imported(*entries, flags=(), creator="Firefox"):
    har = {"log": {"version": "1.2", "creator": {"name": creator}, "entries": entries}}
    Path("x.har").write_text(json.dumps(har), "utf-8-sig")
    done = a2atap("import", "x.har", "--cassette", "c.jsonl", *flags)
    Path("x.har").unlink()
    return done


def findings(*flags):
    return json.loads(a2atap("query", "findings", "--json", *flags).stdout)


def in_base64(data):
    return {"text": base64.b64encode(data).decode(), "encoding": "base64"}


def test_bodies_are_read_in_each_encoding_and_in_the_order_of_time():
    gzipped = JSON | {"content-encoding": "gzip", "content-length": "9000"}
    latin = {"content-type": "application/json; charset=utf-8"}
    imported(
        send("decoded", reply_headers=gzipped, second=3),
        send("base64", content=in_base64(DONE.encode()), reply_headers=latin, second=2),
        send("compressed", content=in_base64(gzip.compress(DONE.encode())), reply_headers=gzipped, second=1),
    )
    assert rows("delegations", "text", "reply") == [("compressed", "café"), ("base64", "café"), ("decoded", "café")]
    lines = [json.loads(line) for line in Path("c.jsonl").read_text().splitlines()]
    assert lines[0]["recorded"].startswith("2025-03-01T09:00:01")
    assert [line["at"] for line in lines if "call" in line] == [0, 1, 2]


def test_other_traffic_is_skipped_unless_it_is_captured():
    preflight = entry(URL, "OPTIONS", {"access-control-request-method": "POST"}, status=204)
    never = [entry("data:text/plain,a"), entry("blob:https://a.example/1"), entry("wss://a.example/", status=101)]
    others = [preflight, entry("https://shop.example/tasks/7", text='{"title": "wash up"}'), *never]
    nothing = imported(*others)
    assert nothing.returncode == 1 and "no A2A call" in nothing.stderr and not Path("a2atap.db").exists()
    assert "1 entry as run 1 of a2atap.db. Skipped 5 entries" in imported(send(), *others).stdout
    counts = json.loads(imported(send(), *others, flags=("--capture", "http", "--json")).stdout)
    assert counts == {"run": 2, "taken": 3, "skipped": 3, "partial": 0}


@pytest.mark.parametrize(
    "telling",
    [
        [send(headers={"authorization": f"Bearer {SECRET}"}, second=9)],
        [send(request={"cookies": pairs({"session": SECRET})}, second=9)],
        [entry("https://app.example/", headers={"cookie": f"theme=dark; session={SECRET}"}, second=9)],
        [entry("https://app.example/", cookies=pairs({"session": SECRET}), second=9)],
        [entry(f"wss://app.example/live?access_token={SECRET}", status=101, second=9)],
        [entry(f"https://ann:{SECRET}@app.example/", second=9)],
        [entry("https://id.example/token", "POST", text=json.dumps({"access_token": SECRET}), second=9)],
        [
            entry(
                "https://id.example/token",
                "POST",
                {"content-type": "application/x-www-form-urlencoded"},
                request={"postData": {"params": pairs({"grant_type": "password", "client_secret": SECRET})}},
            )
        ],
        [
            send(headers={"x-shop": SECRET}, second=5),
            fetch_card(9, securitySchemes={"key": {"apiKeySecurityScheme": {"location": "header", "name": "X-Shop"}}}),
        ],
        [
            entry(headers={"authorization": f"Bearer {each}"})
            for each in (SECRET, *(f"{n}x{SECRET[::-1]}" for n in range(1100)))
        ],
    ],
    ids=["header", "cookies", "other cookie", "set-cookie", "socket", "login", "token", "form", "card", "long ago"],
)
def test_a_secret_that_only_another_entry_gives_away_is_never_stored(telling):
    assert imported(send(f"use {SECRET} please", DONE.replace("café", SECRET)), *telling).returncode == 0
    assert b"please" in on_disk() and SECRET.encode() not in on_disk()


def test_a_projects_settings_name_peers_and_redact():
    Path("a2atap.toml").write_text('name = ["shop=https://shop.example"]\nredact = ["ream-[0-9]+"]\n')
    imported(send("one ream-42"))
    assert rows("calls", "peer") == ["shop"] and b"ream-42" not in on_disk()


@pytest.mark.parametrize(
    "partial",
    [
        send(content={"size": 300}),
        send(content={"size": 0, "text": ""}),
        send(content={"size": len(DONE), "text": DONE[:90]}),
        send(status=0, text=None),
        stream(None, _error="net::ERR_ABORTED"),
        stream(content={"size": len(STREAM), "text": STREAM[:-40]}),
        stream(content={"size": len(STREAM), "text": STREAM[: STREAM.index("\n\n") + 2]}),
    ],
    ids=["absent", "empty", "cut", "pending", "aborted", "cut in an event", "cut between events"],
)
def test_a_reply_that_the_file_lacks_is_neither_blamed_on_the_peer_nor_replayed(partial):
    assert "lacks all or part of a body in 1 call" in imported(fetch_card(), partial).stderr
    for flags in ((), ("--cassette", "c.jsonl")):
        found = [(each["rule"], each["severity"], each["side"]) for each in findings(*flags) if each["call"] == "c2"]
        assert found == [("http/not-kept", "note", "client")]
    is_stream = "Streaming" in partial["request"]["postData"]["text"]
    with Tap("replay", "c.jsonl", "--mode", "reverse", "--offline") as tap:
        assert a2atap("send", tap.url, "hi", *["--stream"] * is_stream).returncode == 1
    assert tap.code == 1 and "the HAR file lacks the whole reply" in tap.log


def test_a_request_that_the_file_lacks_is_not_judged():
    imported(fetch_card(), send(request={"postData": None, "bodySize": 200}))
    assert [each["rule"] for each in findings() if each["call"] == "c2"] == ["http/not-kept"]


def test_what_the_peer_did_wrong_is_still_found():
    imported(send(text="", reply_headers=JSON | {"content-length": "0"}), stream(STREAM[: STREAM.index("\n\n") + 2]))
    assert {"http/not-json", "stream/early-end"} <= {each["rule"] for each in findings()}


@pytest.mark.parametrize("status", [401, 500])
def test_a_bad_status_is_reported_even_without_its_body(status):
    imported(send(text=None, status=status))
    assert [each["rule"] for each in findings() if str(status) in each["message"]]


def test_a_network_error_gives_the_ending():
    errors = "net::ERR_CONNECTION_REFUSED", "net::ERR_EMPTY_RESPONSE", "net::ERR_ABORTED"
    imported(*(send(text=None, status=0, _error=error) for error in errors))
    assert rows("calls", "ended") == ["unreachable", "peer-closed", "client-closed"]


def test_a_stream_in_one_body_or_in_chromes_events_is_not_called_buffered():
    parsed = [{"time": 1740819600.9, "eventName": "message", "data": result(each).decode()} for each in EVENTS]
    for one in (stream(), stream(None) | {"_eventSourceMessages": parsed}):
        imported(one)
        assert rows("delegations", "state") == ["completed"]
        assert not [
            each for each in findings() + findings("--cassette", "c.jsonl") if each["rule"].startswith("stream/")
        ]


@pytest.mark.parametrize(("creator", "is_blamed"), [("WebInspector", False), ("Firefox", True)])
def test_credentials_that_chrome_removes_are_not_missed(creator, is_blamed):
    schemes = {"login": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}}
    guarded = fetch_card(securitySchemes=schemes, securityRequirements=[{"schemes": {"login": {"list": []}}}])
    imported(guarded, send(second=2), creator=creator)
    assert any("served without" in each["message"] for each in findings()) == is_blamed


@pytest.mark.parametrize(
    ("bad", "place"),
    [
        (entry("shop.example/a2a"), "log.entries[1].request.url must be an absolute URL"),
        (entry(None), "log.entries[1].request.url is missing"),
        (entry(status="fine"), "log.entries[1].response.status must be a valid integer"),
        (entry(headers={"a b": "c"}), "log.entries[1].request.headers[0].name has a character"),
        (entry(content={"text": "?", "encoding": "base64"}), "log.entries[1].response.content.text is not base64"),
        (entry() | {"startedDateTime": "noon"}, "log.entries[1].startedDateTime must be an ISO 8601 time"),
        (7, "log.entries[1] must be an object"),
    ],
)
def test_a_bad_entry_is_placed_and_adds_no_run(bad, place):
    done = imported(send(), bad)
    assert done.returncode == 2 and place in done.stderr and not Path("a2atap.db").exists()


def test_a_file_that_is_no_json_or_too_large_is_refused():
    Path("x.har").write_text('{"log":\n {"entries": [,]}}')
    assert "x.har:2:15: this is not JSON" in a2atap("import", "x.har").stderr
    with Path("x.har").open("wb") as file:
        file.truncate(HAR_BYTES + 1)
    assert "larger than the limit of 256 MiB" in a2atap("import", "x.har").stderr
