"""Builds the complete, unstreamed responses that the tap sends itself."""

import time
from collections.abc import Sequence

from mitmproxy import http
from mitmproxy.net.http.status_codes import RESPONSES

from a2atap.http import trailers
from a2atap.http.headers import allows_body, allows_content_length
from a2atap.model.response_stream import ResponseHead, ResponsePart, without_framing
from a2atap.model.traffic import EndReason, Frame, FrameKind, Headers
from a2atap.server.mitm import flows

_PLAIN_TEXT = (("Content-Type", "text/plain; charset=utf-8"),)


def text(status: int, message: str, headers: Headers = ()) -> list[ResponsePart]:
    return [ResponseHead(status, _PLAIN_TEXT + headers), Frame(0, message.encode("utf-8", "replace")), EndReason.OK]


def whole(parts: Sequence[ResponsePart], request_method: str = "") -> http.Response:
    """Joins response parts into one mitmproxy response, with the right Content-Length and trailers."""
    head, frames = parts[0], [part for part in parts if isinstance(part, Frame)]
    assert isinstance(head, ResponseHead)
    trailer_fields = trailers.read(frames.pop()) if frames and frames[-1].form is FrameKind.TRAILERS else ()
    body = b"".join([frame.data for frame in frames]) if allows_body(head.status) else b""
    has_length = allows_content_length(head.status) and not (trailer_fields or head.is_trailers_only)
    length = (("Content-Length", str(len(body))),) if has_length else ()
    if request_method == "HEAD":
        body = b""
    fields, reason = flows.fields_of(without_framing(head.headers) + length), RESPONSES.get(head.status, "").encode()
    now = time.time()
    return http.Response(
        b"HTTP/1.1", head.status, reason, fields, body, flows.fields_of(trailer_fields) or None, now, now
    )


def reject(flow: http.HTTPFlow, status: int, reason: str, headers: Headers = ()) -> None:
    """Answers a request with a plain-text error. Call it from the `requestheaders` or `http_connect` hook."""
    flows.mark(flow, flows.FlowFlag.OURS)
    flow.response = whole(text(status, f"a2atap: {reason}\n", headers), flow.request.method)
