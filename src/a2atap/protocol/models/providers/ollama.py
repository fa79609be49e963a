"""Ollama's own API. Its OpenAI-compatible one is `openai_chat`."""

import re
from collections.abc import Iterator

from a2atap.model.traffic import Request
from a2atap.protocol.models.calls import ModelMessage
from a2atap.protocol.models.provider import Provider, TextDelta, deltas_in, has_keys, mentions
from a2atap.protocol.models.providers.openai_chat import chat_message
from a2atap.protocol.models.reply_builder import ReplyBuilder
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at

_DEFAULT_PORT = ":11434"
_INPUTS = {"chat": b"messages", "generate": b"prompt", "embed": b"input", "embeddings": b"prompt", "show": b"model"}
_ONLY_A_NAME = re.compile(rb'\{\s*"name"\s*:\s*"[^"]*"\s*\}')  # how older clients ask /api/show


class Ollama(Provider):
    name = "ollama"
    routes = re.compile(r"POST .*/api/(chat|generate|embed|embeddings|show)|GET .*/api/(tags|ps|version)")

    def recognises(self, request: Request, route: str) -> bool:
        """Many web applications have these routes too."""
        if mentions(request, "ollama") or mentions(request, _DEFAULT_PORT):
            return True
        action = route.rpartition("/")[2]
        if action == "show" and _ONLY_A_NAME.fullmatch(request.body):
            return True
        return action in _INPUTS and has_keys(request, b"model", _INPUTS[action])

    def is_stream(self, route: str, document: Json) -> bool:
        return route.endswith(("/chat", "/generate")) and get_in(document, "stream") is not False

    def messages(self, document: Json) -> Iterator[ModelMessage]:
        for role, key in (("system", "system"), ("user", "prompt")):
            if text := string_at(document, key):
                yield ModelMessage(role, text)
        yield from map(chat_message, list_at(document, "messages"))

    def read(self, document: Json, reply: ReplyBuilder) -> None:
        reply.count_tokens(document, ("prompt_eval_count",), ("eval_count",))
        message = chat_message(get_in(document, "message"))
        reply.add_text(message.text or string_at(document, "response"))
        for call in message.tool_calls:
            reply.add_tool_call(call)

    def deltas(self, document: Json) -> Iterator[TextDelta]:
        if message := object_at(document, "message"):
            yield from deltas_in(message, "message", "content", "thinking")
        elif "response" in object_at(document):
            yield from deltas_in(document, "generated", "response", "thinking")

    def error_body(self, message: str) -> Object:
        return {"error": message}
