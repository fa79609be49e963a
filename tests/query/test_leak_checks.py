"""A secret that was sent never passes a leak check, and one that was not sent passes wherever that can be known."""

import base64
import contextlib
import json
import os
import sqlite3
import tempfile
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from a2atap import open_recording
from a2atap.model.fingerprints import MARK
from a2atap.query.eval.assertions import AssertionSource, evaluate
from a2atap.store.read.cassettes import as_cassette, as_recording
from a2atap.store.read.recording import Recording
from support.recordings import DB, on_disk, record, recording, rows
from support.traffic import Step, bearer, error, lifecycle, message, rpc, send, stream, task

KEY = "sk-live-9f8e7d6c5b4a39281706"
DONE = task("COMPLETED", "ok")
LEAK_CHECK = 'no call where sent contains env("KEY")'


def b64(text):
    return base64.b64encode(text.encode()).decode()


def jwt(**claims):
    parts = json.dumps({"alg": "RS256"}), json.dumps(claims), "signed-by-the-issuer" * 9
    return ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)


def saying(*parts):
    return message("") | {"parts": list(parts)}


def status_of(assertion=LEAK_CHECK, key=KEY):
    with mock.patch.dict(os.environ, KEY=key):
        [check] = open_recording().check(assertion)
    assert key not in str(check)
    return check.status


def forget_summaries():
    """Removes the secret summaries, which recordings from the first release don't have."""
    with contextlib.closing(sqlite3.connect(DB)) as db, db:
        db.execute("DELETE FROM traces WHERE length = 0")


@pytest.mark.parametrize(
    "credential",
    [
        *(f"acme.{KEY}", f"acme{KEY}", f"{KEY}|eu", f"Bearer {b64('x' + KEY)}", f"Bearer {jwt(key=KEY)}"),
        f"Basic {b64('ann:x' + KEY.replace('-', '%2D'))}",
    ],
)
def test_a_key_inside_a_longer_credential_never_passes_and_fails_once_it_is_named(credential, monkeypatch):
    step = send(DONE, headers={"X-Api-Key": credential})
    record(step)
    assert status_of() != "passed" and status_of('no call where headers contains env("KEY")') != "passed"
    forget_summaries()
    assert status_of() != "passed"
    monkeypatch.setenv("KEY", KEY)
    record(step, secret_env=("KEY",))
    assert status_of() == "failed"


def test_a_peers_own_credentials_do_not_make_the_result_unknown():
    own = [
        bearer("sk-live-0a1b2c3d4e5f60718293"),
        bearer("sk-live-0a1b2c3d4e5f60718293a4b5c6"),
        bearer(jwt(sub="ann", aud="hotels")),
        bearer("a-long-token-of-the-hotels-peer-alone"),
        {"Authorization": f"Basic {b64('hotels:' + KEY[::-1])}", "Cookie": f"lang=en; sid={'7c9e6679f2' * 6}"},
    ]
    with recording("flights", "hotels") as session:
        session.play(send(DONE, headers=bearer(KEY)), peer="flights")
        session.play(*(send(DONE, headers=headers) for headers in own), peer="hotels")
    assert status_of('no call where peer == "hotels" and sent contains env("KEY")') == "passed"
    assert status_of('no call where peer == "flights" and sent contains env("KEY")') == "failed"
    assert status_of('no call where sent contains "zebra" or sent matches "(?i)refund|cancel"') == "passed"


@pytest.mark.parametrize("rules", [(), ("$.message.parts[*].text",)])
def test_the_error_names_the_flag_that_makes_the_answer_exact(rules, monkeypatch):
    monkeypatch.setenv("KEY", KEY)
    step = send(DONE, "a sentence that is longer than the key", headers=bearer("correct-horse-7-battery-staple-8"))
    record(step, redact=rules)
    [check] = open_recording().check(LEAK_CHECK)
    assert check.status == "error" and "--secret-env" in str(check)
    record(step, redact=rules, secret_env=("KEY",))
    assert status_of() == "passed"


@pytest.mark.parametrize(
    "condition",
    [
        *(f'sent contains "{piece}"' for piece in ("sk-", "sk-live", KEY[:12], KEY[8:], "9f8e", "Bearer sk-l")),
        *(f'sent matches "{pattern}"' for pattern in ("sk-live", "(?i)SK-", "sk-.*06", r"\d\d\d\d\d\d\d\d", "9f8e.")),
        'headers.authorization matches "^Bearer sk-"',
    ],
)
def test_a_fragment_or_a_pattern_of_a_hidden_secret_is_an_error(condition):
    record(send(DONE, message("hi", messageId="m"), headers=bearer(KEY)))
    assert status_of(f"no call where {condition}") == "error"


def test_a_key_that_a_rule_or_a_delimiter_cuts_in_two_never_passes():
    for rules in ([r"key sk-\w+"], [r"\d+ now"], ["sk-live", r"live-\w+"], [r"Bearer .*"]):
        record(
            send(DONE, f"key {KEY} now") if "Bearer .*" not in rules else send(DONE, headers=bearer(f"x{KEY}y" * 2)),
            redact=rules,
        )
        assert status_of() != "passed", rules
    record(send(DONE, path="/?key=acme-9f8e7d6c&5b4a3928"))
    assert status_of(key="9f8e7d6c&5b4a3928") != "passed"


def test_a_named_key_is_found_under_two_layers_of_percent_encoding_in_hidden_text(monkeypatch):
    monkeypatch.setenv("KEY", KEY)
    record(send(DONE, KEY.replace("-", "%252D")), redact=("$..text",), secret_env=("KEY",))
    assert status_of() == "failed"


def test_a_file_whose_base64_a_rule_broke_never_passes():
    key = "9b3d5d735c21712b4c0677b6"
    record(send(DONE, saying(*({"raw": b64(each)} for each in cut(b64(key), 26)))), redact=("[0-9a-f]{6}",))
    assert status_of(key=key) != "passed"
    record(send(DONE, saying({"raw": b64(key[:10])}, {"raw": b64(key[10:])})), redact=("^OWIz",))
    assert status_of(key=key) == "error"


def test_what_is_kept_of_a_secret_is_the_same_in_every_recording_and_only_kept_if_it_is_used():
    def summaries(db):
        with recording(db=db) as session:
            session.recorder.learn_secrets(tuple(bearer(KEY[::-1]).items()))
            session.play(send(DONE, headers=bearer(KEY) | {"X-Password": "swordfish"}))
        with contextlib.closing(sqlite3.connect(db)) as opened:
            return {kept for (kept,) in opened.execute("SELECT fingerprint FROM traces WHERE length = 0")}

    parities = "".join(str(ord(character) % 2) for character in KEY)
    assert summaries(Path("a.db")) == summaries(Path("b.db")) == {f"~a9.:{parities}:", "~a::"}


def cut(text, at):
    return text[: at % len(text)], text[at % len(text) :]


def in_url(text):
    return quote(text, safe="")


# Each function takes the wrapped secret and a position at which to split it.
CREDENTIAL_PLACES = [
    lambda text, _: send(DONE, headers=bearer(text)),
    lambda text, _: send(DONE, headers={"X-Api-Key": text}),
    lambda text, _: send(DONE, headers={"Authorization": f"Basic {b64(f'ann:{text}')}"}),
    lambda text, _: send(DONE, headers={"Cookie": f"a=1; sid={in_url(text)}"}),
    lambda text, _: send(DONE, path=f"/?key={in_url(text)}"),
    lambda text, _: send(DONE, f"400 for url 'https://h/v1?key={in_url(text)}'"),
    lambda text, _: send(DONE, saying({"data": {"github_token": text}})),
    lambda text, _: send(DONE, saying({"data": {"credentials": {"db": [text]}}})),
    lambda text, _: send(DONE, saying({"url": f"https://h/f?sig={in_url(text)}"})),
    lambda text, _: send(DONE, saying({"raw": b64(f"DSN=redis://:{in_url(text)}@h")})),
    lambda text, at: send(DONE, saying(*({"text": each} for each in cut(f"postgres://u:{in_url(text)}@h", at)))),
    lambda text, _: Step(rpc("CreateTaskPushNotificationConfig", {"url": "https://h", "token": text}), []),
    lambda text, _: Step(f'{{"jsonrpc": "2.0", "method": "SendMessage", "params": {{"token": "{text}'.encode(), []),
]
OTHER_PLACES = [
    lambda text, _: send(DONE, f"use {text}!"),
    lambda text, _: send(DONE, headers={"X-Note": text}),
    lambda text, _: send(DONE, headers={"Cookie": f"sid={text}"}),
    lambda text, _: send(DONE, headers={"note-bin": b64(text)}),
    lambda text, _: send(DONE, path=f"/{in_url(text)}/?q=1"),
    lambda text, _: send(DONE, saying({"data": {text: 1}})),
    lambda text, _: send(DONE, f"see https://h/?password={text}"),
    lambda text, _: Step(rpc("SendMessage", {"message": message("hi")}, rpc_id=text), []),
    lambda text, at: send(DONE, saying(*({"text": each} for each in cut(text, at)))),
    lambda text, at: send(DONE, saying(*({"raw": b64(each)} for each in cut(text, at)))),
]
REPLY_PLACES = [
    lambda text, _: send(error(-32603, f"no route to mysql://u:{in_url(text)}@h")),
    lambda text, _: send(task("FAILED", says=f"Server=h;Password='{text}';")),
    lambda text, _: send(f"<p>GET /v1?api_key={in_url(text)} failed</p>".encode(), status=502),
    lambda text, at: stream(lifecycle(*cut(f"see https://h/?token={in_url(text)} now", at))),
]
ENCODINGS = [str, in_url, b64, lambda text: "".join(f"%{byte:02X}" for byte in text.encode())]
RULES = [(), (), (r"[0-9a-f]{6}",), (r"\w+-\w",), ("$.message.parts[*].text",), ("$..data",)]

SECRETS = st.builds(
    lambda start, random, end: start + random.randbytes(12).hex() + end,
    st.sampled_from(["sk-", "ghp_", "", "AIza"]),
    st.randoms(use_true_random=True),
    st.sampled_from(["", "==", "+/Z", "&a=b", ";x", ".y"]),
)
PADDING = st.sampled_from(["", "", "acme.", "x", "7", "_", ":", "%", "tenant-42|"])


@contextlib.contextmanager
def empty_folder():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


@settings(max_examples=25)
@given(
    SECRETS,
    st.tuples(PADDING, PADDING),
    st.sampled_from(CREDENTIAL_PLACES + OTHER_PLACES),
    st.sampled_from(ENCODINGS),
    st.integers(0, 99),
    st.sampled_from(RULES),
    st.booleans(),
)
def test_a_planted_secret_never_passes_a_leak_check(secret, padding, place, encode, at, rules, is_named):
    with empty_folder(), mock.patch.dict(os.environ, KEY=secret):
        record(place(encode(secret.join(padding)), at), redact=rules, secret_env=("KEY",) if is_named else ())
        assert status_of(key=secret) != "passed"
        with Recording.open(DB) as opened, as_recording(as_cassette(opened)) as cassette:
            assert evaluate(cassette, [AssertionSource(LEAK_CHECK)])[0].status != "passed"
        forget_summaries()
        assert status_of(key=secret) != "passed"


@settings(max_examples=15)
@given(SECRETS, st.tuples(PADDING, PADDING), st.sampled_from(CREDENTIAL_PLACES + REPLY_PLACES), st.integers(0, 99))
def test_a_planted_credential_never_reaches_the_disk(secret, padding, place, at):
    credential = secret.join(padding)
    with empty_folder():
        record(send(DONE, f"before: {credential}"), place(credential, at), send(DONE, f"after: {credential}"))
        parts = [
            part for request in rows("calls", "request") for part in (request or {}).get("message", {}).get("parts", ())
        ]
        kept = on_disk() + b"".join(base64.b64decode(part.get("raw", "")) for part in parts)
    middle = max(secret.replace("-", " ").replace("_", " ").split(), key=len)[4:20]
    assert middle not in MARK.sub("", kept.decode("latin-1"))
