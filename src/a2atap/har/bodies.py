"""Recovers the bytes of a body from a HAR entry, and tells whether they are all there."""

import json
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlencode

from a2atap.har import schema
from a2atap.http.framing import plain_body
from a2atap.model.traffic import Headers, header
from a2atap.util.base64 import from_base64

_CHARSET = re.compile(r'charset="?([\w.:-]+)', re.IGNORECASE)
_BOM_BYTES = 3
_FIREFOX_LIMIT = 2**20
_WINDOWS_1252 = {ord(char): byte for byte in range(0x80, 0xA0) for char in bytes([byte]).decode("cp1252", "ignore")}


class Body(NamedTuple):
    data: bytes
    is_whole: bool


class NotBase64(ValueError):
    """A text says that it is base64, and is not."""


def request_body(request: schema.Request, headers: Headers, creator: str) -> Body:
    posted = request.post_data
    if posted.exact is not None:
        data = _from_base64(posted.exact)
    elif posted.text:
        data = _as_bytes(posted.text, posted.encoding, headers, creator)
    elif posted.params and "x-www-form-urlencoded" in (header(headers, "content-type") or posted.mime_type).lower():
        fields = [(each.name, each.value) for each in posted.params]  # Chrome leaves these encoded
        return Body(urlencode(fields, safe="%+", errors="replace").encode(), is_whole=True)
    else:
        data = b""
    size = request.body_size if not (data and header(headers, "content-encoding")) else 0
    is_missing = not data and bool(posted.params or header(headers, "transfer-encoding"))
    return Body(data, not (request.is_truncated or is_missing or _is_short(data, size, headers, creator)))


def response_body(response: schema.Response, headers: Headers, creator: str) -> Body:
    content = response.content
    data = _as_bytes(content.text or "", content.encoding, headers, creator)
    if creator == "a2atap":
        return Body(data, not response.is_truncated)
    # mitmproxy gives the compressed size, where HAR asks for the decompressed one.
    size = content.size + content.compression if creator == "mitmproxy" else content.size
    if data:
        return Body(data, not (response.is_truncated or _is_short(data, size, headers, creator)))
    # Writers that keep no body may still say that its size is 0, so only the peer's own word counts.
    return Body(b"", header(headers, "content-length") == "0")


def _is_short(data: bytes, size: int, headers: Headers, creator: str) -> bool:
    """Whether a body is shorter than the entry says. JSON that parses is whole, even if someone has edited it."""
    length = header(headers, "content-length")
    if re.fullmatch(r"[0-9]{1,18}", length) and not (data and header(headers, "content-encoding")):
        size = max(size, int(length))
    is_at_limit = creator == "Firefox" and _FIREFOX_LIMIT - _BOM_BYTES <= len(data) <= _FIREFOX_LIMIT
    if not data:
        return size > 0
    # A writer may drop a BOM, and Playwright counts the bytes of a text that Chrome has misread.
    is_under_size = size > len(data) and size not in (len(data) + _BOM_BYTES, len(_misread(data).encode()))
    return (is_at_limit or is_under_size) and not _is_json(data)


def _misread(data: bytes) -> str:
    return data.decode("latin-1").translate({byte: char for char, byte in _WINDOWS_1252.items()})


def _is_json(data: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(data), dict | list)
    return False


def _as_bytes(text: str, encoding: str, headers: Headers, creator: str) -> bytes:
    if encoding == "base64":
        return _decompressed(_from_base64(text), headers)
    content_type = header(headers, "content-type")
    if creator != "a2atap":
        if declared := _CHARSET.search(content_type):
            with suppress(LookupError, ValueError):
                return text.encode(declared[1])
        elif "json" not in content_type.lower():
            # With no charset, Chrome and mitmproxy read each byte as a character, even in an event stream.
            with suppress(UnicodeError):
                return text.translate(_WINDOWS_1252).encode("latin-1").decode().encode()
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # a text was cut between the halves of a character
        return text.encode("utf-8", "replace")


def _from_base64(text: str) -> bytes:
    if (data := from_base64(text)) is None:
        raise NotBase64
    return data


def _decompressed(data: bytes, headers: Headers) -> bytes:
    """HAR asks for decompressed bodies, but a writer that doesn't know an encoding leaves the body as it came."""
    try:
        data.decode()
    except UnicodeDecodeError:
        plain, is_unreadable = plain_body(headers, data)
        return data if is_unreadable or not plain else plain
    return data
