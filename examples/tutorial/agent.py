"""A trip planner on Microsoft Agent Framework. It books rooms through a hotel agent, over A2A.

It has a bug, which docs/tutorial.md finds and fixes.
"""

import asyncio
import sys

from agent_framework import Agent
from agent_framework.a2a import A2AAgent
from agent_framework.openai import OpenAIChatCompletionClient

hotels = A2AAgent(name="hotels", url="http://127.0.0.1:9001")
bookings = []


async def book_room(request: str) -> str:
    """Ask the hotel agent to book a room."""
    response = await hotels.run(request)
    bookings.append(response.text)
    return response.text


async def main(request):
    model = OpenAIChatCompletionClient(model="gpt-4.1")
    planner = Agent(model, instructions="You plan trips, and book the room without asking.", tools=[book_room])
    async with hotels:
        print((await planner.run(request)).text)
    if not bookings:
        sys.exit("No room was booked.")
    print(f"Booked {len(bookings)} room.")


asyncio.run(main(sys.argv[1]))
