"""`python -m frameworks.servers MODEL_PORT HOTELS_PORT WEATHER_PORT` serves a model, an A2A peer and an MCP server."""

import asyncio
import sys
from functools import partial

import uvicorn
from mcp.server.mcpserver import MCPServer

from a2atap.demo import agents
from frameworks import script
from support.captured.models import model_server

tools = MCPServer("weather", log_level="WARNING")


@tools.tool()
def weather(city: str) -> str:
    """The forecast for a city."""
    return f"Sunny in {city}"


async def hotels(context, task):
    """The demo's agent, with its offer in its last message too: CrewAI shows its model only a task's messages."""
    add_artifact = task.add_artifact

    async def add_and_repeat(parts, *arguments, **options):
        await add_artifact(parts, *arguments, **options)
        task.complete = partial(task.complete, task.new_agent_message(parts))

    task.add_artifact = add_and_repeat
    await agents.hotels(context, task)


async def serve(application, port):
    await uvicorn.Server(uvicorn.Config(application, host="127.0.0.1", port=port, log_level="warning")).serve()


async def main(model_port, hotels_port, weather_port):
    agents.AGENTS["hotels"] = hotels, "Finds rooms."
    peer = agents.application("hotels", f"http://127.0.0.1:{hotels_port}/", versions=("1.0", "0.3"))
    with model_server(script.answer, model_port):
        await asyncio.gather(serve(peer, hotels_port), serve(tools.streamable_http_app(), weather_port))


asyncio.run(main(*map(int, sys.argv[1:])))
