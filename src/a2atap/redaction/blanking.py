"""Removes the fingerprints from placeholders, for text that is copied out of its recording."""

import base64
from dataclasses import replace

from a2atap.model.fingerprints import BLANK_MARK, MARK
from a2atap.model.traffic import Exchange, Headers, RecordedResponse
from a2atap.util import jsontext
from a2atap.util.base64 import BYTES_KEYS, from_base64

_FILE_HINTS = tuple(f'"{key}"'.encode() for key in BYTES_KEYS)


def without_fingerprints(exchange: Exchange) -> Exchange:
    request = exchange.request
    return replace(
        exchange,
        request=replace(
            request, url=blank(request.url), headers=_headers(request.headers), body=blank_bytes(request.body)
        ),
        reply=exchange.reply and _reply(exchange.reply),
        original=exchange.original and _reply(exchange.original),
        reason=exchange.reason and blank(exchange.reason),
    )


def blank(text: str) -> str:
    return MARK.sub(BLANK_MARK, text)


def _headers(headers: Headers) -> Headers:
    return tuple((name, blank(_in_base64(value) if name.endswith("-bin") else value)) for name, value in headers)


def _reply(reply: RecordedResponse) -> RecordedResponse:
    frames = [replace(frame, data=blank_bytes(frame.data)) for frame in reply.frames]
    return replace(reply, headers=_headers(reply.headers), frames=frames)


def blank_bytes(data: bytes) -> bytes:
    text = blank(data.decode("utf-8", "surrogateescape"))
    if any(hint in data for hint in _FILE_HINTS):
        text = jsontext.map_strings(text, _in_base64)
    return text.encode("utf-8", "surrogateescape")


def _in_base64(encoded: str, layers: int = 2) -> str:
    """Blanks the placeholders inside base64. Some SDKs encode a file twice, hence the two layers."""
    content = (from_base64(encoded) or b"").decode("latin-1")
    blanked = blank(_in_base64(content, layers - 1) if layers > 1 else content)
    return encoded if blanked == content else base64.b64encode(blanked.encode("latin-1")).decode()
