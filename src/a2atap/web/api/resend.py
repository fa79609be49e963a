"""Sends a recorded call again, as the user has edited it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from a2atap.client import resend
from a2atap.client.discovery import AgentAddress
from a2atap.client.output_masker import OutputMasker, typed_secrets
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import Exchange, Headers, Request
from a2atap.protocol.grpc.methods import says_grpc
from a2atap.util.errors import BadInput
from a2atap.util.urls import Origin
from a2atap.viewmodel.related import RelatedRows, find
from a2atap.viewmodel.turns import Turn
from a2atap.web.calls.conversations import Conversation, Conversations
from a2atap.web.calls.page_client import CALL_TAG, PageClient
from a2atap.web.calls.tap_route import TapRoute, find_route
from a2atap.web.context import WebContext
from a2atap.web.routing import Input, Router

router = Router()


class Chosen(Input):
    id: str
    """A call, or a row that leads to one, such as a delegation."""


class Edited(Chosen):
    verb: str
    url: str
    headers: str
    body: str | None = None
    fillings: dict[str, str | None] = {}  # noqa: RUF012 (pydantic copies it)
    new_message_id: bool = True
    needs_tap: bool = False
    """Whether the user was told that the call goes through the tap. A replay's call must not reach the real peer."""


@dataclass(frozen=True)
class Original:
    id: str
    draft: resend.Draft
    is_through_tap: bool


@router.get("resend/draft")
def draft(context: WebContext, chosen: Chosen) -> Original:
    call, exchange = _recorded(context, chosen.id)
    return Original(call, resend.draft_of(exchange.request), _route(context, exchange, exchange.request) is not None)


@router.post("resend/send")
async def send(context: WebContext, form: Edited) -> AsyncGenerator[Turn]:
    exchange, request = await asyncio.to_thread(_prepare, context, form)
    client = await asyncio.to_thread(_open_client, context, exchange, request)
    conversations = context.state(Conversations)
    key = conversations.add(Conversation(client))
    try:
        await client.add_secrets(*_typed(exchange, request, form))
        async with aclosing(client.call(request)) as turns:
            async for turn in turns:
                if turn.is_done:
                    await conversations.close(key)
                yield turn
    finally:
        conversations.close_soon(key)


def _recorded(context: WebContext, handle: str) -> tuple[str, Exchange]:
    with context.recording("all") as recording:
        if (call := next(RelatedRows(recording).calls(find(recording, handle)[-1]), None)) is None:
            raise BadInput(f"{handle} has no call to send again.")
        exchange = recording.exchange(call)
        headers = tuple(pair for pair in exchange.request.headers if pair[0].lower() != CALL_TAG.lower())
        return call["id"], replace(exchange, request=resend.resendable(replace(exchange.request, headers=headers)))


def _prepare(context: WebContext, form: Edited) -> tuple[Exchange, Request]:
    """Returns the recorded call, and the request to send."""
    if form.needs_tap and not context.tap_status():
        raise BadInput("the tap has ended. To send the call straight to the server, open this dialog again.")
    _, exchange = _recorded(context, form.id)
    written = resend.edited(exchange.request, form.verb, form.url, form.headers, form.body)
    request = resend.filled(written, form.fillings)
    mask = OutputMasker(RunConfig("resend", redact=context.config.redact, secret_env=context.config.secret_env))
    mask.add_secrets(*typed_secrets(*_typed(exchange, request, form)))
    resend.require_hidden(written, mask.learn(request, exchange.kind), form.fillings)
    return exchange, resend.with_new_message_id(request) if form.new_message_id else request


def _typed(exchange: Exchange, request: Request, form: Edited) -> tuple[Headers, list[str]]:
    """Returns the headers that the user has added or changed, and the values given for placeholders."""
    headers = tuple(pair for pair in request.headers if pair not in exchange.request.headers)
    return headers, [value for value in form.fillings.values() if value]


def _route(context: WebContext, exchange: Exchange, request: Request) -> TapRoute | None:
    """Returns None if the call goes straight to its server. Raises BadInput if it would do so past a replay."""
    route = None if request.is_push else find_route(context, request.url, exchange.kind)
    if route and not (route.proxy and says_grpc(request.headers)):
        return route
    if _is_replaying(context):
        raise BadInput(
            "this call can't go through the running replay, so it would reach the real server. "
            "To send it there, use `a2atap web`."
        )
    return None


def _is_replaying(context: WebContext) -> bool:
    if not (status := context.tap_status()):
        return False
    with context.recording(status["run"]) as recording:
        return recording.runs[0].setup.kind == "replay"


def _open_client(context: WebContext, exchange: Exchange, request: Request) -> PageClient:
    origin, route = Origin.of(request.url), _route(context, exchange, request)
    peer = exchange.peer if origin == Origin.of(exchange.request.url) else None
    # The run is told only the origin, since the rest of the URL may hold a secret that it doesn't know yet.
    return PageClient(context, "resend", AgentAddress.parse(str(origin)), route, peer, exchange.kind)
