"""The demo's orchestrator: a model's tool loop, whose tools are two peers. It calls the URLs that a2atap gives it."""

import json
import os
from typing import Any

import httpx

from a2atap.demo.client import PollingConversation, connect, stream

_PARAMETERS = {"type": "object", "properties": {"text": {"type": "string"}}}
_TOOLS = [{"type": "function", "function": {"name": name, "parameters": _PARAMETERS}} for name in ("flights", "hotels")]


async def plan(wish: str) -> str:
    messages: list[dict[str, Any]] = [{"role": "user", "content": wish}]
    async with (
        httpx.AsyncClient(base_url=os.environ["A2ATAP_URL_MODEL"], timeout=30, trust_env=False) as model,
        connect(os.environ["A2ATAP_URL_FLIGHTS"], streaming=True, key=os.environ["FLIGHTS_API_KEY"]) as flights,
        connect(os.environ["A2ATAP_URL_HOTELS"], streaming=False) as hotels,
    ):
        booking = PollingConversation(hotels)
        while (message := await _ask_model(model, messages)).get("tool_calls"):
            messages.append(message)
            for call in message["tool_calls"]:
                name, text = call["function"]["name"], json.loads(call["function"]["arguments"])["text"]
                result = await (stream(flights, text) if name == "flights" else booking.say(text))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return str(message["content"])


async def _ask_model(model: httpx.AsyncClient, messages: list[dict[str, Any]]) -> Any:
    response = await model.post(
        "/v1/chat/completions", json={"model": "scripted", "messages": messages, "tools": _TOOLS}
    )
    return response.raise_for_status().json()["choices"][0]["message"]
