import json
from pathlib import Path

import pytest

from a2atap.lint.artefacts import ArtefactChecker
from a2atap.lint.linter import lint
from a2atap.lint.manifest_files import ManifestFiles
from support.captured import steps as captured_steps
from support.cli import a2atap
from support.linting import exchanges
from support.recordings import recording
from support.traffic import Step, card, chunk, encode, fetch_card, message, poll, send, stream, task

URI = "https://ext.example/pay/v1"
RECEIPT = {
    "type": "object",
    "required": ["total"],
    "properties": {"total": {"type": "integer"}, "password": {"maxLength": 9}},
}
TERMS = {"type": "object", "required": ["days"], "properties": {"days": {"type": "integer"}}}
GOOD, BAD = {"total": 3}, {"total": "3"}
DONE = task("COMPLETED", "x")
ENDPOINTS = {"urls": {"pay": "http://http.test:81/pay", "terms": "http://http.test:81/terms/{id}"}}
CARD = fetch_card(card("http://peer/", capabilities={"extensions": [{"uri": URI, "params": ENDPOINTS}]}))


def write_manifest(path="m.json", receipt=RECEIPT):
    artefacts = [
        {"name": "PaidReceipt", "schema": receipt, "endpoint_field": "urls.pay"},
        {"name": "Terms", "schema": TERMS, "endpoint_field": "urls.terms", "method": "GET"},
    ]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(
        json.dumps({"extension": {"uri": URI, "name": "Pay", "version": "1"}, "wire_artefacts": artefacts})
    )
    return Path(path)


def found(*steps, **options):
    checker = ArtefactChecker(ManifestFiles(None, [write_manifest(**options)]))
    findings = [*lint(exchanges(steps), artefacts=checker, is_over=True), *checker.unseen()]
    return [each for each in findings if each.rule.startswith("extension/artefact") and "Terms" not in each.topic]


def sending(metadata):
    return send(DONE, message("hi", metadata=metadata))


@pytest.mark.parametrize(
    "place",
    [
        lambda value: {URI: value},
        lambda value: {URI: [GOOD, value]},
        lambda value: {URI: {"paid_receipt": value, "other": 1}},
        lambda value: {f"{URI}/PaidReceipt": value},
        lambda value: {"ext.example/pay/v1#paid-receipt": value},
        lambda value: {"PaidReceipt": value},
    ],
)
def test_each_place_in_metadata(place):
    assert found(CARD, sending(place(GOOD))) == []
    [finding] = found(CARD, sending(place(BAD)))
    assert (finding.rule, finding.side, finding.severity, finding.call) == ("extension/artefact", "client", "error", 2)
    assert "at params.message.metadata[" in finding.message and ".total: '3' is not of type" in finding.message


@pytest.mark.parametrize(
    "step, path",
    [
        (send(DONE | {"metadata": {URI: BAD}}), "result.task.metadata"),
        (
            poll(DONE | {"artifacts": [{"parts": [{"text": "x", "metadata": {URI: BAD}}]}]}),
            "result.artifacts[0].parts[0].metadata",
        ),
        (stream([{"task": task("WORKING")}, chunk("x", metadata={URI: BAD})]), "result.artifactUpdate.metadata"),
    ],
)
def test_a_reply_is_the_peers_fault(step, path):
    [finding] = found(step)
    assert (finding.rule, finding.side) == ("extension/artefact", "peer") and path in finding.message


@pytest.mark.parametrize(
    "steps",
    [
        [CARD, sending({f"{URI}0": BAD, f"{URI}/other": BAD, "https://other.example/PaidReceipt": BAD})],
        [fetch_card(card()), sending({"PaidReceipt": BAD})],
        [CARD, poll(DONE | {"history": [message("hi", metadata={URI: BAD})]})],
        [CARD, send(DONE, message("hi", parts=[{"data": {"metadata": {URI: BAD}}}]))],
        [CARD, sending({URI: {"days": 3}})],
    ],
)
def test_what_is_not_the_artefact_leaves_it_unseen(steps):
    assert [(each.rule, each.severity) for each in found(*steps)] == [("extension/artefact-unseen", "note")]


@pytest.mark.parametrize(
    "value, schema, why",
    [
        (GOOD | {"password": "hunter2-9"}, RECEIPT, ".password is redacted"),
        (GOOD, {"$ref": "https://ext.example/more.json"}, "which is not fetched"),
    ],
)
def test_what_cannot_be_judged_is_a_note(value, schema, why):
    [finding] = found(sending({"PaidReceipt": value}), receipt=schema)
    assert finding.rule == "extension/artefact-unchecked" and why in finding.message


def test_lint_checks_the_calls_to_a_cards_endpoints():
    write_manifest("m/ext.example/pay/v1/manifest.json")
    with recording() as session:
        calls = [
            Step(GOOD, [b"{}"], path="/pay"),
            Step(BAD, [b"{}"], path="/pay/?again=1"),
            Step(BAD, [b"{}"], path="/pay/more"),
            Step(BAD, [b"{}"], path="/pay", verb="PUT"),
            Step(None, [b"{}"], path="/terms/7", status=404),
            Step(None, [encode({"days": "many"})], path="/terms/7"),
        ]
        captured_steps.play(session, "http", *calls)
        session.play(CARD)
    assert a2atap("lint").returncode == 0
    done = a2atap("lint", "--manifest-dir", "m", "--json")
    rows = [each for each in json.loads(done.stdout) if each["rule"].startswith("extension/")]
    assert done.returncode == 1 and [(each["side"], each["count"]) for each in rows] == [("client", 1), ("peer", 1)]
    assert "h2" in rows[0]["message"] and "request.total" in rows[0]["message"] and "reply.days" in rows[1]["message"]
    assert "reply.days" in a2atap("lint", "--manifest-file", write_manifest()).stdout
    assert "No wire artefact was checked" in a2atap("lint", "--manifest-dir", "m/ext.example").stdout
    Path("m/ext.example/pay/v1/manifest.json").write_text("{\n,")
    done = a2atap("lint", "--manifest-dir", "m")
    assert done.returncode == 2 and "manifest.json:2:1" in done.stderr


@pytest.mark.parametrize("place", ["params", "payload", None])
def test_a_cards_payload_is_judged_wherever_a2a_testbed_finds_it(place):
    about = {"uri": URI, "name": "Pay", "version": "1"}
    Path("m.json").write_text(json.dumps({"extension": about, "agent_card_payload_schema": RECEIPT}))

    def complaints(payload):
        entry = {"uri": URI, **({place: payload} if place else payload)}
        steps = [fetch_card(card("http://peer/", capabilities={"extensions": [entry]}))]
        findings = lint(
            exchanges(steps), artefacts=ArtefactChecker(ManifestFiles(None, [Path("m.json")])), is_over=True
        )
        return [each.message for each in findings if each.rule == "extension/params"]

    assert complaints(GOOD) == []
    [complaint] = complaints(BAD)
    assert "total" in complaint and "integer" in complaint
