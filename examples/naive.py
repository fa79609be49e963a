"""An orchestrator that trusts its peer. Compare its `a2atap chaos` matrix with that of careful.py."""

import asyncio
import os
import uuid

import httpx
from a2a import types
from a2a.client import ClientConfig, create_client


async def ask(client, text):
    message = types.Message(message_id=str(uuid.uuid4()), role=types.Role.ROLE_USER, parts=[types.Part(text=text)])
    events = [event async for event in client.send_message(types.SendMessageRequest(message=message))]
    return "".join(part.text for event in events for part in event.artifact_update.artifact.parts)


async def main():
    async with httpx.AsyncClient(timeout=None) as http:
        client = await create_client(os.environ["A2ATAP_URL_FLIGHTS"], ClientConfig(httpx_client=http))
        outbound = await ask(client, "Find a flight to Lisbon")
        print(outbound)
        if outbound:
            print(await ask(client, f"Find a return for {outbound}"))


asyncio.run(main())
