"""Decodes the base64 in file parts and other binary fields."""

from binascii import a2b_base64
from contextlib import suppress

BYTES_KEYS = ("raw", "bytes", "fileWithBytes")

_STANDARD = str.maketrans("-_", "+/", "\r\n")


def from_base64(encoded: str) -> bytes | None:
    """Decodes either alphabet, padded or not, as ProtoJSON does. Returns None if this is not base64."""
    if not encoded.isascii():  # `translate` would take seconds over a large binary file
        return None
    with suppress(ValueError):  # the usual form, which needs no copy
        return a2b_base64(encoded, strict_mode=True)
    try:
        standard = encoded.translate(_STANDARD).rstrip("=")
        return a2b_base64(standard + "=" * (-len(standard) % 4), strict_mode=True)
    except ValueError:
        return None
