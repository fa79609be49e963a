"""Finds the redacted values in a request or a reply, which can't be compared."""

import math
from collections.abc import Iterable, Iterator

from a2atap.model.fingerprints import BLANK_MARK, MARK
from a2atap.model.secret_values import looks_like_credential
from a2atap.model.traffic import Exchange, Headers
from a2atap.util.base64 import BYTES_KEYS, from_base64
from a2atap.util.differences import child_path, differences
from a2atap.util.values import Json


def may_be_redacted(value: Json) -> bool:
    """A quick test that is False for most requests, and True wherever `redacted_paths` would find something."""
    text = repr(value)
    return "[redacted" in text or any(f"'{key}'" in text for key in BYTES_KEYS)


def redacted_paths(value: Json, path: str = "$", key: str | int = "") -> Iterator[str]:
    """Yields the JSONPath of each string or file that is redacted in whole or in part."""
    if isinstance(value, dict | list):
        for name, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from redacted_paths(member, child_path(path, name), name)
    elif isinstance(value, str):
        decoded = _file_content(value) if key in BYTES_KEYS else ""
        if MARK.search(value) or MARK.search(decoded):
            yield path


def hidden_values(redacted: Json, clear: Json) -> list[tuple[str, str]]:
    """Returns, for each placeholder in `redacted`, the text before it and the value that `clear` has there.

    The list is empty if the two also differ anywhere else.
    """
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
    """Whether `live` equals `recorded`, except for what looks like a credential at each placeholder."""
    for difference in differences(recorded, live):
        found = hidden_values(difference.old, difference.new)
        if not (found and all(value == BLANK_MARK or looks_like_credential(value) for _, value in found)):
            return False
    return True


def last_source_of_secrets(exchanges: Iterable[Exchange]) -> float:
    """Returns the last time at which the recorder may have learnt a secret that a replay doesn't know yet.

    The recorder also redacts a request with secrets from later requests and from replies. A replay has not seen the
    later requests, and has the replies only in redacted form, so a redacted reply gives infinity.
    """
    last = -math.inf
    for exchange in exchanges:
        request, reply = exchange.request, exchange.reply
        if reply and _has_placeholder(reply.headers, *(frame.data for frame in reply.frames)):
            return math.inf
        if BLANK_MARK in request.url or _has_placeholder(request.headers, request.body):
            last = max(last, exchange.at)
    return last


def _has_placeholder(headers: Headers, *bodies: bytes) -> bool:
    return any(BLANK_MARK in value for _, value in headers) or any(BLANK_MARK.encode() in body for body in bodies)


def _file_content(encoded: str) -> str:
    return (from_base64(encoded) or b"").decode("latin-1")
