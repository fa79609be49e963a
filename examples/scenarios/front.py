"""Passes each question on to the clerk, and tries twice. It runs on the official Python SDK."""

import os
from contextlib import suppress

import uvicorn
from a2a import helpers, types
from a2a.client import A2AClientError, ClientConfig, create_client
from a2a.server import routes
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette

PORT = int(os.environ["PORT"])


async def ask_the_clerk(text):
    message = helpers.new_text_message(text, role=types.Role.ROLE_USER)
    async with await create_client(os.environ["A2ATAP_URL_CLERK"], ClientConfig(streaming=False)) as clerk:
        [reply] = [each async for each in clerk.send_message(types.SendMessageRequest(message=message))]
    return reply.message.parts


class Front(AgentExecutor):
    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(helpers.new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        for _ in range(2):
            with suppress(A2AClientError):
                await task.add_artifact(await ask_the_clerk(context.get_user_input()))
                return await task.complete()
        return await task.failed()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


card = types.AgentCard(
    name="Front desk",
    description="Answers questions about stock.",
    version="1.0.0",
    supported_interfaces=[
        types.AgentInterface(url=f"http://127.0.0.1:{PORT}/", protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=types.AgentCapabilities(),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[types.AgentSkill(id="stock", name="Stock", description="Asks the clerk.", tags=["stock"])],
)
handler = DefaultRequestHandler(Front(), InMemoryTaskStore(), card)
app = Starlette(routes=[*routes.create_agent_card_routes(card), *routes.create_jsonrpc_routes(handler, "/")])
uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="warning")
