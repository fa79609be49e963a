"""Answers the HTTP requests to a mock, in each request's binding and version."""

import hashlib
import time
import uuid
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from email.utils import formatdate

from a2atap.analysis.task_queries import as_asked
from a2atap.http import responses
from a2atap.http.headers import has_current_copy
from a2atap.mock.behaviour import Behaviour, DirectMessage, Received
from a2atap.mock.cards import MockCard
from a2atap.mock.pushes import Webhooks
from a2atap.mock.refusal import Refusal
from a2atap.mock.store import TaskStore
from a2atap.mock.task import MockTask, Subscription
from a2atap.mock.validation import checked_params, has_valid_id, requested_extensions
from a2atap.model.response_stream import Response, ResponseHead, ResponsePart, ResponseStream
from a2atap.model.traffic import EndReason, Frame, Headers, Request, header
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import CARD_PATH, LEGACY_CARD_PATH, known_version
from a2atap.protocol.decode.requests import A2ARequest, decode_request, path_and_query, requested_version
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.protocol.errors import UNSUPPORTED_OPERATION
from a2atap.protocol.schema.validation import shown
from a2atap.util import jsontext
from a2atap.util.values import Object, object_at

type _Result = Object | AsyncGenerator[Object]

_CARD_SECONDS = 60


class MockAgent:
    def __init__(
        self,
        card: MockCard,
        behaviour: Behaviour,
        webhooks: Webhooks | None = None,
        now: Callable[[], float] = time.time,
    ) -> None:
        self.card, self.webhooks = card, webhooks or Webhooks()
        self._behaviour = behaviour
        self._tasks = TaskStore(now, self.webhooks.forget)
        self._started = formatdate(usegmt=True)

    async def answer(self, request: Request, client: str, call: A2ARequest | None = None) -> Response:
        """`client` is the caller's IP address. `call` is the decoded request, if the caller has it already."""
        if request.verb in ("GET", "HEAD") and path_and_query(request.url)[0].endswith((CARD_PATH, LEGACY_CARD_PATH)):
            return self._card_response(request)
        call = call or decode_request(request, self.card.tenants)
        if call.grpc:
            return ReplyEncoder(call).error(UNSUPPORTED_OPERATION, "A mock does not speak gRPC.")
        if call.method == op.GET_CARD or (request.verb != "POST" and call.route is None):
            return responses.refusal(404, f"this is a mock A2A agent. Its card is at {CARD_PATH}.")
        answered = call if has_valid_id(call) else replace(call, rpc_id=None)
        encoder = ReplyEncoder(answered, header(request.headers, "user-agent"))
        try:
            result = await self._serve(request, call, checked_params(request, call, self.card), client)
        except Refusal as refusal:
            return encoder.error(refusal.kind, str(refusal))
        head = encoder.head()
        head = replace(head, headers=head.headers + self._activated(request, call))
        if isinstance(result, dict):
            return [head, encoder.event(result), EndReason.OK]
        return _stream(head, encoder, result)

    def _card_response(self, request: Request) -> list[ResponsePart]:
        body = jsontext.dump(self.card.written_for(known_version(requested_version(request)))).encode()
        caching = (
            ("Cache-Control", f"max-age={_CARD_SECONDS}"),
            ("ETag", f'"{hashlib.sha256(body).hexdigest()[:32]}"'),
            ("Last-Modified", self._started),
            ("Vary", "A2A-Version"),
        )
        if has_current_copy(request.headers, caching):
            return [ResponseHead(304, caching), EndReason.OK]
        return [ResponseHead(200, (("Content-Type", "application/json"), *caching)), Frame(0, body), EndReason.OK]

    def _activated(self, request: Request, call: A2ARequest) -> Headers:
        uris = [uri for uri in requested_extensions(request.headers) if uri in self.card.extensions]
        name = "A2A-Extensions" if call.dialect.version == "1.0" else "X-A2A-Extensions"
        return ((name, ", ".join(uris)),) if uris else ()

    async def _serve(self, request: Request, call: A2ARequest, params: Object, client: str) -> _Result:
        tenant = call.tenant if call.tenant in self.card.tenants else None
        if call.method == op.GET_EXTENDED_CARD:
            return self.card.written_for(call.dialect.version)
        if call.method == op.LIST_TASKS:
            return self._tasks.page(params, tenant)
        task = self._tasks.get(call.task_id, tenant) if call.task_id else None
        if call.method in op.SENDS:
            return await self._send(call, Received(params, request.headers, call.task_id), task, tenant, client)
        if task is None:
            raise Refusal("InvalidParams", "params.taskId is missing.")
        if call.method in op.PUSH_CONFIGS:
            return self._manage_webhook(call, params, task, client)
        if call.method == op.SUBSCRIBE:
            _require_open(task, "UnsupportedOperation")
            subscription = Subscription(task)
            subscription.open()
            return subscription.events()
        if call.method == op.CANCEL_TASK:
            _require_open(task, "TaskNotCancelable")
            task.set_state("canceled")
        return as_asked(task.snapshot(), params)

    async def _send(
        self, call: A2ARequest, received: Received, task: MockTask | None, tenant: str | None, client: str
    ) -> _Result:
        context_id, configuration = received.message.get("contextId"), object_at(received.params, "configuration")
        if task:
            _require_open(task, "UnsupportedOperation")
            if context_id and context_id != task.context_id:
                raise Refusal("InvalidParams", f"The task is in the context {shown(task.context_id)}.")
        if webhook := configuration.get("taskPushNotificationConfig"):
            self.webhooks.check(webhook, client)
        response = self._behaviour.respond(received)
        if isinstance(response, DirectMessage):
            ids = {"messageId": str(uuid.uuid4()), "contextId": context_id or str(uuid.uuid4())}
            return {"message": {**ids, "role": "ROLE_AGENT", "parts": response.parts}}
        task = task or self._tasks.create(context_id, tenant)
        if webhook:
            self._add_webhook(call, webhook, task)
        streams = call.method == op.SEND_STREAMING
        subscription = Subscription(task) if streams or not configuration.get("returnImmediately") else None
        task.take(received.message, response, subscription)
        if subscription and streams:
            return _trimmed(subscription.events(), configuration)
        return {"task": as_asked(await subscription.outcome() if subscription else task.snapshot(), configuration)}

    def _manage_webhook(self, call: A2ARequest, params: Object, task: MockTask, client: str) -> Object:
        match call.method:
            case op.CREATE_PUSH_CONFIG:
                self.webhooks.check(params, client)
                return self._add_webhook(call, params, task)
            case op.GET_PUSH_CONFIG:
                return self.webhooks.get(task, params["id"])
            case op.LIST_PUSH_CONFIGS:
                return self.webhooks.page(task, params)
        self.webhooks.remove(task, params["id"])
        return {}

    def _add_webhook(self, call: A2ARequest, config: Object, task: MockTask) -> Object:
        kept = self.webhooks.add(task, config, call.dialect.version)
        self._tasks.charge(task, kept)
        return kept


def _require_open(task: MockTask, error: str) -> None:
    if task.has_ended:
        raise Refusal(error, f"The task has ended: it is {task.state}.")


async def _trimmed(events: AsyncGenerator[Object], configuration: Object) -> AsyncGenerator[Object]:
    async with aclosing(events):
        async for event in events:
            yield {"task": as_asked(event["task"], configuration)} if "task" in event else event


async def _stream(head: ResponseHead, encoder: ReplyEncoder, events: AsyncGenerator[Object]) -> ResponseStream:
    async with aclosing(events):
        yield head
        async for event in events:
            yield encoder.event(event)
    yield EndReason.OK
