"""Passes captured calls through redaction in this process, and writes each provider's stream."""

import base64
import json

from a2atap.model.traffic import CallKind, EndReason, Frame, Request
from a2atap.protocol.models import aws_event_stream
from a2atap.protocol.models.registry import decode_model_reply
from a2atap.redaction.capture import Capture
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules

KEY = "sk-test-4be1907cd2a35f68"
JSON = (("content-type", "application/json"),)
FORM = (("content-type", "application/x-www-form-urlencoded"),)
SSE = (("content-type", "text/event-stream"),)
AWS_EVENTS = (("content-type", "application/vnd.amazon.eventstream"),)


def new_redactor(*rules, secrets=()):
    return Redactor(RedactionRules.parse(rules), None, secrets)


def as_body(body):
    return body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()


def post(body=b"", headers=JSON, url="http://api/v1/thing"):
    return Request("POST", url, tuple(headers), as_body(body))


def capture(redactor, request, chunks=(), headers=JSON, *, status=200, kind=CallKind.HTTP, pause=0.0):
    """Returns the exchange as it would be stored. With a `pause`, each deadline passes before the next chunk."""
    call = Capture(redactor, "api", 0, request, (), kind)
    call.head(0, status, tuple(headers))
    frames = call.exchange.reply.frames
    for index, chunk in enumerate(chunks):
        frames += call.data(Frame(1 + index * pause, as_body(chunk)))
        if pause and call.deadline:
            frames += call.flush()
    frames += call.end(1, EndReason.OK, None)
    return call.exchange


def reply_body(exchange):
    return b"".join(frame.data for frame in exchange.reply.frames)


def model_reply(exchange):
    return decode_model_reply(exchange.request, exchange.reply)


def sse_events(documents):
    return [f"data: {json.dumps(each)}\n\n".encode() for each in documents]


def _aws_events(kind, payloads):
    headers = {":event-type": kind, ":message-type": "event"}
    return [aws_event_stream.from_json(as_body({"headers": headers, "payload": each})) for each in payloads]


def _anthropic(piece):
    return {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": piece}}


def _gemini(piece):
    return {"candidates": [{"content": {"role": "model", "parts": [{"text": piece}]}}]}


MODEL_STREAMS = {
    "http://m/v1/chat/completions": lambda pieces: (
        sse_events({"choices": [{"index": 0, "delta": {"content": each}}]} for each in pieces),
        SSE,
    ),
    "http://m/v1/responses": lambda pieces: (
        sse_events({"type": "response.output_text.delta", "output_index": 0, "delta": each} for each in pieces),
        SSE,
    ),
    "http://m/v1/messages": lambda pieces: (sse_events(map(_anthropic, pieces)), SSE),
    "http://m/v1beta/models/g:streamGenerateContent?alt=sse": lambda pieces: (sse_events(map(_gemini, pieces)), SSE),
    "http://m/v1beta/models/g:streamGenerateContent": lambda pieces: (
        [("," if index else "[") + json.dumps(_gemini(each)) for index, each in enumerate(pieces)] + ["]"],
        JSON,
    ),
    "http://ollama/api/chat": lambda pieces: (
        [json.dumps({"message": {"role": "assistant", "content": each}}) + "\n" for each in pieces],
        (("content-type", "application/x-ndjson"),),
    ),
    "http://m/model/b/converse-stream": lambda pieces: (
        _aws_events("contentBlockDelta", [{"contentBlockIndex": 0, "delta": {"text": each}} for each in pieces]),
        AWS_EVENTS,
    ),
    "http://m/model/b/invoke-with-response-stream": lambda pieces: (
        _aws_events("chunk", [{"bytes": base64.b64encode(as_body(_anthropic(each))).decode()} for each in pieces]),
        AWS_EVENTS,
    ),
}
"""By URL, a function from the pieces of a text to the chunks and the headers of the reply that streams them."""
