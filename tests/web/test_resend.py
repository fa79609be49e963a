"""Editing a recorded call, and sending it again."""

import base64
import json
from pathlib import Path

import httpx
import pytest
from web.chatting import Chat, resend, runs, serving, state_of, stored_bytes, text_of
from web.client import api_client

from a2atap.client import resend as drafts
from a2atap.model.fingerprints import MARK
from a2atap.model.traffic import Request
from a2atap.query.sources import CALLS, MODEL_CALLS
from a2atap.store.read.recording import Recording
from a2atap.util.errors import BadInput
from support import traffic
from support.captured.models import model_server
from support.cli import Tap, forward
from support.replaying import cassette_of
from support.sockets.scripted import call, scripted
from support.waiting import free_port

A, B = "[redacted:00000000000a]", "[redacted:00000000000b]"
OLD, NEW = "the-old-passphrase", 'a "new" one & more'


def placeholders(api, call):
    return [mark[0] for mark in MARK.finditer(api.get("resend/draft", params={"id": call}).text)]


def test_a_secret_is_asked_for_again_and_stored_nowhere():
    reply = traffic.send(traffic.task("COMPLETED", f"you said {NEW}"))
    plain = traffic.send(traffic.task("COMPLETED", "ok"))
    with scripted(traffic.fetch_card(traffic.card()), plain, reply, plain) as peer, serving() as api:
        call = Chat(api, peer.url).send(f"use {OLD}", headers=f"X-Mine: {OLD}")["call"]
        [mark] = set(placeholders(api, call))
        assert "Fill it in, or drop it" in resend(api, call)["error"]
        assert "would be stored" in resend(api, call, fillings={mark: "sesame"})["error"]
        assert "the tap has ended" in resend(api, call, fillings={mark: NEW}, needs_tap=True)["error"]
        assert len(peer.received) == 2 and len(runs()) == 1
        turn = resend(api, call, fillings={mark: NEW})
        resend(api, "d1", fillings={mark: None}, new_message_id=False)
        assert runs()[1:] == [("resend", "finished")] * 2
    first, filled, dropped = (json.loads(each.body)["params"]["message"] for each in peer.received[1:])
    assert (filled["parts"], dropped["parts"]) == ([{"text": f"use {NEW}"}], [{"text": "use "}])
    assert [each.headers["X-Mine"] for each in peer.received[1:]] == [OLD, NEW, None]
    assert filled["messageId"] != first["messageId"] == dropped["messageId"]
    assert (turn["call"], text_of(turn)) == ("c3", "you said [redacted]")
    assert b"one & more" not in stored_bytes() and OLD.encode() not in stored_bytes()


def test_a_grpc_call_is_edited_as_json(agent):
    with serving() as api:
        chat = Chat(api, agent("py", "--grpc-port", str(free_port())))
        call = chat.send("echo before", interface={"binding": "grpc", "version": "1.0"})["call"]
        body = api.get("resend/draft", params={"id": call}).json()["draft"]["body"]
        turn = resend(api, call, body=body.replace("before", "after"))
        assert (state_of(turn), text_of(turn)) == ("completed", "after")
        assert "not the JSON of a gRPC" in resend(api, call, body="{")["error"]


def test_a_model_call_is_sent_again_and_recorded_as_one():
    key, asked = (
        "sk-Zr81kQw7Lm2Xv9Tb4Nc6",
        {"model": "m", "stream": True, "messages": [{"role": "user", "content": "?"}]},
    )
    with model_server() as server:
        with Tap("record", "--capture", "model") as tap:
            url, headers = f"{server.url}/v1/chat/completions", {"Authorization": f"Bearer {key[::-1]}"}
            httpx.Client(proxy=tap.proxy, trust_env=False).post(url, json=asked, headers=headers)
        with serving() as api:
            turn = resend(api, "m1", fillings=dict.fromkeys(placeholders(api, "m1"), key))
    assert (turn["call"], state_of(turn), turn["problem"]) == ("m2", "HTTP 200", None) and "[DONE]" in turn["body"]
    with Recording.open(Path("a2atap.db")) as recording:
        assert [row["reply"] for row in recording.rows(MODEL_CALLS)] == ["Hello"]
    assert key.encode() not in stored_bytes()


def test_a_call_is_never_sent_again_past_a_replay():
    step = traffic.send(traffic.task("COMPLETED", "recorded"))
    cassette = cassette_of(step)
    with scripted(step, step) as peer:
        with Tap("record", *forward(other=peer.url)) as tap:
            call(tap.url, step)
        with Tap("replay", cassette, "--web") as tap, api_client(tap.web) as api:
            call(tap.url, step)
            with Recording.open(Path("a2atap.db"), "all") as recording:
                *_, other, replayed = (row["id"] for row in recording.rows(CALLS))
            assert api.get("resend/draft", params={"id": replayed}).json()["is_through_tap"]
            assert "real server" in api.get("resend/draft", params={"id": other}).json()["error"]
            assert "real server" in resend(api, replayed, url=peer.url)["error"]
    assert len(peer.received) == 1


def test_each_place_gets_its_own_encoding_and_a_dropped_secret_takes_its_parameter():
    form = (("Content-Type", "application/x-www-form-urlencoded"), ("Authorization", f"Bearer {B}"))
    request = Request("POST", f"http://me:{B}@peer/?a={A}&b={B}&c=1", form, f"a={A}".encode())
    ready = drafts.filled(request, {A: "x &y", B: None})
    assert ready == Request("POST", "http://peer/?a=x%20%26y&c=1", form[:1], b"a=x+%26y")


def test_a_cassettes_placeholders_are_told_apart():
    request = drafts.resendable(Request("GET", "http://peer/?key=[redacted]", (("X-Key", "[redacted]"),)))
    assert len(set(MARK.findall(str(request)))) == 2


def test_a_binary_body_is_kept_byte_for_byte():
    recorded = drafts.resendable(Request("PUT", "http://peer/", (), b"\xff\r\n\0"))
    assert drafts.draft_of(recorded).body is None
    assert drafts.filled(drafts.edited(recorded, "PUT", recorded.url, "", None), {}) == recorded


@pytest.mark.parametrize(
    ("request_", "value", "reason"),
    [
        (Request("POST", "http://peer/", truncated=True), "", "not kept whole"),
        (Request("GET", f"http://peer/?key={A}"), "", "Fill it in"),
        (Request("GET", "http://peer/", (("X-Key", A),)), B, "a placeholder is left"),
        (Request("GET", "http://peer/", (("X-Key", A),)), "a\r\nb: c", "on one line"),
        (Request("POST", "http://peer/", (), b'"%b"' % base64.b64encode(f"key: {A}".encode())), "", "inside base64"),
        (Request("GET", "file:///notes"), "", "not an http or https URL"),
    ],
)
def test_what_cannot_be_sent_is_refused(request_, value, reason):
    with pytest.raises(BadInput, match=reason):
        drafts.filled(drafts.resendable(request_), {A: value})
