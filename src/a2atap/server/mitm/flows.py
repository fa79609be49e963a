"""Converts mitmproxy's flows to a2atap's types, and answers questions about them."""

import re
from collections.abc import Callable
from enum import StrEnum
from urllib.parse import quote

from mitmproxy import http

from a2atap.http.framing import plain_body, says_event_stream
from a2atap.model.traffic import EndReason, Headers, Request
from a2atap.protocol.decode.requests import is_version_parameter
from a2atap.protocol.grpc.framing import request_as_json
from a2atap.protocol.grpc.methods import method_at, says_grpc
from a2atap.protocol.routes import find_route
from a2atap.protocol.routing.card_endpoints import Location
from a2atap.protocol.routing.classifier import Endpoints
from a2atap.server.mitm.patches import error_text
from a2atap.util.limits import BODY_BYTES
from a2atap.util.urls import Origin

# Content types that may carry JSON-RPC. The last is the default of `curl -d`.
_MAYBE_JSON = re.compile(r"$|[^;]*[/+]json(-rpc)?\s*(;|$)|text/plain|application/x-www-form-urlencoded", re.IGNORECASE)
_QUOTED_BYTES = re.compile(r""":? (bytearray\()?b?['"].*""", re.DOTALL)
_ON_OVERFLOW = "a2atap_on_overflow"
_PRINTABLE_ASCII = "".join(map(chr, range(0x21, 0x7F)))


class FlowFlag(StrEnum):
    """Flags in a flow's metadata, by which the addons and the patches signal to each other."""

    OURS = "a2atap.ours"
    """The request is from or for the tap itself, or was rejected. It is neither recorded nor replayed."""
    DIRECT = "a2atap.direct"
    """The request bypasses any upstream proxy."""
    ANSWER_AT_ONCE = "a2atap.answer-at-once"
    """Answer without waiting for the request body: the client may send no more until it has a reply."""
    NOT_FOR_A_PROXY = "a2atap.not-for-a-proxy"
    """The request came to the proxy port without an absolute URL."""
    BROKEN_BY_PEER = "a2atap.broken-by-peer"
    """The flow's first error was on the peer's side."""
    NEEDED_WHOLE = "a2atap.needed-whole"
    """Buffer the whole request however large it is, because the tap may answer or resend it."""


def mark(flow: http.HTTPFlow, flag: FlowFlag) -> None:
    flow.metadata[flag] = True


def is_marked(flow: http.HTTPFlow, flag: FlowFlag) -> bool:
    return flag in flow.metadata


def on_overflow(flow: http.HTTPFlow, start_streaming: Callable[[], None]) -> None:
    """Registers a callback to run if a buffered reply outgrows the limit and has to be streamed.

    It is kept out of the flow's metadata, which stock mitmproxy serializes.
    """
    vars(flow)[_ON_OVERFLOW] = start_streaming


def overflow(flow: http.HTTPFlow) -> bool:
    """Runs the `on_overflow` callback. Returns True if there was one, and so the reply is to be streamed."""
    if start_streaming := vars(flow).pop(_ON_OVERFLOW, None):
        start_streaming()
    return start_streaming is not None


def headers_of(message: http.Message) -> Headers:
    return pairs_in(message.headers)


def pairs_in(fields: http.Headers) -> Headers:
    return tuple(
        [
            (name.decode("utf-8", "surrogateescape"), value.decode("utf-8", "surrogateescape"))
            for name, value in fields.fields
        ]
    )


def fields_of(headers: Headers) -> http.Headers:
    return http.Headers([(name.encode(), value.encode("utf-8", "surrogateescape")) for name, value in headers])


def quoted(target: str | bytes) -> str:
    return quote(target, safe=_PRINTABLE_ASCII)


def url_of(request: http.Request, origin: Origin) -> str:
    return f"{origin}{quoted(request.data.path)}"


def request_of(flow: http.HTTPFlow, origin: Origin, sent_headers: Headers | None = None) -> Request:
    request = flow.request
    url, headers, body = url_of(request, origin), sent_headers or headers_of(request), request.raw_content or b""
    if request.is_http2 and (method := method_at(request.path, headers)):
        document = request_as_json(method, headers, body)
        return Request(request.method, url, headers, document or b"", truncated=document is None)
    return Request(request.method, url, headers, *plain_body(headers, body))


def might_be_a2a(request: http.Request, endpoints: Endpoints) -> bool:
    """Whether a request could be A2A, judging by its request line and headers alone."""
    if request.method == "POST" and _MAYBE_JSON.match(request.headers.get("content-type", "")):
        return True
    if names_a_version(request) and has_length_within_limit(request):
        return True
    if request.is_http2 and method_at(request.path, headers_of(request)):
        return True
    if find_route(request.method, request.path.partition("?")[0]):
        return True
    location = location_of(request, endpoints)
    if location is Location.ELSEWHERE or says_grpc(headers_of(request)):  # another service's stream must not be held
        return False
    return location is Location.ENDPOINT or has_length_within_limit(request) or request.method == "DELETE"


def names_a_version(request: http.Request) -> bool:
    return "a2a-version" in request.headers or any(map(is_version_parameter, request.query))


def location_of(request: http.Request, endpoints: Endpoints) -> Location:
    return endpoints.on_cards.locate(request.path, has_version=names_a_version(request))


def http_versions(flow: http.HTTPFlow) -> tuple[str, str | None]:
    """Returns the HTTP versions of the request and the reply as the client sees them, after any conversion."""
    request, response = flow.request, flow.response
    version = "HTTP/2" if request.is_http2 else request.http_version
    if response is None:
        return version, None
    if request.is_http2:
        return version, version
    return version, "HTTP/1.1" if response.is_http2 else response.http_version


def reached_at(flow: http.HTTPFlow) -> Origin:
    """The tap's address as the client knows it, which in a container or behind a gateway is not the one we bound."""
    scheme = flow.request.headers.get("x-forwarded-proto", "").partition(",")[0].strip().lower()
    if scheme not in ("http", "https"):
        scheme = "https" if flow.client_conn.tls else "http"
    return Origin.of(f"{scheme}://{flow.request.host_header or ''}") or Origin(scheme, *flow.client_conn.sockname[:2])


def has_known_end(response: http.Response, headers: Headers) -> bool:
    """Whether the client treats the reply as complete once its last body byte arrives."""
    return has_length_within_limit(response) and not says_event_stream(headers)


def ends_with_its_connection(response: http.Response) -> bool:
    """Whether only a closed connection ends the reply. If the tap were killed, a cut reply would look complete."""
    headers = response.headers
    return not (response.is_http2 or "transfer-encoding" in headers or "content-length" in headers)


def has_length_within_limit(message: http.Message) -> bool:
    length = message.headers.get("content-length", "")
    return length.isdecimal() and int(length) <= BODY_BYTES


def failure_of(flow: http.HTTPFlow) -> tuple[EndReason, str]:
    """Returns how a failed flow ended, and mitmproxy's reason without any raw traffic that it quotes."""
    reason = _QUOTED_BYTES.sub("", flow.error.msg if flow.error else "", count=1)
    if is_marked(flow, FlowFlag.BROKEN_BY_PEER):
        reason = error_text.without_blame(reason)
    if not flow.client_conn.connected or error_text.blames_client(reason):
        return EndReason.CLIENT_CLOSED, reason
    if flow.response is None and (flow.server_conn.timestamp_tcp_setup is None or flow.server_conn.error):
        return EndReason.UNREACHABLE, flow.error.msg if flow.error else reason
    return EndReason.PEER_CLOSED, reason
