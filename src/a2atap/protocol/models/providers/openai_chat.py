"""OpenAI's Chat Completions, which Azure, LiteLLM, vLLM and many others serve too, and the calls that go with it."""

import re
from collections.abc import Iterator

from a2atap.model.traffic import Request
from a2atap.protocol.models.calls import ModelMessage, ModelToolCall
from a2atap.protocol.models.provider import Provider, TextDelta, deltas_in, has_keys, mentions, text_in
from a2atap.protocol.models.reply_builder import ReplyBuilder
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at

_ROLES = {"developer": "system", "function": "tool"}


class OpenAIChat(Provider):
    name = "openai"
    routes = re.compile(
        r"POST .*?(/deployments/(?P<model>[^/]+))?/((chat/)?completions|embeddings|moderations)"
        r"|GET .*/v1/models(/[^/]+)?"
    )
    error_headers = (("X-Should-Retry", "false"),)

    def recognises(self, request: Request, route: str) -> bool:
        if route.endswith("/chat/completions") or "/openai/" in route or mentions(request, "openai"):
            return True
        return has_keys(request, b"model", b"prompt" if route.endswith("/completions") else b"input")

    def messages(self, document: Json) -> Iterator[ModelMessage]:
        if prompt := text_in(get_in(document, "prompt")):
            yield ModelMessage("user", prompt)
        yield from map(chat_message, list_at(document, "messages"))

    def read(self, document: Json, reply: ReplyBuilder) -> None:
        reply.count_tokens(get_in(document, "usage"), ("prompt_tokens",), ("completion_tokens",))
        for choice in list_at(document, "choices"):
            if get_in(choice, "index"):
                continue
            said = object_at(choice, "message") or object_at(choice, "delta")
            reply.add_text(text_in(said.get("content")) or string_at(said, "refusal") or string_at(choice, "text"))
            for call in _tool_calls(said):
                if said is choice.get("message") or object_at(call, "function", "arguments"):
                    reply.add_tool_call(_tool_call(call))
                else:
                    _read_piece(call, reply)

    def deltas(self, document: Json) -> Iterator[TextDelta]:
        for choice in list_at(document, "choices"):
            channel, delta = f"choice {get_in(choice, 'index') or 0}", object_at(choice, "delta")
            yield from deltas_in(choice, channel, "text")
            yield from deltas_in(delta, channel, "content", "refusal", "reasoning", "reasoning_content")
            if "audio" in delta:
                yield from deltas_in(delta["audio"], channel, "transcript")
            for detail in list_at(delta, "reasoning_details"):
                yield from deltas_in(detail, f"{channel} reasoning", "text", "summary")
            for token in list_at(choice, "logprobs", "content"):
                for rank, each in enumerate([token, *list_at(token, "top_logprobs")]):
                    yield from deltas_in(each, f"{channel} logprobs {rank}", "token")
            for call in _tool_calls(delta):
                yield from deltas_in(get_in(call, "function"), f"{channel} tool {get_in(call, 'index')}", "arguments")

    def error_body(self, message: str) -> Object:
        return openai_error(message)


def openai_error(message: str) -> Object:
    return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}


def chat_message(message: Json) -> ModelMessage:
    role, calls = string_at(message, "role") or "user", tuple(map(_tool_call, _tool_calls(message)))
    text = text_in(get_in(message, "content"))
    return ModelMessage(_ROLES.get(role, role), text, calls, string_at(message, "tool_call_id"))


def _tool_calls(message: Json) -> list[Json]:
    legacy = object_at(message, "function_call")
    return list_at(message, "tool_calls") or ([{"function": legacy}] if legacy else [])


def _tool_call(call: Json) -> ModelToolCall:
    tool = object_at(call, "function") or object_at(call, "custom")
    return ModelToolCall.of(string_at(call, "id"), string_at(tool, "name"), tool.get("arguments", tool.get("input")))


def _read_piece(call: Json, reply: ReplyBuilder) -> None:
    index, call_id, name = get_in(call, "index"), string_at(call, "id"), string_at(call, "function", "name")
    if name and not reply.has_tool_call(index, call_id):
        reply.add_tool_call(ModelToolCall(call_id, name, {}), index)
    reply.add_arguments(index, string_at(call, "function", "arguments"))
