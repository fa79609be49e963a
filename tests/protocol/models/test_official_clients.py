"""Checks the decoders against what each provider's own client sends, and understands of the same bytes."""

import json
import uuid
from collections import defaultdict
from dataclasses import astuple, replace

import pytest

from a2atap.model.traffic import RecordedResponse, Request
from a2atap.protocol.models.deltas import text_deltas
from a2atap.protocol.models.framing import framer_for_model, to_wire
from a2atap.protocol.models.registry import (
    decode_model_reply,
    decode_model_request,
    documents_in,
    miss_response,
    provider_for,
)
from support.captured import model_clients as clients
from support.captured.model_clients import CLIENTS
from support.captured.models import Answer, model_server

KEY, QUESTION = "sk-test-4be1907cd2a35f68", "Wie viel kostet es?"
ANSWER = Answer(
    'Zwölf € für {"das"} Hotel,\nbitte.',
    [("call_1", "book", {"city": "Lisboa", "nights": [1, 2]}), ("call_2", "pay", {})],
    thinking="Let me add that up.",
)

each_client = pytest.mark.parametrize("client", CLIENTS)
whole_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def shared_server():
    with model_server() as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.script, shared_server.served = lambda *_: ANSWER, []
    return shared_server


def seen(server):
    """The one call that the server got, as the tap would frame it if it came a few bytes at a time."""
    [call] = server.served
    request = Request("POST" if call.body else "GET", server.url + call.path, call.headers, call.body)
    framer, sent = framer_for_model(request, call.reply_headers), b"".join(call.chunks)
    frames = [frame for start in range(0, len(sent), 7) for frame in framer.feed(sent[start : start + 7], 0)]
    return request, RecordedResponse(0, call.status, call.reply_headers, frames + framer.close())


@each_client
@whole_and_streamed
def test_a_reply_decodes_to_what_the_client_understood(server, client, stream):
    understood = CLIENTS[client](server.url, KEY, QUESTION, stream)
    request, stored = seen(server)
    reply = decode_model_reply(request, stored)
    assert (reply.text, [*map(astuple, reply.tool_calls)], reply.input_tokens, reply.output_tokens) == understood
    assert (reply.text, reply.input_tokens, reply.output_tokens, reply.error) == (ANSWER.text, 40, 7, None)
    assert len(reply.tool_calls) == (0 if client == "ollama generate" else 2)
    on_the_wire = [to_wire(request, stored.headers, frame) for frame in stored.frames]
    assert b"".join(on_the_wire) == b"".join(server.served[0].chunks)
    assert len([frame for frame in stored.frames if frame.data.strip()]) == len(server.served[0].chunks)


@each_client
@whole_and_streamed
def test_every_client_s_conversation_has_the_same_normal_form(server, client, stream):
    CLIENTS[client](server.url, KEY, QUESTION, stream)
    request, _ = seen(server)
    decoded = decode_model_request(request)
    assert provider_for(request).name == decoded.provider == client.split()[0]
    assert (decoded.model, decoded.text, decoded.is_stream) == (clients.MODEL, QUESTION, stream)
    call_id = None if client == "ollama chat" else clients.EARLIER_CALL[0]
    result = f'{{"output":"{clients.EARLIER_RESULT}"}}' if decoded.provider == "gemini" else clients.EARLIER_RESULT
    history = [
        ("user", clients.FIRST_QUESTION, (), None),
        ("assistant", "", ((call_id, *clients.EARLIER_CALL[1:]),), None),
        ("tool", result, (), call_id),
    ]
    assert [astuple(message) for message in decoded.messages] == [
        ("system", clients.SYSTEM, (), None),
        *([] if client == "ollama generate" else history),
        ("user", QUESTION, (), None),
    ]


@each_client
def test_the_deltas_of_a_stream_join_up_to_each_running_text(server, client):
    CLIENTS[client](server.url, KEY, QUESTION, True)
    request, stored = seen(server)
    texts = defaultdict(str)
    for document in (document for frame in stored.frames for document in documents_in(frame)):
        for channel, holder, key in text_deltas(request, document):
            texts[channel] += holder[key]
    expected = [ANSWER.text, *([] if client == "openai responses" else [ANSWER.thinking])]
    if not client.startswith(("gemini", "ollama")):  # which send a tool call in one piece
        expected += [json.dumps(arguments) for *_, arguments in ANSWER.tools]
    assert sorted(texts.values()) == sorted(expected)


@each_client
def test_an_error_in_the_middle_of_a_stream_is_decoded(server, client):
    server.script = lambda *_: replace(ANSWER, fails_with="The model is overloaded")
    with pytest.raises(Exception, match="The model is overloaded"):
        CLIENTS[client](server.url, KEY, QUESTION, True)
    reply = decode_model_reply(*seen(server))
    assert (reply.error, reply.text) == ("The model is overloaded", ANSWER.text)


@each_client
@whole_and_streamed
def test_a_client_stops_at_a_miss_and_shows_its_message(server, client, stream):
    """The clients have their default retries, and Google's, which has none by default, has been given some."""
    message = f"a2atap: no recorded call matches {uuid.uuid4()}"
    CLIENTS[client](server.url, KEY, QUESTION, stream)
    head, body, _ = miss_response(seen(server)[0], message)
    server.script, server.served = lambda *_: (head.status, head.headers, [body.data]), []
    with pytest.raises(Exception, match=message) as raised:
        CLIENTS[client](server.url, KEY, QUESTION, stream)
    assert type(raised.value).__name__ in ("BadRequestError", "ClientError", "ValidationException", "ResponseError")
    assert len(server.served) == 1
    assert decode_model_reply(*seen(server)).error == message


HELLO = [{"role": "user", "content": "Hello"}]
OTHER_CALLS = {
    "openai embeddings": lambda api: api.embeddings.create(model="tiny-1", input="Hello"),
    "openai token count": lambda api: api.responses.input_tokens.count(model="tiny-1", input="Hello"),
    "openai stored response": lambda api: api.responses.retrieve("resp_1"),
    "openai models": lambda api: api.models.list(),
    "anthropic token count": lambda api: api.messages.count_tokens(model="tiny-1", messages=HELLO),
    "anthropic models": lambda api: api.models.list(),
    "gemini embeddings": lambda api: api.models.embed_content(model="tiny-1", contents="Hello"),
    "gemini token count": lambda api: api.models.count_tokens(model="tiny-1", contents="Hello"),
    "gemini model": lambda api: api.models.get(model="tiny-1"),
    "bedrock embeddings": lambda api: api.invoke_model(modelId="amazon.titan:0", body='{"inputText": "Hello"}'),
    "bedrock token count": lambda api: api.count_tokens(modelId="tiny-1", input={"converse": {"messages": []}}),
    "ollama embeddings": lambda api: api.embed("tiny-1", "Hello"),
    "ollama show": lambda api: api.show("tiny-1"),
    "ollama models": lambda api: api.list(),
}


@pytest.mark.parametrize("call", OTHER_CALLS)
def test_the_other_calls_of_a_model_api_are_model_calls(server, call):
    provider = call.split()[0]
    server.script = lambda *_: (404, (("Content-Type", "text/plain"),), [b"Not here"])
    with pytest.raises(Exception, match=r"404|Not here"):
        OTHER_CALLS[call](getattr(clients, f"{provider}_client")(server.url, KEY))
    request, stored = seen(server)
    assert provider_for(request).name == provider
    assert decode_model_reply(request, stored).error == "HTTP 404"
