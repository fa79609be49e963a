import base64
import bz2
import gzip
import io
import json
import lzma
import zipfile
import zlib
from xml.sax.saxutils import escape

import pytest

from a2atap.model.traffic import CallKind
from support.captured.capturing import FORM, JSON, KEY, as_body, capture, new_redactor, post, reply_body

SIGNATURE = "EqQBCgIYAhIM1gbcDa9GJwZA2b3hGgxBdjrkzLoky3dl1pkiMOYds+Key=="
PASSWORD = 'p&ss/"w0rd<é>-91x'
SCHEMA = {
    "type": "object",
    "properties": {
        "password": {"type": "string", "description": "The user's password", "minLength": 8},
        "api_key": {"title": "Api Key", "anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
        "credentials": {"type": "object", "properties": {"token": {"type": "string"}}, "required": ["token"]},
        "secrets": {"$ref": "#/$defs/ApiKeySecret"},
        "authorization": {"type": "STRING", "x-order": 1},
    },
    "required": ["password", "api_key"],
}


def redacted(body, headers=JSON, redactor=None):
    return (redactor or new_redactor(secrets=[KEY, PASSWORD])).request(post(body, headers), CallKind.HTTP).body


@pytest.mark.parametrize(
    "document",
    [
        {"max_tokens": 64, "usage": {"input_tokens": 12, "prompt_tokens_details": {"cached_tokens": 0}}},
        {"tools": [{"function": {"name": "log_in", "parameters": SCHEMA}}]},
        {"content": f"Tool arguments: {json.dumps(SCHEMA)} or {SCHEMA}"},
        {"content": json.dumps(SCHEMA)},
        {"logprobs": {"content": [{"token": "a8Xk29fLq0Zm3", "bytes": [97], "top_logprobs": [{"token": "sk-"}]}]}},
        {"content": [{"type": "thinking", "signature": SIGNATURE}, {"type": "redacted_thinking", "data": SIGNATURE}]},
        {"parts": [{"thoughtSignature": SIGNATURE}, {"text": json.dumps({"thought_signature": SIGNATURE})}]},
        {"nextPageToken": SIGNATURE, "NextToken": SIGNATURE, "params": {"_meta": {"progressToken": "a8Xk29fLq0Zm3"}}},
        {"encrypted_content": SIGNATURE, "prompt_cache_key": "a8Xk29fLq0Zm3", "token": "USDC", "code": "x = 1"},
        {"content": "Keep the <secret>plan for the party</secret> in <Key>a8Xk29fLq0Zm3</Key>, said the bearer."},
    ],
)
def test_what_only_looks_like_a_secret_is_kept(document):
    assert redacted(document) == as_body(document)
    assert reply_body(capture(new_redactor(), post(), [document])) == as_body(document)


def test_a_key_that_is_the_default_in_a_schema():
    def schema(default):
        return {"properties": {"api_key": {"type": "string", "default": default}}}

    assert json.loads(redacted(schema("a8Xk29fLq0Zm3Tt7"))) == schema("[redacted]")


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize(
    ("inner", "hidden"),
    [
        ({"user": "ana", "password": 'a"b c'}, {"user": "ana", "password": "[redacted]"}),
        ({"password": 4711, "secret_key": 12345678}, {"password": "[redacted]", "secret_key": "[redacted]"}),
        ({"note": f"use {PASSWORD}"}, {"note": "use [redacted]"}),
        ([{"url": "postgres://u:Tr0ub4dor@db/x"}], [{"url": "postgres://u:[redacted]@db/x"}]),
    ],
)
def test_json_inside_a_string_is_redacted_and_still_parses(inner, hidden, depth):
    for _ in range(depth):
        inner, hidden = {"arguments": json.dumps(inner)}, {"arguments": json.dumps(hidden)}
    assert json.loads(redacted(inner)) == hidden


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("my key is {}, thanks", "sk-proj-9fQ2xL7vB1nM4kT8wZ3cY6hJ0dR5sA2e"),
        ("maps {}", "AIzaSyD9fQ2xL7vB1nM4kT8wZ3cY6hJ0dR5sA2e"),
        ("id {} expired", "eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiJzdmMtYWNjb3VudCJ9.c2lnbmF0dXJlLW9mLXRoZS10b2tlbg"),
        (
            "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----",
            "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nBKcwggSjAg==",
        ),
        ("HOME=/root\nSEARCH_API_KEY={}\n", "a8Xk29fLq0Zm3Tt7"),
        ("<user>ana</user><password>{}</password>", "hunter2"),
    ],
)
def test_a_credential_in_prose_whether_or_not_it_is_in_json(template, secret):
    sent, hidden = template.format(secret), template.format("[redacted]")
    assert json.loads(redacted({"content": sent})) == {"content": hidden}
    assert redacted(sent, ()).decode() == hidden


@pytest.mark.parametrize(
    ("sent", "headers", "hidden"),
    [
        (f"<a>is {escape(PASSWORD)} ok &amp; good</a>", (), "<a>is [redacted] ok &amp; good</a>"),
        (f"q=is+{KEY}+ok&n=a+b", FORM, "q=is%20[redacted]%20ok&n=a+b"),
        ("q=is+%5Bredacted%5D+ok&n=a+b", FORM, "q=is%20[redacted]%20ok&n=a+b"),
        (
            '{"a":1}\n{"password":1234}\n{"password":"cut sh',
            (),
            '{"a":1}\n{"password":"[redacted]"}\n{"password":"[redacted]',
        ),
        (f'{{"text":"{KEY[:5]}"}}\n{{"text":"{KEY[5:]}!"}}\n', (), '{"text":"[redacted]"}\n{"text":"!"}\n'),
        (f"cut at {KEY[:15]}", (), "cut at [redacted]"),
        (f"\1\2\0{KEY}\3 token=a8Xk29fLq0Zm3Tt7", (), "\1\2\0[redacted]\3 token=a8Xk29fLq0Zm3Tt7"),
    ],
)
def test_other_formats(sent, headers, hidden):
    assert redacted(sent, headers).decode() == hidden


@pytest.mark.parametrize("prefix", ["", "data:text/plain;base64,"])
def test_a_secret_in_an_attached_file(prefix):
    def attached(text):
        return {"source": {"data": prefix + base64.b64encode(f"a long line with {text} in it".encode()).decode()}}

    assert json.loads(redacted(attached(KEY))) == attached("[redacted]")


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", data)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, zlib.compress, zipped, lambda x: zipped(gzip.compress(x))]
)
def test_an_archive_is_kept_unless_it_has_a_known_secret(pack):
    clean, leaky = pack(b"nothing here " * 9), pack(f"a {KEY} b ".encode() * 9)
    assert (redacted(clean, ()), redacted(leaky, ())) == (clean, b"[redacted]")
    assert reply_body(capture(new_redactor(secrets=[KEY]), post(), [leaky], ())) == b"[redacted]"


def test_what_cannot_be_searched_is_not_kept():
    assert redacted(zipped(KEY * 9)[:-30], ()) == b"[redacted]"
    assert redacted(b"\1\0\0\0\x2c" + gzip.compress(KEY.encode()), ()) == b"[redacted]"
    assert not reply_body(capture(new_redactor(), post(), [KEY[::-1]], [("content-encoding", "reversed")]))


def test_a_compressed_reply():
    body, headers = gzip.compress(b'{"access_token":"abc"}'), [("content-encoding", "gzip")]
    exchange = capture(new_redactor(), post(), [body[:9], body[9:]], headers)
    assert reply_body(exchange) == b'{"access_token":"[redacted]"}'


@pytest.mark.parametrize("rule", ["$..ssn", "$.arguments.ssn", "$.params.arguments.ssn", r"\d{3}-\d\d-\d{4}"])
def test_the_users_rules(rule):
    def call(ssn):
        return {"method": "tools/call", "params": {"arguments": {"ssn": ssn, "name": "Ana"}}}

    assert json.loads(redacted(call("078-05-1120"), redactor=new_redactor(rule))) == call("[redacted]")


def test_a_secret_that_is_learnt_later_is_hidden_in_a_text_that_was_clean():
    redactor, prompt = new_redactor(), {"content": f"the history says {KEY}"}
    assert KEY.encode() in redacted(prompt, redactor=redactor)
    assert KEY.encode() not in redacted(prompt, [("x-api-key", KEY)], redactor)
