"""Converts between mitmproxy's flows and a2atap's types, and marks flows for the patches."""

import re
import time
from collections.abc import Callable, Sequence
from enum import StrEnum
from http import HTTPStatus

from mitmproxy import http

from a2atap.http import trailers
from a2atap.http.headers import decode_fields
from a2atap.http.raw_request import RawRequest
from a2atap.model.response_stream import ResponseHead, ResponsePart
from a2atap.model.traffic import EndReason, Frame, FrameKind, Headers
from a2atap.server.mitm.patches import error_text
from a2atap.util.urls import Origin

_QUOTED_BYTES = re.compile(r""":? (bytearray\()?b?['"].*""", re.DOTALL)
_ON_OVERFLOW = "a2atap_on_overflow"
_ON_DEPARTURE = "a2atap_on_departure"


class FlowFlag(StrEnum):
    """Flags in a flow's metadata, by which the addons and the patches signal to each other."""

    OURS = "a2atap.ours"
    """The request is from the tap itself, or was rejected. It doesn't go through the pipeline."""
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


def on_departure(flow: http.HTTPFlow, callback: Callable[[], None]) -> None:
    """Registers a callback to run as soon as the client leaves. The `error` hook would wait for any running hook."""
    vars(flow)[_ON_DEPARTURE] = callback


def depart(flow: http.HTTPFlow) -> None:
    if callback := vars(flow).pop(_ON_DEPARTURE, None):
        callback()


def headers_of(message: http.Message) -> Headers:
    return decode_fields(message.headers.fields)


def trailers_of(message: http.Message) -> Headers:
    return decode_fields(message.trailers.fields) if message.trailers else ()


def fields_of(headers: Headers) -> http.Headers:
    return http.Headers([(_encoded(name), _encoded(value)) for name, value in headers])


def request_head_of(request: http.Request) -> RawRequest:
    authority = request.data.authority.decode("utf-8", "surrogateescape")
    return RawRequest(request.method, request.path, headers_of(request), b"", (), request.http_version, authority)


def response_head_of(response: http.Response) -> ResponseHead:
    return ResponseHead(response.status_code, headers_of(response), http_version=response.http_version)


def update_request(request: http.Request, before: RawRequest, after: RawRequest) -> None:
    """Makes the changes from `before` to `after` in `request`, and leaves the rest of it untouched."""
    if after.headers is not before.headers:
        request.headers = fields_of(after.headers)
    if after.body is not before.body:
        request.raw_content = after.body
    for name in ("method", "authority"):
        if getattr(after, name) != getattr(before, name):
            setattr(request.data, name, _encoded(getattr(after, name)))
    if after.target != before.target:
        request.data.path = _encoded(after.target)


def as_request(origin: Origin, raw: RawRequest) -> http.Request:
    method, scheme, authority, path, version = map(
        _encoded, (raw.method, origin.scheme, raw.authority, raw.target, raw.http_version)
    )
    headers, trailer_fields, now = fields_of(raw.headers), fields_of(raw.trailers) or None, time.time()
    return http.Request(
        *origin[1:], method, scheme, authority, path, version, headers, raw.body, trailer_fields, now, now
    )


def respond(flow: http.HTTPFlow, whole: Sequence[ResponsePart]) -> None:
    """Answers a flow with a response from `a2atap.http.responses.whole`."""
    flow.response = as_response(whole, flow.request.method)


def reject(flow: http.HTTPFlow, whole: Sequence[ResponsePart]) -> None:
    """Like `respond`, for the `requestheaders` and `http_connect` hooks. The request's body is discarded."""
    mark(flow, FlowFlag.OURS)
    respond(flow, whole)


def as_response(whole: Sequence[ResponsePart], request_method: str = "") -> http.Response:
    head, frames = whole[0], [part for part in whole if isinstance(part, Frame)]
    assert isinstance(head, ResponseHead)
    trailer_fields = (
        fields_of(trailers.read(frames.pop())) if frames and frames[-1].form is FrameKind.TRAILERS else None
    )
    body = b"" if request_method == "HEAD" else b"".join([frame.data for frame in frames])
    reason, now = HTTPStatus(head.status).phrase if head.status in HTTPStatus else "", time.time()
    fields = fields_of(head.headers)
    return http.Response(b"HTTP/1.1", head.status, reason.encode(), fields, body, trailer_fields or None, now, now)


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


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
