"""Writes an extension's manifest as a Markdown page. The page depends on nothing but the manifest."""

import re
from collections.abc import Iterator

from a2atap.util import jsontext
from a2atap.util.text import escape_controls
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at

# Inline markup anywhere, but for an underscore inside a word; and what starts a list or a rule at a line's beginning.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")
_LIMITS = (
    *("default", "format", "pattern", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "deprecated"),
)
_MOST_REFERENCES = 10


def as_markdown(manifest: Object) -> str:
    """`manifest` must have no flaw."""
    blocks = [*_heading(manifest), *_payload(manifest), *_artefacts(manifest), *_invariants(manifest)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _heading(manifest: Object) -> Iterator[str]:
    about = manifest["extension"]
    yield f"# {_text(about['name'])}"
    yield "> `a2atap manifest spec` made this page. Do not edit it: change the manifest, and run that command again."
    facts = {
        "URI": _code(about["uri"]),
        "Version": _text(about["version"]),
        "Manifest version": _text(str(manifest.get("manifest_version", "1.0.0"))),
        "Publisher": _link(about.get("publisher")),
        "Specification": _link(about.get("human_readable_spec")),
        "Machine-readable specification": _link(about.get("machine_readable_spec")),
    }
    yield "\n".join(f"- {label}: {value}" for label, value in facts.items() if value)
    yield from _paragraphs(about.get("description"))


def _payload(manifest: Object) -> Iterator[str]:
    yield "## Params in the agent card"
    schema = manifest.get("agent_card_payload_schema", {})
    parts = _parts(schema, schema)
    properties = {name: each for part in parts for name, each in object_at(part, "properties").items()}
    required = sorted({name for part in parts for name in list_at(part, "required")})
    if not (properties or required):
        kind = type_of(schema)
        yield "The schema names no fields." if kind in ("any", "object") else f"The params are {_code(kind)}."
        return
    yield f"Required: {', '.join(map(_code, required))}." if required else "No field is required."
    rows = ["| Field | Type | Required | Notes |", "|---|---|---|---|"]
    for name in sorted({*properties, *required}):
        each = properties.get(name, {})
        limits = [f"{key}: {_cell(jsontext.dump(each[key]))}" for key in _LIMITS if get_in(each, key) is not None]
        notes = _text(string_at(each, "description")) + (f" ({', '.join(limits)})" if limits else "")
        rows.append(
            f"| {_cell(name)} | {_cell(type_of(each))} | {'yes' if name in required else 'no'} | {notes.lstrip()} |"
        )
    yield "\n".join(rows)


def _parts(schema: Json, root: Json, references: int = _MOST_REFERENCES) -> list[Json]:
    """Returns a schema with its `allOf`, and what its `$ref` names. Pydantic writes a recursive model as a `$ref`."""
    parts = [schema, *list_at(schema, "allOf")]
    for part in list(parts):
        if references and (target := string_at(part, "$ref") or "").startswith("#/"):
            parts += _parts(get_in(root, *target.split("/")[1:]), root, (references - 1) // len(parts))
    return parts


def _artefacts(manifest: Object) -> Iterator[str]:
    if artefacts := list_at(manifest, "wire_artefacts"):
        yield "## Wire artefacts"
    for artefact in artefacts:
        yield f"### {_text(artefact['name'])}"
        yield from _paragraphs(artefact.get("description"))
        facts = {"Method": artefact.get("method") or "POST", "Endpoint field": artefact.get("endpoint_field")}
        yield "\n".join(f"- {label}: {_code(value)}" for label, value in facts.items() if value)


def _invariants(manifest: Object) -> Iterator[str]:
    if invariants := list_at(manifest, "invariants"):
        yield "## Invariants"
        yield "\n".join(f"- {_text(each)}" for each in invariants)


def type_of(schema: Json) -> str:
    """Describes the values that a JSON Schema allows, as in `array<string> | null`."""
    if not isinstance(schema, dict):
        return "never" if schema is False else "any"
    if target := string_at(schema, "$ref"):
        return target.rpartition("/")[2]
    if "const" in schema:
        return jsontext.dump(schema["const"])
    if values := list_at(schema, "enum"):
        return f"enum: {', '.join(map(jsontext.dump, values))}"
    if kinds := schema.get("type"):
        return " | ".join(_named_type(kind, schema) for kind in (kinds if isinstance(kinds, list) else [kinds]))
    for key, sign in (("anyOf", " | "), ("oneOf", " | "), ("allOf", " & ")):
        if options := list_at(schema, key):
            return sign.join(dict.fromkeys(map(type_of, options)))
    return "object" if "properties" in schema else "any"


def _named_type(kind: str, schema: Object) -> str:
    if kind == "array" and (places := list_at(schema, "prefixItems")):
        return f"tuple<{', '.join(map(type_of, places))}>"
    if kind == "array":
        return f"array<{type_of(schema.get('items'))}>"
    if kind == "object" and (values := object_at(schema, "additionalProperties")):
        return f"dict<string, {type_of(values)}>"
    return kind


def _one_line(text: str | None) -> str:
    return escape_controls(" ".join((text or "").split()))


def _text(text: str | None) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", _one_line(text)))


def _paragraphs(text: str | None) -> list[str]:
    return [_text(each) for each in re.split(r"\n[ \t\r]*\n", text or "")]


def _link(text: str | None) -> str:
    return f"<{text}>" if text and re.fullmatch(r"https?://[!-;=?-~]+", text) else _text(text)


def _code(text: str) -> str:
    line = _one_line(text) or " "
    fence = "`" * (1 + max(map(len, re.findall("`*", line))))
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def _cell(text: str) -> str:
    """A bar ends a table's cell even inside code."""
    return _code(text).replace("|", r"\|")
