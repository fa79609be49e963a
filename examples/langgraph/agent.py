"""A trip planner on LangGraph. It streams from Claude, uses a weather tool over MCP, and delegates over A2A."""

import asyncio
import os
import sys
import uuid

from a2a.client import ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_message_text
from a2a.types import Message, Part, Role, SendMessageRequest, TaskState
from langchain.agents import create_agent
from langchain.tools import tool
from langchain_mcp_adapters.client import MultiServerMCPClient

HOTELS_URL = os.environ.get("HOTELS_URL", "http://127.0.0.1:9001")
WEATHER_URL = os.environ.get("WEATHER_URL", "http://127.0.0.1:9002/mcp")


@tool
async def hotels(text: str, task_id: str = "", context_id: str = "") -> dict:
    """Ask the hotel agent for a room. To answer its question, pass the ids that came with the question."""
    message = Message(
        message_id=str(uuid.uuid4()),
        task_id=task_id,
        context_id=context_id or str(uuid.uuid4()),
        role=Role.ROLE_USER,
        parts=[Part(text=text)],
    )
    async with await create_client(HOTELS_URL, ClientConfig(streaming=False)) as client:
        [task] = [reply.task async for reply in client.send_message(SendMessageRequest(message=message))]
    answer = "".join(map(get_artifact_text, task.artifacts)) or get_message_text(task.status.message)
    state = TaskState.Name(task.status.state)
    return {"state": state, "answer": answer, "task_id": task.id, "context_id": task.context_id}


async def main(question):
    servers = MultiServerMCPClient({"weather": {"transport": "http", "url": WEATHER_URL}})
    tools = [hotels, *await servers.get_tools()]
    graph = create_agent("anthropic:claude-sonnet-4-6", tools, system_prompt="You plan trips.")
    async for token, metadata in graph.astream({"messages": [("user", question)]}, stream_mode="messages"):
        if metadata["langgraph_node"] == "model":
            print(token.text, end="")
    print()


asyncio.run(main(sys.argv[1]))
