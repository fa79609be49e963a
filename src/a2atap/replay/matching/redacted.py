"""Finds the values that redaction hides, about which a comparison can say nothing."""

import math
from collections.abc import Iterable, Iterator

from a2atap.model.fingerprints import BLANK_MARK, MARK
from a2atap.model.secret_values import looks_like_credential
from a2atap.model.traffic import Exchange, Headers
from a2atap.util.base64 import BYTES_KEYS, from_base64
from a2atap.util.differences import child_path, differences
from a2atap.util.values import Json


def redacted_paths(value: Json, path: str = "$", key: str | int = "") -> Iterator[str]:
    """The JSONPath of each string, and of each file, that is hidden in whole or in part."""
    if isinstance(value, dict | list):
        for name, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from redacted_paths(member, child_path(path, name), name)
    elif isinstance(value, str):
        decoded = _file_content(value) if key in BYTES_KEYS else ""
        if MARK.search(value) or MARK.search(decoded):
            yield path


def hidden_values(redacted: Json, clear: Json) -> list[tuple[str, str]]:
    """What stands in `clear` at each mark in `redacted`, with the text before it. Empty if they differ elsewhere."""
    if not (isinstance(redacted, str) and isinstance(clear, str)):
        return []
    if BLANK_MARK not in redacted:
        redacted, clear = _file_content(redacted), _file_content(clear)
    *leading, last = redacted.split(BLANK_MARK)
    if not (leading and clear.startswith(leading[0]) and clear.endswith(last)):
        return []
    rest, values = clear.removeprefix(leading[0]).removesuffix(last), []
    for separator in leading[1:]:
        end = rest.find(separator, 1)
        if end < 0:
            return []
        values.append(rest[:end])
        rest = rest[end + len(separator) :]
    return list(zip(leading, [*values, rest], strict=True))


def differs_only_in_credentials(recorded: Json, live: Json) -> bool:
    """Whether `live` has what looks like a credential at the marks in `recorded`, and is otherwise equal."""
    for difference in differences(recorded, live):
        found = hidden_values(difference.old, difference.new)
        if not (found and all(value == BLANK_MARK or looks_like_credential(value) for _, value in found)):
            return False
    return True


def last_source_of_secrets(exchanges: Iterable[Exchange]) -> float:
    """A request from before this time may hide a secret that a replay can't know when that request comes.

    The recorder also hides what it learns from a later request, and from a reply, which a replay has only redacted.
    """
    last = -math.inf
    for exchange in exchanges:
        request, reply = exchange.request, exchange.reply
        if reply and _has_mark(reply.headers, *(frame.data for frame in reply.frames)):
            return math.inf
        if BLANK_MARK in request.url or _has_mark(request.headers, request.body):
            last = max(last, exchange.at)
    return last


def _has_mark(headers: Headers, *bodies: bytes) -> bool:
    return any(BLANK_MARK in value for _, value in headers) or any(BLANK_MARK.encode() in body for body in bodies)


def _file_content(encoded: str) -> str:
    return (from_base64(encoded) or b"").decode("latin-1")
