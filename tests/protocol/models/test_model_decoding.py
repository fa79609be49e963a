"""What servers other than the providers' own send, and input of any shape."""

import base64
import json
from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from a2atap.model.traffic import RecordedResponse, Request
from a2atap.protocol.models.deltas import text_deltas
from a2atap.protocol.models.framing import framer_for_model
from a2atap.protocol.models.registry import decode_model_reply, decode_model_request
from a2atap.util.values import members
from support.captured.models import AWS, JSON, SSE, Answer, aws_message, dump, render, sse
from support.damage import edited

CHAT, INVOKE = "/v1/chat/completions", "/model/m/invoke-with-response-stream"
PATHS = [CHAT, INVOKE, "/v1/responses", "/v1/messages", "/api/chat", "/api/generate", "/model/m/converse"]
PATHS += ["/model/m/converse-stream", "/v1/models/m:generateContent", "/v1/models/m:streamGenerateContent?alt=sse"]


def decoded(path, content_type, chunks, status=200):
    request, headers = Request("POST", f"http://h{path}"), (("Content-Type", content_type),)
    framer = framer_for_model(request, headers)
    frames = framer.feed(b"".join(chunks), 0) + framer.close()
    return decode_model_reply(request, RecordedResponse(0, status, headers, frames))


def tool_piece(index, id=None, **function):
    return {"choices": [{"delta": {"tool_calls": [{"index": index, "id": id, "function": function}]}}]}


@pytest.mark.parametrize(
    "events",
    [
        pytest.param(
            [
                *(tool_piece(0, "a", name="f", arguments='{"x"'), tool_piece(1, "b", name="g")),
                *(tool_piece(0, arguments=":1}"), tool_piece(1, arguments="{broken")),
            ],
            id="interleaved",
        ),
        pytest.param(
            [tool_piece(0, "a", name="f", arguments='{"x":1}'), tool_piece(0, "b", name="g", arguments="{broken")],
            id="one index for all",
        ),
        pytest.param(
            [
                *(tool_piece(0, "a", name="f", arguments='{"x"'), tool_piece(0, "a", name="f", arguments=":1}")),
                tool_piece(1, "b", name="g", arguments="{broken"),
            ],
            id="the name in every event",
        ),
    ],
)
def test_streamed_tool_calls_are_put_together(events):
    calls = decoded(CHAT, SSE, sse(events)).tool_calls
    assert [*map(astuple, calls)] == [("a", "f", {"x": 1}), ("b", "g", "{broken")]


def test_usage_in_every_event_is_a_total_so_far():
    counts = [(9, 1), (9, 2), (0, 3)]
    reply = decoded(CHAT, SSE, sse({"usage": {"prompt_tokens": a, "completion_tokens": b}} for a, b in counts))
    assert (reply.input_tokens, reply.output_tokens) == (9, 3)


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": -1, "completion_tokens": True}, {"prompt_tokens": 2**70}])
def test_usage_that_is_missing_or_absurd_is_unknown_and_not_zero(usage):
    reply = decoded(CHAT, JSON, [dump({"choices": [], "usage": usage})])
    assert (reply.input_tokens, reply.output_tokens) == (None, None)


def test_only_the_first_choice_is_the_reply():
    events = [{"choices": [{"index": index, "delta": {"content": text}}]} for index, text in [(1, "no"), (0, "yes")]]
    assert decoded(CHAT, SSE, sse(events)).text == "yes"


@pytest.mark.parametrize("path", ["/v1/responses", "/v1/messages"])
def test_a_stream_that_stops_early_gives_what_it_had(path):
    content_type, chunks = render(Answer("Lisbon", [("c1", "book", {"nights": 2})]), path, {"stream": True})
    reply = decoded(path, content_type, chunks[:-2])
    assert (reply.text, [*map(astuple, reply.tool_calls)]) == ("Lisbon", [("c1", "book", {"nights": 2})])


@pytest.mark.parametrize(
    "event",
    [
        lambda text: {"contentBlockDelta": {"delta": {"text": text}, "contentBlockIndex": 0}},
        lambda text: {"choices": [{"index": 0, "delta": {"content": text}}]},
        lambda text: {"generation": text},
        lambda text: {"outputs": [{"text": text}]},
    ],
    ids=["nova", "openai", "llama", "mistral"],
)
def test_bedrock_streams_the_formats_of_other_makers(event):
    chunks = [aws_message("chunk", {"bytes": base64.b64encode(dump(event(text))).decode()}) for text in ("Lis", "bon")]
    reply = decoded(INVOKE, AWS, chunks)
    pieces = [holder[key] for document in reply.documents for _, holder, key in text_deltas(None, document)]
    assert (reply.text, pieces) == ("Lisbon", ["Lis", "bon"])


@pytest.mark.parametrize(
    ("path", "status", "body", "error"),
    [
        (CHAT, 400, {"object": "error", "message": "too long"}, "too long"),
        (CHAT, 502, "<html>", "HTTP 502"),
        (CHAT, 200, {"error": None, "message": "fine"}, None),
        ("/v1/models/m:streamGenerateContent", 429, [{"error": {"code": 429, "message": "quota"}}], "quota"),
        (PATHS[-2], 200, {"promptFeedback": {"blockReason": "SAFETY"}}, "the prompt was blocked: SAFETY"),
    ],
)
def test_errors(path, status, body, error):
    assert decoded(path, JSON, [dump(body)], status).error == error


def test_the_text_of_a_request_is_its_last_user_or_tool_message():
    messages = [{"role": role, "content": f"from {role}"} for role in ("user", "tool", "assistant", "system")]
    assert (
        decode_model_request(Request("POST", f"http://h{CHAT}", (), dump({"messages": messages}))).text == "from tool"
    )


ANSWER = Answer("Lisbon", [("c1", "book", {"nights": 2})], "Hmm")
REPLIES = [
    document
    for path in PATHS
    for stream in (False, True)
    for document in decoded(path, *render(ANSWER, path, {"stream": stream})).documents
]
KEYS = sorted({key for _, key, _ in members(REPLIES) if isinstance(key, str)})
any_json = st.recursive(
    st.sampled_from([None, True, 0, 1, 2**70, 0.5, "", "text", "{", "\ud800", "tool_use", "function_call", "message"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=5,
)
BLOCKS = [
    {"type": "tool_use", "input": {}, "toolUse": {"name": "f"}, "functionCall": {"name": "f"}, "text": "x"},
    {"type": "tool_result", "content": [], "toolResult": {"content": [{"json": 1}]}, "functionResponse": {"id": "a"}},
    {"type": "function_call_output", "output": "x"},
]
TURNS = [{"role": "user", "content": BLOCKS, "parts": BLOCKS, "tool_calls": [{"function": {"arguments": "{}"}}]}]
ANY_REQUEST = {"model": "m", "system": "x", "prompt": "x", "messages": TURNS, "contents": TURNS, "input": BLOCKS}


@settings(max_examples=200)
@given(st.sampled_from([*REPLIES, *[ANY_REQUEST] * 30]).flatmap(lambda each: edited(each, any_json)) | any_json)
def test_no_document_makes_a_decoder_raise(document):
    body = json.dumps(document).encode()
    for path in PATHS:
        assert isinstance(decode_model_request(Request("POST", f"http://h{path}", (), body)).text, str)
        assert isinstance(decoded(path, JSON, [body]).text, str)
    assert all(isinstance(holder[key], str) for _, holder, key in text_deltas(None, document))
