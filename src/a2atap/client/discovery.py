"""Finds a peer's agent card, and chooses which of its interfaces to call."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from a2atap.client.a2a_client import RETRY_PAUSE, CallResult
from a2atap.lint.fetched_card import FetchedCard
from a2atap.model.traffic import EndReason, Headers, Request
from a2atap.protocol.cards.fields import CARD_PATH, LEGACY_CARD_PATH, Interface
from a2atap.protocol.encode.requests import RequestTarget, overridden
from a2atap.protocol.grpc import protos
from a2atap.util.errors import BadInput, CheckFailed, Unavailable
from a2atap.util.hosts import HostList
from a2atap.util.text import one_line
from a2atap.util.urls import GRPC, Origin, basic_credentials_in, is_loopback, split_login

CARD_BYTES = 4 * 2**20

_CARD_HEADERS = (("A2A-Version", "1.0"), ("Accept", "application/json"))
_NOT_FOUND = (404, 405, 410)


@dataclass(frozen=True)
class AgentAddress:
    """A peer's URL as the user gave it, and the headers to send there."""

    url: str
    origin: Origin
    headers: Headers
    """Includes an Authorization header if the URL had a user name and password."""

    @classmethod
    def parse(cls, word: str, headers: Headers = ()) -> "AgentAddress":
        """Parse a URL or a bare host, which gets https, or http on loopback. Raises BadInput."""
        url = word.strip().partition("#")[0]
        if "://" not in url:
            guess = Origin.of(f"http://{url}")
            url = f"{'http' if guess and guess.is_local else 'https'}://{url}"
        login, url = basic_credentials_in(url), split_login(url)[1]
        if (origin := Origin.of(url)) is None or re.search(r"\s", url):
            raise BadInput(f"{url.partition('?')[0]} is not an http or https URL.")
        return cls(url, origin, overridden((("Authorization", login),) if login else (), headers))

    @property
    def card_urls(self) -> list[str]:
        path, separator, query = self.url.partition("?")
        if path.endswith(".json"):
            return [self.url]
        return [f"{path.rstrip('/')}{each}{separator}{query}" for each in (CARD_PATH, LEGACY_CARD_PATH)]


@dataclass(frozen=True)
class CardSearch:
    """The card that was found, if any, and the result of each request for it."""

    card: FetchedCard | None
    outcomes: list[CallResult]

    @property
    def why_none(self) -> str:
        return "; ".join(
            f"{each.request.url} gave {each.trouble or 'JSON that is no object'}" for each in self.outcomes
        )

    def require_an_answer(self, mask: Callable[[str], str]) -> None:
        """Raise Unavailable if the peer could not be reached at all."""
        first = self.outcomes[0]
        if not first.status and first.ended is not EndReason.PEER_CLOSED:
            fix = (
                "Trust its authority with --upstream-ca FILE."
                if first.is_untrusted
                else "Check that the agent is running."
            )
            raise Unavailable(mask(f"cannot reach {first.request.url}: {first.trouble}.\n{fix}"))


async def find_card(
    address: AgentAddress, fetch: Callable[[Request], Awaitable[CallResult]], retries: int = 0
) -> CardSearch:
    outcomes: list[CallResult] = []
    for url in address.card_urls:
        result = await fetch(request := Request("GET", url, overridden(_CARD_HEADERS, address.headers)))
        while result.is_unanswered and retries:
            await asyncio.sleep(RETRY_PAUSE)
            result, retries = await fetch(request), retries - 1
        outcomes.append(result)
        if not result.trouble and isinstance(body := result.events[0].document, dict):
            return CardSearch(FetchedCard(body, url, result.headers, is_fallback=len(outcomes) > 1), outcomes)
        if result.status not in _NOT_FOUND:
            break
    return CardSearch(None, outcomes)


def targets(card: FetchedCard, home: Origin, allowed: HostList) -> dict[RequestTarget | str, str | None]:
    """Map each of the card's interfaces, in order, to the reason why it can't be called, or to None if it can."""
    found: dict[RequestTarget | str, str | None] = {}
    for interface in card.offered:
        if (dialect := interface.dialect) is None or (origin := interface.origin) is None:
            name = one_line(f"{interface.binding} {interface.version}")
            found[name] = "its url is not an absolute URL" if dialect else "a2atap does not speak it"
            continue
        origin = origin._replace(scheme=home.scheme) if origin.scheme == GRPC else origin
        url = str(origin) if interface.is_grpc else split_login(interface.url.partition("#")[0])[1]
        found[RequestTarget(url, dialect, interface.tenant)] = _why_not_callable(interface, origin, home, allowed)
    return found


def choose_target(
    card: FetchedCard, home: Origin, allowed: HostList, binding: str | None = None, version: str | None = None
) -> RequestTarget:
    """Return the first interface that can be called, as the spec tells clients to. Raises if there is none."""
    return usable_targets(card, home, allowed, binding, version)[0]


def usable_targets(
    card: FetchedCard, home: Origin, allowed: HostList, binding: str | None = None, version: str | None = None
) -> list[RequestTarget]:
    """Return the interfaces that can be called, in the card's order. Raises if there is none."""
    found = targets(card, home, allowed)
    usable = [
        target
        for target, why_not in found.items()
        if isinstance(target, RequestTarget)
        and not why_not
        and binding in (None, target.dialect.binding)
        and version in (None, target.dialect.version)
    ]
    if usable:
        return usable
    offered = "".join(f"\n{target}: {why_not or 'not the one asked for'}." for target, why_not in found.items())
    raise (BadInput if binding or version else CheckFailed)(f"the card has no interface to call.{offered}")


def _why_not_callable(interface: Interface, origin: Origin, home: Origin, allowed: HostList) -> str | None:
    if interface.is_grpc and interface.dialect and not protos.are_installed(interface.dialect.version):
        return protos.cure()
    if allowed.covers(origin.host, origin.port):
        return None
    if origin.host != home.host and not (is_loopback(origin.host) and is_loopback(home.host)):
        return f"{origin} is not on the card's own host. Allow it with --allow-host {origin.host}"
    if (home.scheme, origin.scheme) == ("https", "http"):
        return f"{origin} has no TLS, and the card had. Allow it with --allow-host {origin.host}"
    return None
