"""Finds the provider of a request, and decodes its calls. Nothing here raises, whatever the traffic holds."""

from collections.abc import Iterator

from a2atap.http.framing import payload_of
from a2atap.model.response_stream import ResponseHead, ResponsePart
from a2atap.model.traffic import EndReason, Frame, RecordedResponse, Request, header
from a2atap.protocol.models.calls import ModelReply, ModelRequest
from a2atap.protocol.models.provider import Provider, has_keys, route_of
from a2atap.protocol.models.providers.anthropic import AnthropicMessages
from a2atap.protocol.models.providers.bedrock_converse import BedrockConverse
from a2atap.protocol.models.providers.bedrock_invoke import BedrockInvoke
from a2atap.protocol.models.providers.gemini import Gemini
from a2atap.protocol.models.providers.ollama import Ollama
from a2atap.protocol.models.providers.openai_chat import OpenAIChat
from a2atap.protocol.models.providers.openai_responses import OpenAIResponses
from a2atap.protocol.models.reply_builder import FrameBuilder, ReplyBuilder
from a2atap.util import jsontext
from a2atap.util.values import Json, get_in, object_at, string_at

PROVIDERS: tuple[Provider, ...] = (
    OpenAIChat(),
    OpenAIResponses(),
    AnthropicMessages(),
    Gemini(),
    BedrockConverse(),
    BedrockInvoke(),
    Ollama(),
)

_MISS_STATUS = 400  # no client retries it, and none takes it for a wrong key or a missing model
_LONGEST_ROUTE = 4096  # a pattern could take quadratic time on a longer one


def provider_for(request: Request) -> Provider | None:
    """The provider whose API a request calls, or None.

    The method, the URL and the headers decide. Only where other APIs have the same route, as with /api/chat, and
    neither the host nor the client names the provider, must the body have the keys that the API requires.
    """
    route = route_of(request)
    provider = next((each for each in _serving(route) if each.recognises(request, route)), None)
    return provider if provider and not _is_json_rpc(request) else None


def provider_of_model_call(request: Request) -> Provider:
    """The provider of a request that is known to be a model call, though a cassette may lack the header that told."""
    return provider_for(request) or next(_serving(route_of(request)), PROVIDERS[0])


def decode_model_request(request: Request) -> ModelRequest:
    provider, route, document = provider_of_model_call(request), route_of(request), _json_or_none(request.body)
    match = provider.routes.fullmatch(route[:_LONGEST_ROUTE])
    in_url, in_body = match.groupdict().get("model") if match else None, string_at(document, "model")
    messages = tuple(provider.messages(document))
    return ModelRequest(provider.name, in_url or in_body, messages, provider.is_stream(route, document), document)


def decode_model_reply(request: Request, reply: RecordedResponse) -> ModelReply:
    return _decode(provider_of_model_call(request), ReplyBuilder(), reply)


def decode_model_frame(provider: Provider, frame: Frame) -> ModelReply:
    """What one frame of a reply says by itself."""
    return _decode(provider, FrameBuilder(), RecordedResponse(frame.at, 200, (), [frame]))


def _decode(provider: Provider, builder: ReplyBuilder, reply: RecordedResponse) -> ModelReply:
    documents = tuple([document for frame in reply.frames for document in documents_in(frame)])
    for document in documents:
        provider.read(document, builder)
        builder.error = _error_in(document, reply.status) or builder.error
    if reply.status >= 400 and not builder.error:
        builder.error = header(reply.headers, "x-amzn-errortype").partition(":")[0] or f"HTTP {reply.status}"
    return builder.build(documents)


def documents_in(frame: Frame) -> list[Json]:
    """The JSON objects in a frame. It has none if it is a comment, the commas of an array, or OpenAI's [DONE]."""
    document = _json_or_none(payload_of(frame) or b"")
    return [each for each in (document if isinstance(document, list) else [document]) if isinstance(each, dict)]


def miss_response(request: Request, message: str) -> list[ResponsePart]:
    """An error in the provider's own shape, which its client raises at once, with `message` in it."""
    provider = provider_of_model_call(request)
    head = ResponseHead(_MISS_STATUS, (("Content-Type", "application/json"), *provider.error_headers))
    return [head, Frame(0, jsontext.dump(provider.error_body(message)).encode()), EndReason.OK]


def _serving(route: str) -> Iterator[Provider]:
    return (each for each in PROVIDERS if len(route) <= _LONGEST_ROUTE and each.routes.fullmatch(route))


def _is_json_rpc(request: Request) -> bool:
    """A2A and MCP are JSON-RPC, at any path."""
    if not has_keys(request, b"jsonrpc"):
        return False
    document = _json_or_none(request.body)
    return not isinstance(document, dict) or "jsonrpc" in document


def _error_in(document: Json, status: int) -> str | None:
    """Most APIs report an error in the same few ways, also in the middle of a stream."""
    if error := get_in(document, "error"):
        return error if isinstance(error, str) else string_at(error, "message") or jsontext.dump(error)
    fields = object_at(document) if status >= 400 else {}
    return string_at(fields, "message") or string_at(fields, "Message") or string_at(fields, "detail")


def _json_or_none(data: bytes) -> Json:
    try:
        return jsontext.parse(data)
    except ValueError:
        return None
