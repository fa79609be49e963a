"""The names and attributes of the spans of captured calls, by OpenTelemetry's conventions for GenAI, MCP and HTTP."""

from typing import NamedTuple

from a2atap.model.traffic import Exchange, header
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.mcp.messages import CALL_TOOL
from a2atap.protocol.models.calls import ModelMessage, ModelReply
from a2atap.protocol.models.registry import decode_model_reply, decode_model_request
from a2atap.query.rows import Row
from a2atap.query.sources import MODEL_CALLS, TOOL_CALLS
from a2atap.util import jsontext
from a2atap.util.urls import Origin
from a2atap.util.values import Json, Object, get_in
from a2atap.viewmodel.status.failures import captured_failure

LONGEST_TEXT = 4000

_MOST_MESSAGES = 20
_PROVIDER_NAMES = {"bedrock": "aws.bedrock", "gemini": "gcp.gen_ai"}
_PROVIDER_HOSTS = {
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    "generativelanguage.googleapis.com": "gcp.gemini",
    ".openai.azure.com": "azure.ai.openai",
}
_HTTP_METHODS = ("CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE")


class JsonText(str):
    """An attribute that holds JSON. Its strings are already cut, since cutting the whole would leave it invalid."""

    __slots__ = ()


class SpanContent(NamedTuple):
    name: str
    attributes: Object
    error_type: str | None


def span_content(row: Row, exchange: Exchange, *, with_text: bool) -> SpanContent:
    origin = Origin.of(exchange.request.url)
    if row.source is MODEL_CALLS:
        name, attributes = _inference(row, exchange, origin.host if origin else "", with_text=with_text)
    elif row.source is TOOL_CALLS:
        name, attributes = _tool_execution(row, exchange, with_text=with_text)
    else:
        name, attributes = _http_request(row, with_text=with_text)
    server = {"server.address": origin.host, "server.port": origin.port} if origin else {}
    return SpanContent(name, attributes | server, _error_type(row))


def _inference(row: Row, exchange: Exchange, host: str, *, with_text: bool) -> tuple[str, Object]:
    operation = _operation(row["provider"], path_and_query(exchange.request.url)[0])
    by_host = next((name for ending, name in _PROVIDER_HOSTS.items() if host.endswith(ending)), None)
    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": by_host or _PROVIDER_NAMES.get(row["provider"], row["provider"]),
        "gen_ai.request.model": row["model"],
        "gen_ai.usage.input_tokens": row["input_tokens"],
        "gen_ai.usage.output_tokens": row["output_tokens"],
        "a2a.first_event": row["first_event"],
    }
    if with_text:
        messages = decode_model_request(exchange.request).messages[-_MOST_MESSAGES:]
        reply = decode_model_reply(exchange.request, exchange.reply) if exchange.reply else ModelReply()
        answer = _message(ModelMessage("assistant", reply.text, reply.tool_calls))
        answer["finish_reason"] = "error" if row["error"] else "tool_call" if reply.tool_calls else "stop"
        attributes["gen_ai.input.messages"] = _json([*map(_message, messages)]) if messages else None
        attributes["gen_ai.output.messages"] = _json([answer]) if answer["parts"] else None
    return f"{operation} {row['model'] or ''}".rstrip(), attributes


def _operation(provider: str, path: str) -> str:
    if "embed" in path.rpartition("/")[2].lower():
        return "embeddings"
    if provider == "gemini":
        return "generate_content"
    is_completion = path.endswith(("/completions", "/generate")) and not path.endswith("/chat/completions")
    return "text_completion" if is_completion else "chat"


def _message(message: ModelMessage) -> Object:
    if message.role == "tool":
        result = {"type": "tool_call_response", "id": message.tool_call_id, "response": message.text}
        return {"role": message.role, "parts": [result]}
    parts: list[Object] = [{"type": "text", "content": message.text}] if message.text else []
    parts += (
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    )
    return {"role": message.role, "parts": parts}


def _tool_execution(row: Row, exchange: Exchange, *, with_text: bool) -> tuple[str, Object]:
    request_id = get_in(row["request"], "id")
    attributes = {
        "mcp.method.name": CALL_TOOL,
        "mcp.protocol.version": header(exchange.request.headers, "mcp-protocol-version") or None,
        "jsonrpc.request.id": None if request_id is None else str(request_id),
        "rpc.response.status_code": _rpc_code(row),
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": row["tool"],
    }
    if with_text:
        result = None if row["error"] else get_in(row["response"], "result")
        attributes["gen_ai.tool.call.arguments"] = _json(row["arguments"])
        attributes["gen_ai.tool.call.result"] = None if result is None else _json(result)
    return f"{CALL_TOOL} {row['tool'] or ''}".rstrip(), attributes


def _http_request(row: Row, *, with_text: bool) -> tuple[str, Object]:
    is_known = row["method"] in _HTTP_METHODS
    return row["method"] if is_known else "HTTP", {
        "http.request.method": row["method"] if is_known else "_OTHER",
        "http.request.method_original": None if is_known else row["method"],
        "http.response.status_code": row["status"],
        "url.full": row["url"] if with_text else None,
    }


def _error_type(row: Row) -> str | None:
    """Return a code or a fixed word. The `error` field won't do, since a server's message may quote the prompt."""
    if (failure := captured_failure(row)) is None:
        return None
    if (row["status"] or 0) >= 400:
        return str(row["status"])
    if row.source is TOOL_CALLS and get_in(row["response"], "result", "isError") is True:
        return "tool_error"
    return _rpc_code(row) or (failure if failure == row.ending else "_OTHER")


def _rpc_code(row: Row) -> str | None:
    code = get_in(row["response"], "error", "code") if row["error"] else None
    return str(code) if isinstance(code, int) else None


def _json(value: Json) -> JsonText:
    return JsonText(jsontext.dump(_cut(value)))


def _cut(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _cut(member) for key, member in value.items()}
    if isinstance(value, list):
        return [*map(_cut, value)]
    return value[:LONGEST_TEXT] if isinstance(value, str) else value
