"""Anthropic's Messages API, also as Vertex AI serves it. For Bedrock, see `bedrock_invoke`."""

import re
from collections.abc import Iterator

from a2atap.model.traffic import Request, header
from a2atap.protocol.models.calls import ModelMessage, ModelToolCall
from a2atap.protocol.models.provider import Provider, TextDelta, deltas_in, has_keys, text_in, turn
from a2atap.protocol.models.reply_builder import ReplyBuilder
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at

_INPUT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class AnthropicMessages(Provider):
    name = "anthropic"
    routes = re.compile(
        r"POST .*/messages(/count_tokens)?"
        r"|POST .*/publishers/anthropic/models/(?P<model>[^/]+):(rawPredict|streamRawPredict)"
        r"|GET .*/v1/models(/[^/]+)?"
    )
    error_headers = (("X-Should-Retry", "false"),)

    def recognises(self, request: Request, route: str) -> bool:
        if "/publishers/anthropic/" in route or header(request.headers, "anthropic-version"):
            return True
        return route.endswith("/v1/messages") and has_keys(request, b"model", b"messages", b"max_tokens")

    def messages(self, document: Json) -> Iterator[ModelMessage]:
        if system := text_in(get_in(document, "system")):
            yield ModelMessage("system", system)
        for message in list_at(document, "messages"):
            blocks = list_at(message, "content")
            calls = [_tool_call(block) for block in blocks if get_in(block, "type") == "tool_use"]
            results = [_result(block) for block in blocks if get_in(block, "type") == "tool_result"]
            yield from turn(string_at(message, "role") or "user", text_in(get_in(message, "content")), calls, results)

    def read(self, document: Json, reply: ReplyBuilder) -> None:
        message, index = object_at(document, "message") or document, get_in(document, "index")
        reply.count_tokens(get_in(message, "usage"), _INPUT_TOKENS, ("output_tokens",))
        for block in list_at(message, "content") or [get_in(document, "content_block")]:
            reply.add_text(string_at(block, "text"))
            if get_in(block, "type") == "tool_use":
                reply.add_tool_call(_tool_call(block), index)
        reply.add_text(string_at(document, "delta", "text"))
        reply.add_arguments(index, string_at(document, "delta", "partial_json"))

    def deltas(self, document: Json) -> Iterator[TextDelta]:
        if piece := object_at(document, "delta") or object_at(document, "content_block"):
            yield from deltas_in(piece, "content", "text", "thinking")  # citations cut one text into many blocks
            yield from deltas_in(piece, f"block {document.get('index')}", "partial_json")

    def error_body(self, message: str) -> Object:
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def _tool_call(block: Object) -> ModelToolCall:
    return ModelToolCall.of(string_at(block, "id"), string_at(block, "name"), block.get("input"))


def _result(block: Object) -> ModelMessage:
    return ModelMessage("tool", text_in(block.get("content")), tool_call_id=string_at(block, "tool_use_id"))
