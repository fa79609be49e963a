"""Extension manifests, in a2a-testbed's format: a JSON Schema for an extension's `params` in an agent card."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from a2atap.protocol.schema.validation import shown
from a2atap.util.errors import BadInput
from a2atap.util.text import one_line
from a2atap.util.values import Json, Object, members, string_at

FILE_NAME = "manifest.json"
_SCHEMA_KEY = "agent_card_payload_schema"
_MAX_VIOLATIONS = 10
_TIMEOUT_SECONDS = 2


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


def schema_violations(manifest: Object, params: Json) -> list[str]:
    """Describes each way in which `params` violates the manifest's schema. Raises UnusableManifest."""
    from jsonschema import Draft202012Validator
    from referencing import Registry

    version, schema = manifest.get("manifest_version", "1"), manifest.get(_SCHEMA_KEY, {})
    if str(version).partition(".")[0] != "1":
        raise UnusableManifest(f"has the manifest_version {shown(version)}, and a2atap reads 1.x")
    if _SCHEMA_KEY not in manifest and not string_at(manifest, "extension", "uri"):
        raise UnusableManifest(f"has neither extension.uri nor {_SCHEMA_KEY}")
    for _, key, value in members(schema):
        if key == "$ref" and isinstance(value, str) and not value.startswith("#"):
            raise UnusableManifest(f"refers to {shown(value)}, which is not fetched")
    try:
        with _time_limit():
            Draft202012Validator.check_schema(schema)
            validator = Draft202012Validator(schema, registry=Registry())  # an empty registry fetches no $ref
            errors = list(islice(validator.iter_errors(params), _MAX_VIOLATIONS))
    except Exception as error:  # a $ref can point at any value, so jsonschema can raise any exception
        why = getattr(error, "message", None) or str(error)
        raise UnusableManifest(f"has a schema that can't be applied: {one_line(why, 120)}") from None
    return [f"params{one_line(error.json_path[1:])}: {one_line(error.message, 160)}" for error in errors]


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
