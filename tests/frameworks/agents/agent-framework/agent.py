"""Microsoft Agent Framework: OpenAI's Responses, streamed, and its A2AAgent behind a tool."""

import asyncio
import os
import sys

from agent_framework import Agent
from agent_framework.a2a import A2AAgent
from agent_framework.openai import OpenAIChatClient


async def main(question):
    async with A2AAgent(name="hotels", url=os.environ["HOTELS_URL"]) as remote:
        session = remote.create_session()

        async def hotels(text: str) -> str:
            """Ask the hotel agent for a room, or answer its question."""
            response = await remote.run(text, session=session)
            return " ".join(request.text for request in response.user_input_requests) or response.text

        planner = Agent(OpenAIChatClient(model="gpt-4.1"), instructions="You plan trips.", tools=[hotels])
        response = await planner.run(question, stream=True).get_final_response()
    print(response.text)


asyncio.run(main(sys.argv[1]))
