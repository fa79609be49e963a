"""The Chat page: connects to a peer, sends it messages, and asks about its tasks."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Literal

from a2atap.client.a2a_client import parse_headers
from a2atap.client.discovery import AgentAddress
from a2atap.client.messages import FILE_BYTES, Attachment, build_message, parse_json, parse_object
from a2atap.client.output_masker import OutputMasker
from a2atap.client.recorded_client import activating
from a2atap.lint.fetched_card import FetchedCard
from a2atap.model.findings import grouped
from a2atap.model.fingerprints import MARK
from a2atap.model.traffic import Headers
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import compose, overridden
from a2atap.util import jsontext
from a2atap.util.base64 import from_base64
from a2atap.util.errors import BadInput
from a2atap.util.text import escape_controls
from a2atap.util.values import Object, get_in
from a2atap.viewmodel.cards import CardView, describe_card
from a2atap.viewmodel.peer_labels import PeerLabels
from a2atap.viewmodel.status.findings import FindingList, list_findings
from a2atap.viewmodel.turns import Turn
from a2atap.web.calls.conversations import Conversation, Conversations
from a2atap.web.calls.interfaces import OfferedInterface, forced_target, offered_interfaces, offered_target
from a2atap.web.calls.page_client import PageClient
from a2atap.web.calls.peers import KnownPeer, known_peers
from a2atap.web.calls.tap_route import find_route
from a2atap.web.context import WebContext
from a2atap.web.routing import Input, Router

_TASK_METHODS = {"get": op.GET_TASK, "cancel": op.CANCEL_TASK, "subscribe": op.SUBSCRIBE}

router = Router()


class Address(Input):
    url: str
    headers: str = ""


class Key(Input):
    key: str


class Offered(Input):
    index: int
    is_allowed: bool = False
    """Whether the user has allowed an interface that is on another host, or has no TLS."""


class Forced(Input):
    binding: Literal["jsonrpc", "rest", "grpc"]
    version: Literal["1.0", "0.3"]
    url: str = ""


class Call(Key):
    interface: Offered | Forced
    headers: str = ""


class File(Input):
    name: str
    media_type: str
    base64: str


class Message(Call):
    text: str = ""
    files: tuple[File, ...] = ()
    data: tuple[str, ...] = ()
    metadata: str = ""
    is_streamed: bool = False
    task_id: str | None = None
    context_id: str | None = None


class TaskCall(Call):
    action: Literal["get", "cancel", "subscribe"]
    task_id: str


@dataclass(frozen=True)
class Connection:
    key: str
    url: str
    """The URL that was given, without its credentials."""
    run: int
    is_through_tap: bool
    card: CardView | None
    why_no_card: str | None
    can_stream: bool
    interfaces: list[OfferedInterface]
    findings: FindingList
    file_bytes: int = FILE_BYTES


@router.get("chat/peers")
def peers(context: WebContext) -> list[KnownPeer]:
    return known_peers(context)


@router.post("chat/connect")
async def connect(context: WebContext, form: Address) -> Connection:
    if MARK.search(form.url):
        raise BadInput("the URL has a placeholder for a secret that was not stored. Write the secret in its place.")
    address = AgentAddress.parse(form.url, _headers(form.headers))
    client = await asyncio.to_thread(_open_client, context, address)
    conversations, conversation = (
        context.state(Conversations),
        Conversation(client, AgentAddress.parse(form.url).headers),
    )
    key = conversations.add(conversation)
    try:
        await client.add_secrets(address.headers)
        search, findings = await client.find_card()
    except BaseException:
        await conversations.close(key)
        raise
    card = conversation.card = search.card
    return Connection(
        key=key,
        url=client.mask(address.url),
        run=client.run,
        is_through_tap=client.route is not None,
        card=await asyncio.to_thread(_masked_card, card, client.mask) if card else None,
        why_no_card=None if card else escape_controls(client.mask(f"There is no card: {search.why_none}.")),
        can_stream=card is not None and get_in(card.normal, "capabilities", "streaming") is True,
        interfaces=offered_interfaces(conversation),
        findings=list_findings(grouped(findings), PeerLabels({})),
    )


@router.post("chat/is-open")
async def is_open(context: WebContext, form: Key) -> bool:
    return context.state(Conversations).is_open(form.key)


@router.post("chat/disconnect")
async def disconnect(context: WebContext, form: Key) -> None:
    await context.state(Conversations).close(form.key)


@router.post("chat/send")
async def send(context: WebContext, form: Message) -> AsyncGenerator[Turn]:
    params = {"message": await asyncio.to_thread(_message, form)}
    async with aclosing(_call(context, form, op.SEND_STREAMING if form.is_streamed else op.SEND, params)) as turns:
        async for turn in turns:
            yield turn


@router.post("chat/task")
async def task(context: WebContext, form: TaskCall) -> AsyncGenerator[Turn]:
    async with aclosing(_call(context, form, _TASK_METHODS[form.action], {"id": form.task_id})) as turns:
        async for turn in turns:
            yield turn


async def _call(context: WebContext, form: Call, method: str, params: Object) -> AsyncGenerator[Turn]:
    conversation, chosen = context.state(Conversations).use(form.key), form.interface
    if isinstance(chosen, Offered):
        target = offered_target(conversation, chosen.index, is_allowed=chosen.is_allowed)
    else:
        target = forced_target(conversation, op.Dialect(chosen.binding, chosen.version), chosen.url)
    given = overridden(conversation.login, _headers(form.headers))
    await conversation.client.add_secrets(given)
    headers = overridden(activating(conversation.card) if conversation.card else (), given)
    request = await asyncio.to_thread(compose, target, method, params, headers)
    async with aclosing(conversation.client.call(request, target.tenant)) as turns:
        async for turn in turns:
            yield turn


def _open_client(context: WebContext, address: AgentAddress) -> PageClient:
    if route := find_route(context, address.url):
        return PageClient(context, "chat", address, route, route.peer)
    names = (peer.name for peer in known_peers(context) if peer.url.rstrip("/") == address.url.rstrip("/"))
    return PageClient(context, "chat", address, None, next(names, None))


def _masked_card(card: FetchedCard, mask: OutputMasker) -> CardView:
    masked = jsontext.parse(jsontext.map_strings(jsontext.dump(card.body), mask))
    return describe_card(FetchedCard(masked), card.verdicts)


def _headers(text: str) -> Headers:
    return parse_headers(filter(None, map(str.strip, text.splitlines())), "header")


def _message(form: Message) -> Object:
    files = [_attachment(file) for file in form.files]
    data = [parse_json(text, f"data part {number}") for number, text in enumerate(form.data, 1)]
    metadata = parse_object(form.metadata, "the metadata") if form.metadata.strip() else None
    return build_message(form.text, files, data, metadata, taskId=form.task_id, contextId=form.context_id)


def _attachment(file: File) -> Attachment:
    if (content := from_base64(file.base64)) is None:
        raise BadInput("a file's content is not base64.")
    return Attachment(file.name, file.media_type, content)
