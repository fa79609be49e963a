"""Google's generateContent, on the Gemini API and on Vertex AI."""

import re
from collections.abc import Iterator

from a2atap.model.traffic import Request, header
from a2atap.protocol.models.calls import ModelMessage, ModelToolCall
from a2atap.protocol.models.provider import Provider, TextDelta, deltas_in, text_in, turn
from a2atap.protocol.models.reply_builder import ReplyBuilder
from a2atap.util import jsontext
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at

_INPUT_TOKENS = ("promptTokenCount", "toolUsePromptTokenCount")
_OUTPUT_TOKENS = ("candidatesTokenCount", "thoughtsTokenCount")


class Gemini(Provider):
    name = "gemini"
    routes = re.compile(
        r"POST .*/(models|tunedModels|endpoints)/(?P<model>.+):"
        r"(generateContent|streamGenerateContent|countTokens|computeTokens|embedContent|batchEmbedContents|predict)"
        r"|GET .*/v1(beta|alpha)?/models(/[^/]+)?"
    )

    def recognises(self, request: Request, route: str) -> bool:
        is_shared = request.verb == "GET" or route.endswith(":predict")
        return not is_shared or "/publishers/google/" in route or bool(header(request.headers, "x-goog-api-key"))

    def is_stream(self, route: str, document: Json) -> bool:
        return route.endswith(":streamGenerateContent")

    def messages(self, document: Json) -> Iterator[ModelMessage]:
        if system := text_in(_parts(_field(document, "systemInstruction", "system_instruction"))):
            yield ModelMessage("system", system)
        for content in _as_list(get_in(document, "contents")):
            parts = [part for part in _parts(content) if not get_in(part, "thought")]
            role = "assistant" if get_in(content, "role") == "model" else "user"
            results = [_field(part, "functionResponse", "function_response") for part in parts]
            yield from turn(role, text_in(parts), _tool_calls(parts), [_result(each) for each in results if each])

    def read(self, document: Json, reply: ReplyBuilder) -> None:
        reply.count_tokens(get_in(document, "usageMetadata"), _INPUT_TOKENS, _OUTPUT_TOKENS)
        if reason := string_at(document, "promptFeedback", "blockReason"):
            reply.error = f"the prompt was blocked: {reason}"
        for candidate in list_at(document, "candidates"):
            parts = [] if get_in(candidate, "index") else list_at(candidate, "content", "parts")
            reply.add_text("".join(string_at(part, "text") or "" for part in parts if not get_in(part, "thought")))
            for call in _tool_calls(parts):
                reply.add_tool_call(call)

    def deltas(self, document: Json) -> Iterator[TextDelta]:
        for candidate in list_at(document, "candidates"):
            channel = f"candidate {get_in(candidate, 'index') or 0}"
            for part in list_at(candidate, "content", "parts"):
                yield from deltas_in(part, f"{channel} thought" if get_in(part, "thought") else channel, "text")
                for argument in list_at(part, "functionCall", "partialArgs"):
                    yield from deltas_in(argument, f"{channel} {get_in(argument, 'jsonPath')}", "stringValue")

    def error_body(self, message: str) -> Object:
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}


def _field(holder: Json, name: str, proto_name: str) -> Object:
    """A request is ProtoJSON, so a field has two spellings."""
    return object_at(holder, name) or object_at(holder, proto_name)


def _as_list(value: Json) -> list[Json]:
    """The API takes a lone item in place of a list."""
    return value if isinstance(value, list) else [value] if value else []


def _parts(content: Json) -> list[Json]:
    return _as_list(get_in(content, "parts"))


def _tool_calls(parts: list[Json]) -> list[ModelToolCall]:
    calls = [_field(part, "functionCall", "function_call") for part in parts]
    return [
        ModelToolCall.of(string_at(call, "id"), name, call.get("args"))
        for call in calls
        if (name := string_at(call, "name"))
    ]


def _result(response: Object) -> ModelMessage:
    return ModelMessage("tool", jsontext.dump(response.get("response")), tool_call_id=string_at(response, "id"))
