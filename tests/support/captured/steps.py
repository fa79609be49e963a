"""Model, MCP and other HTTP calls, as steps to record in this process."""

import time

from a2atap.model.traffic import CallKind, Request
from support.traffic import SSE, Step, encode, result, rpc

ALL = (CallKind.MODEL, CallKind.MCP, CallKind.HTTP)
CHAT = "/v1/chat/completions"


def prompt(text, **more):
    return {"model": "tiny-1", "messages": [{"role": "user", "content": text}], **more}


def usage(tokens):
    return {"usage": {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}} if tokens else {}


def chat(said="hi", answer="hello", tokens=(40, 7), headers=(), **message):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": answer, **message}}
    return Step(prompt(said), [encode({"choices": [choice], **usage(tokens)})], path=CHAT, headers=dict(headers))


def event(data):
    return b"data: %s\n\n" % encode(data)


def deltas(*pieces):
    return [event({"choices": [{"index": 0, "delta": {"content": piece}}]}) for piece in pieces]


def chat_stream(chunks, said="hi"):
    return Step(prompt(said, stream=True), chunks, SSE, path=CHAT, headers={})


def tool_request(name="rate", rpc_id=1, **arguments):
    return rpc("tools/call", {"name": name, "arguments": arguments}, rpc_id)


def tool_result(text, rpc_id=1, **more):
    return result({"content": [{"type": "text", "text": text}], **more}, rpc_id)


def mcp(request, chunks, path="/mcp", **more):
    return Step(request, chunks, path=path, headers={}, **more)


def download(body, content_type="application/octet-stream", **more):
    return Step(None, [body], {"Content-Type": content_type}, path="/file", headers={}, **more)


def ask(session, kind, step, client=None):
    """Like `Session.ask`, for a call to a server that is named after the call's kind."""
    headers = tuple(step.request_headers.items())
    request = Request(step.method, f"http://{kind}.test:81{step.path}", headers, step.request_bytes)
    call_writer = session.recorder.begin(f"{kind}.test:81", time.time(), request, (), client, CallKind(kind))
    if step.status:
        call_writer.head(step.status, tuple(step.reply_headers.items()))
    return call_writer


def play(session, kind, *steps, client=None):
    for step in steps:
        session.finish(ask(session, kind, step, client), step)
