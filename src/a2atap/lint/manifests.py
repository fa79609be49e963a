"""Extension manifests, in a2a-testbed's convention: a JSON Schema for the params that a card gives an extension."""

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
_SCHEMA = "agent_card_payload_schema"
_MOST_DEPARTURES = 10
_SECONDS = 2


class Unusable(Exception):
    """The message says what is wrong with the manifest."""


def url_of(uri: str) -> str:
    return f"{uri.rstrip('/')}/{FILE_NAME}"


def path_of(uri: str, folder: Path) -> Path | None:
    """None for a URI that would lead out of the folder."""
    steps = uri.rpartition("://")[2].strip("/").split("/")
    is_safe = all(unquote(step) not in (".", "..") and step.isprintable() and "\\" not in step for step in steps)
    return folder.joinpath(*steps, FILE_NAME) if is_safe and len(uri) < 1000 else None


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
    return {"manifest_version": "1.0.0", "extension": about, _SCHEMA: schema}


def departures(manifest: Object, params: Json) -> list[str]:
    """Raises Unusable."""
    from jsonschema import Draft202012Validator
    from referencing import Registry

    version, schema = manifest.get("manifest_version", "1"), manifest.get(_SCHEMA, {})
    if str(version).partition(".")[0] != "1":
        raise Unusable(f"has the manifest_version {shown(version)}, and a2atap reads 1.x")
    if _SCHEMA not in manifest and not string_at(manifest, "extension", "uri"):
        raise Unusable(f"has neither extension.uri nor {_SCHEMA}")
    for _, key, value in members(schema):
        if key == "$ref" and isinstance(value, str) and not value.startswith("#"):
            raise Unusable(f"refers to {shown(value)}, which is not fetched")
    try:
        with _time_limit():
            Draft202012Validator.check_schema(schema)
            validator = Draft202012Validator(schema, registry=Registry())  # which fetches nothing
            errors = list(islice(validator.iter_errors(params), _MOST_DEPARTURES))
    except Exception as error:  # a $ref may lead to anything, and the library then raises anything
        why = getattr(error, "message", None) or str(error)
        raise Unusable(f"has a schema that can't be applied: {one_line(why, 120)}") from None
    return [f"params{one_line(error.json_path[1:])}: {one_line(error.message, 160)}" for error in errors]


@contextmanager
def _time_limit() -> Iterator[None]:
    """A pattern can take for ever, and only a signal interrupts it."""
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return

    def give_up(*_: object) -> None:
        raise TimeoutError(f"it takes over {_SECONDS} s")

    before = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, _SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
