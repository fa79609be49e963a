"""A client for one peer whose calls go through the recorder, to be redacted, linted and optionally stored."""

import asyncio
import copy
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from a2atap.analysis.records import Changes
from a2atap.client.a2a_client import A2AClient, CallResult
from a2atap.client.discovery import CARD_BYTES, AgentAddress, CardSearch, find_card
from a2atap.client.output_masker import OutputMasker, secret_headers, typed_secrets
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.live import LiveLinter
from a2atap.model.findings import Finding
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import CallKind, EndReason, Headers, Peer, Request
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.encode.requests import RequestTarget, compose, overridden
from a2atap.store.write.recorder import CallWriter, Recorder
from a2atap.util.errors import Unavailable
from a2atap.util.limits import BODY_BYTES
from a2atap.util.text import pluralize
from a2atap.util.urls import host_port
from a2atap.util.values import Object


class RecordedClient:
    def __init__(
        self,
        kind: str | RunConfig,
        address: AgentAddress,
        caller: A2AClient,
        db: Path | None,
        peer: str | None = None,
        *,
        others: Mapping[str, AgentAddress] | None = None,
    ) -> None:
        """`kind` is the command's name, or the run's whole configuration. A peer is named by its address by default.

        `others` are further peers of the same run, by name, which are called through `for_peer`.
        """
        self.peer = peer or host_port(address.origin.host, address.origin.port)
        setup = RunConfig(kind) if isinstance(kind, str) else kind
        self._addresses = {self.peer: address, **(others or {})}
        given = tuple(pair for each in self._addresses.values() for pair in each.headers)
        peers = tuple(Peer(name, each.url) for name, each in self._addresses.items())
        setup = replace(setup, peers=peers, redact=(*setup.redact, *secret_headers(given)))
        self.address, self.caller, self.mask = address, caller, OutputMasker(setup)
        for each in self._addresses.values():
            self.mask.learn_address(each)
        self.headers = address.headers
        self.most_bytes = BODY_BYTES
        self._findings: list[Finding] = []
        self._warnings: list[str] = []
        self._linter = LiveLinter(self.warn)
        self._recorder = Recorder(db, setup, self)
        self._recorder.add_secrets(*typed_secrets(given))
        self.run = self._recorder.run

    def for_peer(self, name: str) -> "RecordedClient":
        """Return a client for one of the run's peers, with only that peer's headers. Closing stays with this client."""
        client = copy.copy(self)
        client.peer, client.address, client.headers = name, self._addresses[name], self._addresses[name].headers
        return client

    def saved(self, changes: Changes) -> None:
        self._findings += self._linter.follow(changes.steps)

    def idle(self) -> None:
        """Has no work to catch up on, since `saved` lints at once."""

    def warn(self, message: str) -> None:
        self._warnings.append(message)

    async def find_card(self, retries: int = 0) -> CardSearch:
        """Fetch the peer's card. Later calls activate the extensions that it requires."""
        search = await find_card(self.address, lambda request: self.send(request, most_bytes=CARD_BYTES), retries)
        search.require_an_answer(self.mask)
        if card := search.card:
            self.mask.learn_card(card, self.address)
            self.headers = overridden(activating(card), self.headers)
        return search

    async def call(
        self,
        target: RequestTarget,
        method: str,
        params: Object,
        headers: Headers | None = None,
        *,
        seconds: float | None = None,
        on_event: Callable[[Event], None] = lambda event: None,
    ) -> CallResult:
        request = compose(target, method, params, self.headers if headers is None else headers)
        return await self.send(request, target.tenant, seconds=seconds, on_event=on_event)

    async def send(
        self,
        request: Request,
        tenant: str | None = None,
        *,
        seconds: float | None = None,
        on_event: Callable[[Event], None] = lambda event: None,
        most_bytes: int | None = None,
    ) -> CallResult:
        call_writer = self.begin(request, tenant)
        most_bytes = most_bytes or self.most_bytes
        return await self.caller.call(
            request, tenant, call_writer=call_writer, seconds=seconds, on_event=on_event, most_bytes=most_bytes
        )

    def begin(self, request: Request, tenant: str | None = None, kind: CallKind = CallKind.A2A) -> CallWriter:
        """Record a request that is about to be sent."""
        self.mask.learn(request, kind)
        return self._recorder.begin(self.peer, time.time(), request, (tenant or "",), kind=kind)

    def add_secrets(self, header_names: list[str], values: list[str]) -> None:
        """Hide these headers and values from now on, in the recording and in what is masked."""
        self.mask.add_secrets(header_names, values)
        self._recorder.add_secrets(header_names, values)

    def received(self, push: Request) -> None:
        """Record a push notification from the peer."""
        call_writer = self._recorder.begin(self.peer, time.time(), push)
        call_writer.head(200, ())
        call_writer.end(EndReason.OK)

    async def take_findings(self) -> list[Finding]:
        """Wait until the calls so far are linted, and return the findings that have not been returned before."""
        loop, saved = asyncio.get_running_loop(), asyncio.Event()
        self._recorder.when_saved(lambda: loop.call_soon_threadsafe(saved.set))
        await saved.wait()
        found = self._findings[:]
        del self._findings[: len(found)]  # in place, since the clients of a run share the list
        return found

    def close(self) -> None:
        """Close the recorder. Raises Unavailable if it lost a call or reported a problem."""
        if lost := self._recorder.close():
            self._warnings.append(f"{pluralize(lost, 'call')} could not be stored.")
        if self._warnings:
            raise Unavailable("\n".join(self._warnings))


def activating(card: FetchedCard) -> Headers:
    """Return the headers that activate the extensions which `card` requires."""
    required = ", ".join(uri for uri, entry in card.extensions.items() if entry.get("required") is True)
    is_sendable = required and required.isascii() and required.isprintable()
    return (("A2A-Extensions", required), ("X-A2A-Extensions", required)) if is_sendable else ()
