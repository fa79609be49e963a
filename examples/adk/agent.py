"""A trip planner on Google ADK. It asks Gemini what to do, and delegates to a hotel agent over A2A."""

import asyncio
import os
import sys

from google.adk.agents import Agent
from google.adk.agents.remote_a2a_agent import AGENT_CARD_WELL_KNOWN_PATH, RemoteA2aAgent
from google.adk.runners import InMemoryRunner
from google.genai import types

HOTELS_URL = os.environ.get("HOTELS_URL", "http://127.0.0.1:9001")

hotels = RemoteA2aAgent("hotels", HOTELS_URL + AGENT_CARD_WELL_KNOWN_PATH, description="Finds rooms.")
root_agent = Agent(name="planner", model="gemini-2.5-flash", instruction="You plan trips.", sub_agents=[hotels])


async def main(question):
    async with InMemoryRunner(root_agent, app_name="trips") as runner:
        session = await runner.session_service.create_session(app_name="trips", user_id="traveller")
        for text in (question, "3 nights", "Sum it up"):
            message = types.Content(role="user", parts=[types.Part(text=text)])
            async for event in runner.run_async(user_id="traveller", session_id=session.id, new_message=message):
                if event.is_final_response() and event.content and event.content.parts[0].text:
                    print(f"{event.author}: {event.content.parts[0].text}")


asyncio.run(main(sys.argv[1]))
