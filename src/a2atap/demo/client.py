"""The A2A client of the demo's agents, which either streams a peer's answer or polls for it."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import httpx
from a2a import types
from a2a.client import Client, ClientConfig, create_client

_POLL_SECONDS = 0.25
_AT_WORK = (types.TaskState.TASK_STATE_SUBMITTED, types.TaskState.TASK_STATE_WORKING)


@asynccontextmanager
async def connect(url: str, *, streaming: bool, key: str | None = None) -> AsyncIterator[Client]:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    # Everything is on loopback, so a proxy in the environment would only be in the way.
    async with httpx.AsyncClient(headers=headers, timeout=30, trust_env=False) as http:
        yield await create_client(url, ClientConfig(streaming=streaming, httpx_client=http))


async def stream(client: Client, text: str) -> str:
    request = types.SendMessageRequest(message=_message(text))
    return _text([event.artifact_update.artifact async for event in client.send_message(request)])


class PollingConversation:
    """One task at a peer. The first message waits for its reply, and the later ones poll for it."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._task: types.Task | None = None

    async def say(self, text: str) -> str:
        """Return the peer's answer, or its question."""
        task = await _send(self._client, _message(text, self._task), wait=self._task is None)
        while task.status.state in _AT_WORK:
            await asyncio.sleep(_POLL_SECONDS)
            task = await self._client.get_task(types.GetTaskRequest(id=task.id))
        self._task = task
        return _text(task.artifacts) or "".join(part.text for part in task.status.message.parts)


async def _send(client: Client, message: types.Message, *, wait: bool) -> types.Task:
    configuration = types.SendMessageConfiguration(return_immediately=not wait)
    request = types.SendMessageRequest(message=message, configuration=configuration)
    [reply] = [event async for event in client.send_message(request)]
    return reply.task


def _message(text: str, task: types.Task | None = None) -> types.Message:
    message = types.Message(message_id=str(uuid.uuid4()), role=types.Role.ROLE_USER, parts=[types.Part(text=text)])
    if task:
        message.task_id, message.context_id = task.id, task.context_id
    return message


def _text(artifacts: Iterable[types.Artifact]) -> str:
    return "".join(part.text for artifact in artifacts for part in artifact.parts)
