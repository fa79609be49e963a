"""Actions that inject faults of timing, framing and connection, without decoding the A2A content."""

import asyncio
import re
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from http import HTTPStatus
from typing import TypeGuard

from a2atap.http import sse, trailers
from a2atap.http.framing import payload_of
from a2atap.http.headers import DIGESTS, VALIDATORS, allows_body, without
from a2atap.model.response_stream import (
    Response,
    ResponseHead,
    ResponsePart,
    ResponseStream,
    as_stream,
    without_framing,
)
from a2atap.model.traffic import CallKind, EndReason, Frame, FrameKind, Headers, header
from a2atap.protocol.decode.framers import ResponseDecoder
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.grpc.framing import enframed
from a2atap.protocol.grpc.status import has_status, without_status
from a2atap.rewrite.context import ResponseTransform, RewriteContext, ShortCircuit
from a2atap.rewrite.editing import line_ending
from a2atap.util import jsontext

_SPLIT_BYTES = 7
_MOST_PIECES = 200
_SPLIT_SECONDS = 0.001
_HEADERS_BY_STATUS: dict[int, Headers] = {
    401: (("WWW-Authenticate", "Bearer"),),
    429: (("Retry-After", "1"),),
    503: (("Retry-After", "1"),),
}


async def framed(chunks: ResponseStream, a2a_request: A2ARequest) -> ResponseStream:
    """Turns a reply's raw chunks into decompressed frames, each a whole event or a whole body."""
    decoder = ResponseDecoder(a2a_request, for_resending=True)
    http_trailers: Headers = ()
    async with aclosing(chunks):
        async for part in chunks:
            if isinstance(part, ResponseHead):
                decoder.frames(part)
                headers = without_status(without_framing(part.headers))
                if header(part.headers, "content-encoding"):
                    headers = without(headers, DIGESTS)  # the digests cover the compressed bytes
                yield ResponseHead(part.status, headers, part.is_trailers_only or has_status(part.headers))
            elif isinstance(part, Frame) and part.form is FrameKind.TRAILERS and not a2a_request.grpc:
                http_trailers = without(trailers.read(part), DIGESTS)
            elif isinstance(part, Frame):
                for frame in decoder.frames(part):
                    yield frame
            else:
                for frame in decoder.frames(part if a2a_request.grpc else EndReason.OK):
                    yield frame
                if http_trailers:
                    yield trailers.as_frame(http_trailers, 0)
                yield part


async def without_stale_headers(stream: ResponseStream) -> ResponseStream:
    """Removes the ETag, digests and similar headers, which would be wrong for an edited body."""
    async with aclosing(stream):
        async for part in stream:
            if isinstance(part, ResponseHead) and part.status != 304:
                yield replace(part, headers=without(part.headers, (*DIGESTS, *VALIDATORS)))
            else:
                yield part


def http_status(status: int) -> ShortCircuit:
    if not allows_body(status):
        return lambda context: [ResponseHead(status, ()), EndReason.OK]
    headers = (("Content-Type", "text/plain"), *_HEADERS_BY_STATUS.get(status, ()))
    body = f"{status} {HTTPStatus(status).phrase if status in HTTPStatus else ''}\n".encode()
    return lambda context: [ResponseHead(status, headers), Frame(0, body), EndReason.OK]


def drop(context: RewriteContext) -> Response:
    return [EndReason.PEER_CLOSED]


async def hang(context: RewriteContext) -> ResponseStream:
    await asyncio.Event().wait()
    yield EndReason.PEER_CLOSED


def is_event(part: ResponsePart) -> TypeGuard[Frame]:
    return isinstance(part, Frame) and payload_of(part) is not None


def delay(seconds: float, *, each_event: bool) -> ResponseTransform:
    async def transform(context: RewriteContext, stream: ResponseStream) -> ResponseStream:
        async with aclosing(stream):
            async for part in stream:
                is_delayed = is_event(part) if each_event else isinstance(part, ResponseHead)
                if is_delayed:
                    await asyncio.sleep(seconds)
                yield part

    return transform


def after_event(number: int, ending: EndReason | None) -> ResponseTransform:
    """Returns a transform that stops a reply after `number` events, or at its end if it has fewer.

    The reply then ends for the reason `ending`. If that is None, it stalls.
    """

    async def transform(context: RewriteContext, stream: ResponseStream) -> ResponseStream:
        events = 0
        is_unary = context.kind is CallKind.A2A and not context.encoder.streams
        ends_there_anyway = is_unary and number == 1 and ending is EndReason.OK
        async with aclosing(stream):
            async for part in stream:
                if part is EndReason.OK:
                    break
                yield part
                if isinstance(part, EndReason):
                    return
                events += is_event(part)
                if events == number and not ends_there_anyway:
                    break
            if ending is None:
                await asyncio.Event().wait()
            yield ending or EndReason.PEER_CLOSED

    return transform


def _each_frame(change: Callable[[Frame], bytes]) -> ResponseTransform:
    async def transform(context: RewriteContext, stream: ResponseStream) -> ResponseStream:
        async with aclosing(stream):
            async for part in stream:
                yield replace(part, data=change(part)) if is_event(part) else part

    return transform


def with_payload(frame: Frame, payload: bytes) -> bytes:
    """Returns the bytes of an event's frame with another payload."""
    if frame.form is not FrameKind.SSE:
        return payload
    lines = [*sse.other_lines(frame.data), *(b"data: " + line for line in payload.split(b"\n")), b"", b""]
    return line_ending(frame).join(lines)


def _halved(frame: Frame) -> bytes:
    payload = payload_of(frame) or b""
    return with_payload(frame, payload[: len(payload) // 2].decode("utf-8", "ignore").encode() or b"{")


def _multiline(frame: Frame) -> bytes:
    try:
        return with_payload(frame, jsontext.dump(jsontext.parse(payload_of(frame) or b""), indent=1).encode())
    except ValueError:
        return frame.data


def _crlf(frame: Frame) -> bytes:
    return b"".join(line + b"\r\n" for line in frame.data.splitlines()) if frame.form is FrameKind.SSE else frame.data


def _commented(frame: Frame) -> bytes:
    if frame.form is not FrameKind.SSE:
        return frame.data
    return line_ending(frame).join([b": keep-alive", b"", b": an event follows", frame.data.lstrip(b"\r\n")])


async def _split(context: RewriteContext, stream: ResponseStream) -> ResponseStream:
    if grpc := context.a2a_request.grpc:
        stream = as_stream(enframed(grpc, stream))
    async with aclosing(stream):
        async for part in stream:
            if not isinstance(part, Frame) or part.form is FrameKind.TRAILERS:
                yield part
                continue
            step = max(_SPLIT_BYTES, len(part.data) // _MOST_PIECES)
            inside_a_character = re.search(rb"[\x80-\xbf]|$", part.data)
            assert inside_a_character
            cuts = sorted({*range(0, len(part.data), step), inside_a_character.start(), len(part.data) - 1} - {-1})
            for start, end in zip(cuts, [*cuts[1:], None], strict=True):
                yield replace(part, data=part.data[start:end])
                await asyncio.sleep(_SPLIT_SECONDS)


corrupt = _each_frame(_halved)
QUIRKS: dict[str, ResponseTransform] = {
    "crlf": _each_frame(_crlf),
    "comments": _each_frame(_commented),
    "multiline": _each_frame(_multiline),
    "split": _split,
}
