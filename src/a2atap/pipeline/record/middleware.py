"""The middleware that records a response as the client gets it."""

from contextlib import aclosing

from a2atap.http import responses
from a2atap.model.response_stream import Response, ResponseHead, ResponsePart, ResponseStream, as_stream
from a2atap.model.traffic import EndReason, Frame, FrameKind
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.handler import Handler, UpstreamResponse
from a2atap.pipeline.record.call_recorder import CallRecorder
from a2atap.util.limits import BODY_BYTES


async def record(call: CallContext, next_handler: Handler) -> Response:
    response = await next_handler(call)
    if isinstance(response, UpstreamResponse):  # a server may relay it, and show it to the recorder itself
        return UpstreamResponse(response.call, lambda _: _recorded(call.recorder, response))
    if isinstance(response, list):
        return [part async for part in _recorded(call.recorder, as_stream(response))]
    return _recorded(call.recorder, response)


async def _recorded(recorder: CallRecorder, parts: ResponseStream) -> ResponseStream:
    body = bytearray()
    trailers: list[Frame] = []
    async with aclosing(parts):
        async for part in parts:
            if isinstance(part, ResponseHead):
                head = await recorder.on_head(part)
                if not recorder.is_buffering:
                    yield head
            elif isinstance(part, EndReason):
                for each in await _ending(recorder, part, bytes(body), trailers):
                    yield each
                return
            elif part.form is FrameKind.TRAILERS:
                trailers.append(part)
            elif not recorder.is_buffering:
                yield Frame(part.at, recorder.on_chunk(part.data))
            else:
                body += part.data
                if len(body) > BODY_BYTES:
                    recorder.stop_buffering()
                    yield head
                    yield Frame(part.at, recorder.on_chunk(bytes(body)))


async def _ending(recorder: CallRecorder, ended: EndReason, body: bytes, trailers: list[Frame]) -> list[ResponsePart]:
    """Ends the recording, and returns the parts that the client has yet to get."""
    if ended is EndReason.UNREACHABLE:
        await recorder.finish(ended, recorder.network_error or "as recorded")
        return responses.text(502, "a2atap: the peer could not be reached.")
    if ended is not EndReason.OK:
        recorder.close(ended, recorder.network_error or "the connection closed before the response was complete")
        return [ended]
    rest: list[ResponsePart] = []
    if recorder.is_buffering:
        head, body = await recorder.on_body(body)
        rest = [head, Frame(0, body)]
    if trailers:
        rest.append(joined := Frame(0, b"".join([each.data for each in trailers]), FrameKind.TRAILERS))
        recorder.on_trailers(joined)
    await recorder.finish()
    return [*rest, ended]
