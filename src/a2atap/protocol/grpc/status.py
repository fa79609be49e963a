"""Converts between gRPC's three status trailers and an error object in the shape that REST uses."""

import base64
from urllib.parse import quote, unquote

from a2atap.model.traffic import Headers, header
from a2atap.protocol.grpc import protos
from a2atap.util.base64 import from_base64
from a2atap.util.text import encodable
from a2atap.util.values import Json, Object, get_in, list_at, string_at

CODES = (
    *("OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS"),
    *("PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED"),
    *("INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"),
)
OK: Headers = (("grpc-status", "0"),)

_NAMES = _STATUS, _MESSAGE, _DETAILS = "grpc-status", "grpc-message", "grpc-status-details-bin"
_UNKNOWN = CODES.index("UNKNOWN")
_PRINTABLE = "".join(chr(number) for number in range(0x20, 0x7F) if chr(number) != "%")
_LONGEST_MESSAGE = 1500  # clients refuse more than 8 kB of metadata


def has_status(headers: Headers) -> bool:
    return bool(header(headers, _STATUS))


def only_status(headers: Headers) -> Headers:
    return tuple([pair for pair in headers if pair[0].lower() in _NAMES])


def without_status(headers: Headers) -> Headers:
    return tuple([pair for pair in headers if pair[0].lower() not in _NAMES])


def error(status: str, message: str, details: list[Object] | None = None) -> Object:
    return {"code": CODES.index(status), "status": status, "message": message, "details": details or []}


def error_in(trailers: Headers) -> Object | None:
    """Returns the error that the trailers report, or None if the call succeeded."""
    code = header(trailers, _STATUS).strip()
    if code == "0":
        return None
    if not code:
        return error("UNKNOWN", "The reply ended without a grpc-status.")
    is_known = code.isascii() and code.isdigit() and len(code) < 3 and int(code) < len(CODES)
    packed = from_base64(header(trailers, _DETAILS))
    details = protos.details_in(packed) if packed else []
    return error(CODES[int(code) if is_known else _UNKNOWN], unquote(header(trailers, _MESSAGE)), details)


def trailers_of(failure: Json) -> Headers:
    name = get_in(failure, "status")
    code = CODES.index(name) if name in CODES[1:] else _UNKNOWN
    message = encodable(string_at(failure, "message") or "")[:_LONGEST_MESSAGE]
    trailers = [(_STATUS, str(code)), (_MESSAGE, quote(message, safe=_PRINTABLE))]
    if details := list_at(failure, "details"):
        trailers.append((_DETAILS, base64.b64encode(protos.status_with(code, message, details)).decode().rstrip("=")))
    return tuple(trailers)
