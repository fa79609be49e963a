"""The structure that A2A defines for each field that a JSONPath can select from."""

from a2atap.protocol.jsonpath.shapes import (
    ANYTHING,
    ARTIFACT,
    CARD,
    HEADERS,
    REQUEST,
    RESULT,
    SCALAR,
    STATE,
    TASK,
    Shape,
    descendants,
)
from a2atap.query.sources import CAPTURED_SOURCES

_SHAPES: dict[str, list[Shape]] = {
    "request": [REQUEST],
    "response": [RESULT, [RESULT]],
    "headers": [HEADERS],
    "response_headers": [HEADERS],
    "artifacts": [[ARTIFACT]],
    "states": [[STATE]],
    "findings.calls": [[SCALAR]],
    "events.body": [RESULT | {"error": ANYTHING}],
    "tasks.body": [TASK],
    "cards.body": [CARD],
    "tools": [[SCALAR]],
    **{f"{source.name}.{field}": [ANYTHING] for source in CAPTURED_SOURCES for field in ("request", "response")},
}

PROTOCOL_KEYS = frozenset(key for shape in descendants([REQUEST, RESULT]) if isinstance(shape, dict) for key in shape)


def shapes_of(source: str, field: str) -> list[Shape]:
    return _SHAPES.get(f"{source}.{field}") or _SHAPES.get(field, [ANYTHING])
