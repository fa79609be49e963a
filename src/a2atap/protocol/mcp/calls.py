"""An MCP request with its answer, and what a tool call's answer says."""

from dataclasses import dataclass

from a2atap.protocol.mcp.messages import CALL_TOOL, McpMessage
from a2atap.util import jsontext
from a2atap.util.values import Json, get_in, list_at, object_at, string_at


def result_text(result: Json) -> str:
    """The text of a tool's result, a line for each block. Without any text, its structured content as JSON."""
    blocks = list_at(result, "content")
    texts = [text for each in blocks if (text := string_at(each, "text") or string_at(each, "resource", "text"))]
    structured = get_in(result, "structuredContent")
    return "\n".join(texts) if texts or structured is None else jsontext.dump(structured)


@dataclass(eq=False, slots=True)
class McpCall[Key]:
    """One request from a client. `McpTracker` fills in its outcome."""

    key: Key
    """The exchange that carried the request. The answer may come in another."""
    server: str
    request: McpMessage
    at: float
    answer: McpMessage | None = None
    failure: str | None = None
    """Why the call ended without an answer."""
    ended_at: float | None = None

    @property
    def is_tool_call(self) -> bool:
        return self.request.method == CALL_TOOL

    @property
    def tool(self) -> str | None:
        return string_at(self.request.params, "name")

    @property
    def arguments(self) -> Json:
        return object_at(self.request.params, "arguments")

    @property
    def result(self) -> Json:
        return self.answer and self.answer.document.get("result")

    @property
    def reply(self) -> str:
        return result_text(self.result)

    @property
    def error(self) -> str | None:
        """The message of a JSON-RPC error, the text of a result that has `isError`, or why there is no answer."""
        if self.answer is None:
            return self.failure
        if (error := self.answer.document.get("error")) is not None:
            return string_at(error, "message") or jsontext.dump(error)
        return (self.reply or "the tool failed") if get_in(self.result, "isError") is True else None
