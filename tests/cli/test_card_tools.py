import json
from pathlib import Path

import pytest
from a2a.types import AgentCard
from google.protobuf.json_format import ParseDict
from markdown_it import MarkdownIt

from a2atap.export.manifest_spec import as_markdown, type_of
from support.cli import a2atap
from support.sockets.scripted import scripted
from support.traffic import card, fetch_card

URL, URI = "https://paper.example/a2a", "https://ext.example/pay/v1"
ACME = {"name": "Acme", "identifying_fields": ["title"], "field_map": {"title": "name"}, "notes": ["Ask Acme."]}


def save(name, document):
    Path(name).write_text(json.dumps(document, indent=1))
    return name


def manifest(**more):
    schema = {"type": "object", "required": ["currency"], "properties": {"currency": {"type": "string"}}}
    return {"extension": {"uri": URI, "name": "Pay", "version": "1"}, "agent_card_payload_schema": schema, **more}


def test_a_card_of_0_3_becomes_one_that_the_official_sdk_reads_strictly():
    old = card(supportedInterfaces=None, protocolVersion="0.3.0", preferredTransport="JSONRPC") | {"url": URL}
    old |= {"securitySchemes": {"b": {"type": "http", "scheme": "bearer"}}, "security": [{"b": []}]}
    old["capabilities"] |= {"stateTransitionHistory": False}
    done = a2atap("compat", save("old.json", old), "--write", "new.json", "--json")
    assert (done.returncode, json.loads(done.stdout)["dialect"]) == (0, "A2A 0.3")
    new = ParseDict(json.loads(Path("new.json").read_text()), AgentCard())
    assert [(each.url, each.protocol_version) for each in new.supported_interfaces] == [(URL, "0.3")]


def test_a_card_at_a_url_is_converted_without_the_header_that_it_repeats():
    with scripted(fetch_card(card(URL, name=None, title="Paper", description="For key-1234567890."))) as host:
        done = a2atap(
            "compat",
            host.url,
            "-f",
            save("d.json", ACME),
            "-d",
            "acme",
            "-H",
            "X-Key: key-1234567890",
            "--write",
            "new.json",
        )
    assert done.returncode == 0 and "title -> name" in done.stdout and "Ask Acme." in done.stdout
    assert '"name": "Paper"' in Path("new.json").read_text() and "key-123" not in Path("new.json").read_text()


def test_compat_fails_at_the_originals_line_and_counts_a_conflict_as_a_warning():
    flags = "-f", save("d.json", ACME), "-d", "acme"
    assert a2atap("compat", save("c.json", {"title": 5} | card(URL, name=None)), *flags, "-o", "r.json").returncode == 1
    assert [each["line"] for each in json.loads(Path("r.json").read_text())["checks"] if not each["passed"]] == [2]
    save("c.json", card(URL, title="Other"))
    assert [a2atap("compat", "c.json", *flags, "--fail-on", level).returncode for level in ("error", "warning")] == [
        0,
        1,
    ]
    assert [a2atap("compat", "c.json", *bad).returncode for bad in (["-d", "zzz"], ["--write", "c.json"])] == [2, 2]


@pytest.mark.parametrize(
    ("key", "code"), [("wire_artifacts", 1), ("agentCardPayloadSchema", 1), ("agent_card_schema", 1), ("remarks", 0)]
)
def test_validate_fails_a_misspelt_key_that_would_leave_all_unchecked(key, code):
    path = save("m.json", {"extension": {"uri": "a:b", "name": "N", "version": "1"}, key: {}})
    done = a2atap("manifest", "validate", path)
    assert done.returncode == code and (key in done.stdout) is bool(code)


def test_validate_reports_each_flaw_at_its_place():
    Path("m.json").write_text(
        '{"extension": {"uri": "a:b", "name": "N"},\n "wire_artefacts": [{"name": "A",\n  "schema": {"type": "text"}}]}'
    )
    done = a2atap("manifest", "validate", "m.json")
    assert (done.returncode, [line.split()[0] for line in done.stdout.splitlines()]) == (
        1,
        ["m.json:1:2:", "m.json:3:14:"],
    )
    refused = a2atap("manifest", "spec", "m.json")
    assert refused.returncode == 2 and "m.json:1:2: " in refused.stderr


def test_check_says_what_differs_and_ignores_line_endings():
    check = "manifest", "spec", save("m.json", manifest()), "-o", "SPEC.md", "--check"
    assert (a2atap(*check).returncode, a2atap(*check[:3], "--check").returncode) == (1, 2)
    Path("SPEC.md").write_bytes(as_markdown(manifest()).replace("\n", "\r\n").encode())
    assert a2atap(*check).returncode == 0
    save("m.json", manifest(invariants=["Pay once."]))
    done = a2atap(*check)
    assert done.returncode == 1 and "+- Pay once." in done.stdout


@pytest.mark.parametrize(
    "text", ["a | b\n# c", "<b>x</b> [a](b) *c* _d_ `e` &amp;", "1. a", "- a", "---", "```", "a\\", "    a", "> ~~a~~"]
)
def test_text_from_a_manifest_stays_text(text):
    def tokens(said):
        about = dict.fromkeys(("name", "version", "description", "publisher"), said) | {"uri": URI}
        schema = {"required": [said], "properties": {said: {"description": said, "enum": [said], "default": said}}}
        artefacts = [{"name": said, "description": said, "endpoint_field": said, "schema": {}}]
        page = as_markdown(
            manifest(extension=about, agent_card_payload_schema=schema, wire_artefacts=artefacts, invariants=[said])
        )
        blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(page)
        return [token for block in blocks for token in (block, *(block.children or ()))]

    assert [each.type for each in tokens(text)] == [each.type for each in tokens("plain")]
    assert [each.content for each in tokens(text) if each.type == "text"][-1] == " ".join(text.split())


@pytest.mark.parametrize(
    "schema, expected",
    [
        ({"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Coin"}}, {"type": "null"}]}, "array<Coin> | null"),
        ({"type": ["object", "null"], "additionalProperties": {"type": "integer"}}, "dict<string, integer> | null"),
        ({"type": "string", "enum": ["a", 1]}, 'enum: "a", 1'),
        ({"type": "array", "prefixItems": [{"const": 1}, True]}, "tuple<1, any>"),
    ],
)
def test_types(schema, expected):
    assert type_of(schema) == expected


def test_the_fields_of_a_recursive_model_are_listed():
    node = {"properties": {"next": {"$ref": "#/$defs/Node"}}, "allOf": [{"$ref": "#/$defs/Node"}]}
    page = as_markdown(manifest(agent_card_payload_schema={"$ref": "#/$defs/Node", "$defs": {"Node": node}}))
    assert "| `next` | `Node` | no |" in page


def test_generate_takes_a_dotted_class_or_none():
    Path("pay.py").write_text("from pydantic import BaseModel\nclass Pay(BaseModel):\n    currency: str\n")
    flags = "-u", URI, "-n", "P", "-v", "2", "--publisher", "Acme", "--human-readable-spec", URL, "--invariant", "Once."
    opaque = json.loads(a2atap("manifest", "generate", *flags).stdout)
    assert opaque["extension"] == {
        "uri": URI,
        "name": "P",
        "version": "2",
        "publisher": "Acme",
        "human_readable_spec": URL,
    }
    assert (opaque["invariants"], opaque["agent_card_payload_schema"]["title"]) == (["Once."], "OpaquePayload")
    typed = json.loads(a2atap("manifest", "generate", *flags, "-c", "pay.Pay").stdout)
    assert typed["agent_card_payload_schema"]["required"] == ["currency"]
    assert a2atap("manifest", "generate", "-u", URI).returncode == 2


def test_a_manifest_file_is_used_for_its_own_uri():
    def check(uri, *more):
        body = card(URL, capabilities={"extensions": [{"uri": uri, "params": {"currency": 5}}]})
        return a2atap("card", save("c.json", body), "--manifest-file", save("m.json", manifest()), *more)

    assert (done := check(f"{URI}/")).returncode == 1 and "params.currency" in done.stdout
    assert (done := check(f"{URI}0")).returncode == 0 and "m.json was not used" in done.stderr
    assert check(URI, "-f", save("other.json", manifest(invariants=[]))).returncode == 2


@pytest.mark.parametrize(
    ("more", "key"),
    [
        ({"wire_artifacts": []}, "wire_artifacts"),
        ({"wire_artefacts": [{"name": "n", "schema": {}, "endpoint_feild": "x"}]}, "endpoint_feild"),
    ],
)
def test_a_misspelt_key_is_reported_in_a_manifest_that_is_looked_up(more, key):
    folder = Path("manifests", URI.partition("://")[2])
    folder.mkdir(parents=True)
    save(f"{folder}/manifest.json", manifest(**more))
    body = card(URL, capabilities={"extensions": [{"uri": URI, "params": {"currency": "EUR"}}]})
    done = a2atap("card", save("c.json", body), "--manifest-dir", "manifests")
    assert "extension/bad-manifest" in done.stdout and key in done.stdout
