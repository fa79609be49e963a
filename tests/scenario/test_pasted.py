"""Pasted YAML starts no program, and reads no file or variable. Each case has a canary that would show if it did."""

import sys
from pathlib import Path

import pytest

from a2atap.query.eval.env_masker import EnvMasker
from a2atap.scenario.spec import agents, reader
from a2atap.scenario.stepping.sources import BUNDLED, Pasted, editable_copy
from a2atap.util.errors import BadInput
from a2atap.util.userfiles.pasted import without_variables

TEMPLATE = """\
agents:
  - id: shop
    {agent}
flow:
  - to: shop
    message: hello
    {step}
{top}
"""
LINES = {"agent": 3, "step": 7, "top": 8}
ENV = 'text contains env("CANARY")'
REFUSED = [
    ("agent", "command: touch canary.ran"),
    ("agent", "<<: {command: touch canary.ran}"),
    ("agent", "runtime: python_subproc"),
    ("agent", "runtime: nodejs"),
    ("agent", "source: canary.py"),
    ("agent", "env: {A: '${CANARY}'}"),
    ("agent", "path: canary"),
    ("agent", "url: http://canary.invalid"),
    ("agent", "headers: {X-Key: '${CANARY}'}"),
    ("agent", "cassette: canary.json"),
    ("agent", "peer: canary"),
    ("agent", "card: canary.json"),
    ("agent", "card: absent.json"),
    ("agent", f"replies: [{{when: '{ENV}'}}]"),
    ("agent", "replies: [{delegate: shop}]"),
    ("step", "fault: custom=canary.py:run"),
    ("step", "fault: custom=canary.json"),
    ("step", "fault: {custom: 'canary.py:run'}"),
    ("step", "fault: {do: {custom: canary.json}}"),
    ("step", f"fault: drop when {ENV}"),
    ("step", f"expect: {ENV}"),
    ("step", "expect: {condition: 'text in [env (\"CANARY\")]'}"),
    ("top", "hooks: ['canary.py:run']"),
    ("top", "hooks: ['canary:run']"),
    ("top", "acs: canary.json"),
    ("top", "mcp_delegates: canary.json"),
    ("top", "reports: [{format: json, path: canary.ran}]"),
    ("top", "rewrites: ['custom=canary.py:run']"),
    ("top", f"rewrites: [{{do: drop, when: '{ENV}'}}]"),
    ("top", f"assert: ['no call where {ENV}']"),
]


@pytest.fixture
def canaries(monkeypatch):
    """Afterwards, no canary may have been opened or run."""
    Path("canary.py").write_text("open('canary.ran', 'w').close()\ndef run(*_): pass\n")
    Path("canary.json").write_text("{}")
    monkeypatch.setenv("CANARY", "the-canarys-value")
    opened, real_open = [], Path.open
    monkeypatch.setattr(Path, "open", lambda path, *a, **k: opened.append(path.name) or real_open(path, *a, **k))
    yield
    assert not [name for name in opened if name.startswith("canary")]
    assert not Path("canary.ran").exists() and "canary" not in sys.modules


def scenario(**parts):
    return TEMPLATE.format_map(dict.fromkeys(LINES, "") | parts)


@pytest.mark.parametrize("place, text", REFUSED)
def test_what_reaches_outside_is_refused_at_its_line(canaries, place, text):
    with pytest.raises(BadInput) as refusal:
        Pasted(scenario(**{place: text})).read()
    message = str(refusal.value)
    line = 2 if text.startswith("<<") else LINES[place]  # a merged key has only the position of its mapping
    assert message.startswith(f"scenario:{line}:") and "name the file on the command line" in message
    assert "canarys-value" not in message


def test_every_key_of_the_format_is_either_refused_above_or_known_to_be_harmless():
    harmless = "name description mode agents flow rewrites assert acs_enforce id role scripts"
    assert {*reader.KEYS, *agents.KEYS} <= {*harmless.split(), *(text.partition(":")[0] for _, text in REFUSED)}


def test_a_pasted_manifest_has_no_rego(canaries):
    manifest = "intervention_points: {input: {policy: p}}\npolicies:\n  p: {type: rego, query: q, bundle: canary.json}"
    with pytest.raises(BadInput, match=r"(?s)^manifest:3:.*command line"):
        Pasted(scenario(), manifest).read()


def test_a_variable_in_a_string_is_not_masked_which_would_confirm_a_guess_of_it(canaries):
    with without_variables():
        assert EnvMasker(["text == \"env('CANARY')\""])("the-canarys-value") == "the-canarys-value"


@pytest.mark.parametrize(
    "parts, problem",
    [
        ({"top": "#" * 200_000}, "longer than 200,000 characters"),
        ({"step": f"data: [&a [{'x' * 1000}], &b [{'*a,' * 100}], [{'*b,' * 100}]]"}, "longer than"),
        ({"top": "  - advance: 1s\n" * 200}, "more than 200 entries under `flow`"),
        ({"step": "expect: reply matches '((a{999}){999}){999}'"}, "a repeat may be 100,000 at most"),
        ({"top": "acs_enforce: true"}, "no policy to enforce"),
        ({"top": "asert: []"}, "Did you mean assert"),
    ],
)
def test_other_mistakes(parts, problem):
    with pytest.raises(BadInput, match=problem):
        Pasted(scenario(**parts)).read()


@pytest.mark.parametrize("name", BUNDLED)
def test_a_copy_of_a_bundled_scenario_can_be_pasted(name):
    pasted, policy = editable_copy(name).read()
    assert pasted.flow and (policy is not None) == (name in ("consent", "leak"))
