"""`python -m frameworks.servers MODEL_PORT HOTELS_PORT WEATHER_PORT` serves all three on loopback."""

import asyncio
import sys

import uvicorn
from mcp.server.mcpserver import MCPServer

from a2atap.demo import agents
from frameworks.servers import model

tools = MCPServer("weather", log_level="WARNING")


@tools.tool()
def weather(city: str) -> str:
    """The forecast for a city."""
    return f"Sunny in {city}"


async def main(ports):
    hotels = agents.application("hotels", f"http://127.0.0.1:{ports[1]}/", versions=("1.0", "0.3"))
    applications = (model.application, hotels, tools.streamable_http_app())
    configs = [
        uvicorn.Config(app, port=port, log_level="warning") for app, port in zip(applications, ports, strict=True)
    ]
    await asyncio.gather(*(uvicorn.Server(config).serve() for config in configs))


asyncio.run(main([int(port) for port in sys.argv[1:]]))
