"""Amazon Bedrock's InvokeModel, whose bodies are in the format of the model's maker."""

import re
from collections.abc import Iterable, Iterator

from a2atap.model.traffic import Request, header
from a2atap.protocol.models import aws_event_stream
from a2atap.protocol.models.calls import ModelMessage
from a2atap.protocol.models.provider import TextDelta, deltas_in, has_keys, mentions
from a2atap.protocol.models.providers.anthropic import AnthropicMessages
from a2atap.protocol.models.providers.bedrock_converse import BedrockConverse
from a2atap.protocol.models.providers.openai_chat import OpenAIChat
from a2atap.protocol.models.reply_builder import ReplyBuilder
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at

_ANTHROPIC, _OPENAI = AnthropicMessages(), OpenAIChat()
_PLAIN_TEXTS = ("generation", "outputText", "completion", "text")  # of Llama, Titan, the first Claudes and Cohere


class BedrockInvoke(BedrockConverse):
    """Decodes the formats of Anthropic, of OpenAI, and of Amazon's Nova, which is that of Converse."""

    routes = re.compile(r"POST .*?/model/(?P<model>.+)/(invoke|invoke-with-response-stream)")

    def recognises(self, request: Request, route: str) -> bool:
        is_aws = header(request.headers, "x-amz-date") or mentions(request, "bedrock") or mentions(request, "botocore")
        return bool(is_aws) or route.endswith("-stream") or has_keys(request, b"anthropic_version")

    def messages(self, document: Json) -> Iterator[ModelMessage]:
        if get_in(document, "anthropic_version"):
            return _ANTHROPIC.messages(document)
        is_nova = get_in(document, "schemaVersion") or get_in(document, "inferenceConfig")
        return super().messages(document) if is_nova else _OPENAI.messages(document)

    def read(self, document: Json, reply: ReplyBuilder) -> None:
        reply.error = aws_event_stream.error_in(document) or reply.error
        said = object_at(document, "payload", "bytes") or object_at(document)
        if "type" in said:
            _ANTHROPIC.read(said, reply)
        elif "choices" in said:
            _OPENAI.read(said, reply)
        else:
            super().read(_as_converse(said), reply)
            reply.add_text("".join(string_at(each, key) or "" for each in _outputs(said) for key in _PLAIN_TEXTS))

    def deltas(self, document: Json) -> Iterator[TextDelta]:
        if said := object_at(document, "payload", "bytes"):
            yield from _ANTHROPIC.deltas(said)
            yield from _OPENAI.deltas(said)
            yield from super().deltas({"payload": said.get("contentBlockDelta")})
            for output in _outputs(said):
                yield from deltas_in(output, "output", *_PLAIN_TEXTS)


def _as_converse(said: Object) -> Object:
    """Nova puts an event under its name, which Converse has in a header."""
    return {"payload": said.get("contentBlockStart") or said.get("contentBlockDelta") or said.get("metadata") or said}


def _outputs(said: Object) -> Iterable[Json]:
    return list_at(said, "outputs") or list_at(said, "results") or list_at(said, "generations") or [said]
