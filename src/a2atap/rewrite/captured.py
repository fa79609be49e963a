"""What rewrites need for model, MCP and plain HTTP calls: their fields for a condition, and their events."""

from contextlib import aclosing

from a2atap.http.framing import Framer, says_event_stream
from a2atap.model.response_stream import ResponseHead, ResponseStream, without_framing
from a2atap.model.traffic import CallKind, EndReason, Frame, Request
from a2atap.protocol.mcp.messages import messages_in
from a2atap.protocol.models.framing import framer_for_model, to_wire
from a2atap.protocol.models.registry import decode_model_request
from a2atap.util.values import Object, string_at


def fields_of(kind: CallKind, request: Request) -> Object:
    """Returns the fields of a condition that are particular to the call's kind."""
    if kind is CallKind.MODEL:
        decoded = decode_model_request(request)
        return {"model": decoded.model, "text": decoded.text, "request": decoded.document}
    for message in messages_in(request.body) if kind is CallKind.MCP else ():
        tool = string_at(message.params, "name") if message.method == "tools/call" else None
        return {"tool": tool, "request": message.params}
    return {}


async def in_events(kind: CallKind, request: Request, chunks: ResponseStream) -> ResponseStream:
    """Regroups a response so that each frame is the bytes of one event. A body of no known format keeps its chunks."""
    framer, head = None, ResponseHead(0, ())
    async with aclosing(chunks):
        async for part in chunks:
            if isinstance(part, ResponseHead):
                head = part
                if kind is CallKind.MODEL:
                    framer = framer_for_model(request, head.headers)
                elif kind is CallKind.MCP or says_event_stream(head.headers):
                    framer = Framer(head.headers)
                yield ResponseHead(head.status, without_framing(head.headers)) if framer else head
            elif framer is None:
                yield part
            else:
                for frame in framer.reframe(part) if isinstance(part, Frame) else framer.close():
                    data = to_wire(request, head.headers, frame) if kind is CallKind.MODEL else frame.data
                    yield Frame(frame.at, data, frame.form)
                if isinstance(part, EndReason):
                    yield part
