import json

import pytest

from a2atap.model.traffic import Request
from a2atap.protocol.models.registry import decode_model_request, provider_for

CHAT = {"model": "m", "messages": []}
ANTHROPIC = {"anthropic-version": "2023-06-01"}
PROFILE = "arn:aws:bedrock:us-east-1:1:inference-profile/us.nova-v1:0"


def request(line, body=None, headers=None):
    verb, target = line.split()
    url = target if "://" in target else f"http://h{target}"
    return Request(verb, url, tuple((headers or {}).items()), json.dumps(body).encode() if body else b"")


@pytest.mark.parametrize(
    ("line", "body", "provider", "model"),
    [
        ("POST /chat/completions", CHAT, "openai", "m"),
        ("POST /v1/chat/completions/", None, "openai", None),
        ("POST /v1beta/openai/chat/completions", CHAT, "openai", "m"),
        ("POST /openai/deployments/prod/chat/completions?api-version=1", {"messages": []}, "openai", "prod"),
        ("POST /openai/deployments/small/embeddings", {"input": "x"}, "openai", "small"),
        ("POST /v1/completions", {"model": "m", "prompt": "x"}, "openai", "m"),
        ("POST /v1/responses", {"model": "m", "input": "x"}, "openai", "m"),
        ("POST https://api.openai.com/v1/responses", {"prompt": {"id": "p"}}, "openai", None),
        ("POST /v1/chat/completions", CHAT | {"tools": [{"properties": {"jsonrpc": {}}}]}, "openai", "m"),
        ("POST /v1/messages?beta=true", CHAT | {"max_tokens": 9}, "anthropic", "m"),
        ("POST /v1/projects/p/locations/l/publishers/anthropic/models/c@1:rawPredict", None, "anthropic", "c@1"),
        ("POST /v1beta/models/flash%3AgenerateContent?key=k", None, "gemini", "flash"),
        ("POST /v1/projects/p/locations/l/endpoints/12:streamGenerateContent", None, "gemini", "12"),
        ("POST /v1/projects/p/locations/l/publishers/google/models/embed:predict", None, "gemini", "embed"),
        (f"POST /model/{PROFILE.replace(':', '%3A').replace('/', '%2F')}/converse", None, "bedrock", PROFILE),
        ("POST https://bedrock-runtime.eu-west-1.amazonaws.com/model/titan/invoke", None, "bedrock", "titan"),
        ("POST /api/chat", CHAT, "ollama", "m"),
        ("POST /api/show", {"name": "m"}, "ollama", None),
        ("GET http://localhost:11434/api/tags", None, "ollama", None),
    ],
)
def test_a_model_call_is_recognised_without_its_official_client(line, body, provider, model):
    assert provider_for(request(line, body)).name == provider
    assert decode_model_request(request(line, body)).model == model


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("POST /messages", CHAT | {"max_tokens": 9}),
        ("POST /v1/messages", {"to": "+351", "messages": ["hi"]}),
        ("POST /v1/threads/1/messages", CHAT),
        ("POST /v1/message:send", CHAT),
        ("POST /v1/models/tenant/message:stream", CHAT),
        ("GET /v1/chat/completions/.well-known/agent-card.json", None),
        ("OPTIONS /v1/chat/completions", None),
        ("POST /hook?next=/v1/chat/completions", CHAT),
        ("POST /v1/responses", {"survey": 1, "input": "yes"}),
        ("POST /courses/1/completions", {"user": 1}),
        ("POST /api/chat", {"messages": [{"role": "user", "content": 'the "model" of my car'}]}),
        ("POST /api/generate", {"model": "invoice"}),
        ("GET /api/tags", None),
        ("GET /v1/models", None),
        ("POST /v1/models/iris:predict", {"instances": []}),
        ("POST /model/summary/invoke", {"input": "x"}),
        ("POST https://api.openai.com/v1/traces/ingest", {"data": []}),
        pytest.param("POST " + "/model/x" * 15_000, None, id="a very long path"),
    ],
)
def test_another_api_is_not_claimed(line, body):
    assert provider_for(request(line, body, {"x-api-key": "k"})) is None


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/messages?session_id=1", "/v1/messages", "/api/chat"])
@pytest.mark.parametrize("method", ["SendMessage", "tools/call"])
def test_json_rpc_is_never_a_model_call(path, method):
    call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": CHAT}
    assert provider_for(request(f"POST {path}", CHAT, ANTHROPIC))
    assert provider_for(request(f"POST {path}", call, ANTHROPIC)) is None
    assert provider_for(request(f"POST {path}", [call], ANTHROPIC)) is None
