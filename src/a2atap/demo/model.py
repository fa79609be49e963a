"""The demo's scripted model. `python -m a2atap.demo.model PORT` serves it as OpenAI's Chat Completions."""

import asyncio
import json
import sys
import time
import uuid
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

_TOOL_CALLS = (
    ("flights", "Find a flight to Lisbon on 3 May"),
    ("hotels", "Find a room in Lisbon from 3 May"),
    ("hotels", "3 nights"),
)
_CHARACTERS_PER_TOKEN = 4


def _next_message(messages: list[dict[str, Any]]) -> dict[str, Any]:
    """Make the tool calls one by one, and then sum up the flight and the room."""
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if len(results) >= len(_TOOL_CALLS):
        return {"role": "assistant", "content": f"{results[0]} {results[-1]}"}
    name, text = _TOOL_CALLS[len(results)]
    function = {"name": name, "arguments": json.dumps({"text": text})}
    call = {"id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


async def _complete(request: Request) -> JSONResponse:
    await asyncio.sleep(0.1)
    prompt = await request.json()
    message = _next_message(prompt["messages"])
    read, written = (len(json.dumps(each)) // _CHARACTERS_PER_TOKEN for each in (prompt, message))
    finish_reason = "tool_calls" if "tool_calls" in message else "stop"
    return JSONResponse(
        {
            "id": f"chatcmpl-{uuid.uuid4().hex[:12]}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": prompt["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }
    )


if __name__ == "__main__":
    app = Starlette(routes=[Route("/v1/chat/completions", _complete, methods=["POST"])])
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning", timeout_graceful_shutdown=1)
