"""The words for a model, tool or HTTP call that need no recording. A tap's log uses them, and must start quickly."""

from a2atap.model.traffic import CallKind, Exchange
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.mcp.messages import messages_in
from a2atap.util import jsontext
from a2atap.util.values import Json

NOUNS = {CallKind.MODEL: "model call", CallKind.MCP: "tool call", CallKind.HTTP: "HTTP call"}


def tool_invocation(name: str | None, arguments: Json) -> str:
    return f"{name or '?'}({jsontext.dump(arguments) if arguments else ''})"


def request_line(exchange: Exchange) -> str:
    """Return an MCP request's method, or else the HTTP method and the path."""
    request = exchange.request
    messages = messages_in(request.body) if exchange.kind is CallKind.MCP else []
    methods = ", ".join(message.method for message in messages if message.method)
    return methods or f"{request.verb} {path_and_query(request.url)[0]}"


def is_optional_mcp_request(exchange: Exchange) -> bool:
    """Return whether this is the GET or the DELETE of an MCP session, which a server is free to refuse."""
    return exchange.kind is CallKind.MCP and exchange.request.verb != "POST"
