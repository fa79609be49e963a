"""Calls one tool of a running MCP server, through the official SDK."""

import asyncio
import json
import logging
from typing import NamedTuple

import anyio
import mcp_types as types
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import ClientSession, MCPError
from mcp.shared.message import SessionMessage

from a2atap.client.delegates.process import NoVerdict, ServerProcess
from a2atap.util.values import Object

for _name in ("mcp", "client"):  # the SDK's logs quote what the server wrote, with its secrets and control characters
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


class ToolResult(NamedTuple):
    text: str
    """The first text item."""
    is_error: bool


async def call_tool(server: ServerProcess, tool: str, arguments: Object) -> ToolResult:
    """Raises NoVerdict unless the tool gives a result."""
    to_session, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_session = anyio.create_memory_object_stream[SessionMessage]()
    try:
        with to_session, incoming, outgoing, from_session:
            async with asyncio.TaskGroup() as group:
                pipes = group.create_task(_read(server, to_session)), group.create_task(_write(server, from_session))
                async with ClientSession(incoming, outgoing) as session:
                    result = await _call(session, tool, arguments)
                    for pipe in pipes:
                        pipe.cancel()
    except ExceptionGroup as errors:
        raise _as_no_verdict(errors) from None
    texts = (each.text for each in result.content if isinstance(each, types.TextContent))
    return ToolResult(next(texts, ""), result.is_error)


async def _call(session: ClientSession, tool: str, arguments: Object) -> types.CallToolResult:
    await session.initialize()
    page = await session.list_tools()
    names = [each.name for each in page.tools]
    while tool not in names and page.next_cursor:
        page = await session.list_tools(params=types.PaginatedRequestParams(cursor=page.next_cursor))
        names += [each.name for each in page.tools]
    if tool not in names:
        raise NoVerdict(f"has no tool {tool}. It has", ", ".join(names) or "none")
    return await session.call_tool(tool, arguments)


async def _read(server: ServerProcess, to_session: MemoryObjectSendStream[SessionMessage | Exception]) -> None:
    async for line in server.lines():
        try:
            message = types.jsonrpc_message_adapter.validate_json(line)
        except ValueError:
            raise NoVerdict("wrote a line that is not JSON-RPC", line.decode("utf-8", "replace")) from None
        await to_session.send(SessionMessage(message))


async def _write(server: ServerProcess, from_session: MemoryObjectReceiveStream[SessionMessage]) -> None:
    async for each in from_session:
        server.send(json.dumps(each.message.model_dump(by_alias=True, exclude_unset=True)))


def _as_no_verdict(error: Exception) -> NoVerdict:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, NoVerdict):
        return error
    if isinstance(error, MCPError):
        return NoVerdict(f"answered with the error {error.code}", error.message)
    # A validation error quotes the answer with its middle cut out, and half of a secret can't be masked.
    return NoVerdict(f"could not be understood by the MCP SDK ({type(error).__name__})")
