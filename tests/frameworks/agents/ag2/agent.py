"""AG2: OpenAI's Chat Completions, streamed, and a remote agent as a tool. A hook answers that agent's question."""

import asyncio
import os
import sys

from ag2 import Agent
from ag2.a2a import A2AConfig
from ag2.config import OpenAIConfig

hotels = Agent("hotels", config=A2AConfig(card_url=os.environ["HOTELS_URL"]), hitl_hook=lambda: "3 nights")
planner = Agent(
    "planner",
    prompt="You plan trips.",
    config=OpenAIConfig("gpt-4.1", streaming=True),
    tools=[hotels.as_tool(description="Finds rooms.")],
)
print(asyncio.run(planner.ask(sys.argv[1])).body)
