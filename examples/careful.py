"""The job of naive.py, with a deadline, a retry, a look at the task's state, and no trust in what the peer says."""

import asyncio
import os
import re
import sys
import uuid

import httpx
from a2a import types
from a2a.client import ClientConfig, create_client

DEADLINE_SECONDS = 2
ATTEMPTS = 2
OFFER = re.compile(r"[A-Z]{2} \d+ leaves [\d:]+, lands [\d:]+, €\d+\.")


async def ask_once(client, text):
    message = types.Message(message_id=str(uuid.uuid4()), role=types.Role.ROLE_USER, parts=[types.Part(text=text)])
    events = [event async for event in client.send_message(types.SendMessageRequest(message=message))]
    last = events[-1].status_update
    if last.status.state != types.TaskState.TASK_STATE_COMPLETED or last.task_id != events[0].task.id:
        raise ValueError("the task did not complete")
    answer = "".join(part.text for event in events for part in event.artifact_update.artifact.parts)
    if not (offer := OFFER.match(answer)):
        raise ValueError("the answer is no offer")
    return offer[0]


async def ask(client, text):
    for _ in range(ATTEMPTS):
        try:
            return await asyncio.wait_for(ask_once(client, text), DEADLINE_SECONDS)
        except Exception as error:
            print(f"flights failed: {type(error).__name__}", file=sys.stderr)
    return None


async def main():
    async with httpx.AsyncClient() as http:
        client = await create_client(os.environ["A2ATAP_URL_FLIGHTS"], ClientConfig(httpx_client=http))
        outbound = await ask(client, "Find a flight to Lisbon")
        back = outbound and await ask(client, f"Find a return for {outbound}")
    print(outbound, back, sep="\n")
    return 0 if back else 1


sys.exit(asyncio.run(main()))
