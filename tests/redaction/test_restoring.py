"""Secrets go back into an edited body."""

import base64
import json

import pytest

from a2atap.redaction.restoring import SecretRestorer
from a2atap.util.errors import BadInput

A, B = "[redacted:aaaaaaaaaaaa]", "[redacted:bbbbbbbbbbbb]"


def restorer(real, redacted):
    return SecretRestorer(json.dumps(real), json.dumps(redacted))


@pytest.mark.parametrize(
    ("real", "redacted", "edited", "sent"),
    [
        ({"t": 'use a"b and c\\d'}, {"t": f"use {A} and {B}"}, {"u": f"{B}, {A}!"}, {"u": 'c\\d, a"b!'}),
        ({"pin": 1234, "n": 1}, {"pin": A, "n": 1}, {"moved": A, "n": 2}, {"moved": 1234, "n": 2}),
        ({"key": 1}, {A: 1}, {A: 2}, {"key": 2}),
        ({"t": "rest", "n": ""}, {"t": "", "n": ""}, {"t": "", "n": "", "m": ""}, {"t": "rest", "n": "", "m": ""}),
        ({"t": A}, {"t": A}, {"t": f"{A}!"}, {"t": f"{A}!"}),
    ],
)
def test_placeholders_turn_back(real, redacted, edited, sent):
    assert json.loads(restorer(real, redacted).restore(json.dumps(edited))) == sent


def test_a_change_of_layout_is_no_edit():
    assert restorer({"t": "key"}, {"t": A}).restore(json.dumps({"t": A}, indent=8)) is None


def test_text_that_is_not_json_gets_its_secrets_too():
    assert restorer({"t": 'a"b'}, {"t": A}).restore(f'{{"t": "{A}",') == b'{"t": "a\\"b",'
    assert SecretRestorer("key=abc&x=1", f"key={A}&x=1").restore(f"x=2&key={A}") == b"x=2&key=abc"


def test_no_placeholder_goes_out():
    def file(text):
        return {"raw": base64.b64encode(text.encode()).decode()}

    with pytest.raises(BadInput, match="stands for no secret"):
        restorer({"t": "key"}, {"t": A}).restore(json.dumps({"t": B}))
    with pytest.raises(BadInput, match="inside its base64"):
        restorer(file("my key"), file(f"my {A}")).restore(json.dumps(file(f"your {A}")))
    assert json.loads(restorer(file("my key"), file(f"my {A}")).restore(json.dumps([file(f"my {A}")]))) == [
        file("my key")
    ]
