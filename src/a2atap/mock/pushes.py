"""A mock's push notification configs, and the pushes to their webhooks."""

import asyncio
import logging
import uuid
from collections import deque
from collections.abc import Awaitable, Callable

from a2atap.mock.refusal import Refusal
from a2atap.mock.task import MockTask, start_soon
from a2atap.model.traffic import Request
from a2atap.protocol import operations as op
from a2atap.protocol.encode.downgrade import Downgrade
from a2atap.protocol.routing.webhooks import credentials_of
from a2atap.protocol.schema.validation import shown
from a2atap.util import jsontext
from a2atap.util.hosts import HostList
from a2atap.util.urls import Origin, is_loopback
from a2atap.util.values import Object

type Deliver = Callable[[Request], Awaitable[None]]

MAX_CONFIGS = 20
"""For each task."""
_MAX_PARALLEL = 64
_WEBHOOK_SECONDS = 10
_AS_0_3 = Downgrade(op.Dialect("jsonrpc", "0.3"))


class Webhooks:
    def __init__(self, allowed: HostList | None = None) -> None:
        """`allowed` are the hosts that a client on another machine may name, besides its own address."""
        self.deliver: Deliver | None = None
        self._allowed = allowed or HostList()
        self._by_task: dict[str, dict[str, _Webhook]] = {}
        self._slots = asyncio.Semaphore(_MAX_PARALLEL)

    def check(self, config: Object, client: str) -> None:
        """Refuses a webhook that the client at this address must not make the mock call."""
        if (origin := Origin.of(config["url"])) is None:
            raise Refusal("InvalidParams", "The webhook's url must be an absolute http or https URL.")
        # A client on this machine could call any address itself. A name is not resolved, since its owner can change it.
        if not (is_loopback(client) or origin.host == client or self._allowed.covers(origin.host, origin.port)):
            cure = f"Use your own address, {client}, or have the mock started with --allow-host {origin.host}."
            raise Refusal("InvalidParams", f"This mock does not push to {origin.host} for another machine. {cure}")

    def add(self, task: MockTask, config: Object, version: str) -> Object:
        """Adds or replaces a config that has been checked, and returns it as it is kept."""
        # A 0.3 client may leave the id out when it gets a config, too, and then means the task's.
        config_id = config.get("id") or (task.id if version == "0.3" else str(uuid.uuid4()))
        self.remove(task, config_id)
        if len(webhooks := self._by_task.setdefault(task.id, {})) >= MAX_CONFIGS:
            raise Refusal("InvalidParams", f"A task of this mock can have {MAX_CONFIGS} push configs at most.")
        webhooks[config_id] = _Webhook(task, config | {"id": config_id, "taskId": task.id}, version, self._send)
        return webhooks[config_id].config

    def get(self, task: MockTask, config_id: str) -> Object:
        configs = self._configs(task)
        named = [each for each in configs if each["id"] == config_id]
        if not (found := named or (configs if config_id == task.id else [])):
            raise Refusal("TaskNotFound", f"The task has no push config {shown(config_id)}.")
        return found[0]

    def page(self, task: MockTask, params: Object) -> Object:
        configs, size = self._configs(task), params.get("pageSize") or MAX_CONFIGS
        ids = [each["id"] for each in configs]
        if size < 0 or ((token := params.get("pageToken")) and token not in ids):
            raise Refusal("InvalidParams", "pageSize is negative, or pageToken is not one that this agent gave out.")
        end = (start := ids.index(token) if token else 0) + size
        return {"configs": configs[start:end], **({"nextPageToken": ids[end]} if end < len(ids) else {})}

    def remove(self, task: MockTask, config_id: str) -> None:
        if webhook := self._by_task.get(task.id, {}).pop(config_id, None):
            webhook.close()

    def forget(self, task: MockTask) -> None:
        for webhook in self._by_task.pop(task.id, {}).values():
            webhook.close()

    def _configs(self, task: MockTask) -> list[Object]:
        return [each.config for each in self._by_task.get(task.id, {}).values()]

    async def _send(self, push: Request) -> None:
        assert self.deliver
        try:
            async with self._slots, asyncio.timeout(_WEBHOOK_SECONDS):
                await self.deliver(push)
        except TimeoutError:
            pass  # the recording shows that the push got no answer
        except Exception:
            logging.getLogger(__name__).exception("mock")


class _Webhook:
    """Sends a task's events to one URL, in order. A 0.3 client gets the whole task at each change of state."""

    def __init__(self, task: MockTask, config: Object, version: str, send: Deliver) -> None:
        self.config = config
        self._task, self._is_1_0, self._send = task, version == "1.0", send
        self._bodies: deque[Object] = deque()
        self._sender: asyncio.Task[None] | None = None
        task.listeners.append(self._take)

    def close(self) -> None:
        self._task.listeners.remove(self._take)
        self._bodies.clear()

    def _take(self, event: Object) -> None:
        if self._is_1_0:
            self._bodies.append(event)
        elif "artifactUpdate" not in event:
            self._bodies.append({"task": self._task.snapshot()})
        if self._sender is None:
            self._sender = start_soon(self._send_all())

    async def _send_all(self) -> None:
        media_type = "application/a2a+json" if self._is_1_0 else "application/json"
        headers = (("Content-Type", media_type), *credentials_of(self.config))
        while self._bodies:
            event = self._bodies.popleft()
            body = jsontext.dump(event if self._is_1_0 else _AS_0_3.result(op.PUSH, event)).encode()
            await self._send(Request("POST", self.config["url"].partition("#")[0], headers, body, is_push=True))
        self._sender = None
