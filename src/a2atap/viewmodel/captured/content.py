"""The content of a model, tool or HTTP call, for its detail."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from a2atap.model.traffic import Exchange
from a2atap.protocol.models.calls import ModelMessage, ModelReply, ModelToolCall
from a2atap.protocol.models.registry import decode_model_reply, decode_model_request
from a2atap.query.rows import Row
from a2atap.query.sources import MODEL_CALLS, TOOL_CALLS
from a2atap.viewmodel.blocks import Block, HeaderList, Heading, JsonBlock, Paragraph
from a2atap.viewmodel.captured.phrases import tool_invocation
from a2atap.viewmodel.labels import GAP, Tone, escaped


def captured_content(row: Row, exchange: Exchange) -> Iterator[Block]:
    if row.source is MODEL_CALLS:
        return _model_content(row, exchange)
    return _tool_content(row) if row.source is TOOL_CALLS else _http_content(row, exchange)


def _model_content(row: Row, exchange: Exchange) -> Iterator[Block]:
    """The history comes last, since it can be far longer than a front end will show."""
    messages = decode_model_request(exchange.request).messages
    if not messages:
        yield from _http_content(row, exchange)
        return
    new = len([*takewhile(lambda message: message.role in ("user", "tool"), reversed(messages))]) or 1
    yield Heading("Prompt")
    yield from _messages(messages[-new:])
    reply = decode_model_reply(exchange.request, exchange.reply) if exchange.reply else ModelReply()
    if reply.text:
        yield from (Heading("Reply"), Paragraph.of(reply.text))
    if reply.tool_calls:
        yield Heading("Tools asked for")
        for call in reply.tool_calls:
            yield from (_tool_title(call), JsonBlock.of(call.arguments))
    if exchange.reply and not (reply.text or reply.tool_calls):
        yield Heading("Reply")
        yield from _body(row, "response")
    if earlier := messages[:-new]:
        yield Heading("Earlier messages")
        yield from _messages(earlier)


def _messages(messages: Iterable[ModelMessage]) -> Iterator[Block]:
    for message in messages:
        answered = (GAP, escaped(message.tool_call_id, Tone.FAINT)) if message.tool_call_id else ()
        yield Paragraph((escaped(message.role, Tone.ACTIVE), *answered))
        if message.text:
            yield Paragraph.of(message.text)
        for call in message.tool_calls:
            yield Paragraph.of(f"asks for {tool_invocation(call.name, call.arguments)}", Tone.FAINT)


def _tool_title(call: ModelToolCall) -> Paragraph:
    return Paragraph((escaped(call.name, Tone.STRONG), *((GAP, escaped(call.id, Tone.FAINT)) if call.id else ())))


def _tool_content(row: Row) -> Iterator[Block]:
    yield from (Heading("Arguments"), JsonBlock.of(row["arguments"]))
    if row["reply"]:
        yield from (Heading("Reply"), Paragraph.of(row["reply"]))
    if row["response"] is not None:
        yield Heading("Response")
        yield from _body(row, "response")


def _http_content(row: Row, exchange: Exchange) -> Iterator[Block]:
    yield from (Heading("Request"), HeaderList.of(exchange.request.headers))
    yield from _body(row, "request")
    if exchange.reply:
        yield from (Heading("Reply"), HeaderList.of(exchange.reply.headers))
        yield from _body(row, "response")


def _body(row: Row, field: str) -> Iterator[Block]:
    content = row.content(field)
    if content.value is not None:
        yield Paragraph.of(content.value) if isinstance(content.value, str) else JsonBlock.of(content.value)
    if content.gap:
        yield Paragraph.of(f"({content.gap})", Tone.WARNING)
