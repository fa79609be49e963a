"""What each frame of a model's or an MCP server's reply says, in a few words."""

from collections.abc import Iterator
from typing import NamedTuple

from a2atap.http.framing import payload_of
from a2atap.model.traffic import CallKind, Exchange, Frame
from a2atap.protocol.mcp.calls import result_text
from a2atap.protocol.mcp.messages import McpMessage, messages_in_frame
from a2atap.protocol.models.provider import Provider
from a2atap.protocol.models.registry import decode_model_frame, provider_of_model_call
from a2atap.util import jsontext
from a2atap.util.values import get_in, string_at
from a2atap.viewmodel.captured.phrases import tool_invocation
from a2atap.viewmodel.captured.tokens import token_counts

_LONGEST_PAYLOAD = 800


class FrameWords(NamedTuple):
    at: float
    kind: str
    text: str


def frame_words(exchange: Exchange) -> Iterator[FrameWords]:
    """Yield the words for each frame that has a payload. One that says nothing known is shown as it was sent."""
    provider = provider_of_model_call(exchange.request) if exchange.kind is CallKind.MODEL else None
    for frame in exchange.reply.frames if exchange.reply else ():
        if not (payload := payload_of(frame)):
            continue
        messages = messages_in_frame(frame) if exchange.kind is CallKind.MCP else []
        said = [*_model_words(provider, frame)] if provider else [*map(_mcp_words, messages)]
        for kind, text in said or [("", payload[:_LONGEST_PAYLOAD].decode("utf-8", "backslashreplace"))]:
            yield FrameWords(frame.at, kind, text)


def _model_words(provider: Provider, frame: Frame) -> Iterator[tuple[str, str]]:
    piece = decode_model_frame(provider, frame)
    if piece.text:
        yield "text", piece.text
    for call in piece.tool_calls:
        if call.name:
            yield "asks for", tool_invocation(call.name, call.arguments)
        else:  # a stream names a tool once, and then sends its arguments in pieces
            yield "arguments", call.arguments if isinstance(call.arguments, str) else jsontext.dump(call.arguments)
    if piece.error:
        yield "error", piece.error
    if tokens := token_counts(piece.input_tokens, piece.output_tokens):
        yield "tokens", tokens


def _mcp_words(message: McpMessage) -> tuple[str, str]:
    if message.method:
        return message.method, jsontext.dump(message.params) if message.params else ""
    if (error := message.document.get("error")) is not None:
        return "error", string_at(error, "message") or jsontext.dump(error)
    result = message.document.get("result")
    return "error" if get_in(result, "isError") is True else "result", result_text(result) or jsontext.dump(result)
