"""Decodes the base64 in file parts and other binary fields."""

import base64

BYTES_KEYS = ("raw", "bytes", "fileWithBytes")

_STANDARD = str.maketrans("-_", "+/", "\r\n")


def from_base64(encoded: str) -> bytes | None:
    """Decodes either alphabet, padded or not, as ProtoJSON does. Returns None if this is not base64."""
    try:
        standard = encoded.translate(_STANDARD).rstrip("=")
        return base64.b64decode(standard + "=" * (-len(standard) % 4), validate=True)
    except ValueError:
        return None
