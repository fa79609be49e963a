"""The fields of A2A 1.0, by which a misspelt JSONPath is told from one that merely finds nothing."""

from collections.abc import Iterator

from a2atap.model.text import did_you_mean
from a2atap.wire.jsonpath import EACH, JsonPath

type Shape = dict[str, Shape] | list[Shape] | str

ANYTHING = "anything"
SCALAR = "scalar"
STATE = "state"
HEADERS = "headers"


def _object(scalars: str, **members: Shape) -> dict[str, Shape]:
    return {**dict.fromkeys(scalars.split(), SCALAR), **members}


_PART = _object("text raw url filename mediaType", data=ANYTHING, metadata=ANYTHING)
_HOLDER = _object("", parts=[_PART], metadata=ANYTHING, extensions=[SCALAR])
_MESSAGE = _object("messageId contextId taskId role", referenceTaskIds=[SCALAR], **_HOLDER)
_ARTIFACT = _object("artifactId name description", **_HOLDER)
_STATUS = _object("timestamp", state=STATE, message=_MESSAGE)
_TASK = _object("id contextId", status=_STATUS, artifacts=[_ARTIFACT], history=[_MESSAGE], metadata=ANYTHING)
_PUSH = _object("tenant id taskId url token", authentication=_object("scheme credentials"))
_CARD = _object(
    "name description version documentationUrl iconUrl",
    supportedInterfaces=[_object("url protocolBinding protocolVersion tenant")],
    provider=_object("url organization"),
    capabilities=_object("streaming pushNotifications extendedAgentCard", extensions=ANYTHING),
    skills=[
        _object("id name description", **dict.fromkeys(("tags", "examples", "inputModes", "outputModes"), ANYTHING))
    ],
    **dict.fromkeys(("securitySchemes", "securityRequirements", "signatures"), ANYTHING),
    **dict.fromkeys(("defaultInputModes", "defaultOutputModes"), ANYTHING),
)
_REQUEST = _object(
    "historyLength contextId status pageSize pageToken statusTimestampAfter includeArtifacts",
    message=_MESSAGE,
    metadata=ANYTHING,
    configuration=_object(
        "historyLength returnImmediately", acceptedOutputModes=[SCALAR], taskPushNotificationConfig=_PUSH
    ),
    **_PUSH,
)
_RESULT = _object(
    "nextPageToken pageSize totalSize",
    task=_TASK,
    message=_MESSAGE,
    statusUpdate=_object("taskId contextId", status=_STATUS, metadata=ANYTHING),
    artifactUpdate=_object("taskId contextId append lastChunk", artifact=_ARTIFACT, metadata=ANYTHING),
    tasks=[_TASK],
    configs=[_PUSH],
    **(_TASK | _PUSH | _CARD),
)

_SHAPES: dict[str, Shape] = {
    "request": _REQUEST,
    "response": _RESULT | {EACH: _RESULT},
    "headers": HEADERS,
    "response_headers": HEADERS,
    "artifacts": [_ARTIFACT],
    "states": [STATE],
    "findings.calls": [SCALAR],
    "events.body": _RESULT | {"error": ANYTHING},
    "tasks.body": _TASK,
    "cards.body": _CARD,
}


def _keys(shape: Shape) -> Iterator[str]:
    if isinstance(shape, dict):
        yield from shape
    for member in shape.values() if isinstance(shape, dict) else shape if isinstance(shape, list) else ():
        yield from _keys(member)


PROTOCOL_KEYS = frozenset(_keys([_REQUEST, _RESULT]))


def follow(source: str, field: str, path: JsonPath) -> tuple[Shape, str | None]:
    """What the protocol has at the end of a path, or else what is wrong with the path."""
    shape, holder = _SHAPES.get(f"{source}.{field}") or _SHAPES[field], field
    for step in path.steps():
        if step is None and shape != ANYTHING and field != "request" and path.last_key == "state":
            return STATE, None
        if step is None or shape == ANYTHING or (step == EACH and isinstance(shape, dict) and EACH not in shape):
            return ANYTHING, None
        if shape == HEADERS:
            return SCALAR, None if step == step.lower() else f"header names are in lower case: {step.lower()}."
        if isinstance(shape, str):
            return shape, f"{holder} has nothing inside it."
        if isinstance(shape, list):
            if step != EACH:
                return shape, f"{holder} is a list. Did you mean {holder}[*].{step}?"
            shape = shape[0]
        elif step not in shape:
            return shape, f"{holder} has no field {step} in A2A 1.0. {did_you_mean(step, shape.keys() - {EACH})}"
        else:
            shape, holder = shape[step], holder if step == EACH else step
    return shape, None
