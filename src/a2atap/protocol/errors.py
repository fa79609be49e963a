"""A2A's errors, and the shapes in which peers report them."""

import re
from dataclasses import dataclass

from a2atap.protocol import operations as op
from a2atap.protocol.decode.protojson import read_integer
from a2atap.protocol.grpc.status import CODES
from a2atap.util.values import Json, get_in, list_at, string_at

HTTP_ERROR = "HttpError"
"""A failure that names no A2A error, such as a gateway's 502 page or a 401."""

DOMAIN = "a2a-protocol.org"
"""The domain of a google.rpc.ErrorInfo that names an A2A error."""

REPLAY_MISS = "a2atap replay:"
"""The start of the error message with which a replay refuses a call."""


@dataclass(frozen=True)
class ErrorKind:
    name: str
    code: int
    reason: str
    """The `reason` of its google.rpc.ErrorInfo."""
    http_status: int
    grpc_status: str


ERRORS = (
    ErrorKind("TaskNotFound", -32001, "TASK_NOT_FOUND", 404, "NOT_FOUND"),
    ErrorKind("TaskNotCancelable", -32002, "TASK_NOT_CANCELABLE", 400, "FAILED_PRECONDITION"),
    ErrorKind("PushNotificationNotSupported", -32003, "PUSH_NOTIFICATION_NOT_SUPPORTED", 400, "FAILED_PRECONDITION"),
    ErrorKind("UnsupportedOperation", -32004, "UNSUPPORTED_OPERATION", 400, "FAILED_PRECONDITION"),
    ErrorKind("ContentTypeNotSupported", -32005, "CONTENT_TYPE_NOT_SUPPORTED", 400, "INVALID_ARGUMENT"),
    ErrorKind("InvalidAgentResponse", -32006, "INVALID_AGENT_RESPONSE", 500, "INTERNAL"),
    ErrorKind(
        "ExtendedAgentCardNotConfigured", -32007, "EXTENDED_AGENT_CARD_NOT_CONFIGURED", 400, "FAILED_PRECONDITION"
    ),
    ErrorKind("ExtensionSupportRequired", -32008, "EXTENSION_SUPPORT_REQUIRED", 400, "FAILED_PRECONDITION"),
    ErrorKind("VersionNotSupported", -32009, "VERSION_NOT_SUPPORTED", 400, "FAILED_PRECONDITION"),
    ErrorKind("InvalidRequest", -32600, "INVALID_REQUEST", 400, "INVALID_ARGUMENT"),
    ErrorKind("MethodNotFound", -32601, "METHOD_NOT_FOUND", 404, "NOT_FOUND"),
    ErrorKind("InvalidParams", -32602, "INVALID_PARAMS", 400, "INVALID_ARGUMENT"),
    ErrorKind("InternalError", -32603, "INTERNAL_ERROR", 500, "INTERNAL"),
    ErrorKind("ParseError", -32700, "PARSE_ERROR", 400, "INVALID_ARGUMENT"),
)

_BY_NAME = {kind.name: kind for kind in ERRORS}
_BY_CODE = {kind.code: kind.name for kind in ERRORS}
_BY_REASON = {kind.reason: kind.name for kind in ERRORS}
# A 0.3 REST error may carry nothing but a message and its HTTP status.
_BY_STATUS = {
    400: "InvalidRequest",
    404: "TaskNotFound",
    409: "TaskNotCancelable",
    415: "ContentTypeNotSupported",
    422: "InvalidParams",
    500: "InternalError",
    501: "UnsupportedOperation",
    502: "InvalidAgentResponse",
}
_HTTP_STATUS_BY_GRPC = {
    "INVALID_ARGUMENT": 422,
    "NOT_FOUND": 404,
    "UNIMPLEMENTED": 501,
    "INTERNAL": 500,
    "UNKNOWN": 500,
}
OTHER_GRPC_STATUSES = tuple(status for status in CODES[1:] if status not in _HTTP_STATUS_BY_GRPC)
"""The gRPC statuses that match no one A2A error. Such an error is named after its status."""

TASK_NOT_CANCELABLE = _BY_NAME["TaskNotCancelable"]
UNSUPPORTED_OPERATION = _BY_NAME["UnsupportedOperation"]
INTERNAL_ERROR = _BY_NAME["InternalError"]
POLICY_DENIED = ErrorKind("PolicyDenied", -32090, "POLICY_DENIED", 403, "PERMISSION_DENIED")
"""a2atap's own error, with a code from the range that A2A leaves to servers."""


def error_named(name: str) -> ErrorKind | None:
    """Looks an error up by name or by numeric code. An unknown code is a peer's own error; an unknown name is None."""
    if re.fullmatch(r"-?[0-9]{1,18}", name):
        return _BY_NAME.get(_BY_CODE.get(int(name), "")) or ErrorKind(name, int(name), "", 500, "UNKNOWN")
    return _BY_NAME.get(name)


def name_error(error: Json, http_status: int, method: str, dialect: op.Dialect) -> str:
    """The name of the error that an error object reports. An unknown code or reason is its own name.

    A JSON-RPC code comes first, then A2A's ErrorInfo, then the status. A vendor's ErrorInfo is the last resort.
    """
    code = read_integer(get_in(error, "code"))
    if code in _BY_CODE:
        return _BY_CODE[code]
    if code is not None and (code < 0 or (dialect.binding == "jsonrpc" and code != http_status)):
        return str(code)
    details = list_at(error, "details") or list_at(error, "data")
    if name := _name_by_reason([each for each in details if is_a2a_error_info(each)]):
        return name
    name = _name_without_details(error, code or http_status, method, dialect)
    if name == HTTP_ERROR:
        return _name_by_reason(details) or name
    if name in OTHER_GRPC_STATUSES:  # such a status fits several of A2A's errors, so a known reason says more
        return _name_by_reason([each for each in details if string_at(each, "reason") in _BY_REASON]) or name
    return name


def is_a2a_error_info(detail: Json) -> bool:
    """Whether a detail is A2A's ErrorInfo and not a vendor's. One without a domain is judged by its reason."""
    reason, domain = string_at(detail, "reason"), string_at(detail, "domain")
    return reason is not None and (domain == DOMAIN or (domain is None and reason in _BY_REASON))


def _name_by_reason(details: list[Json]) -> str | None:
    reasons = [reason for each in details if (reason := string_at(each, "reason"))]
    known = [_BY_REASON[reason] for reason in reasons if reason in _BY_REASON]
    return next(iter(known or reasons), None)


def _name_without_details(error: Json, http_status: int, method: str, dialect: op.Dialect) -> str:
    if dialect.binding == "grpc" and (status := string_at(error, "status")):
        return _name_by_grpc_status(status, method, string_at(error, "message") or "")
    if string_at(error, "status") == "INTERNAL":
        return "InternalError"
    if dialect.is_old_proto and method != op.GET_CARD and string_at(error, "message"):
        return _name_by_status(http_status, method, error["message"])
    return HTTP_ERROR


def _name_by_grpc_status(status: str, method: str, message: str) -> str:
    """Names a gRPC error that has no ErrorInfo, as in 0.3, whose Python SDK puts the name before the message."""
    named = message.partition(": ")[0]
    if found := _BY_NAME.get(named) or _BY_NAME.get(named.removesuffix("Error")):
        return found.name
    return _name_by_status(_HTTP_STATUS_BY_GRPC[status], method, message) if status in _HTTP_STATUS_BY_GRPC else status


def _name_by_status(status: int, method: str, message: str) -> str:
    if status == 404 and method == op.GET_EXTENDED_CARD:
        return "ExtendedAgentCardNotConfigured"
    if status == 501 and "push" in message.lower():
        return "PushNotificationNotSupported"
    return _BY_STATUS.get(status, HTTP_ERROR)
