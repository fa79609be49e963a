"""A scripted A2A agent on the official Python SDK, 1.x. Listens on loopback only.

JSON-RPC is at /, HTTP+JSON at /rest; both, and gRPC, also speak protocol 0.3.
The first word of a message picks the behaviour:

    echo TEXT      a task with one artifact holding TEXT (unknown words echo too)
    chunks N       one artifact sent as N appended chunks, 50 ms apart
    slow S         works for S seconds; can be cancelled
    ask            input-required; completes on the follow-up message
    fail           a task that ends in the failed state
    hello          a direct Message, no task
    delegate TEXT  sends TEXT to --delegate-to and returns the answer; no trace header
    parts          one artifact with a text, a bytes, a URL and a data part
    crash          raises once the task is working, to show the SDK's error path
"""

import argparse
import asyncio
import contextlib
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import httpx
import uvicorn
from a2a import helpers
from a2a import types as t
from a2a.client import ClientConfig, create_client
from a2a.compat.v0_3 import a2a_v0_3_pb2_grpc
from a2a.compat.v0_3.grpc_handler import CompatGrpcHandler
from a2a.server import routes, tasks
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.types import a2a_pb2_grpc
from starlette.applications import Starlette
from starlette.routing import Mount

HOST = "127.0.0.1"


def text_of(parts):
    return "".join(part.text for part in parts)


class Script(AgentExecutor):
    def __init__(self, name, delegate_to):
        self.name = name
        self.delegate_to = delegate_to

    async def execute(self, context, event_queue):
        text = context.get_user_input()
        verb, _, rest = text.partition(" ")
        task = tasks.TaskUpdater(event_queue, context.task_id, context.context_id)

        def say(words):
            return task.new_agent_message([t.Part(text=words)])

        if context.current_task:
            verb, rest = "echo", f"you said {text}"
        elif verb == "hello":
            reply = t.Message(
                message_id=str(uuid.uuid4()),
                context_id=context.context_id,
                role=t.Role.ROLE_AGENT,
                parts=[t.Part(text=f"hello from {self.name}")],
            )
            return await event_queue.enqueue_event(reply)
        else:
            await event_queue.enqueue_event(helpers.new_task_from_user_message(context.message))
        await task.start_work()

        match verb:
            case "ask":
                return await task.requires_input(say("which colour?"))
            case "fail":
                return await task.failed(say("failed on purpose"))
            case "crash":
                await asyncio.sleep(0.1)
                raise RuntimeError("crashed on purpose")
            case "chunks":
                count = int(rest or 3)
                for i in range(count):
                    await asyncio.sleep(0.05)
                    await task.add_artifact([t.Part(text=f"[{i}]")], "answer", append=i > 0, last_chunk=i == count - 1)
                return await task.complete()
            case "slow":
                await asyncio.sleep(float(rest or 1))
                parts = [t.Part(text="done")]
            case "parts":
                parts = [
                    t.Part(text="café ☕"),
                    t.Part(raw=b"\xfb\xff\x00A", filename="a.bin", media_type="application/octet-stream"),
                    t.Part(url="https://files.invalid/a.png", media_type="image/png"),
                    helpers.new_data_part({"count": 3, "empty": None}),
                ]
            case "delegate":
                if not self.delegate_to:
                    return await task.failed(say("started without --delegate-to"))
                parts = [t.Part(text=await self.delegate(rest))]
            case _:
                parts = [t.Part(text=rest if verb == "echo" else text)]
        await task.add_artifact(parts, "answer")
        await task.complete()

    async def cancel(self, context, event_queue):
        await tasks.TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    async def delegate(self, text):
        message = t.Message(message_id=str(uuid.uuid4()), role=t.Role.ROLE_USER, parts=[t.Part(text=text)])
        async with httpx.AsyncClient(timeout=60) as http:
            client = await create_client(self.delegate_to, ClientConfig(streaming=False, httpx_client=http))
            [reply] = [r async for r in client.send_message(t.SendMessageRequest(message=message))]
        if reply.HasField("message"):
            return text_of(reply.message.parts)
        return "".join(text_of(a.parts) for a in reply.task.artifacts) or text_of(reply.task.status.message.parts)


def make_card(args):
    base = (args.public_url or f"http://{HOST}:{args.port}").rstrip("/")
    urls = {"JSONRPC": f"{base}/", "HTTP+JSON": f"{base}/rest"}
    if args.grpc_port:
        urls["GRPC"] = f"{HOST}:{args.grpc_port}"
    interfaces = [
        t.AgentInterface(url=url, protocol_binding=binding, protocol_version=version, tenant=tenant)
        for version, tenant in (("1.0", args.tenant), ("0.3", ""))
        for binding, url in urls.items()
    ]
    return t.AgentCard(
        name=args.name,
        description="A scripted agent for wire checks.",
        version="1.0.0",
        supported_interfaces=interfaces,
        capabilities=t.AgentCapabilities(streaming=True, push_notifications=True, extended_agent_card=True),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[t.AgentSkill(id="script", name="Script", description="Obeys the first word.", tags=["test"])],
    )


async def is_loopback(url):
    return urlsplit(url).hostname in (HOST, "localhost")


@contextlib.asynccontextmanager
async def serving_grpc(handler, args):
    server, address = grpc.aio.server(), f"{HOST}:{args.grpc_port}"
    a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), server)
    a2a_v0_3_pb2_grpc.add_A2AServiceServicer_to_server(CompatGrpcHandler(handler), server)
    if args.grpc_pem:
        server.add_secure_port(address, grpc.ssl_server_credentials([(args.grpc_pem, args.grpc_pem)]))
    else:
        server.add_insecure_port(address)
    await server.start()
    yield
    await server.stop(0)


def make_app(args):
    card = make_card(args)
    webhooks = tasks.InMemoryPushNotificationConfigStore()
    http = httpx.AsyncClient()
    handler = DefaultRequestHandler(
        agent_executor=Script(args.name, args.delegate_to),
        task_store=tasks.InMemoryTaskStore(),
        agent_card=card,
        extended_agent_card=card,
        push_config_store=webhooks,
        # Any webhook may be registered, but only those on loopback are ever called.
        push_sender=tasks.BasePushNotificationSender(http, webhooks, push_url_validator=is_loopback),
    )

    return Starlette(
        lifespan=lambda _: serving_grpc(handler, args) if args.grpc_port else contextlib.nullcontext(),
        routes=[
            *routes.create_agent_card_routes(card),
            *routes.create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True),
            # Not path_prefix="/rest": with that the SDK expects the tenant before the prefix.
            Mount("/rest", routes=routes.create_rest_routes(handler, enable_v0_3_compat=True)),
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--name", default="py-agent")
    parser.add_argument("--grpc-port", type=int)
    parser.add_argument("--grpc-pem", type=lambda path: Path(path).read_bytes(), help="a key and certificate, for TLS")
    parser.add_argument("--delegate-to", metavar="URL")
    parser.add_argument("--public-url", metavar="URL", help="base URL to put in the card")
    parser.add_argument("--tenant", default="", help="tenant to put on the card's 1.0 interfaces")
    args = parser.parse_args()
    uvicorn.run(make_app(args), host=HOST, port=args.port, log_level="warning", timeout_graceful_shutdown=1)


if __name__ == "__main__":
    main()
