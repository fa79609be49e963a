"""Finds the values that redaction hides, about which a comparison can say nothing."""

from collections.abc import Iterator

from a2atap.model.differences import child_path
from a2atap.model.fingerprints import MARK
from a2atap.model.values import Json
from a2atap.wire.binary import BYTES_KEYS, from_base64


def redacted_paths(value: Json, path: str = "$", key: str | int = "") -> Iterator[str]:
    """The JSONPath of each string, and of each file, that is hidden in whole or in part."""
    if isinstance(value, dict | list):
        for name, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from redacted_paths(member, child_path(path, name), name)
    elif isinstance(value, str):
        decoded = (from_base64(value) or b"").decode("latin-1") if key in BYTES_KEYS else ""
        if MARK.search(value) or MARK.search(decoded):
            yield path
