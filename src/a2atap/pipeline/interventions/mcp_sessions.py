"""Forwards a miss from a replayed MCP session, which the real server doesn't know, in a real session."""

from contextlib import aclosing
from dataclasses import replace

from a2atap.http.headers import for_new_body, has_header, with_header, without
from a2atap.model.response_stream import Response, ResponseHead, ResponseStream, as_stream
from a2atap.model.traffic import Headers, header
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.handler import Handler
from a2atap.protocol.mcp.messages import SESSION_HEADER
from a2atap.replay.mcp.sessions import LiveSession

_INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}'
_VERSION_HEADER = "mcp-protocol-version"


async def open_real_session(session: LiveSession, call: CallContext, next_handler: Handler) -> bool:
    """Repeats the client's handshake with the real server, once. Returns False if the server didn't open a session."""
    async with session.opening:
        if session.real_id is None and session.initialize:
            headers = without(call.raw.headers, (SESSION_HEADER, _VERSION_HEADER))
            head = await _post(call, headers, session.initialize, next_handler)
            if head and (real_id := header(head.headers, SESSION_HEADER)):
                await _post(call, with_header(call.raw.headers, SESSION_HEADER, real_id), _INITIALIZED, next_handler)
                session.real_id = real_id
    return session.real_id is not None


async def in_real_session(session: LiveSession, next_handler: Handler, call: CallContext) -> Response:
    """Passes on a call with the real session's id. The client goes on seeing the id that the replay gave it."""
    assert session.real_id
    response = await next_handler(call.forwarding(with_header(call.raw.headers, SESSION_HEADER, session.real_id)))
    return _with_session_id(as_stream(response), session.id)


async def _with_session_id(stream: ResponseStream, session_id: str) -> ResponseStream:
    async with aclosing(stream):
        async for part in stream:
            if isinstance(part, ResponseHead) and has_header(part.headers, SESSION_HEADER):
                yield replace(part, headers=with_header(part.headers, SESSION_HEADER, session_id))
            else:
                yield part


async def _post(call: CallContext, headers: Headers, body: bytes, next_handler: Handler) -> ResponseHead | None:
    raw = replace(call.raw, headers=for_new_body(headers, body), body=body)
    parts = [part async for part in as_stream(await next_handler(call.with_request(raw)))]
    return parts[0] if isinstance(parts[0], ResponseHead) else None
