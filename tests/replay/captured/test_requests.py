"""What counts when a model or HTTP request is matched, and how its reply is sent."""

import time
from dataclasses import replace

import pytest

from a2atap.model.traffic import NO_PARENT, CallKind, EndReason, Frame, FrameKind, ParentLink, Request
from a2atap.replay.matching.misses import Miss
from support.captured.replay import CHAT, JSON, Agent, call, chat
from support.traffic import send, task

API = "https://api.example/v1/things"
FORM = (("Content-Type", "application/x-www-form-urlencoded"),)
PROTOBUF = (("Content-Type", "application/x-protobuf"),)


def get(query="", headers=()):
    return Request("GET", API + query, headers)


def post(body, headers=JSON, url=API):
    return Request("POST", url, headers, body)


def upload(boundary, content):
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n'.encode()
    headers = (("Content-Type", f"multipart/form-data; boundary={boundary}"),)
    return post(head + content + f"\r\n--{boundary}--\r\n".encode(), headers)


def token_request(client, scope="read"):
    return post(f"grant_type=client_credentials&client_id={client}&client_secret={client}&scope={scope}".encode(), FORM)


def signed(day):
    return get(f"?part=1&X-Amz-Date=202605{day}T000000Z&X-Amz-Credential=AK/{day}&X-Amz-Signature=ab{day}")


def with_key(key, *messages):
    return chat(*messages, headers=(("Authorization", f"Bearer {key}"), ("User-Agent", key[::-1])))


@pytest.mark.parametrize(
    "recorded, live",
    [
        (post(b'{"a": 1.0, "b": "\\u00e9"}'), post('{"b":"é","a":1}'.encode())),
        (post(rb'{"r": "{\"a\": 1, \"b\": 2}"}'), post(rb'{"r": "{\"b\": 2, \"a\": 1}"}')),
        (post(b"a=1&b=x+y", FORM), post(b"b=x%20y&a=1", FORM)),
        (upload("one", b"\xff\x00\r\n"), upload("other", b"\xff\x00\r\n")),
        (get("?a=1&b=2&key=AIzaSyD4be1907cd2a35f68"), get("?b=2&a=1&key=x")),
        (signed(11), signed(12)),
        (token_request("real-4be1907c"), token_request("x")),
        (post(b'{"q": 1, "api_key": "tvly-4be1907cd2a3"}'), post(b'{"q": 1, "api_key": "dummy"}')),
        (with_key("sk-4be1907cd2a35f68", "Is placeholder1 set?"), with_key("placeholder1", "Is placeholder1 set?")),
        (post(b"\xff1", PROTOBUF, "http://otel/v1/traces"), post(b"\xff2", PROTOBUF, "http://otel/v1/traces")),
    ],
)
def test_these_are_the_same_request(recorded, live):
    assert Agent(call(recorded, b"\xff\x00raw"), strict=True).fetch(live) == b"\xff\x00raw"


@pytest.mark.parametrize(
    "recorded, live",
    [
        (chat("hi"), chat("Hi")),
        (chat("hi"), chat("hi", model="huge")),
        (chat("hi"), chat("hi", stream=True)),
        (chat("hi", temperature=0), chat("hi")),
        (chat("hi", n=1), chat("hi", n=True)),
        (chat("hi", max_tokens=10), chat("hi", max_tokens=11)),
        (chat("hi", tools=[{"googleSearch": {}}]), chat("hi", tools=[{"codeExecution": {}}])),
        (chat('{"a": 1}'), chat('{"a":1}')),
        (get(), replace(get(), verb="DELETE")),
        (get(), get("/")),
        (get(), Request("GET", "https://other.example/v1/things")),
        (get("?a=1&a=2"), get("?a=2&a=1")),
        (get("?timestamp=1"), get("?timestamp=2")),
        (get(headers=(("Range", "bytes=0-1"),)), get(headers=(("Range", "bytes=2-3"),))),
        (post(b"\xff1"), post(b"\xff2")),
        (upload("one", b"\xff1"), upload("one", b"\xff2")),
        (token_request("a", "read"), token_request("a", "write")),
        (post(b"grant_type=research&amount=50", FORM), post(b"grant_type=research&amount=5000", FORM)),
        (post(b'{"a": 1}', url="http://app/v1/logs"), post(b'{"a": 2}', url="http://app/v1/logs")),
        (post(b"same"), replace(post(b"same"), truncated=True)),
    ],
)
def test_these_are_different_requests(recorded, live):
    agent = Agent(call(recorded, b"ok"))
    assert isinstance(agent.fetch(live), Miss)
    assert (agent.fetch(recorded), agent.replayer.served) == (b"ok", 1)


def test_equal_requests_get_their_answers_in_order_and_then_the_last():
    agent = Agent(call(chat("hi"), b"{}", 429), call(chat("bye"), "so long"), call(chat("hi"), "hello"))
    assert [agent.parts(chat("hi"))[0].status for _ in range(3)] == [429, 200, 200]


def test_masks_and_ignored_paths_apply_and_an_exact_recording_comes_first():
    calls = [call(chat(f"on 2026-05-{day}", seed=day), str(day)) for day in (11, 12)]
    agent = Agent(*calls, call(get("?t=1&q=a"), b"ok"), masks=["date"], ignore=["$.seed", "$.url_query.t"])
    assert [agent.ask(f"on 2026-05-{day}", seed=day) for day in (12, 13)] == ["12", "11"]
    assert (agent.ask("by 2026-05-11", seed=11), agent.fetch(get("?t=2&q=a"))) == ("miss", b"ok")


@pytest.mark.parametrize("ended", [EndReason.OK, EndReason.PEER_CLOSED])
def test_a_stream_ends_as_it_did(ended):
    blocks = [b'data: {"choices": []}\n\n', b": keep-alive\n\n"]
    _, *frames, end = Agent(call(chat("hi"), blocks, ended=ended)).parts(chat("hi"))
    assert ([frame.data for frame in frames], end) == (blocks, ended)


def test_a_server_that_was_down_is_down():
    down = replace(call(get(), b"", ended=EndReason.UNREACHABLE), reply=None)
    assert Agent(down).parts(get()) == [EndReason.UNREACHABLE]


def test_speed_keeps_the_recorded_wait():
    agent, began = Agent(call(chat("hi"), "hello"), speed=10), time.monotonic()
    assert agent.ask("hi") == "hello"
    assert time.monotonic() - began >= 0.049


def test_a_reply_that_the_tap_truncated_is_a_miss():
    cut = call(get(), b"")
    cut.reply.frames = [Frame(0, b"half", FrameKind.TRUNCATED)]
    assert "not whole" in str(Agent(cut).fetch(get()))


def test_strict_counts_only_the_calls_that_the_client_itself_has_to_make():
    agent = Agent(
        call(chat("made"), "ok"),
        call(chat("never made"), "ok"),
        send(task("COMPLETED")),
        call(chat("a peer's"), "ok", cause=ParentLink(1, "time", "peer")),
        call(chat("a peer's, later"), "ok", cause=ParentLink(NO_PARENT, "process", "peer")),
        call(token_request("a"), b"{}"),
        call(post(b"\xff", PROTOBUF, "http://otel/v1/metrics"), b""),
        strict=True,
    )
    assert agent.ask("made") == "ok"
    assert "repeats model call 1 more often" in str(agent.fetch(chat("made")))
    assert [agent.fetch(token_request("b")) for _ in range(2)] == [b"{}"] * 2
    assert agent.replayer.captured_never_made() == ["POST /v1/chat/completions to host:443 (model call 2)"]


def test_a_live_kind_is_not_expected():
    replayer = Agent(call(chat("hi"), "ok"), strict=True, live=[CallKind.MODEL]).replayer
    assert (replayer.replayed_kinds, replayer.captured_never_made()) == ({CallKind.MCP, CallKind.HTTP}, [])
    assert [replayer.recorded_kind(Request(verb, CHAT)) for verb in ("POST", "GET")] == [CallKind.MODEL, None]


def test_not_modified_answers_only_a_client_that_has_that_version():
    cached, stale = (get(headers=(("If-None-Match", tag),)) for tag in ('"v2"', '"v1"'))
    agent = Agent(call(cached, b"", 304), call(get(), b"ok"))
    assert [agent.parts(each)[0].status for each in (get(), stale, cached)] == [200, 200, 304]


def test_a_match_on_a_redacted_value_is_warned_of():
    recorded, live = (with_key(key, f"Is {key} valid?") for key in ("sk-4be1907cd2a35f68", "sk-07cd2a35f684be19"))
    agent = Agent(call(with_key("sk-4be1907cd2a35f68", "hi"), "ok"), call(recorded, b"ok"))
    assert (agent.ask("hi"), agent.replayer.warnings) == ("ok", [])
    assert agent.fetch(live) == b"ok"
    assert "model call 2 hangs on a redacted value" in agent.replayer.warnings[0]
