"""A scripted model on loopback, which speaks the API of every provider, whole and streamed.

    with model_server(lambda path, body: Answer("Hello")) as server:
        OpenAI(base_url=f"{server.url}/v1", api_key="any")

It shares no code with a2atap's decoders, which it is there to check.
"""

import base64
import contextlib
import json
import struct
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zlib import crc32

JSON, SSE, NDJSON = "application/json", "text/event-stream", "application/x-ndjson"
AWS = "application/vnd.amazon.eventstream"


@dataclass
class Answer:
    text: str = ""
    tools: list = field(default_factory=list)
    """The id, the name and the arguments of each tool call."""
    thinking: str = ""
    input_tokens: int = 40
    """These include the cached ones, as `output_tokens` include those of reasoning."""
    output_tokens: int = 7
    cached_tokens: int = 10
    reasoning_tokens: int = 2
    fails_with: str | None = None
    """A stream ends with this error, in place of its last event."""
    id: str = "1"


@dataclass
class Served:
    path: str
    headers: tuple
    body: bytes
    status: int
    reply_headers: tuple
    chunks: list


def pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def dump(document):
    return json.dumps(document, ensure_ascii=False).encode()


def sse(events, named=False):
    return [
        (b"event: %s\n" % each["type"].encode() if named else b"") + b"data: %s\n\n" % dump(each) for each in events
    ]


def aws_message(name, payload, kind="event"):
    fields = {f":{kind}-type": name, ":content-type": JSON, ":message-type": kind}
    head = b"".join(
        struct.pack(f">B{len(k)}sBH", len(k), k.encode(), 7, len(v)) + v.encode() for k, v in fields.items()
    )
    body = dump(payload | {"p": "abcdefg"})  # Bedrock pads each event
    message = struct.pack(">II", len(head) + len(body) + 16, len(head))
    message += struct.pack(">I", crc32(message)) + head + body
    return message + struct.pack(">I", crc32(message))


def openai_chat(answer, stream):
    usage = {
        "prompt_tokens": answer.input_tokens,
        "completion_tokens": answer.output_tokens,
        "total_tokens": answer.input_tokens + answer.output_tokens,
        "prompt_tokens_details": {"cached_tokens": answer.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": answer.reasoning_tokens},
    }
    head, finish = (
        {"id": f"chatcmpl-{answer.id}", "created": 1, "model": "tiny-1"},
        "tool_calls" if answer.tools else "stop",
    )
    calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for id, name, arguments in answer.tools
    ]
    if not stream:
        message = {"role": "assistant", "content": answer.text or None, "tool_calls": calls or None}
        choice = {"index": 0, "finish_reason": finish, "message": message}
        return JSON, [dump(head | {"object": "chat.completion", "choices": [choice], "usage": usage})]
    deltas = [{"role": "assistant"}, *({"reasoning_content": piece} for piece in pieces(answer.thinking))]
    deltas += [{"content": piece} for piece in pieces(answer.text)]
    for index, call in enumerate(calls):
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
        for piece in pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    head["object"] = "chat.completion.chunk"
    events = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    if answer.fails_with:
        return SSE, sse([*events, {"error": {"message": answer.fails_with, "type": "server_error"}}])
    events.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    return SSE, [*sse([*events, head | {"choices": [], "usage": usage}]), b"data: [DONE]\n\n"]


def openai_responses(answer, stream):
    usage = {
        "input_tokens": answer.input_tokens,
        "output_tokens": answer.output_tokens,
        "total_tokens": answer.input_tokens + answer.output_tokens,
        "input_tokens_details": {"cached_tokens": answer.cached_tokens, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": answer.reasoning_tokens},
    }
    part = {"type": "output_text", "text": answer.text, "annotations": []}
    message = {
        "type": "message",
        "id": f"msg_{answer.id}",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }
    calls = [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": json.dumps(arguments)}
        for id, name, arguments in answer.tools
    ]
    started = {
        "id": f"resp_{answer.id}",
        "object": "response",
        "created_at": 1,
        "model": "tiny-1",
        "status": "in_progress",
    }
    started |= {"output": [], "parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "error": None}
    done = started | {"status": "completed", "output": [message, *calls], "usage": usage}
    if not stream:
        return JSON, [dump(done)]
    place = {"item_id": f"msg_{answer.id}", "output_index": 0, "content_index": 0}
    events = [
        ("created", {"response": started}),
        ("output_item.added", {"output_index": 0, "item": message | {"content": []}}),
        ("content_part.added", place | {"part": part | {"text": ""}}),
        *(("output_text.delta", place | {"delta": piece, "logprobs": []}) for piece in pieces(answer.text)),
        ("output_text.done", place | {"text": answer.text, "logprobs": []}),
        ("output_item.done", {"output_index": 0, "item": message}),
    ]
    for index, call in enumerate(calls, 1):
        place = {"item_id": call["id"], "output_index": index}
        events.append(("output_item.added", {"output_index": index, "item": call | {"arguments": ""}}))
        events += [("function_call_arguments.delta", place | {"delta": piece}) for piece in pieces(call["arguments"])]
        events.append(("output_item.done", {"output_index": index, "item": call}))
    failed = started | {"status": "failed", "error": {"code": "server_error", "message": answer.fails_with}}
    events.append(("failed", {"response": failed}) if answer.fails_with else ("completed", {"response": done}))
    numbered = [{"type": f"response.{name}", "sequence_number": n} | event for n, (name, event) in enumerate(events)]
    return SSE, sse(numbered, named=True)


def anthropic_documents(answer, stream):
    usage = {"input_tokens": answer.input_tokens - answer.cached_tokens, "output_tokens": answer.output_tokens}
    written = answer.cached_tokens // 3
    usage |= {"cache_read_input_tokens": answer.cached_tokens - written, "cache_creation_input_tokens": written}
    blocks = [{"type": "thinking", "thinking": answer.thinking, "signature": "c2ln"}] if answer.thinking else []
    blocks += [{"type": "text", "text": answer.text}] if answer.text else []
    blocks += [{"type": "tool_use", "id": id, "name": name, "input": input} for id, name, input in answer.tools]
    message = {"id": f"msg_{answer.id}", "type": "message", "role": "assistant", "model": "tiny-1"}
    stop = {"stop_reason": "tool_use" if answer.tools else "end_turn", "stop_sequence": None}
    if not stream:
        return [message | stop | {"content": blocks, "usage": usage}]
    events = [{"type": "message_start", "message": message | {"content": [], "usage": usage | {"output_tokens": 1}}}]
    for index, block in enumerate(blocks):
        if (key := block["type"]) == "tool_use":
            empty, whole, kind, key = {"input": {}}, json.dumps(block["input"]), "input_json_delta", "partial_json"
        else:
            empty, whole, kind = {key: ""}, block[key], f"{key}_delta"
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        for piece in pieces(whole):
            events.append({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}})
        events.append({"type": "content_block_stop", "index": index})
    if answer.fails_with:
        return [*events, {"type": "error", "error": {"type": "overloaded_error", "message": answer.fails_with}}]
    totals = {key: usage[key] for key in ("input_tokens", "output_tokens")}
    return [*events, {"type": "message_delta", "delta": stop, "usage": totals}, {"type": "message_stop"}]


def anthropic(answer, stream):
    documents = anthropic_documents(answer, stream)
    return (SSE, sse(documents, named=True)) if stream else (JSON, [dump(documents[0])])


def bedrock_invoke(answer, stream):
    documents = anthropic_documents(answer, stream)
    if not stream:
        return JSON, [dump(documents[0])]
    messages = [aws_message("chunk", {"bytes": base64.b64encode(dump(each)).decode()}) for each in documents]
    if answer.fails_with:
        messages[-1] = aws_message("modelStreamErrorException", {"message": answer.fails_with}, "exception")
    return AWS, messages


def bedrock_converse(answer, stream):
    usage = {"inputTokens": answer.input_tokens - answer.cached_tokens, "outputTokens": answer.output_tokens}
    usage |= {"cacheReadInputTokens": answer.cached_tokens, "totalTokens": answer.input_tokens + answer.output_tokens}
    last = {"usage": usage, "metrics": {"latencyMs": 1}}
    stop = {"stopReason": "tool_use" if answer.tools else "end_turn"}
    uses = [{"toolUseId": id, "name": name, "input": input} for id, name, input in answer.tools]
    if not stream:
        content = [{"text": answer.text}, *({"toolUse": use} for use in uses)]
        return JSON, [dump({"output": {"message": {"role": "assistant", "content": content}}} | stop | last)]
    events = [("messageStart", {"role": "assistant"})]
    thoughts = [{"reasoningContent": {"text": piece}} for piece in pieces(answer.thinking)]
    blocks = [(None, thoughts), (None, [{"text": piece} for piece in pieces(answer.text)])]
    for use in uses:
        blocks.append((use, [{"toolUse": {"input": piece}} for piece in pieces(json.dumps(use.pop("input")))]))
    for index, (use, deltas) in enumerate(block for block in blocks if block[1]):
        place = {"contentBlockIndex": index}
        events += [("contentBlockStart", place | {"start": {"toolUse": use}})] if use else []
        events += [*(("contentBlockDelta", place | {"delta": delta}) for delta in deltas), ("contentBlockStop", place)]
    failure = [("modelStreamErrorException", {"message": answer.fails_with}, "exception")]
    events += failure if answer.fails_with else [("messageStop", stop), ("metadata", last)]
    return AWS, [aws_message(*event) for event in events]


def gemini(answer, stream, as_array=False):
    def response(parts, generated, **more):
        usage = {"promptTokenCount": answer.input_tokens, "cachedContentTokenCount": answer.cached_tokens}
        usage |= {"candidatesTokenCount": generated, "thoughtsTokenCount": answer.reasoning_tokens}
        usage["totalTokenCount"] = answer.input_tokens + answer.reasoning_tokens + generated
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}], "usageMetadata": usage}

    cut = pieces if stream else lambda text: [text] if text else []
    parts = [{"text": piece, "thought": True} for piece in cut(answer.thinking)]
    parts += [{"text": piece} for piece in cut(answer.text)]
    parts += [{"functionCall": {"id": id, "name": name, "args": args}} for id, name, args in answer.tools]
    last = response(
        parts[-1:] if stream else parts, answer.output_tokens - answer.reasoning_tokens, finishReason="STOP"
    )
    if not stream:
        return JSON, [dump(last)]
    failure = {"error": {"code": 500, "message": answer.fails_with, "status": "INTERNAL"}}
    events = [*(response([part], 1) for part in parts[:-1]), failure if answer.fails_with else last]
    if as_array:
        items = [json.dumps(event, indent=2).encode() for event in events]
        return JSON, [b"[" + items[0] + b"\n", *(b",\r\n" + item + b"\n" for item in items[1:]), b"]"]
    return SSE, [b"data: %s\r\n\r\n" % dump(event) for event in events]


def ollama(answer, stream, is_chat=True):
    def line(content="", thinking="", **more):
        message = {"role": "assistant", "content": content, "thinking": thinking} | more
        said = {"message": message} if is_chat else {"response": content, "thinking": thinking}
        return {"model": "tiny-1", "created_at": "2026-01-01T00:00:00Z", **said, "done": False}

    calls = [{"function": {"name": name, "arguments": arguments}} for _, name, arguments in answer.tools]
    done = {"done": True, "prompt_eval_count": answer.input_tokens, "eval_count": answer.output_tokens}
    if not stream:
        return JSON, [dump(line(answer.text, answer.thinking, tool_calls=calls) | done)]
    lines = [*(line(thinking=piece) for piece in pieces(answer.thinking)), *map(line, pieces(answer.text))]
    lines += [line(tool_calls=[call]) for call in calls]
    lines.append({"error": answer.fails_with} if answer.fails_with else line() | done)
    return NDJSON, [dump(each) + b"\n" for each in lines]


def render(answer, target, body):
    """The content type and the chunks of an answer, in the API that the path calls."""
    path, stream = target.partition("?")[0], body.get("stream")
    if "enerateContent" in path:
        return gemini(answer, ":stream" in path, as_array="alt=sse" not in target)
    if path.endswith(("/api/chat", "/api/generate")):
        return ollama(answer, stream is not False, path.endswith("chat"))
    if "/model/" in path:
        return (bedrock_converse if "/converse" in path else bedrock_invoke)(answer, path.endswith("-stream"))
    apis = {"completions": openai_chat, "responses": openai_responses}
    return apis.get(path.rpartition("/")[2], anthropic)(answer, stream)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        document = json.loads(body or "{}")
        answer = self.server.script(self.path, document)
        if isinstance(answer, Answer):
            content_type, chunks = render(answer, self.path, document)
            answer = 200, (("Content-Type", content_type),), chunks
        status, headers, chunks = answer
        self.server.served.append(Served(self.path, tuple(self.headers.items()), body, status, headers, chunks))
        self.send_response(status)
        is_whole = len(chunks) == 1
        framing = ("Content-Length", len(chunks[0])) if is_whole else ("Transfer-Encoding", "chunked")
        for name, value in (*headers, framing, ("Connection", "close")):
            self.send_header(name, value)
        with contextlib.suppress(OSError):
            self.end_headers()
            for chunk in chunks if is_whole else [b"%x\r\n%s\r\n" % (len(each), each) for each in [*chunks, b""]]:
                self.wfile.write(chunk)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def model_server(script=lambda path, body: Answer("Hello"), port=0):
    """`script` returns an Answer, or a status, headers and chunks. The server has `url`, `script` and `served`."""
    with ThreadingHTTPServer(("127.0.0.1", port), _Handler) as server:
        server.script, server.served, server.url = script, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
