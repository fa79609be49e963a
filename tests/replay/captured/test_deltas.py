"""An id that a model repeats is rewritten in every provider's stream, however the events cut it."""

import uuid

import pytest

from a2atap.model.traffic import CallKind, RecordedResponse, Request
from a2atap.protocol.models.framing import framer_for_model
from a2atap.protocol.models.registry import decode_model_reply
from support.captured.models import Answer, render
from support.captured.replay import JSON, Agent, call, user
from support.traffic import encode

RECORDED, LIVE = "0b6f1c1e-52a7-4d0c-9d53-7a1e44c0b2f9", str(uuid.uuid4())


def framed(request, headers, data):
    framer = framer_for_model(request, headers)
    return RecordedResponse(0, 200, headers, framer.feed(data, 0) + framer.close())


@pytest.mark.parametrize(
    "target",
    [
        "/v1/chat/completions",
        "/v1/responses",
        "/v1/messages",
        "/v1beta/models/tiny:streamGenerateContent",
        "/v1beta/models/tiny:streamGenerateContent?alt=sse",
        "/model/tiny/converse-stream",
        "/model/tiny/invoke-with-response-stream",
        "/api/chat",
    ],
)
def test_the_client_reads_its_own_id(target):
    def request(id_):
        body = {"model": "tiny", "max_tokens": 9, "stream": True, "messages": [user(f"context_id: {id_}")]}
        return Request("POST", f"http://model{target}", JSON, encode(body))

    answer = Answer(f"Still in\n{RECORDED}.", [("call_1", "ask", {"context_id": RECORDED})])
    content_type, chunks = render(answer, target, {"stream": True})
    headers, exchange = (("Content-Type", content_type),), call(request(RECORDED), b"", kind=CallKind.MODEL)
    exchange.reply = framed(exchange.request, headers, b"".join(chunks))

    sent = Agent(exchange).fetch(request(LIVE), CallKind.MODEL)
    reply = decode_model_reply(exchange.request, framed(exchange.request, headers, sent))
    assert (reply.text, reply.tool_calls[0].arguments) == (f"Still in\n{LIVE}.", {"context_id": LIVE})
