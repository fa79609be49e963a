"""pydantic-ai: OpenAI's Responses and an MCP toolset. It has no A2A client, so a tool returns the SDK's whole reply."""

import os
import sys
import uuid

from a2a.client import ClientConfig, create_client
from a2a.types import Message, Part, Role, SendMessageRequest
from google.protobuf.json_format import MessageToDict
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

weather = MCPToolset(os.environ["WEATHER_URL"])
planner = Agent("openai-responses:gpt-4.1", instructions="You plan trips.", toolsets=[weather])


@planner.tool_plain
async def hotels(text: str, task_id: str = "", context_id: str = "") -> list[dict]:
    """Ask the hotel agent for a room. To answer its question, pass the ids that came with the question."""
    message = Message(
        message_id=uuid.uuid4().hex,
        task_id=task_id,
        context_id=context_id,
        role=Role.ROLE_USER,
        parts=[Part(text=text)],
    )
    async with await create_client(os.environ["HOTELS_URL"], ClientConfig(streaming=False)) as client:
        return [MessageToDict(reply) async for reply in client.send_message(SendMessageRequest(message=message))]


print(planner.run_sync(sys.argv[1]).output)
