"""Credentials that a message quotes, and the ordinary values that must not be taken for them."""

import base64
import gzip
import json
from itertools import pairwise
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from a2atap.client.output_masker import OutputMasker
from a2atap.lint.registry import ERROR, PEER, LintRule, Problem
from a2atap.model.fingerprints import MARK
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import EndReason, Frame, FrameKind, Request
from a2atap.pipeline.record.other_traffic import OtherTraffic
from a2atap.protocol.decode.replies import decode_event
from a2atap.protocol.decode.requests import decode_request
from a2atap.redaction.capture import Capture
from a2atap.redaction.credentials import Credentials
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules
from a2atap.redaction.secret_registry import SecretRegistry
from a2atap.ui.terminal.progress import StageProgress
from a2atap.ui.terminal.replies import ReplyView
from a2atap.util.values import members
from support.recordings import on_disk, record, recording, rows
from support.traffic import JSON, SSE, card, error, fetch_card, frames, lifecycle, message, send, stream, task, update
from support.waiting import wait_for

KEY = "sk-live-9f8e7d6c5b4a39281706"
DONE = task("COMPLETED", "ok")
FORM = (("Content-Type", "application/x-www-form-urlencoded"),)

# █ stands for the secret.
QUOTES = [
    "Client error '400' for url 'https://llm.example/v1/generate?key=█'",
    "see https://f.example/run?a=1&code=█.",
    "(https://b.example/o?X-Amz-Signature=█&X-Amz-Date=20260301T120000Z)",
    '<a href="https://h/?a=1&amp;sig=█">',
    "cannot connect to postgres://app:█@db.example:5432/shop, giving up",
    "redis://:█@cache",
    "https://ann@corp:█@h/x",
    "git clone https://█@git.example/r.git",
    "https://█:@api.example/",
    "jdbc:oracle:thin:scott/█@//db:1521/shop",
    "https://weather.example/now?q=Lisbon&appid=█",
    "https://h/login?user[password]=█&next=1",
    "PASSWORD   = █",
    "sent Cookie: theme=dark; sid=█; lang=en and got 401",
    "GET https://shop.example/cart;jsessionid=█?step=2",
    "curl -u ann:█ https://h",
    'the tool gave {"token": "█"}',
    "Server=db;User Id=sa;Password=█;Encrypt=true",
    "Password=█;Server=db",
    "Driver=x; PWD2=1; Pwd={█};",
    "AccountName=a;AccountKey=█;EndpointSuffix=b",
    "host=db user=app password=█ dbname=shop",
    "export GITHUB_TOKEN=█",
    "headers were {'x-api-key': '█'}",
    "curl -H 'Authorization: Bearer █' h",
]
# Only what follows these passwords shows them to be passwords.
BARE_LOGINS = ["root:█@tcp(db:3306)/shop", "dial failed (root:█@tcp(db:3306)/shop)"]
BARE_LOGINS += ["app:█@db.example", "DATABASE=app:█@db:5432/shop"]
ORDINARY = ["LIS", "2026-03-01", "20260301T120000Z", "en-US", "Europe/Lisbon", "X7K9QP", "BK-2026-00123", "Barcelona"]
ORDINARY += ["summer2026sale", "America/Argentina/Buenos_Aires", "reports/9f8e7d6c5b4a.pdf", "created_at", "12345678"]
ORDINARY += ["invalid_token", "TOKEN_EXPIRED", "GITHUB_TOKEN", "settings.password.label", "ResourceNotFoundException"]


def blank(text):
    return MARK.sub("█", text)


def redacted(said, url="http://peer/", headers=()):
    body = send(DONE, said).request_bytes
    request = Redactor(RedactionRules(), b"salt").request(Request("POST", url, headers, body))
    return json.loads(blank(request.body.decode()))["params"]["message"]


def saying(*parts):
    return message("") | {"parts": list(parts)}


def streamed(events, *, flush_each=False):
    capture = Capture(
        Redactor(RedactionRules(), b"salt"),
        "peer",
        0,
        Request("POST", "http://peer/", (), stream([]).request_bytes),
        (),
    )
    capture.head(0, 200, tuple(SSE.items()))
    kept = []
    for piece in frames(events):
        kept += capture.data(Frame(0, piece)) + (capture.flush() if flush_each else [])
    kept += capture.end(0, EndReason.OK, None)
    return [blank(decode_event(capture.a2a_request, 200, frame).text or "") for frame in kept]


@pytest.mark.parametrize("quoted", QUOTES + BARE_LOGINS)
def test_a_quoted_credential_is_hidden_in_any_string_and_nothing_else_is(quoted):
    def parts(text):
        return [{"text": text}, {"data": {"why": text, "all": [text]}}]

    assert redacted(saying(*parts(quoted.replace("█", KEY))))["parts"] == parts(quoted)


@pytest.mark.parametrize(
    "quoted",
    [
        "redis://:█@h",
        "a=1;Password=█;b=2",
        "https://h/?password=█",
        "mysql://u:█@h/d",
        "https://h/hook?secret=█&run=1",
        "https://h/hook?webhook_secret=█",
        "password=█ host=db",
        "curl -s -u ann:█ https://h",
        'got {"password": "█"}',
        """got {'credentials': {'db': ['█'], 'pin': '█'}, 'city': 'Lisbon'}""",
    ],
)
@pytest.mark.parametrize("password", ["pw", "p/ss:w@0rd!", "swordfish", "1234"])
def test_a_password_is_hidden_whatever_it_looks_like(quoted, password):
    assert redacted(quoted.replace("█", password))["parts"] == [{"text": quoted}]


@pytest.mark.parametrize("value", ORDINARY)
def test_an_ordinary_value_stays_under_an_ambiguous_name_and_beside_a_cookie(value):
    url = f"https://h/a?code={value}&key={value}&token={value}&sort_key={value}&zip_code={value}&max_tokens={value}"
    data = dict.fromkeys(("code", "key", "token", "sort_key", "zip_code", "max_tokens", "url"), value)
    said = saying({"url": url}, {"text": f"see {url} for {value}"}, {"data": data})
    assert redacted(said, headers=(("Cookie", f"last={value}"), ("X-Sort-Key", value))) == said


@pytest.mark.parametrize(
    "text",
    [
        "ssh://git@host/repo, http://h:8080/@ann and http://[::1]:80/a@b",
        'connect(user=name, password=password, api_key=os.environ["KEY"], token=settings.github_access_token)',
        "postgres://u:${PASSWORD}@h or https://h/?api_key=<yours> or Password=***;",
        "docker://nginx:1.25@sha256:abcd and abfss://reports2026@acme.dfs.core.windows.net/q1",
        "mailto:9f8e7d6c5b4a@h.example, sip:ann@h:5060, user:ann@h.example, git@h:22/r and 10:30@Lisbon",
        "order:550e8400-e29b-41d4-a716-446655440000@shop.example, repo:9f8e7d6c5b4a@main and lib:9f8e7d6c5b4a@1.2",
        "https://h/rooms?secret=true&next=https%3A%2F%2Fh%2F%3Fcode%3DLIS",
        '{"clientCredentials": {"tokenUrl": "https://login.example/t"}, "code": "LIS"}',
        "The key: be kind. Your password: never share it. Bearer bonds. Booking code: x7k9qp2m",
        f'{{"sort_key": "{KEY}", "next_token": "{KEY}", "key": "550e8400-e29b-41d4-a716-446655440000"}}',
    ],
)
def test_prose_source_code_and_ids_stay(text):
    said = saying({"text": text}, {"data": {"note": text}})
    assert redacted(said) == said


def test_a_cards_oauth_flow_is_no_credential():
    flows = {"clientCredentials": {"tokenUrl": "https://login.example/token", "scopes": {"read": "Reads"}}}
    published = card(securitySchemes={"oauth": {"oauth2SecurityScheme": {"flows": flows}}})
    record(fetch_card(published))
    assert rows("cards", "body") == [published]


def test_a_common_word_as_a_password_is_hidden_only_there():
    assert redacted("postgres://postgres:postgres@h")["parts"] == [{"text": "postgres://postgres:█@h"}]


def test_a_calls_own_parameter_is_hidden_where_an_error_quotes_it():
    said = redacted("Barcelona: 401 for http://peer/?code=Barcelona", url="http://peer/?code=Barcelona")
    assert said["parts"] == [{"text": "Barcelona: 401 for http://peer/?code=█"}]


def test_fields_by_name_and_everything_under_credentials():
    named = dict.fromkeys(("github_token", "slackBotToken", "webhook_secret", "stripe_key", "token", "key"), KEY)
    for name, value in named.items():
        assert redacted(saying({"data": {name: value}}))["parts"] == [{"data": {name: "█"}}]
    data = {"credentials": {"db": {"user": "ann", "pin": 4711, "all": ["x"]}}, "postgres://u:pw@h": "ann"}
    hidden = {"credentials": {"db": {"user": "█", "pin": "█", "all": ["█"]}}, "postgres://u:█@h": "ann"}
    assert redacted(saying({"data": data}))["parts"] == [{"data": hidden}]


@pytest.mark.parametrize(
    "data",
    [
        dict.fromkeys(("db_pass", "github_pat", "api_key_2", "secret_value", "private_key_pem", "passcode"), "█"),
        {"api_keys": {"search": "█", "owner": "ann"}, "password": {"type": "string", "default": "█"}},
        {"env": [{"name": "API_KEY", "value": "█"}, {"name": "CITY", "value": "Lisbon"}]},
        {"secrets": ["█"], "aws_credentials": [{"id": "█"}], "github_token": "token █"},
    ],
)
def test_fields_that_are_named_indirectly(data):
    first, *rest = json.dumps(data, ensure_ascii=False).split("█")
    planted = json.loads(first + "".join(f"{n}{KEY[8:]}{n}{text}" for n, text in enumerate(rest)))
    assert redacted(saying({"data": planted}))["parts"] == [{"data": data}]


@pytest.mark.parametrize("address", ["db.example", "db:5432", "tcp(db)"])
def test_a_placeholder_is_not_taken_for_a_login(address):
    scanner = Credentials(RedactionRules(), SecretRegistry(None)).scanner
    assert scanner.find(f"see [redacted:18849d1729e9]@{address}") == []


def test_a_plain_password_without_a_scheme_is_hidden_before_a_port():
    assert redacted("app:swordfish@db:5432 has swordfish")["parts"] == [{"text": "app:█@db:5432 has swordfish"}]


@pytest.mark.parametrize("address", [("@tc", "p(db)/shop"), ("@", "db.example"), ("@d", "b:5432")])
def test_a_login_split_before_its_address_is_taken_out_afterwards(address):
    record(stream(lifecycle("root:Go9Le", "akPass77", *address)))
    assert blank(rows("tasks", "text")[0]) == "root:█" + "".join(address)
    assert b"akPass77" not in on_disk()


@pytest.mark.parametrize("size", [1, 3, 7, 20])
@pytest.mark.parametrize("url", [f"postgres://u:{KEY}@h/d", f"https://h/?key={KEY}&a=1"])
def test_an_encoded_url_split_over_events(url, size):
    whole = f"see https://h/login?next={quote(url, safe='')} now"
    text = "".join(streamed(lifecycle(*(whole[start : start + size] for start in range(0, len(whole), size)))))
    assert text.startswith("see https://h/login?next=") and text.endswith("█ now") and "9f8e" not in text


@pytest.mark.parametrize("is_live", [True, False])
@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.parametrize("quoted", ["see postgres://app:█@db/shop now", "see https://h/?key=█"])
def test_send_prints_no_piece_of_a_split_credential(quoted, size, is_live, capsys):
    whole = quoted.replace("█", KEY)
    view = ReplyView(OutputMasker(RunConfig("send")), "1.0", "http://peer/", StageProgress("Waiting"), is_live=is_live)
    a2a_request = decode_request(Request("POST", "http://peer/", (), stream([]).request_bytes))
    for piece in frames(lifecycle(*(whole[start : start + size] for start in range(0, len(whole), size)))):
        view.add(decode_event(a2a_request, 200, Frame(0, piece, FrameKind.SSE)))
    view.finish(None, 0, [])
    printed = capsys.readouterr().out
    if not is_live:
        events = members(json.loads(printed)["response"])
        printed = "".join(value for _, key, value in events if key == "text")
    assert blank(printed).strip() == quoted


def test_errors_status_messages_files_and_bodies_that_are_not_json():
    texts = [f"no route to postgres://u:pw{n}x@h" for n in range(6)]
    file = {"raw": base64.b64encode(texts[4].encode()).decode()}
    record(
        send(error(-32603, texts[0])),
        send(task("FAILED", says=texts[1])),
        send(f"<html>{texts[2]}</html>".encode(), status=502),
        send(json.dumps({"detail": texts[3]}).replace("/", "\\/").encode()[:-2]),
        send(DONE, saying(file, {"url": f"https://h/?next={quote(texts[5], safe='')}"})),
    )
    assert [n for n in range(6) if f"pw{n}x".encode() in on_disk()] == []
    assert b"pw4x" not in base64.b64decode(rows("calls", "request")[-1]["message"]["parts"][0]["raw"])


@settings(max_examples=60)
@given(
    st.sampled_from(QUOTES),
    st.lists(st.integers(0, 999), max_size=30) | st.just(range(200)),
)
def test_a_quoted_credential_split_over_events(quoted, cuts):
    whole = quoted.replace("█", KEY)
    edges = sorted({0, len(whole), *(cut % len(whole) for cut in cuts)})
    text = "".join(streamed(lifecycle(*(whole[start:end] for start, end in pairwise(edges)))))
    assert text == quoted


def test_the_next_status_message_is_not_taken_for_the_rest_of_a_key():
    says = [f"Fetching https://h/?key={KEY}", "Reading the page", f"https://h/?key={KEY[::-1]}", "Done"]
    texts = streamed([update("WORKING", says=text) for text in says])
    assert texts == ["Fetching https://h/?key=█", "Reading the page", "https://h/?key=█", "Done"]


def test_a_password_that_a_stream_pauses_in_is_taken_out_afterwards():
    step = stream(lifecycle("redis://:hun", "ter7", "@h"))
    with recording() as session:
        call_writer = session.ask(step)
        for chunk in step.chunks[:3]:
            call_writer.data(chunk)
        wait_for(lambda: b"hun" in on_disk(), "the wait for the rest to end")
        for chunk in step.chunks[3:]:
            call_writer.data(chunk)
        call_writer.end(EndReason.OK)
    assert blank(rows("tasks", "text")[0]) == "redis://:██@h"
    assert b":hun" not in on_disk()


def test_what_other_traffic_showed_to_be_a_secret_is_hidden_in_messages():
    in_query, granted, refresh, client = (f"{n}{KEY[8:]}{n}" for n in "wxyz")
    reply = gzip.compress(
        json.dumps({"access_token": granted, "refresh_token": refresh, "scope": "read-all-1"}).encode()
    )
    with recording() as session:
        session.recorder.learn_secrets((), f"https://llm.example/v1?key={in_query}&code=Barcelona")
        session.recorder.learn_secrets_in_body(FORM, f"grant_type=client_credentials&client_secret={client}".encode())
        watcher = OtherTraffic(session.recorder).watch((*JSON.items(), ("Content-Encoding", "gzip")))
        watcher.feed(reply[:9])
        watcher.feed(reply[9:])
        watcher.close()
        session.play(send(DONE, f"{in_query} {granted} {refresh} {client} read-all-1 ?code=Barcelona"))
    assert blank(rows("calls", "text")[0]) == "█ █ █ █ read-all-1 ?code=Barcelona"


def test_a_finding_on_an_older_recording_does_not_quote_a_password(monkeypatch):
    monkeypatch.setattr("a2atap.lint.registry.RULES", {})
    rule = LintRule("test/quote", ERROR, PEER, ("", ""), "", "")
    assert Problem(rule, "Got redis://:pw@h").finding("peer", "1.0").message == "Got redis://:[redacted]@h."


def test_a_password_that_is_a_number_is_hidden():
    parts = redacted(saying({"data": {"db_password": 48151623, "has_password": 1, "attempts": 3}}))["parts"]
    assert parts == [{"data": {"db_password": "█", "has_password": 1, "attempts": 3}}]
