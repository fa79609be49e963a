"""Extension manifests, in a2a-testbed's format: a JSON Schema for an extension's `params` in an agent card."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from a2atap.protocol.schema.validation import shown
from a2atap.util.errors import BadInput
from a2atap.util.text import one_line
from a2atap.util.values import FieldPath, Json, Object, fields, get_in, list_at, string_at

if TYPE_CHECKING:
    from jsonschema import ValidationError

FILE_NAME = "manifest.json"
_SCHEMA_KEY = "agent_card_payload_schema"
_MAX_VIOLATIONS = 10
_TIMEOUT_SECONDS = 2
_TEXT = {"type": "string"}
_ENVELOPE = {
    "required": ["extension"],
    "properties": {
        "extension": {
            "type": "object",
            "required": ["uri", "name", "version"],
            "properties": {"uri": _TEXT, "name": _TEXT, "version": _TEXT},
        },
        "wire_artefacts": {
            "type": "array",
            "items": {"type": "object", "required": ["name", "schema"], "properties": {"name": _TEXT}},
        },
        "invariants": {"type": "array", "items": _TEXT},
    },
}


class UnusableManifest(Exception):
    """A manifest can't be used. The message completes a sentence that begins "The manifest of URI"."""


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


def new_manifest(schema: Object, **extension: str | None) -> Object:
    about = {key: value for key, value in extension.items() if value is not None}
    return {"manifest_version": "1.0.0", "extension": about, _SCHEMA_KEY: schema}


def schema_violations(manifest: Object, params: Json) -> list[tuple[FieldPath, str]]:
    """Describes each way in which `params` violates the manifest's schema, after its path. Raises UnusableManifest."""
    from jsonschema import Draft202012Validator
    from referencing import Registry

    schema = manifest.get(_SCHEMA_KEY, {})
    if complaint := _other_version(manifest):
        raise UnusableManifest(complaint)
    if _SCHEMA_KEY not in manifest and not string_at(manifest, "extension", "uri"):
        raise UnusableManifest(f"has neither extension.uri nor {_SCHEMA_KEY}")
    for _, target in _references(schema):
        if not target.startswith("#"):
            raise UnusableManifest(f"refers to {shown(target)}, which is not fetched")
    try:
        with _time_limit():
            Draft202012Validator.check_schema(schema)
            validator = Draft202012Validator(schema, registry=Registry())  # an empty registry fetches no $ref
            errors = list(islice(validator.iter_errors(params), _MAX_VIOLATIONS))
    except Exception as error:  # a $ref can point at any value, so jsonschema can raise any exception
        why = getattr(error, "message", None) or str(error)
        raise UnusableManifest(f"has a schema that can't be applied: {one_line(why, 120)}") from None
    return [_described(error, "params") for error in errors]


def manifest_flaws(manifest: Object) -> Iterator[tuple[FieldPath, str]]:
    """Describes each thing that is wrong with a manifest itself, after the path of its field."""
    from jsonschema import Draft202012Validator

    if complaint := _other_version(manifest):
        yield ("manifest_version",), f"The manifest {complaint}"
    yield from (_described(error, "manifest") for error in Draft202012Validator(_ENVELOPE).iter_errors(manifest))
    if (uri := string_at(manifest, "extension", "uri")) is not None and ":" not in uri:
        yield ("extension", "uri"), f"manifest.extension.uri: {shown(uri)} is not an absolute URI"
    for path, schema in _schemas(manifest):
        yield from (((*path, *inner), flaw) for inner, flaw in _schema_flaws(schema))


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
        if (schema := get_in(artefact, "schema")) is not None:
            yield ("wire_artefacts", index, "schema"), schema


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
    return tuple(error.absolute_path), f"{root}{one_line(error.json_path[1:])}: {one_line(error.message, 160)}"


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
