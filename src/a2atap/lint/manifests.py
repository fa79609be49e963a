"""Extension manifests, in a2a-testbed's format: JSON Schemas for an extension's `params` and its wire artefacts."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from a2atap.model.fingerprints import MARK
from a2atap.protocol.schema.validation import shown
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.text import one_line
from a2atap.util.values import FieldPath, Json, Object, fields, list_at, object_at, string_at

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

FILE_NAME = "manifest.json"
_SCHEMA_KEY = "agent_card_payload_schema"
_MAX_VIOLATIONS = 10
_TIMEOUT_SECONDS = 2
OPAQUE_SCHEMA: Object = {"type": "object", "title": "OpaquePayload", "additionalProperties": True}
# The keywords whose verdict on an object or a list depends on the strings inside it.
_LOOKING_INSIDE = ("anyOf", "oneOf", "not", "enum", "const", "contains", "uniqueItems")
_TEXT = {"type": "string"}
_OPTIONAL_TEXT = {"type": ["string", "null"]}
_ENVELOPE = {
    "required": ["extension"],
    "properties": {
        "extension": {
            "type": "object",
            "required": ["uri", "name", "version"],
            "properties": {"uri": _TEXT, "name": _TEXT, "version": _TEXT}
            | dict.fromkeys(
                ("description", "publisher", "human_readable_spec", "machine_readable_spec"), _OPTIONAL_TEXT
            ),
        },
        "wire_artefacts": {
            "type": "array",
            "items": {
                "type": "object",
                "required": ["name", "schema"],
                "properties": {
                    "name": _TEXT,
                    "method": _TEXT,
                    "description": _OPTIONAL_TEXT,
                    "endpoint_field": _OPTIONAL_TEXT,
                },
            },
        },
        "invariants": {"type": "array", "items": _TEXT},
    },
}


class UnusableManifest(Exception):
    """A manifest can't be used. The message completes a sentence that begins "The manifest of URI"."""


class Violation(NamedTuple):
    path: FieldPath
    place: str
    """The path as it is shown."""
    says: str
    cause: str
    """What sets it apart from other violations at its path, whatever the value is."""
    is_certain: bool
    """False if it may be only a redaction's placeholder that breaks the schema."""

    def __str__(self) -> str:
        return f"{self.place}: {self.says}"


class ManifestSchema:
    """One of a manifest's schemas. It is checked at its first use, and is not tried again once it has failed."""

    def __init__(self, manifest: Object, source: Json) -> None:
        self.source = source
        self._validator: Validator | None = None
        outside = (f"refers to {shown(to)}, which is not fetched" for _, to in _references(source) if to[:1] != "#")
        self._complaint = _other_version(manifest) or next(outside, None)

    def violations(self, value: Json, root: str) -> list[Violation]:
        """Returns the first ways in which a value breaks the schema. `root` names it. Raises UnusableManifest."""
        from jsonschema import Draft202012Validator
        from referencing import Registry

        if self._complaint:
            raise UnusableManifest(self._complaint)
        try:
            with _time_limit():
                if self._validator is None:
                    Draft202012Validator.check_schema(self.source)
                    # An empty registry fetches no $ref.
                    self._validator = Draft202012Validator(self.source, registry=Registry())
                errors = list(islice(self._validator.iter_errors(value), _MAX_VIOLATIONS))
        except Exception as error:  # a $ref can point at any value, so jsonschema can raise any exception
            why = getattr(error, "message", None) or str(error)
            self._complaint = f"has a schema that can't be applied: {one_line(why, 120)}"
            raise UnusableManifest(self._complaint) from None
        return [_violation(error, root) for error in errors]


def url_of(uri: str) -> str:
    return f"{uri.rstrip('/')}/{FILE_NAME}"


def path_of(uri: str, folder: Path) -> Path | None:
    """Returns the path of an extension's manifest under `folder`, or None if the URI would lead outside it."""
    segments = uri.rpartition("://")[2].strip("/").split("/")
    is_safe = all(
        unquote(segment) not in (".", "..") and segment.isprintable() and "\\" not in segment for segment in segments
    )
    return folder.joinpath(*segments, FILE_NAME) if is_safe and len(uri) < 1000 else None


def schema_of(model: object, name: str) -> Object:
    from pydantic import BaseModel, PydanticUserError

    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise BadInput(f"{name} is not a pydantic model.")
    try:
        return {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}
    except PydanticUserError as error:
        raise BadInput(f"{name} has no JSON Schema: {error.message}.") from None


def new_manifest(schema: Object, invariants: Sequence[str], **extension: str | None) -> Object:
    about = {key: value for key, value in extension.items() if value is not None}
    manifest = {"manifest_version": "1.0.0", "extension": about, _SCHEMA_KEY: schema}
    return manifest | ({"invariants": list(invariants)} if invariants else {})


def params_violations(manifest: Object, params: Json) -> list[Violation]:
    """Returns the ways in which a card's `params` violate the manifest's schema. Raises UnusableManifest."""
    if not (_SCHEMA_KEY in manifest or string_at(manifest, "extension", "uri") or _other_version(manifest)):
        raise UnusableManifest(f"has neither extension.uri nor {_SCHEMA_KEY}")
    return ManifestSchema(manifest, manifest.get(_SCHEMA_KEY, {})).violations(params, "params")


def manifest_flaws(manifest: Object) -> Iterator[tuple[FieldPath, str]]:
    """Describes each thing that is wrong with a manifest itself, after the path of its field."""
    from jsonschema import Draft202012Validator

    if complaint := _other_version(manifest):
        yield ("manifest_version",), f"The manifest {complaint}"
    yield from (_described(error, "manifest") for error in Draft202012Validator(_ENVELOPE).iter_errors(manifest))
    if (uri := string_at(manifest, "extension", "uri")) is not None and ":" not in uri:
        yield ("extension", "uri"), f"manifest.extension.uri: {shown(uri)} is not an absolute URI"
    yield from misspelt_keys(manifest)
    for path, schema in _schemas(manifest):
        yield from (((*path, *inner), flaw) for inner, flaw in _schema_flaws(schema))


def misspelt_keys(manifest: Object) -> Iterator[tuple[FieldPath, str]]:
    """Unknown keys are allowed. But with one of these misspelt, something would pass the manifest unchecked."""
    wanted: list[tuple[FieldPath, Object, str]] = [((), manifest, key) for key in (_SCHEMA_KEY, "wire_artefacts")]
    for index, artefact in enumerate(list_at(manifest, "wire_artefacts")):
        wanted += [(("wire_artefacts", index), object_at(artefact), key) for key in ("method", "endpoint_field")]
    for path, holder, key in wanted:
        if key not in holder and (alike := get_close_matches(key, holder, n=1, cutoff=0.8)):
            yield (*path, alike[0]), f"The key {shown(alike[0])} is never read. Write {key}"


def outside_references(manifest: Object) -> Iterator[tuple[FieldPath, str]]:
    """Yields each reference that leads out of one of the manifest's schemas, after its path. None is ever followed."""
    for path, schema in _schemas(manifest):
        yield from (((*path, *inner), target) for inner, target in _references(schema) if not target.startswith("#"))


def _other_version(manifest: Object) -> str | None:
    version = manifest.get("manifest_version", "1")
    is_known = str(version).partition(".")[0] == "1"
    return None if is_known else f"has the manifest_version {shown(version)}, and a2atap reads 1.x"


def _schemas(manifest: Object) -> Iterator[tuple[FieldPath, Json]]:
    yield (_SCHEMA_KEY,), manifest.get(_SCHEMA_KEY, {})
    for index, artefact in enumerate(list_at(manifest, "wire_artefacts")):
        if "schema" in object_at(artefact):
            yield ("wire_artefacts", index, "schema"), artefact["schema"]


def _references(schema: Json) -> list[tuple[FieldPath, str]]:
    return [
        (path, each) for path, each in fields(schema) if path[-1] in ("$ref", "$dynamicRef") and isinstance(each, str)
    ]


def _schema_flaws(schema: Json) -> Iterator[tuple[FieldPath, str]]:
    from jsonschema import Draft202012Validator as Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        errors = [*Validator(Validator.META_SCHEMA, format_checker=Validator.FORMAT_CHECKER).iter_errors(schema)]
    except (RecursionError, OverflowError) as error:
        yield (), f"The schema can't be applied: {error}"
        return
    yield from dict.fromkeys(_described(best_match([error]), "schema") for error in errors)
    if errors or any(path[-1] == "$id" for path, _ in fields(schema) if len(path) > 1):
        return  # an inner $id changes what the references under it lead to
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for path, target in _references(schema):
        try:
            if target.startswith("#"):
                resolver.lookup(target)
        except (Unresolvable, TypeError, ValueError):
            yield path, f"The schema has nothing at {shown(target)}"


def _described(error: "ValidationError", root: str) -> tuple[FieldPath, str]:
    violation = _violation(error, root)
    return violation.path, str(violation)


def _violation(error: "ValidationError", root: str) -> Violation:
    reads_text = isinstance(error.instance, str) or error.validator in _LOOKING_INSIDE
    says = one_line(error.message, 160)
    return Violation(
        tuple(error.absolute_path),
        f"{root}{one_line(error.json_path[1:])}",
        says,
        cause=says if error.validator == "required" else str(error.validator),
        is_certain=not (reads_text and MARK.search(jsontext.dump(error.instance))),
    )


@contextmanager
def _time_limit() -> Iterator[None]:
    """Raises TimeoutError if validation is slow. A regex can backtrack for ever, and only a signal stops it."""
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return

    def give_up(*_: object) -> None:
        raise TimeoutError(f"it takes over {_TIMEOUT_SECONDS} s")

    before = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, _TIMEOUT_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
