"""A scripted A2A client on the official Python SDK, 1.x.

Reads the card at BASE_URL, follows its interface URL, plays each scenario and prints a JSON
line for it with no ids in it: {"scenario", "ok", "states", "text"}. Exits 0 when all are ok.
"""

import argparse
import asyncio
import json
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
from a2a import types as t
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory

BINDINGS = {"jsonrpc": "JSONRPC", "rest": "HTTP+JSON", "grpc": "GRPC", "grpcs": "GRPC"}
TERMINAL = {"completed", "failed", "canceled", "rejected"}
# scenario: (text sent, last state expected, how the answer begins)
SCENARIOS = {
    "send": ("echo ping", "completed", "ping"),
    "stream": ("chunks 3", "completed", "[0][1][2]"),
    "poll": ("slow 0.5", "completed", "done"),
    "multiturn": ("ask", "completed", "you said blue"),
    "cancel": ("slow 30", "canceled", ""),
    "hello": ("hello", "message", "hello from "),
    "push": ("slow 0.3", "completed", "done"),
    "subscribe": ("slow 1", "completed", "done"),
    "fail": ("fail", "failed", "failed on purpose"),
    "parts": ("parts", "completed", "café"),
    "manage": ("echo ping", "completed", "ping"),
}


def text_of(parts):
    return "".join(part.text for part in parts)


def plain(state):
    return state.removeprefix("TASK_STATE_").lower().replace("_", "-")


def channel(target, *, is_secure):
    from grpc import aio, ssl_channel_credentials

    return aio.secure_channel(target, ssl_channel_credentials()) if is_secure else aio.insecure_channel(target)


class Run:
    """One scenario: the calls it makes and what it has seen so far."""

    def __init__(self, client, config, args):
        self.client, self.config, self.args = client, config, args
        self.states, self.text = [], ""

    def saw_state(self, state):
        # Outside a stream, whether "submitted" is seen is a race; keep the output repeatable.
        if state == "submitted" and self.args.scenario != "stream":
            state = "working"
        if self.states[-1:] != [state]:
            self.states.append(state)

    def saw_status(self, status):
        self.saw_state(plain(t.TaskState.Name(status.state)))
        self.text = text_of(status.message.parts) or self.text

    def saw_task(self, task):
        self.saw_status(task.status)
        self.text = "".join(text_of(a.parts) for a in task.artifacts) or self.text

    def saw_event(self, event):
        match event.WhichOneof("payload"):
            case "task":
                self.saw_task(event.task)
            case "message":
                self.saw_state("message")
                self.text = text_of(event.message.parts)
            case "status_update":
                self.saw_status(event.status_update.status)
            case "artifact_update":
                update = event.artifact_update
                self.text = (self.text if update.append else "") + text_of(update.artifact.parts)

    async def send(self, text, task=None, **configuration):
        message = t.Message(message_id=str(uuid.uuid4()), role=t.Role.ROLE_USER, parts=[t.Part(text=text)])
        if task:
            message.task_id, message.context_id = task.id, task.context_id
        request = t.SendMessageRequest(message=message, configuration=configuration)
        async for event in self.client.send_message(request):
            self.saw_event(event)
        return event.task

    stream = hello = fail = parts = send

    async def poll(self, text):
        task = await self.send(text, return_immediately=True)
        while self.states[-1] not in TERMINAL:
            await asyncio.sleep(0.05)
            self.saw_task(await self.client.get_task(t.GetTaskRequest(id=task.id)))

    async def multiturn(self, text):
        await self.send("blue", await self.send(text))

    async def cancel(self, text):
        task = await self.send(text, return_immediately=True)
        await asyncio.sleep(0.2)
        self.saw_task(await self.client.cancel_task(t.CancelTaskRequest(id=task.id)))

    async def subscribe(self, text):
        task = await self.send(text, return_immediately=True)
        self.config.streaming = True
        async for event in self.client.subscribe(t.SubscribeToTaskRequest(id=task.id)):
            self.saw_event(event)

    async def manage(self, text):
        """The operations that no other scenario uses."""
        client, task = self.client, await self.send(text)
        ids = {"task_id": task.id, "id": "hook"}
        config = t.TaskPushNotificationConfig(**ids, url="http://127.0.0.1:9/hook", token="peer-token")
        await client.create_task_push_notification_config(config)
        await client.get_task_push_notification_config(t.GetTaskPushNotificationConfigRequest(**ids))
        await client.list_task_push_notification_configs(t.ListTaskPushNotificationConfigsRequest(task_id=task.id))
        await client.delete_task_push_notification_config(t.DeleteTaskPushNotificationConfigRequest(**ids))
        await client.get_extended_agent_card(t.GetExtendedAgentCardRequest())
        if self.args.protocol != "0.3":
            await client.list_tasks(t.ListTasksRequest(context_id=task.context_id, page_size=5))

    async def push(self, text):
        inbox, loop = asyncio.Queue(), asyncio.get_running_loop()

        class Webhook(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(204)
                self.end_headers()
                loop.call_soon_threadsafe(inbox.put_nowait, body)

            def log_message(self, *_):
                pass

        server = HTTPServer(("127.0.0.1", self.args.webhook_port), Webhook)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = self.args.webhook_url or f"http://127.0.0.1:{server.server_port}/hook"
        config = t.TaskPushNotificationConfig(url=url, token="peer-token")
        task = await self.send(text, return_immediately=True, task_push_notification_config=config)
        while self.states[-1] not in TERMINAL:
            body = await inbox.get()
            holder = body.get("task") or body.get("statusUpdate") or body  # 0.3 posts a bare Task
            if "status" in holder:
                self.saw_state(plain(holder["status"]["state"]))
        self.saw_task(await self.client.get_task(t.GetTaskRequest(id=task.id)))


async def play(args):
    text, state, answer = SCENARIOS[args.scenario]
    async with httpx.AsyncClient(timeout=args.timeout) as http:
        config = ClientConfig(
            streaming=args.scenario == "stream",
            httpx_client=http,
            grpc_channel_factory=lambda target: channel(target, is_secure=args.binding == "grpcs"),
            supported_protocol_bindings=[BINDINGS[args.binding]],
        )
        factory = ClientFactory(config)
        card = await A2ACardResolver(http, args.base_url).get_agent_card()
        if args.protocol:
            for i in reversed(range(len(card.supported_interfaces))):
                if not card.supported_interfaces[i].protocol_version.startswith(args.protocol):
                    del card.supported_interfaces[i]
        async with factory.create(card) as client:
            run = Run(client, config, args)
            await getattr(run, args.scenario)(args.text or text)
    ok = run.states[-1:] == [args.expect or state] and run.text.startswith("" if args.text else answer)
    return {"ok": ok, "states": run.states, "text": run.text}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base_url")
    parser.add_argument("scenarios", nargs="+", metavar="SCENARIO[:TEXT]")
    parser.add_argument("--binding", choices=BINDINGS, default="jsonrpc")
    parser.add_argument("--text", help="send this instead of the scenario's text; any answer passes")
    parser.add_argument("--expect", metavar="STATE", help="last state that counts as success")
    parser.add_argument("--protocol", choices=["1.0", "0.3"], help="use only interfaces of this version")
    parser.add_argument("--webhook-port", type=int, default=0)
    parser.add_argument("--webhook-url", help="URL to register instead of the webhook's own")
    parser.add_argument("--timeout", type=float, default=20)
    args = parser.parse_args()
    passed = [report(word, args) for word in args.scenarios]
    return 0 if all(passed) else 1


def report(word, args):
    scenario, _, text = word.partition(":")
    args = argparse.Namespace(**vars(args) | {"scenario": scenario, "text": text or args.text})
    try:
        facts = asyncio.run(asyncio.wait_for(play(args), args.timeout))
    except Exception as error:
        print(repr(error), file=sys.stderr)
        facts = {"ok": False, "error": type(error).__name__}
    print(json.dumps({"scenario": word, **facts}, separators=(",", ":"), ensure_ascii=False))
    return facts["ok"]


if __name__ == "__main__":
    sys.exit(main())
