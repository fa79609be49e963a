"""The middleware that makes a response ready for the wire, so that a server can send it as it is."""

from contextlib import aclosing

from a2atap.http import responses
from a2atap.http.framing import says_event_stream
from a2atap.http.raw_request import RawRequest
from a2atap.http.trailers import is_trailers
from a2atap.model.response_stream import Response, ResponseHead, ResponseStream, as_stream
from a2atap.model.traffic import EndReason, Frame
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.handler import Handler, UpstreamResponse
from a2atap.protocol.grpc.framing import enframed


async def encode(call: CallContext, next_handler: Handler) -> Response:
    """Returns a list only for a complete unary response. An event stream is always sent event by event."""
    response = await next_handler(call)
    if isinstance(response, UpstreamResponse):
        return response
    if grpc := call.a2a_request and call.a2a_request.grpc:
        response = enframed(grpc, response)
    return framed(response, call.raw, is_grpc=bool(grpc))


def framed(response: Response, request: RawRequest, *, is_grpc: bool = False) -> Response:
    """Gives a response its Content-Length, or chunked encoding."""
    if request.method == "HEAD":
        return _without_body(as_stream(response))
    match response:
        case [ResponseHead() as head, *frames, EndReason.OK] if not says_event_stream(head.headers):
            if is_grpc or (len(frames) < 2 and not any(map(is_trailers, frames))):
                return responses.whole(response)
    return _streamed(as_stream(response), can_chunk=request.http_version != "HTTP/1.0")


async def _without_body(parts: ResponseStream) -> ResponseStream:
    """Yields the response to a HEAD request, whose Content-Length describes a body that is not sent."""
    async with aclosing(parts):
        async for part in parts:
            if not isinstance(part, Frame):
                yield part


async def _streamed(parts: ResponseStream, *, can_chunk: bool) -> ResponseStream:
    async with aclosing(parts):
        async for part in parts:
            yield responses.streamed_head(part, can_chunk=can_chunk) if isinstance(part, ResponseHead) else part
