"""Makes the page's calls to one peer, and reports on each as it goes.

A call that goes straight to the peer is recorded in a run of this client's own. One that goes through the tap is
recorded by the tap, and this client only lints it.
"""

import asyncio
import time
import uuid
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from dataclasses import replace

from a2atap.client.a2a_client import A2AClient, CallResult
from a2atap.client.discovery import AgentAddress, CardSearch
from a2atap.client.output_masker import typed_secrets
from a2atap.client.recorded_client import RecordedClient
from a2atap.model.findings import Finding
from a2atap.model.response_stream import ResponseHead, ResponsePart
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import CallKind, Frame, Headers, Request, header
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.encode.requests import overridden
from a2atap.protocol.grpc.methods import says_grpc
from a2atap.query.sources import CALLS, CAPTURED_SOURCES
from a2atap.store.write.recorder import CallWriter
from a2atap.util.errors import BadInput, Unavailable
from a2atap.util.tls import tls_context
from a2atap.viewmodel.turns import Progress, Turn, show_turn
from a2atap.web.calls.tap_route import TapRoute
from a2atap.web.context import WebContext

CALL_SECONDS = 3600
"""A person is watching and can stop a call, so its limit is generous."""

CALL_TAG = "X-A2atap-Call"
"""A header with a random value, by which a call is found among the others in the tap's run."""

_CARD_SECONDS = 60
_MOST_OPEN_CALLS = 4  # a browser opens six connections to a server, and the rest of the page needs some
_PAUSE_SECONDS = 0.05
_PAUSE_FACTOR = 4
_LOOK_AGAIN_SECONDS = 1


class PageClient:
    def __init__(
        self,
        context: WebContext,
        run_kind: str,
        address: AgentAddress,
        route: TapRoute | None,
        peer: str | None,
        kind: CallKind = CallKind.A2A,
    ) -> None:
        """Begins the run, so call it on a thread. `kind` is that of the calls."""
        config, tls = context.config, context.config.tls
        if route:
            url = route.url_for(address.url)
            if url != address.url:
                address = AgentAddress.parse(url, address.headers)
            http = A2AClient(tls_context(route.ca_file, None), _CARD_SECONDS, obeys_proxies=False, proxy=route.proxy)
        else:
            http = A2AClient(tls_context(tls.ca_file, tls.client_cert, insecure=tls.insecure), _CARD_SECONDS)
        capture = () if kind is CallKind.A2A else (kind,)
        setup = RunConfig(run_kind, redact=config.redact, secret_env=config.secret_env, capture=capture)
        self._recorded = RecordedClient(setup, address, http, None if route else config.db, peer)
        self._context, self._kind, self.address, self.route = context, kind, address, route
        self.peer, self.mask = self._recorded.peer, self._recorded.mask
        self.run = route.run if route else self._recorded.run
        self.open_calls: set[asyncio.Task[CallResult]] = set()
        self._findings: list[Finding] = []
        self._lock = asyncio.Lock()
        """Held while the mask is used, which a thread may do, and while the recorder is waited for."""
        self._is_closed = False

    async def add_secrets(self, headers: Headers, values: Iterable[str] = ()) -> None:
        """Keeps what the user typed off the disk: `values`, and the values of any unusual headers."""
        names, secrets = typed_secrets(headers, values)
        async with self._lock:
            self._recorded.add_secrets(names, secrets)
        if self.route:
            await asyncio.to_thread(self.route.tap.order, add_secrets=[names, secrets])

    async def find_card(self) -> tuple[CardSearch, list[Finding]]:
        return await self._recorded.find_card(), await self._recorded.take_findings()

    async def call(self, request: Request, tenant: str | None = None) -> AsyncGenerator[Turn]:
        """Yields the call as it stands, whenever that has changed. It hangs up if the reader leaves."""
        if self.route:
            url = await asyncio.to_thread(self.route.url_for, request.url, is_grpc=says_grpc(request.headers))
            request = replace(request, url=url, headers=overridden(request.headers, ((CALL_TAG, uuid.uuid4().hex),)))
        async with self._lock:
            if self._is_closed:
                raise BadInput("this connection has been closed.")
            if len(self.open_calls) >= _MOST_OPEN_CALLS:
                raise BadInput(f"{_MOST_OPEN_CALLS} calls are open already. Stop one, or wait for it to end.")
            began = time.time()
            writer = self._recorded.begin(request, tenant, self._kind)
        writer.expect_number()
        follower = writer.follower = _Follower(self._kind)
        task = asyncio.create_task(
            self._recorded.caller.call(request, tenant, call_writer=writer, seconds=CALL_SECONDS, on_event=follower.add)
        )
        self.open_calls.add(task)
        task.add_done_callback(self.open_calls.discard)
        task.add_done_callback(lambda _: follower.has_news.set())
        progress = Progress(self.run, decode_request(request, (tenant or "",)) if self._kind is CallKind.A2A else None)
        try:
            while not progress.is_done:
                follower.has_news.clear()
                tick = time.monotonic()
                progress = follower.update(progress)
                if task.done():
                    progress = _ended(progress, task)
                found = await self._findings_of(writer, is_done=progress.is_done)
                call = progress.call or await asyncio.to_thread(self._find_call, request, began, progress.is_done)
                progress = replace(progress, call=call, findings=(*progress.findings, *found))
                async with self._lock:
                    turn = await asyncio.to_thread(show_turn, progress, self.mask)
                yield turn
                if not progress.is_done:
                    # Each report has the whole reply, so a long one is reported less often.
                    await asyncio.wait([task], timeout=max(_PAUSE_SECONDS, (time.monotonic() - tick) * _PAUSE_FACTOR))
                    with suppress(TimeoutError):
                        await asyncio.wait_for(follower.has_news.wait(), None if call else _LOOK_AGAIN_SECONDS)
        finally:
            task.cancel()

    async def close(self) -> None:
        """Hangs up, and ends the run. Raises Unavailable if a call could not be stored."""
        async with self._lock:
            self._is_closed = True
        for task in self.open_calls:
            task.cancel()
        await asyncio.gather(*self.open_calls, return_exceptions=True)
        await self._recorded.caller.aclose()
        await asyncio.to_thread(self._recorded.close)

    async def _findings_of(self, writer: CallWriter, *, is_done: bool) -> list[Finding]:
        """Returns a call's new findings. The last call to end also gets those that no other has taken."""
        async with self._lock:
            self._findings += [] if self._is_closed else await self._recorded.take_findings()
        takes_all = is_done and not self.open_calls
        taken = [each for each in self._findings if takes_all or each.call == writer.number]
        self._findings = [each for each in self._findings if each not in taken]
        return taken

    def _find_call(self, request: Request, began: float, has_ended: bool) -> str | None:
        """Returns the id that a call has in the recording, or None if it is not there yet."""
        if self.route and has_ended:
            with suppress(Unavailable):
                self.route.tap.order(save=None)
        tag = header(request.headers, CALL_TAG.lower())
        with self._context.recording(self.run) as recording:
            for source in (CALLS, *CAPTURED_SOURCES):
                later = [number for number, _, at in recording.numbers(source) if at >= began]
                for row in recording.numbered(source, later):
                    if not self.route or header(recording.exchange(row).request.headers, CALL_TAG.lower()) == tag:
                        return str(row["id"])
        return None


class _Follower:
    """Collects a reply as it arrives: the events of an A2A call, or the bytes of any other."""

    def __init__(self, kind: CallKind) -> None:
        self.has_news = asyncio.Event()
        self._is_a2a, self._status = kind is CallKind.A2A, 0
        self._events: list[Event] = []
        self._body = bytearray()

    def add(self, event: Event) -> None:
        if self._is_a2a:
            self._events.append(event)

    def take(self, part: ResponsePart) -> None:
        if isinstance(part, ResponseHead):
            self._status = part.status
        elif isinstance(part, Frame) and not self._is_a2a:
            self._body += part.data
        self.has_news.set()

    def update(self, progress: Progress) -> Progress:
        return replace(progress, status=self._status, events=tuple(self._events), body=bytes(self._body))


def _ended(progress: Progress, task: asyncio.Task[CallResult]) -> Progress:
    if task.cancelled():
        return replace(progress, is_done=True, problem="no end, because the connection was closed")
    result = task.result()
    is_a2a = progress.request is not None and not result.request.is_push
    return replace(
        progress, is_done=True, duration=result.duration, problem=result.shortfall if is_a2a else result.reason
    )
