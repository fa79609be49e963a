"""Amazon Bedrock's Converse API."""

import re
from collections.abc import Iterator

from a2atap.model.traffic import Request
from a2atap.protocol.models import aws_event_stream
from a2atap.protocol.models.calls import ModelMessage, ModelToolCall
from a2atap.protocol.models.provider import Provider, TextDelta, deltas_in, text_in, turn
from a2atap.protocol.models.reply_builder import ReplyBuilder
from a2atap.util import jsontext
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at

_INPUT_TOKENS = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")


class BedrockConverse(Provider):
    name = "bedrock"
    routes = re.compile(r"POST .*?/model/(?P<model>.+)/(converse|converse-stream|count-tokens)")
    error_headers = (("x-amzn-ErrorType", "ValidationException"),)

    def recognises(self, request: Request, route: str) -> bool:
        return True

    def is_stream(self, route: str, document: Json) -> bool:
        return route.endswith("-stream")

    def messages(self, document: Json) -> Iterator[ModelMessage]:
        if system := text_in(get_in(document, "system")):
            yield ModelMessage("system", system)
        for message in list_at(document, "messages"):
            blocks = list_at(message, "content")
            calls = [_tool_call(use) for block in blocks if (use := object_at(block, "toolUse"))]
            results = [_result(result) for block in blocks if (result := object_at(block, "toolResult"))]
            yield from turn(string_at(message, "role") or "user", text_in(blocks), calls, results)

    def read(self, document: Json, reply: ReplyBuilder) -> None:
        reply.error = aws_event_stream.error_in(document) or reply.error
        said = object_at(document, "payload") or document
        index = get_in(said, "contentBlockIndex")
        reply.count_tokens(get_in(said, "usage"), _INPUT_TOKENS, ("outputTokens",))
        for block in list_at(said, "output", "message", "content") or [get_in(said, "start")]:
            reply.add_text(string_at(block, "text"))
            if use := object_at(block, "toolUse"):
                reply.add_tool_call(_tool_call(use), index)
        reply.add_text(string_at(said, "delta", "text"))
        reply.add_arguments(index, string_at(said, "delta", "toolUse", "input"))

    def deltas(self, document: Json) -> Iterator[TextDelta]:
        if delta := object_at(document, "payload", "delta"):
            index = get_in(document, "payload", "contentBlockIndex")
            yield from deltas_in(delta, "content", "text")
            yield from deltas_in(delta.get("reasoningContent"), "reasoning", "text")
            yield from deltas_in(delta.get("toolUse"), f"block {index}", "input")

    def error_body(self, message: str) -> Object:
        return {"message": message}


def _tool_call(use: Object) -> ModelToolCall:
    return ModelToolCall.of(string_at(use, "toolUseId"), string_at(use, "name"), use.get("input"))


def _result(result: Object) -> ModelMessage:
    blocks = [jsontext.dump(each["json"]) if "json" in object_at(each) else each for each in list_at(result, "content")]
    return ModelMessage("tool", text_in(blocks), tool_call_id=string_at(result, "toolUseId"))
