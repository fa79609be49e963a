"""Tells MCP from other HTTP traffic."""

import re

from a2atap.http import sse
from a2atap.model.traffic import Frame, Request, header
from a2atap.protocol.mcp.messages import SESSION_HEADER, McpMessage, messages_in
from a2atap.protocol.mcp.sse_transport import MOST_BEFORE_ENDPOINT, endpoint_in
from a2atap.util.values import string_at

_METHOD = re.compile(
    r"initialize|ping|server/discover|subscriptions/listen"
    r"|(tools|resources|prompts|notifications|completion|logging|sampling|roots|elicitation)/.+"
)
_SESSION_IN_URL = re.compile(r"[?&]session_?id=", re.IGNORECASE)


def has_mcp_headers(request: Request) -> bool:
    return any(name.lower().startswith("mcp-") for name, _ in request.headers)


def is_mcp_method(method: str) -> bool:
    """Whether MCP has this method and A2A doesn't. Both have methods under tasks/."""
    return _METHOD.fullmatch(method) is not None


def is_mcp(request: Request) -> bool:
    """Whether a request that is not A2A is MCP. For the GET of the SSE transport, see `may_open_mcp_stream`.

    A header is not enough, since a client also sends MCP-Protocol-Version to OAuth servers.
    """
    if request.verb == "DELETE":
        return bool(header(request.headers, SESSION_HEADER))
    if request.verb == "GET":
        return has_mcp_headers(request) and _accepts_events(request)
    if request.verb != "POST" or b'"jsonrpc"' not in request.body:
        return False
    if has_mcp_headers(request):
        return True
    is_in_session = _SESSION_IN_URL.search(request.url) is not None
    return any(_is_mcp_message(message, is_in_session=is_in_session) for message in messages_in(request.body))


def _is_mcp_message(message: McpMessage, *, is_in_session: bool) -> bool:
    if message.method is None:
        return True  # other JSON-RPC clients don't POST answers
    is_about_task = message.method.startswith("tasks/") and string_at(message.params, "taskId") is not None
    return is_in_session or is_about_task or is_mcp_method(message.method)


def may_open_mcp_stream(request: Request) -> bool:
    """Whether a request could open a session of the SSE transport. Only the reply tells: see `opens_mcp_stream`."""
    return request.verb == "GET" and _accepts_events(request)


def opens_mcp_stream(start_of_body: bytes) -> bool | None:
    """Whether a reply's first event is `endpoint`. None until enough has come to tell."""
    for block, form in sse.EventSplitter().feed(start_of_body[:MOST_BEFORE_ENDPOINT]):
        if sse.data_of(block):
            return endpoint_in(Frame(0, block, form)) is not None
    return None if len(start_of_body) < MOST_BEFORE_ENDPOINT else False


def _accepts_events(request: Request) -> bool:
    return "text/event-stream" in header(request.headers, "accept").lower()
