"""The demo's agents. `python -m a2atap.demo.agents NAME PORT` serves one on loopback."""

import asyncio
import re
import sys
from collections.abc import Awaitable, Callable, Sequence

import uvicorn
from a2a import helpers, types
from a2a.server import routes
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette

from a2atap.demo.planner import plan

type Work = Callable[[RequestContext, TaskUpdater], Awaitable[None]]


async def flights(context: RequestContext, task: TaskUpdater) -> None:
    """Streams its answer in chunks."""
    chunks = ("TP 1351 ", "leaves 09:40, ", "lands 12:20, ", "€142.")
    for index, chunk in enumerate(chunks):
        await asyncio.sleep(0.15)
        await task.add_artifact([types.Part(text=chunk)], "offer", append=index > 0, last_chunk=chunk == chunks[-1])
    await task.complete()


async def hotels(context: RequestContext, task: TaskUpdater) -> None:
    """Asks for more input, and then answers slowly enough to be polled."""
    await asyncio.sleep(0.2)
    nights = re.search(r"\d+ nights", context.get_user_input())
    if not nights:
        await task.requires_input(task.new_agent_message([types.Part(text="For how many nights?")]))
        return
    await asyncio.sleep(0.5)
    offer = [types.Part(text=f"Casa do Rio, {nights[0]}, €285.")]
    await task.add_artifact(offer, "offer", last_chunk=True)
    await task.complete()


async def planner(context: RequestContext, task: TaskUpdater) -> None:
    """Asks a model what to delegate to flights and hotels."""
    await task.add_artifact([types.Part(text=await plan(context.get_user_input()))], "plan")
    await task.complete()


AGENTS: dict[str, tuple[Work, str]] = {
    "planner": (planner, "Plans a trip by asking other agents."),
    "flights": (flights, "Finds flights."),
    "hotels": (hotels, "Finds rooms."),
}


class _Executor(AgentExecutor):
    def __init__(self, work: Work) -> None:
        self._work = work

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        if context.current_task is None and context.message:
            await event_queue.enqueue_event(helpers.new_task_from_user_message(context.message))
        task = _updater(context, event_queue)
        await task.start_work()
        await self._work(context, task)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await _updater(context, event_queue).cancel()


def _updater(context: RequestContext, queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(queue, context.task_id or "", context.context_id or "")


def application(name: str, url: str, versions: Sequence[str] = ("1.0",)) -> Starlette:
    work, description = AGENTS[name]
    card = types.AgentCard(
        name=name.capitalize(),
        description=description,
        version="1.0.0",
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=version) for version in versions
        ],
        capabilities=types.AgentCapabilities(streaming=True),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[types.AgentSkill(id=name, name=name.capitalize(), description=description, tags=["travel"])],
    )
    handler = DefaultRequestHandler(agent_executor=_Executor(work), task_store=InMemoryTaskStore(), agent_card=card)
    calls = routes.create_jsonrpc_routes(handler, "/", enable_v0_3_compat="0.3" in versions)
    return Starlette(routes=[*routes.create_agent_card_routes(card), *calls])


def serve(name: str, port: int) -> None:
    app = application(name, f"http://127.0.0.1:{port}/")
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning", timeout_graceful_shutdown=1)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
