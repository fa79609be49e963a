"""The Check page: pasted documents, the manifests of a card's extensions, and probes."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from pydantic import Field

from a2atap.client.card_review import MAX_FETCHES, fetch_manifest
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.values import Object
from a2atap.web.check.documents import Kind
from a2atap.web.check.probes import ProbeRequest, Probes, new_client
from a2atap.web.check.worker import DocumentWorker
from a2atap.web.context import WebContext
from a2atap.web.routing import Input, Router

router = Router()

MAX_CHARACTERS = 200_000
_FETCH_SECONDS = 10


class Document(Input):
    text: str
    kind: Kind | None = None
    """None to tell it from the text."""
    fetched: dict[str, str] = Field(default_factory=dict, max_length=MAX_FETCHES)
    """What `check/manifests` returned."""


class Extensions(Input):
    uris: Annotated[list[str], Field(max_length=MAX_FETCHES)]


@router.post("check/document")
async def check_document(context: WebContext, document: Document) -> Object:
    if max(map(len, (document.text, *document.fetched.values()))) > MAX_CHARACTERS:
        raise BadInput(f"the page checks a document of at most {MAX_CHARACTERS:,} characters.")
    fetched = {uri: jsontext.parse(text) for uri, text in document.fetched.items()}
    return await context.state(DocumentWorker).check(text=document.text, kind=document.kind, fetched=fetched)


@router.post("check/manifests")
async def fetch_manifests(context: WebContext, extensions: Extensions) -> dict[str, str]:
    """Returns each manifest, or the reason why there is none. It is JSON text, since a browser rounds numbers."""
    async with aclosing(await new_client(context.config, _FETCH_SECONDS)) as client:
        found = await asyncio.gather(*(fetch_manifest(client, uri) for uri in extensions.uris))
    too_long = jsontext.dump(f"its manifest has more than {MAX_CHARACTERS:,} characters")
    texts = (text if len(text) <= MAX_CHARACTERS else too_long for text in map(jsontext.dump, found))
    return dict(zip(extensions.uris, texts, strict=True))


@router.post("check/probe")
async def probe(context: WebContext, request: ProbeRequest) -> AsyncGenerator[Object]:
    async with aclosing(context.state(Probes).updates(request)) as updates:
        async for update in updates:
            yield update
