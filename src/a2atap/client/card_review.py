"""Reviews an agent card for `a2atap card`: loads the card, its keys and its extensions' manifests, and lints it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from a2atap.client.a2a_client import A2AClient
from a2atap.client.delegates.cards import check_card
from a2atap.client.delegates.config import Delegates
from a2atap.client.discovery import CARD_BYTES, AgentAddress, find_card
from a2atap.client.output_masker import OutputMasker, secret_headers
from a2atap.lint import manifests
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.linter import lint_card
from a2atap.lint.manifest_files import ManifestFiles
from a2atap.model.findings import Finding
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import Headers, Request
from a2atap.protocol.cards.conversion import Conversion
from a2atap.protocol.cards.signatures import Key
from a2atap.ui.terminal.cards import Review
from a2atap.util import jsontext
from a2atap.util.errors import BadInput, TapError, Unavailable
from a2atap.util.files import read_text
from a2atap.util.urls import Origin, split_login
from a2atap.util.userfiles.field_lines import FieldLines
from a2atap.util.userfiles.jsonfile import read_card, read_json
from a2atap.util.values import Json, Object, list_at, object_at, string_at

MAX_FETCHES = 20
_MAX_PARALLEL = 8


async def fetch_json(client: A2AClient, url: str) -> Json:
    """Fetch a JSON document without sending the user's headers. Raises Unavailable."""
    if Origin.of(url) is None:
        raise Unavailable("it is not an http or https URL")
    result = await client.call(Request("GET", url, (("Accept", "application/json"),)), most_bytes=CARD_BYTES)
    if result.trouble:
        raise Unavailable(f"it gave {result.trouble}")
    return result.events[0].document


async def read_keys(client: A2AClient, source: str) -> list[Key]:
    """Read the keys in the file or at the URL that --jwks names."""
    name = split_login(source)[1].partition("?")[0]
    try:
        document = await fetch_json(client, source) if "://" in source else read_json(Path(source))
    except Unavailable as error:
        raise Unavailable(f"cannot get --jwks {name}: {error}.") from None
    if not (keys := _keys_in(document)):
        raise BadInput(f'--jwks {name} has no key.\nIt takes a JWK, or a set of them: {{"keys": [...]}}.')
    return keys


def _keys_in(document: Json, jku: str | None = None) -> list[Key]:
    return [Key(each, jku) for each in list_at(document, "keys")[:100] or [document] if string_at(each, "kty")]


class LoadedCard(NamedTuple):
    card: FetchedCard
    name: str
    mask: OutputMasker
    text: str | None
    """The card as its author wrote it, if it is a file."""


@dataclass(frozen=True)
class Reviewer:
    client: A2AClient
    headers: Headers = ()
    keys: Sequence[Key] = ()
    manifest_files: ManifestFiles | None = None
    may_fetch: bool = False
    """Whether to fetch the keys and manifests that a card links to."""
    retries: int = 0
    delegates: Delegates | None = None
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_MAX_PARALLEL))

    async def review(self, source: str) -> Review:
        async with self._slots:
            if isinstance(loaded := await self.load(source), Review):
                return loaded
            card, name, mask, text = loaded
            card = replace(card, keys=self.keys or await self._linked_keys(card), manifests=await self._manifests(card))
            delegated = [] if self.delegates is None else await check_card(card.body, name, self.delegates, mask)
        return replace(masked_review(card, name, mask, text), delegated=delegated)

    async def load(self, source: str) -> LoadedCard | Review:
        """Read or fetch a card. If there is none, return a review that says why."""
        address = None if _is_a_file(source) else AgentAddress.parse(source, self.headers)
        mask = OutputMasker(RunConfig("card", redact=secret_headers(self.headers)))
        if address:
            mask.learn_address(address)
        name = mask(address.url) if address else source
        text = None if address else read_text(Path(source))
        try:
            card = await self._fetch(address, mask) if address else FetchedCard(read_card(Path(source), text))
        except Unavailable as error:
            return Review(name, absence=str(error), is_unreachable=True)
        if isinstance(card, str):
            return Review(name, absence=mask(card))
        mask.learn_card(card, address)
        return LoadedCard(card, name, mask, text)

    async def _fetch(self, address: AgentAddress, mask: OutputMasker) -> FetchedCard | str:
        search = await find_card(
            address, lambda request: self.client.call(request, most_bytes=CARD_BYTES), self.retries
        )
        search.require_an_answer(mask)
        return search.card or search.why_none

    async def _linked_keys(self, card: FetchedCard) -> list[Key]:
        keys = []
        for jku in dict.fromkeys(each.jku for each in card.verdicts if each.jku and self.may_fetch):
            with suppress(Unavailable):
                keys += _keys_in(await fetch_json(self.client, jku), jku)
        return keys

    async def _manifests(self, card: FetchedCard) -> dict[str, Object | str]:
        return {
            uri: await self._manifest(uri, may_fetch=number < MAX_FETCHES) for number, uri in enumerate(card.extensions)
        }

    async def _manifest(self, uri: str, *, may_fetch: bool) -> Object | str:
        """Return the extension's manifest, or the reason why there is none."""
        found = self.manifest_files.find(uri) if self.manifest_files else "its manifest is fetched only with --fetch"
        if isinstance(found, str) and self.may_fetch and may_fetch:
            return await fetch_manifest(self.client, uri)
        return found


async def fetch_manifest(client: A2AClient, uri: str) -> Object | str:
    """Return an extension's manifest, or the reason why it could not be fetched."""
    try:
        return object_at(await fetch_json(client, manifests.url_of(uri)))
    except TapError as error:
        return f"{manifests.url_of(uri)} was asked, and {error}"


def masked_review(card: FetchedCard, name: str, mask: OutputMasker, text: str | None) -> Review:
    """Lint a card, and hide its secrets. `text` is the card as its author wrote it, if that is known."""
    findings = [_masked(each, mask) for each in lint_card(card, name)]
    shown = FetchedCard(
        jsontext.parse(jsontext.map_strings(jsontext.dump(card.body), mask)), card.url and mask(card.url)
    )
    return Review(name, shown, card.verdicts, findings, lines=None if text is None else FieldLines.of_json(text))


def converted_review(loaded: LoadedCard, conversion: Conversion) -> Review:
    """Lint a converted card. Each finding is placed at the field of the original that it came from."""
    card = replace(loaded.card, body=conversion.card)
    loaded.mask.learn_card(card, None)
    review = masked_review(card, loaded.name, loaded.mask, loaded.text)
    return replace(review, findings=[replace(each, path=conversion.source_of(each.path)) for each in review.findings])


def _is_a_file(source: str) -> bool:
    """Tell a file from a host. With no scheme, `source` is a file if it exists or looks like a file name."""
    first = source.partition("/")[0]
    looks_like_a_file = (
        first in ("", ".", "..", "-") or first.endswith(".json") or not ({".", ":"} & {*first} or first == "localhost")
    )
    return "://" not in source and (looks_like_a_file or Path(source).is_file())


def _masked(finding: Finding, mask: OutputMasker) -> Finding:
    return replace(finding, message=mask(finding.message), topic=mask(finding.topic))
