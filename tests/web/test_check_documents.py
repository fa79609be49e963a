"""Findings on pasted documents, and their lines."""

import asyncio
import json
import random
import subprocess
from pathlib import Path

import pytest

from a2atap.client.output_masker import OutputMasker
from a2atap.model.runs import RunConfig
from a2atap.policy.summary import starter
from a2atap.server.config import ListenAddress, WebConfig
from a2atap.util.errors import BadInput
from a2atap.util.userfiles.field_lines import FieldLines
from a2atap.util.userfiles.yamlload import load_yaml
from a2atap.util.values import fields
from a2atap.web.check import worker
from a2atap.web.check.documents import check_document
from a2atap.web.context import WebContext
from support.cli import a2atap
from support.forking import warm_python
from support.traffic import card

URL, URI = "https://agent.example/", "https://ext.example/limits/v1"
SKILL = {"id": "a", "name": "A", "description": "Does a.", "tags": ["a"]}
INTERFACE = {"url": URL, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
ACS = starter("mine")


def checked(document, kind=None, **fetched):
    text = document if isinstance(document, str) else json.dumps(document, indent="\t")
    result = check_document(text, kind, fetched, OutputMasker(RunConfig("check")))
    lines = text.split("\n")
    return result, [(each.rule or each.status.text, lines[each.line - 1].strip(" \t,")) for each in result.findings]


def manifest(schema, **more):
    return {"extension": {"uri": URI, "name": "L", "version": "1"}, "agent_card_payload_schema": schema, **more}


def extended(**entry):
    return {"capabilities": {"extensions": [{"uri": URI, **entry}]}}


@pytest.mark.parametrize(
    "changes, rule, line",
    [
        ({"name": None}, "card/required", "{"),
        ({"provider": {"url": URL}}, "card/required", '"provider": {'),
        ({"skills": [SKILL, SKILL | {"id": "b", "tags": []}]}, "card/empty-list", '"tags": []'),
        ({"skills": [SKILL, SKILL]}, "card/duplicate-id", '"id": "a"'),
        ({"supportedInterfaces": [INTERFACE, INTERFACE | {"url": "/x"}]}, "card/bad-url", '"url": "/x"'),
        (
            {"supportedInterfaces": [INTERFACE | {"protocolBinding": "x"}]},
            "card/unknown-binding",
            '"protocolBinding": "x"',
        ),
        ({"iconUrl": "a.png"}, "card/bad-url", '"iconUrl": "a.png"'),
        ({"securityRequirements": [{"schemes": {"key": {}}}]}, "card/undefined-scheme", '"key": {}'),
        ({"securitySchemes": {"a.b": {"httpAuthSecurityScheme": {}}}}, "card/required", '"httpAuthSecurityScheme": {}'),
        (extended(uri="x"), "extension/bad-uri", '"uri": "x"'),
        (extended(), "extension/no-manifest", f'"uri": "{URI}"'),
    ],
)
def test_a_finding_on_a_card_is_at_its_line(changes, rule, line):
    result, found = checked(card(URL, **changes))
    assert result.kind == "card" and (rule, line) in found


def test_params_are_checked_against_a_fetched_manifest():
    schema = {"properties": {"most": {"type": "integer"}}}
    result, found = checked(card(URL, **extended(params={"most": "many"})), **{URI: manifest(schema)})
    assert ("extension/params", '"most": "many"') in found and result.fetchable == {URI: f"{URI}/manifest.json"}


@pytest.mark.parametrize(
    "document, kind, expected",
    [
        ('{\n"skills": [],\n"name": \'x\'\n}', "card", [("error", "\"name\": 'x'")]),
        ("[]", "card", [("error", "[]")]),
        (manifest({"type": "object"}), "extension", []),
        (manifest({"items": {"type": "int"}}), "extension", [("error", '"type": "int"')]),
        (manifest({"pattern": "("}), "extension", [("error", '"pattern": "("')]),
        (manifest({"$ref": "#/$defs/x"}), "extension", [("error", '"$ref": "#/$defs/x"')]),
        (manifest({"$ref": "other.json"}), "extension", [("not checked", '"$ref": "other.json"')]),
        (manifest({}, manifest_version="2.0"), "extension", [("error", '"manifest_version": "2.0"')]),
        (manifest({}, extension={"uri": URI, "name": "L"}), "extension", [("error", '"extension": {')]),
        (ACS, "acs", []),
        (ACS.replace("op: contains", "op: has"), "acs", [("error", "op: has")]),
        (ACS.replace("tool.security_", "tool."), "acs", [("warning", "field: tool.labels")]),
        (ACS.replace("  name:", "\tname:"), "acs", [("error", 'name: "mine"')]),
        (ACS + "extends: [base.yaml]", "acs", [(each, "extends: [base.yaml]") for each in ("error", "not checked")]),
    ],
)
def test_the_kind_is_told_from_the_content_and_each_mistake_has_its_line(document, kind, expected):
    result, found = checked(document)
    assert (result.kind, found) == (kind, expected)


def test_the_user_can_override_the_kind():
    result, found = checked(card(URL), "acs")
    assert result.kind == "acs" and found == [("error", '"name": "Stationer"')]


def test_a_rego_bundle_is_neither_read_nor_run(monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    text = "policies:\n  p:\n    type: rego\n    query: q\n    bundle: here\nintervention_points: {input: {policy: p}}"
    absent, found = checked(text)
    Path("here").write_text("not rego")
    assert found == [("not checked", "bundle: here")] and checked(text)[0] == absent


def test_the_saved_file_has_neither_markup_nor_a_key_from_the_document():
    key = "sk-ant-api03-" + "a1B2" * 12
    result, found = checked(card(f"<script>{key}"))
    assert "security/secret-in-card" in dict(found) and "&lt;script&gt;" in result.report
    assert "<script" not in result.report and key not in result.report + checked(ACS.replace("contains", key))[0].report


@pytest.mark.parametrize("seed", range(5))
def test_json_and_yaml_agree_on_every_line(seed):
    rng = random.Random(seed)

    def value(depth):
        members = [value(depth - 1) for _ in range(rng.randrange(4))] if depth else []
        keys = rng.sample(["a", "b c", '"', "{", "\\", "é", ","], len(members))
        return rng.choice([members, dict(zip(keys, members, strict=True))] if members else [[], {}, 1.5, None, '"]\n'])

    text = json.dumps(document := [value(4) for _ in range(5)], indent=1)
    as_json, as_yaml = FieldLines.of_json(text), FieldLines.of_yaml(load_yaml(Path("x"), text))
    lines = [as_json.line_of(path) for path, _ in fields(document)]
    assert lines == [as_yaml.line_of(path) for path, _ in fields(document)] == sorted(set(lines))


def test_the_card_command_reports_the_same_lines():
    Path("card.json").write_text(text := json.dumps(card(URL, iconUrl="a.png"), indent=2))
    assert a2atap("card", "card.json", "-o", "out.json", "-o", "out.html").returncode == 1
    [line] = [each["line"] for each in json.loads(Path("out.json").read_text())["checks"] if not each["passed"]]
    assert "iconUrl" in text.split("\n")[line - 1] and f"card.json:{line}<" in Path("out.html").read_text()


def test_a_check_past_the_time_limit_is_killed_and_the_next_one_works(warm_children, monkeypatch):
    slow = json.dumps(card(URL, **extended(params={"a" * 60 + "!": 1})))
    fetched = {URI: manifest({"patternProperties": {"^(a+)+$": {}}})}

    async def check_both():
        context = WebContext(WebConfig(Path("a2atap.db"), ListenAddress("127.0.0.1", 0)))
        async with context.on_shutdown:
            checker = worker.DocumentWorker(context)
            with monkeypatch.context() as patch, pytest.raises(BadInput, match="more than the limit"):
                patch.setattr(worker, "SECONDS", 0.1)
                await checker.check(text=slow, kind=None, fetched=fetched)
            return await checker.check(text=ACS, kind=None, fetched={})

    assert asyncio.run(check_both())["kind"] == "acs"


def test_a_check_that_never_ends_stops_by_itself_if_the_server_has_died():
    program = (
        "import time; from a2atap.web.check import worker;"
        "worker.SECONDS, worker.check_document = 0.1, lambda mask: time.sleep(30); worker._serve()"
    )
    done = subprocess.run([warm_python(), "-c", program], input=b'{"document": {}, "secrets": {}}', capture_output=True)
    assert done.returncode == 1 and b"Timeout" in done.stderr
