"""OpenAI's Responses API."""

import re
from collections.abc import Iterator

from a2atap.model.traffic import Request
from a2atap.protocol.models.calls import ModelMessage, ModelToolCall
from a2atap.protocol.models.provider import Provider, TextDelta, deltas_in, has_keys, mentions, text_in
from a2atap.protocol.models.providers.openai_chat import OpenAIChat, chat_message, openai_error
from a2atap.protocol.models.reply_builder import ReplyBuilder
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at

_TOOL_CALLS = ("function_call", "custom_tool_call")
_TOOL_RESULTS = ("function_call_output", "custom_tool_call_output")


class OpenAIResponses(Provider):
    name = "openai"
    routes = re.compile(
        r"POST .*/responses(/input_tokens|/compact)?|\w+ .*/responses/resp_[^/]+(/cancel|/input_items)?"
    )
    error_headers = OpenAIChat.error_headers

    def recognises(self, request: Request, route: str) -> bool:
        is_plain = "/openai/" in route or "/v1/responses/resp_" in route or mentions(request, "openai")
        return is_plain or has_keys(request, b"model", b"input")

    def messages(self, document: Json) -> Iterator[ModelMessage]:
        if instructions := string_at(document, "instructions"):
            yield ModelMessage("system", instructions)
        if text := string_at(document, "input"):
            yield ModelMessage("user", text)
        for item in list_at(document, "input"):
            if get_in(item, "type") in _TOOL_CALLS:
                yield ModelMessage("assistant", tool_calls=(_tool_call(item),))
            elif get_in(item, "type") in _TOOL_RESULTS:
                yield ModelMessage("tool", text_in(item.get("output")), tool_call_id=string_at(item, "call_id"))
            elif string_at(item, "role"):
                yield chat_message(item)

    def read(self, document: Json, reply: ReplyBuilder) -> None:
        response = object_at(document, "response") or object_at(document)
        reply.count_tokens(response.get("usage"), ("input_tokens",), ("output_tokens",))
        reply.error = string_at(response, "error", "message") or reply.error
        if output := list_at(response, "output"):  # a stream's last event says it all again
            reply.clear_content()
            for item in output:
                _read_item(item, None, reply)
        index = get_in(document, "output_index")
        match get_in(document, "type"):
            case "response.output_item.added":
                _read_item(get_in(document, "item"), index, reply)
            case "response.output_text.delta" | "response.refusal.delta":
                reply.add_text(string_at(document, "delta"))
            case "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta":
                reply.add_arguments(index, string_at(document, "delta"))
            case "error":
                reply.error = string_at(document, "message") or reply.error

    def deltas(self, document: Json) -> Iterator[TextDelta]:
        if string_at(document, "delta") and (kind := string_at(document, "type")) != "response.audio.delta":
            yield from deltas_in(document, f"{kind} {document.get('output_index')}", "delta")

    def error_body(self, message: str) -> Object:
        return openai_error(message)


def _tool_call(item: Object) -> ModelToolCall:
    arguments = item.get("arguments", item.get("input"))
    return ModelToolCall.of(string_at(item, "call_id"), string_at(item, "name"), arguments)


def _read_item(item: Json, index: Json, reply: ReplyBuilder) -> None:
    if get_in(item, "type") in _TOOL_CALLS:
        reply.add_tool_call(_tool_call(item), index)
    elif get_in(item, "type") == "message":
        for part in list_at(item, "content"):
            reply.add_text(string_at(part, "text") or string_at(part, "refusal"))
