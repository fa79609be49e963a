"""Gives the responses that the tap makes or changes their framing headers: Content-Length, or chunked encoding."""

from collections.abc import Sequence
from dataclasses import replace

from a2atap.http.headers import allows_body, allows_content_length
from a2atap.model.response_stream import ResponseHead, ResponsePart, without_framing
from a2atap.model.traffic import EndReason, Frame, FrameKind, Headers

_PLAIN_TEXT = (("Content-Type", "text/plain; charset=utf-8"),)


def text(status: int, message: str, headers: Headers = ()) -> list[ResponsePart]:
    body = Frame(0, message.encode("utf-8", "replace"))
    return whole([ResponseHead(status, _PLAIN_TEXT + headers), body, EndReason.OK])


def refusal(status: int, reason: str, headers: Headers = ()) -> list[ResponsePart]:
    """Returns the tap's own answer to a request that it won't pass on."""
    return text(status, f"a2atap: {reason}\n", headers)


def whole(parts: Sequence[ResponsePart]) -> list[ResponsePart]:
    """Joins a complete response into a head with its Content-Length, one frame of body, and any trailers."""
    head, frames = parts[0], [part for part in parts if isinstance(part, Frame)]
    assert isinstance(head, ResponseHead)
    trailers = [frames.pop()] if frames and frames[-1].form is FrameKind.TRAILERS else []
    body = b"".join([frame.data for frame in frames]) if allows_body(head.status) else b""
    has_length = allows_content_length(head.status) and not (trailers or head.is_trailers_only)
    head = _reframed(head, (("Content-Length", str(len(body))),) if has_length else ())
    return [head, Frame(0, body), *trailers, EndReason.OK]


def streamed_head(head: ResponseHead, *, can_chunk: bool) -> ResponseHead:
    """Returns the head of a response whose length is not known yet. An HTTP/1.0 client can't take chunks."""
    if head.is_trailers_only or not allows_content_length(head.status):
        return _reframed(head, ())
    if not allows_body(head.status):
        return _reframed(head, (("Content-Length", "0"),))
    return _reframed(head, (("Transfer-Encoding", "chunked"),) if can_chunk else ())


def _reframed(head: ResponseHead, framing: Headers) -> ResponseHead:
    encoding = [pair for pair in head.headers if pair[0].lower() == "content-encoding"]
    return replace(head, headers=(*without_framing(head.headers), *encoding, *framing), http_version=None)
