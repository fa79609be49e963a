"""Extension manifests, in a2a-testbed's convention: a JSON Schema for the params that a card gives an extension."""

from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from a2atap.model.errors import BadInput
from a2atap.model.text import one_line
from a2atap.model.values import Json, Object, members, string_at
from a2atap.wire.validation import shown

FILE_NAME = "manifest.json"
_SCHEMA = "agent_card_payload_schema"
_MOST_DEPARTURES = 10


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


def flaw_in(manifest: Object) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError

    version, schema = manifest.get("manifest_version", "1"), manifest.get(_SCHEMA)
    if str(version).partition(".")[0] != "1":
        return f"has the manifest_version {shown(version)}, and a2atap reads 1.x"
    if schema is None and not string_at(manifest, "extension", "uri"):
        return f"has neither extension.uri nor {_SCHEMA}"
    try:
        Draft202012Validator.check_schema({} if schema is None else schema)
    except (SchemaError, RecursionError) as error:
        return f"has no valid JSON Schema: {one_line(getattr(error, 'message', 'it is too deep'), 120)}"
    references = (value for _, key, value in members(schema) if key == "$ref" and isinstance(value, str))
    outside = next((each for each in references if not each.startswith("#")), None)
    return outside and f"refers to {shown(outside)}, which is not fetched"


def departures(manifest: Object, params: Json) -> list[str]:
    from jsonschema import Draft202012Validator
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    schema = manifest.get(_SCHEMA)
    validator = Draft202012Validator({} if schema is None else schema, registry=Registry())  # which fetches nothing
    try:
        errors = list(islice(validator.iter_errors(params), _MOST_DEPARTURES))
    except (Unresolvable, RecursionError):
        return ["the schema has a $ref that leads nowhere, or round in a circle"]
    return [f"params{one_line(error.json_path[1:])}: {one_line(error.message, 160)}" for error in errors]
