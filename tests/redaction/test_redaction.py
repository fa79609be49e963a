import base64
import gzip
import json
import re
from itertools import pairwise
from unittest import mock
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2atap.model.fingerprints import MARK
from a2atap.model.traffic import EndReason, Frame, Request
from a2atap.protocol.decode.replies import decode_event
from a2atap.redaction.bodies import BodyRedactor
from a2atap.redaction.capture import Capture
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules
from a2atap.util.errors import BadInput
from support.recordings import on_disk, record, recording, rows
from support.traffic import (
    CUT,
    JSON,
    SSE,
    Step,
    bearer,
    card,
    chunk,
    fetch_card,
    frames,
    lifecycle,
    message,
    poll,
    result,
    rpc,
    send,
    stream,
    subscribe,
    task,
)
from support.waiting import wait_for

SECRET = "sk/7f3a+91c2d4e8"
DONE = task("COMPLETED", "ok")


def blank(text):
    return MARK.sub("█", text)


def b64(text):
    return base64.b64encode(text.encode()).decode()


def assert_gone(*secrets):
    kept = on_disk() + json.dumps([rows(source) for source in ("calls", "events", "tasks", "delegations")]).encode()
    assert [secret for secret in secrets or [SECRET] if secret.encode() in kept] == []


@pytest.mark.parametrize(
    "name, value, shown",
    [
        ("Authorization", f"Bearer {SECRET}", "Bearer █"),
        ("Authorization", SECRET, "█"),
        ("Authorization", f"Basic {b64(f'ann:{SECRET}')}", "Basic █"),
        ("Proxy-Authorization", f'Token token="{SECRET}"', "Token █"),
        ("Cookie", f'lang=en; sid="{quote(SECRET, safe="")}"', 'lang=█; sid="█"'),
        ("X-Api-Key", SECRET, "█"),
        ("apikey", SECRET, "█"),
        ("X-Amz-Security-Token", SECRET, "█"),
        ("X-A2A-Notification-Token", SECRET, "█"),
    ],
)
def test_a_credential_header_is_hidden_there_and_wherever_it_is_repeated(name, value, shown):
    record(send(task("COMPLETED", f"you said {SECRET}!"), f"my key is {SECRET}", headers={name: value}))
    assert blank(rows("calls", "headers")[0][name.lower()]) == shown
    assert [blank(text) for text in rows("delegations", "text", "reply")[0]] == ["my key is █", "you said █!"]
    assert_gone(SECRET, value)


def test_what_only_looks_like_a_credential_is_kept():
    headers = {"Idempotency-Key": "message-12345", "Cookie": "consent=required"}
    said = {**message("x"), "parts": [{"data": {"token": "ETHEREUM", "key": "C-minor-7"}}]}
    record(send(task("INPUT_REQUIRED", says="input-required"), said, headers=headers, path="/?pageToken=page-12345"))
    [call] = rows("calls")
    assert call["request"]["message"] == said and call["url"].endswith("page-12345")
    assert call["headers"]["idempotency-key"] == "message-12345"
    assert rows("delegations", "reply") == ["input-required"]


def test_query_parameters_and_reply_headers():
    other, third = "cookie-55d1e0b7", "next-0c9e44ab"
    reply_headers = JSON | {"Set-Cookie": f"sid={other}; Path=/", "Location": f"/x?access_token={third}"}
    record(
        send(
            task("COMPLETED", SECRET, other),
            path=f"/?v=2&api_key={quote(SECRET, safe='')}",
            reply_headers=reply_headers,
        )
    )
    [call] = rows("calls")
    assert blank(call["url"]) == "http://peer/?v=2&api_key=█"
    assert blank(call["response_headers"]["set-cookie"]) == "sid=█; Path=/"
    assert_gone(SECRET, quote(SECRET, safe=""), other, third)


@pytest.mark.parametrize(
    "scheme",
    [
        {"apiKeySecurityScheme": {"location": "header", "name": "Paper-Pass"}},
        {"type": "apiKey", "in": "header", "name": "Paper-Pass"},
        {"scheme": {"$case": "apiKeySecurityScheme", "value": {"name": "Paper-Pass"}}},
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_card_names_its_api_key_before_or_after_the_call(scheme, order):
    record(*[fetch_card(card(securitySchemes={"k": scheme})), send(DONE, headers={"Paper-Pass": SECRET})][::order])
    assert_gone()


def test_push_credentials_in_both_directions_however_short():
    config = {
        "url": f"https://ann:pw-4411@h/?sig={quote(SECRET)}",
        "token": "tk9",
        "authentication": {"credentials": "cr7"},
    }
    listed = [{"taskId": "t", "pushNotificationConfig": {"url": "u", "token": "other-tk8"}}]
    record(
        Step(rpc("CreateTaskPushNotificationConfig", config), [result(config)]),
        Step(rpc("tasks/pushNotificationConfig/list", {"id": "t"}), [result(listed)]),
    )
    assert blank(rows("calls", "request")[0]["url"]) == "https://ann:█@h/?sig=█"
    assert_gone('"tk9', '"cr7', "other-tk8", "pw-4411", quote(SECRET))


def test_fields_whose_names_leave_no_doubt():
    record(send(DONE, message("x", metadata={"api_key": SECRET, "login": {"password": "swordfish"}})))
    assert_gone(SECRET, "swordfish")


@pytest.mark.parametrize(
    "body",
    [
        result({"task": task("COMPLETED", SECRET)}).replace(b"/", b"\\/"),
        result({"task": task("COMPLETED", SECRET)}).replace(b"sk", b"\\u0073k"),
        result({"task": task("COMPLETED", metadata={SECRET: 1})}),
        result({"task": task("COMPLETED", f"see /x?y={quote(SECRET, safe='')}")}),
        result({"task": task("COMPLETED", "see sk%2f7f3a%2b91c2d4e8")}),
        b'{"result": "%s", "result": 1}' % SECRET.encode(),
        b'{"result": "\\u0073%s' % SECRET[1:].encode(),
        b'{"result": "%s' % SECRET[:-1].encode(),
        b"<html>bad key %s\xff</html>" % SECRET.encode(),
        SECRET.encode("utf-16"),
    ],
)
def test_a_known_secret_however_it_is_written(body):
    record(send(body, headers=bearer(SECRET)))
    assert b"91c2d4" not in on_disk().replace(b"\0", b"")


def test_a_secret_in_a_file_part_or_a_compressed_body():
    parts = [{"raw": b64(f"KEY={SECRET}")}, {"raw": b64(b64(SECRET))}, {"raw": "+/8AQQ=="}]
    reply = result({"task": task("COMPLETED", artifacts=[{"artifactId": "a", "parts": parts}])})
    record(send(gzip.compress(reply), headers=bearer(SECRET), reply_headers=JSON | {"Content-Encoding": "gzip"}))
    once, twice, untouched = (part["raw"] for part in rows("tasks", "artifacts")[0][0]["parts"])
    assert blank(base64.b64decode(once).decode()) == "KEY=█"
    assert blank(base64.b64decode(base64.b64decode(twice)).decode()) == "█"
    assert untouched == "+/8AQQ=="


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_token_in_a_request_that_does_not_parse(encoding):
    record(Step(f'{{"jsonrpc": "2.0", "method": "SendMessage", "params": {{"token": "{SECRET}", '.encode(encoding), []))
    assert_gone()
    assert b"91c2d4" not in on_disk().replace(b"\0", b"")


def test_a_cards_names_for_its_schemes_are_no_secrets_but_a_key_in_their_place_is():
    sound = {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "security": [{"apiKey": ["read"]}]}
    misuses = [[{"apiKey": SECRET}], [{"basic": {"password": "swordfish"}}], "https://bob:sesame-123@login.example/"]
    record(fetch_card(card(**sound)), *(fetch_card(card(security=each)) for each in misuses))
    assert_gone(SECRET, "swordfish", "sesame-123")
    assert b'"scheme": "bearer"' in on_disk() and b'["read"]' in on_disk()


def test_comments_and_unfinished_events_are_redacted_too():
    record(stream([f": {SECRET}\nid: {SECRET}\n\n".encode(), f"data: {SECRET}".encode(), CUT], headers=bearer(SECRET)))
    assert_gone()


def captured(chunks, *, flush_each=False):
    """The stored frames of a stream, and its text."""
    request = Request("POST", "http://peer/", tuple(bearer(SECRET).items()), stream([]).request_bytes)
    capture = Capture(Redactor(RedactionRules(), b"salt"), "peer", 0, request, ())
    capture.head(0, 200, tuple(SSE.items()))
    kept = []
    for piece in chunks:
        kept += capture.data(Frame(0, piece)) + (capture.flush() if flush_each else [])
    kept += capture.end(0, EndReason.OK, None)
    events = [decode_event(capture.a2a_request, 200, frame) for frame in kept]
    return b"".join(frame.data for frame in kept), "".join(event.text or "" for event in events if event)


def pieces(whole, cuts):
    edges = sorted({0, len(whole), *(cut % len(whole) for cut in cuts)})
    return [whole[start:end] for start, end in pairwise(edges)]


@given(st.lists(st.integers(0, 999)), st.lists(st.integers(0, 9999)))
def test_a_secret_split_over_events_and_over_bytes(text_cuts, byte_cuts):
    sent = b"".join(frames(lifecycle(*pieces(f"sk, sk/7 or {SECRET}{SECRET}; ask", text_cuts))))
    assert blank(captured(pieces(sent, byte_cuts))[1]) == "sk, sk/7 or ██; ask"


@given(st.lists(st.integers(0, 999)))
def test_a_secret_dripped_too_slowly_to_wait_for_leaves_seven_characters_at_most(cuts):
    _, text = captured(frames(lifecycle(*pieces(f"a {SECRET} b", cuts))), flush_each=True)
    assert blank(text) in [f"a {SECRET[:kept]}█ b" for kept in range(8)]


_SCRAPS = st.sampled_from([SECRET, SECRET[:2], SECRET[:9], SECRET[2:], SECRET[9:], SECRET[2:9], "plain", " ", '"', "}"])


@given(
    st.lists(st.tuples(st.lists(_SCRAPS, max_size=3), st.sampled_from(["a1", "a2"]), st.sampled_from("tfb"))),
    st.booleans(),
)
def test_skipping_the_frames_that_look_clean_changes_nothing(events, flush_each):
    def written(scraps, artifact, form):
        event = chunk(text := "".join(scraps), artifact, append=True)
        if form == "f":
            event["artifactUpdate"]["artifact"]["parts"] = [
                {"raw": base64.b64encode(text.encode()).decode().rstrip("=")}
            ]
        return b"data: %s\n\n" % text.encode() if form == "b" else event

    sent = frames([written(*each) for each in events])
    with mock.patch.object(BodyRedactor, "is_plainly_clean", return_value=False):
        expected = captured(sent, flush_each=flush_each)
    assert captured(sent, flush_each=flush_each) == expected


def test_only_the_secret_changes_in_the_stored_bytes():
    block = b': hi\r\ndata: {"result": {"n": 1.50, "\\u00e9":\r\ndata:   "x %s"}}\r\n\r\n'
    assert blank(captured([block % SECRET.encode()])[0].decode()) == (block % "█".encode()).decode()


def test_a_secret_split_over_the_parts_of_a_snapshot():
    record(send(task("WORKING"), headers=bearer(SECRET)), poll(task("COMPLETED", "a " + SECRET[:5], SECRET[5:] + " b")))
    assert blank(rows("tasks", "text")[0]) == "a █ b"


def test_an_event_that_ends_like_a_secret_is_still_readable_while_the_stream_is_open():
    step = stream([chunk("tasks")], headers=bearer(SECRET))
    with recording() as session:
        session.ask(step).data(step.chunks[0])
        wait_for(lambda: rows("events", "text") == ["tasks"], "the event", 5)


def test_a_secret_that_was_stored_before_it_was_known_is_taken_out():
    with recording() as session:
        session.play(stream(lifecycle(SECRET[:6], SECRET[6:]), f"leaking {SECRET}"), peer="search")
        wait_for(lambda: SECRET.encode() in on_disk(), "the first call to be stored")
        session.play(send(DONE, headers=bearer(SECRET)))
        wait_for(lambda: SECRET[6:].encode() not in on_disk(), "the scrub, while the recorder still runs")
    assert [blank(text) for text in rows("delegations", "text", "reply")[0]] == ["leaking █", "█"]
    assert_gone()


def test_the_same_secret_has_the_same_placeholder_within_a_recording_only(tmp_path):
    for db in ("a.db", "a.db", "b.db"):
        record(send(DONE, headers=bearer(SECRET)), send(DONE, headers=bearer("another-1234")), db=tmp_path / db)
    placeholders = [
        sent["authorization"]
        for db in ("a.db", "b.db")
        for sent in rows("calls", "headers", db=tmp_path / db, run="all")
    ]
    assert placeholders[0] == placeholders[2] and len({placeholders[0], placeholders[1], placeholders[4]}) == 3


@pytest.mark.parametrize(
    "method, part", [("SendMessage", {"text": "x"}), ("message/send", {"kind": "text", "text": "x"})]
)
def test_a_jsonpath_rule_follows_the_normal_form_and_the_echo(method, part):
    said = {
        "role": "user",
        "parts": [part | {"text": "ab-c"}],
        "metadata": {"card": {"pin": 4711, "cvc": "9z9"}, "n": 4711},
    }
    record(
        Step(rpc(method, {"message": said}), [result({"task": task("COMPLETED", history=[said])})]),
        redact=("$.message.metadata.card", "$.message.parts[*].text"),
    )
    [call] = rows("calls")
    assert call["request"]["message"]["metadata"] == call["response"]["task"]["history"][0]["metadata"]
    assert blank(json.dumps(call["request"]["message"]["metadata"])) == '{"card": {"pin": "█", "cvc": "█"}, "n": 4711}'
    assert_gone('"9z9', "ab-c")


def test_a_body_that_a_jsonpath_rule_cannot_be_followed_into_is_not_kept():
    record(send(b'{"result": {"pin": "9z9z", '), redact=("$..pin",))
    assert_gone("9z9z")


def test_header_regex_and_environment_rules(monkeypatch):
    monkeypatch.setenv("PIN", "x7y7")
    said = "mail ann@example.com about Project Falcon, pin x7y7"
    rules = ("Office", r"\w+@example\.com", "Project Falcon")
    record(send(DONE, said, headers={"Office": "room-101"}), redact=rules, secret_env=("PIN",))
    assert blank(rows("delegations", "text")[0]) == "mail █ about █, pin █"
    assert_gone("room-101", "ann@", "Falcon", "x7y7")


@pytest.mark.parametrize("rule", ["(", "a{99999999999999}", "$.a[", "", r"$.a[?(@.b=='\n')]"])
def test_a_bad_rule_is_refused(rule):
    with pytest.raises(BadInput):
        RedactionRules.parse([rule])


@pytest.mark.parametrize(
    "name, value",
    [
        ("Cookie", f'a=1; session={{"t":"{SECRET}"}}'),
        ("Set-Cookie", f"a=1; Expires=Mon, 05 Jan 2026; Path=/, sid={SECRET}"),
        ("X-OAuth", SECRET),
        ("X-HmacSignature", SECRET),
        ("Link", f"<https://h/next?userCredential={SECRET}>; rel=next"),
    ],
)
def test_less_usual_headers(name, value):
    record(send(DONE, headers={name: value}))
    assert_gone("91c2d4e8")


@pytest.mark.parametrize(
    "metadata",
    [
        {"Authorization": [f"Bearer {SECRET}"]},
        {"openai_api_key": SECRET},
        {"adk_state": json.dumps({"access_token": SECRET})},
        {"callback_url": f"https://h/?token={SECRET}"},
    ],
)
def test_less_usual_fields(metadata):
    record(send(DONE, message("x", metadata=metadata)))
    assert_gone("91c2d4e8")


@pytest.mark.parametrize("cut", [3, 12])
@pytest.mark.parametrize("how", ["artifacts", "replies", "files"])
def test_a_secret_split_in_other_ways(cut, how):
    head, tail = SECRET[:cut], SECRET[cut:]
    if how == "artifacts":
        record(stream([chunk(head, "a1"), chunk(tail, "a2")], headers=bearer(SECRET)))
    elif how == "replies":
        record(stream([chunk(head), CUT], headers=bearer(SECRET)), subscribe([chunk(tail, append=True)]))
    else:
        events = [chunk("", append=True) for _ in range(2)]
        for event, piece in zip(events, (head, tail), strict=True):
            event["artifactUpdate"]["artifact"]["parts"] = [{"raw": b64(piece)}]
        record(stream(events, headers=bearer(SECRET)))
    parts = [part for artifact in rows("tasks", "artifacts")[0] for part in artifact["parts"]]
    text = "".join(part.get("text") or base64.b64decode(part.get("raw", "")).decode() for part in parts)
    assert blank(text) == (f"{head}█" if (how, cut) == ("replies", 3) else "█")


@pytest.mark.parametrize("rule", [SECRET, f"(?i){re.escape(SECRET.upper())}"])
def test_a_rule_that_spells_out_the_secret_is_applied_and_not_stored(rule):
    record(send(DONE, f"key {SECRET}"), redact=(rule,))
    assert_gone("91c2d4e8", "91C2D4E8")


def test_a_task_whose_id_turns_out_to_be_a_cookie_stays_one_task():
    later = poll(task("COMPLETED", id=SECRET))
    later.headers = {"Cookie": f"last={SECRET}"}
    with recording() as session:
        session.play(send(task("WORKING", id=SECRET)))
        wait_for(lambda: rows("tasks"), "the commit")
        session.play(later)
    assert rows("tasks", "states") == [["working", "completed"]] and rows("delegations", "state") == ["completed"]
    assert_gone()


def test_a_string_on_which_a_regex_times_out_is_hidden_whole():
    redactor = Redactor(RedactionRules.parse([r"(a|aa)+$"]), b"salt")
    assert [blank(redactor.secret_registry.mask(text)) for text in ("a" * 60 + "!", "hi", "baa")] == ["█", "hi", "b█"]
    assert redactor.secret_registry.has_timed_out
