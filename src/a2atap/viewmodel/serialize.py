"""Writes the view model as JSON."""

import json

_ENCODER = json.JSONEncoder(separators=(",", ":"), default=vars, check_circular=False)


def to_json(model: object) -> str:
    """Return ASCII JSON, in which a dataclass is an object and a named tuple is an array."""
    return _ENCODER.encode(model)
