"""Serves the script in the wire format of each provider, whole or streamed as the agents ask for it."""

import json
import struct
import time
import zlib

from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from frameworks.servers.script import reply_to, structured_reply_to

_stored_conversations = {}


def _tools(declarations, schema_of):
    return {
        tool["name"]: {"description": tool.get("description"), "parameters": list(schema_of(tool)["properties"])}
        for tool in declarations
    }


def _sse(events, end=""):
    lines = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
    return StreamingResponse(iter([*lines, end]), media_type="text/event-stream")


async def chat_completions(request):
    body = await request.json()
    if "response_format" in body:
        reply = structured_reply_to(body["messages"], body["response_format"])
    else:
        tools = _tools([tool["function"] for tool in body["tools"]], lambda tool: tool["parameters"])
        reply = reply_to(body["messages"], tools)
    head = {"id": f"chatcmpl-{reply.id}", "created": int(time.time()), "model": body["model"]}
    usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
    usage["total_tokens"] = sum(usage.values())
    finish = {"index": 0, "finish_reason": "tool_calls" if reply.tool else "stop"}

    def message(content):
        if not reply.tool:
            return {"role": "assistant", "content": content}
        function = {"name": reply.tool, "arguments": content}
        call = {"index": 0, "id": f"call_{reply.id}", "type": "function", "function": function}
        return {"role": "assistant", "tool_calls": [call]}

    def delta(piece):
        return {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} if reply.tool else {"content": piece}

    if not body.get("stream"):
        choice = finish | {"message": message(reply.content)}
        return JSONResponse(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
    choices = [{"index": 0, "delta": part} for part in (message(""), *map(delta, reply.pieces))]
    chunks = [
        *({"choices": [choice]} for choice in (*choices, finish | {"delta": {}})),
        {"choices": [], "usage": usage},
    ]
    return _sse([head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks], end="data: [DONE]\n\n")


async def responses(request):
    body = await request.json()
    conversation = [*_stored_conversations.get(body.get("previous_response_id"), ()), body["input"]]
    reply = reply_to(conversation, _tools(body["tools"], lambda tool: tool["parameters"]))
    _stored_conversations[f"resp_{reply.id}"] = conversation
    if reply.tool:
        item = {"type": "function_call", "id": f"fc_{reply.id}", "call_id": f"call_{reply.id}", "name": reply.tool}
        empty, full, delta = {"arguments": ""}, {"arguments": reply.content}, "function_call_arguments"
    else:
        item = {"type": "message", "id": f"msg_{reply.id}", "role": "assistant"}
        text = {"type": "output_text", "text": reply.text, "annotations": []}
        empty, full, delta = {"content": []}, {"content": [text]}, "output_text"
    done = item | full | {"status": "completed"}
    usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    usage["total_tokens"] = sum(usage.values())
    head = {"id": f"resp_{reply.id}", "object": "response", "created_at": int(time.time()), "model": body["model"]}
    whole = head | {"status": "completed", "output": [done], "usage": usage}
    if not body.get("stream"):
        return JSONResponse(whole)
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | empty},
        *({"type": f"response.{delta}.delta", **place, "delta": piece} for piece in reply.pieces),
        {"type": "response.output_item.done", "output_index": 0, "item": done},
        {"type": "response.completed", "response": whole},
    ]
    return _sse([event | {"sequence_number": number} for number, event in enumerate(events)])


async def anthropic_stream(request):
    body = await request.json()
    reply = reply_to(body["messages"], _tools(body["tools"], lambda tool: tool["input_schema"]))
    if reply.tool:
        block = {"type": "tool_use", "id": f"toolu_{reply.id}", "name": reply.tool, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in reply.pieces]
    else:
        block = {"type": "text", "text": ""}
        deltas = [{"type": "text_delta", "text": piece} for piece in reply.pieces]
    message = {"id": f"msg_{reply.id}", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    events = [
        {"type": "message_start", "message": message | {"usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if reply.tool else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    return _sse(events)


async def gemini(request):
    body = await request.json()
    declarations = [declaration for tool in body["tools"] for declaration in tool["functionDeclarations"]]
    tools = _tools(declarations, lambda tool: tool.get("parameters") or tool["parameters_json_schema"])
    reply = reply_to(body["contents"], tools)
    part = {"functionCall": {"name": reply.tool, "args": reply.arguments}} if reply.tool else {"text": reply.text}
    usage = {"promptTokenCount": reply.input_tokens, "candidatesTokenCount": reply.output_tokens}
    usage["totalTokenCount"] = sum(usage.values())
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    head = {"responseId": reply.id, "modelVersion": request.path_params["model"]}
    return JSONResponse(head | {"candidates": [candidate], "usageMetadata": usage})


async def bedrock_stream(request):
    body = await request.json()
    tools = _tools([tool["toolSpec"] for tool in body["toolConfig"]["tools"]], lambda tool: tool["inputSchema"]["json"])
    reply = reply_to(body["messages"], tools)
    block = {"contentBlockIndex": 0}
    start = {"toolUse": {"toolUseId": f"tooluse_{reply.id}", "name": reply.tool}}
    deltas = [{"toolUse": {"input": piece}} if reply.tool else {"text": piece} for piece in reply.pieces]
    usage = {"inputTokens": reply.input_tokens, "outputTokens": reply.output_tokens}
    usage["totalTokens"] = sum(usage.values())
    events = [
        ("messageStart", {"role": "assistant"}),
        *([("contentBlockStart", block | {"start": start})] if reply.tool else []),
        *(("contentBlockDelta", block | {"delta": delta}) for delta in deltas),
        ("contentBlockStop", block),
        ("messageStop", {"stopReason": "tool_use" if reply.tool else "end_turn"}),
        ("metadata", {"usage": usage, "metrics": {"latencyMs": 1}}),
    ]
    return StreamingResponse((_aws_event(*event) for event in events), media_type="application/vnd.amazon.eventstream")


def _aws_event(kind, document):
    """Written apart from a2atap's own encoder, so that a mistake in that one can't cancel out."""
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    payload = json.dumps(document).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


_ENDPOINTS = {
    "/v1/chat/completions": chat_completions,
    "/v1/responses": responses,
    "/v1/messages": anthropic_stream,
    "/v1beta/models/{model}:generateContent": gemini,
    "/model/{model}/converse-stream": bedrock_stream,
}
application = Starlette(routes=[Route(path, endpoint, methods=["POST"]) for path, endpoint in _ENDPOINTS.items()])
