"""A request as it is on the wire, before its body is decompressed or decoded."""

from dataclasses import dataclass
from urllib.parse import quote

from a2atap.model.traffic import Headers, header
from a2atap.util.limits import BODY_BYTES

HTTP2 = "HTTP/2.0"
_PRINTABLE_ASCII = "".join(map(chr, range(0x21, 0x7F)))


@dataclass(frozen=True, slots=True)
class RawRequest:
    method: str
    target: str
    """The path and the query. Bytes that are not UTF-8 are kept as surrogates, here and in the headers."""
    headers: Headers
    body: bytes = b""
    trailers: Headers = ()
    http_version: str = "HTTP/1.1"
    authority: str = ""
    """HTTP/2's counterpart of the Host header."""

    @property
    def is_http2(self) -> bool:
        return self.http_version == HTTP2

    @property
    def host(self) -> str:
        return (self.is_http2 and self.authority) or header(self.headers, "host")


def quoted(target: str) -> str:
    """Percent-encodes whatever is not printable ASCII in a request target."""
    return quote(target, safe=_PRINTABLE_ASCII, errors="surrogateescape")


def has_length_within_limit(headers: Headers, limit: int = BODY_BYTES) -> bool:
    length = header(headers, "content-length")
    return length.isdecimal() and int(length) <= limit
