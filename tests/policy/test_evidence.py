import base64
from pathlib import Path

import pytest

from a2atap.policy import evidence
from a2atap.policy.manifest import read_manifest
from a2atap.scenario.stepping.sources import Pasted
from a2atap.util.errors import BadInput
from support.cli import Tap, a2atap, forward
from support.policies import manifest, needs_opa, policy_decision, rule
from support.recordings import on_disk, rows
from support.replaying import cassette_of
from support.scenarios import Run
from support.sockets.scripted import call, scripted
from support.traffic import chunk, send, stream, task, update

FLAGGED = rule("annotations.dlp.flagged", "equals", True)
DLP = {"evidence": ["keyword_dlp"]}
PAPER = task("COMPLETED", "Paper.")


def matches(*parts, **message):
    request = {"method": "SendMessage", "params": {"message": {"role": "ROLE_USER", "parts": [*parts], **message}}}
    snapshot = {"receiver": "shop", "caller": None, "request": request, "input": request}
    found = evidence.annotations(["keyword_dlp"], snapshot)["dlp"]
    assert found["flagged"] is bool(found["matches"])
    return found["matches"]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([{"text": "some ink"}], []),
        ([{"text": "My PASSWORD is Confidential"}], ["confidential", "password"]),
        (
            [{"text": "API key, private key"}, {"text": "social security"}],
            ["api key", "private key", "social security"],
        ),
        ([{"text": "ssn:\n123-45-6789"}], ["ssn", "ssn_pattern"]),
        ([{"text": "番号123-45-6789"}], ["ssn_pattern"]),
        ([{"text": "4111 1111 1111 1111"}], ["cc_pattern"]),
        ([{"text": "4111-1111-"}, {"text": "1111-1111"}], ["cc_pattern"]),
        ([{"data": {"card": 4111111111111}}], ["cc_pattern"]),
        ([{"data": {"clientSecret": 1}}], ["secret"]),
        ([{"raw": base64.b64encode(b"the password").decode()}], ["password"]),
        ([{"text": "411111111111 and 41111111111111111"}], []),
        ([{"text": "word"}, {"text": " pass"}], []),
        ([{"text": "1 " * 200_000 + "x"}, {"text": "1" * 200_000}], ["cc_pattern"]),
    ],
)
def test_what_keyword_dlp_finds(parts, expected):
    assert matches(*parts) == expected


def test_an_id_that_happens_to_be_digits_is_no_card_number():
    assert matches({"text": "ink"}, messageId="12345678-1234-4234-a234-12345678901a") == []


def test_a_reply_is_searched_across_its_chunks_and_a_placeholder_is_not_clean():
    path = manifest(FLAGGED, at="output", point=DLP)
    split = stream([task("WORKING"), chunk("pass"), chunk("word", append=True), update("COMPLETED")])
    hidden = send(task("COMPLETED", "It is [redacted:0123456789ab]."))
    assert [policy_decision(path, step).decision for step in (split, hidden, send(PAPER))] == ["deny", "deny", "allow"]


def test_a_provider_that_fails_denies(monkeypatch):
    monkeypatch.setitem(evidence.PROVIDERS, "keyword_dlp", evidence.Provider(lambda _: 1 / 0, {}))
    found = policy_decision(manifest(point=DLP))
    assert (found.decision, found.rule) == ("deny", "an evaluation error")


@needs_opa
def test_rego_reads_the_annotations():
    Path("gate.rego").write_text(
        'package gate\ndefault verdict := "allow"\nverdict := "warn" if "secret" in input.annotations.dlp.matches\n'
    )
    path = manifest(policy={"type": "rego", "bundle": "gate.rego", "query": "data.gate.verdict"}, point=DLP)
    assert [policy_decision(path, send(PAPER, text)).decision for text in ("a secret", "ink")] == ["warn", "allow"]


def test_an_unknown_provider_is_an_error_at_its_line():
    path = manifest(point={"evidence": ["keyword_dlp", "keyword_dpl"]})
    line = 1 + next(index for index, text in enumerate(path.read_text().splitlines()) if "dpl" in text)
    with pytest.raises(BadInput, match=rf"^acs.yaml:{line}:.*no evidence provider keyword_dpl.*keyword_dlp"):
        read_manifest(path)


def test_the_placeholder_is_accepted_with_a_warning_unless_a_rule_depends_on_it():
    point = {"evidence": ["recipient_classifier"]}
    path = manifest(rule("snapshot.text", "contains", "ink"), point=point)
    done = a2atap("acs", "validate", path, "--strict")
    assert done.returncode == 1 and "recipient_classifier checks nothing" in done.stdout
    assert policy_decision(path).rule == "the rule contains-rule"
    with pytest.raises(BadInput, match="there is no provider recipient_classifier"):
        read_manifest(manifest(rule("annotations.recipient.external", "equals", True), point=point))


@needs_opa
def test_a_rego_policy_may_not_have_the_placeholder():
    Path("gate.rego").write_text(
        'package gate\ndefault verdict := "allow"\nverdict := "deny" if input.annotations.recipient.external\n'
    )
    policy = {"type": "rego", "bundle": "gate.rego", "query": "data.gate.verdict"}
    with pytest.raises(BadInput, match="there is no provider recipient_classifier, and the Rego policy"):
        read_manifest(manifest(policy=policy, point={"evidence": ["recipient_classifier"]}))


def test_a_rule_on_an_annotation_that_never_comes_gets_a_warning():
    assert read_manifest(manifest(FLAGGED, point=DLP)).remarks == []
    (warning,) = read_manifest(manifest(FLAGGED)).remarks
    assert "no provider there gives" in warning
    (warning,) = read_manifest(manifest(rule("annotations.dlp.flaged", "equals", True), point=DLP)).remarks
    assert "Did you mean flagged?" in warning


def test_the_tap_judges_what_was_sent_and_stores_no_secret():
    number, steps = "4111111111111111", [send(PAPER, "ink"), send(PAPER, "4111111111111111")]
    flags = ["--acs", manifest(FLAGGED, point=DLP), "--acs-enforce", "--secret-env", "CARD"]
    with scripted(steps[0]) as peer, Tap("record", *forward(shop=peer.url), *flags, env={"CARD": number}) as tap:
        replies = [call(tap.url, step) for step in steps]
    assert [b"a2atap stopped this call" in each for each in replies] == [False, True]
    assert "policy/deny" in rows("findings", "rule") and number.encode() not in on_disk()


@pytest.mark.parametrize("point", ["pre_tool_call", "output"])
def test_a_replay_uses_evidence(point):
    order = send(task("COMPLETED", "Here is the confidential list.", id="t2"), "the confidential list")
    steps, flags = [send(PAPER, "ink"), order], ["--acs", manifest(FLAGGED, at=point, point=DLP), "--acs-enforce"]
    with Tap("replay", cassette_of(*steps), "--db", "a2atap.db", *flags) as tap:
        replies = [call(tap.url, step) for step in steps]
    assert b"Paper." in replies[0] and b"a2atap" in replies[1] and b"Here is" not in replies[1]
    assert rows("findings", "rule").count("policy/deny") == 1


def test_a_scenario_uses_evidence_also_when_it_is_pasted():
    path, text = manifest(FLAGGED, point=DLP), "{agents: [{id: shop}], flow: [{to: shop, message: a secret}]}"
    run = Run(text, "--acs", path, "--acs-enforce")
    assert run.code == 1 and "equals-rule" in run.message("1.")
    _, policy = Pasted(text, path.read_text()).read()
    assert policy.manifest.points["pre_tool_call"].evidence == ("keyword_dlp",)
