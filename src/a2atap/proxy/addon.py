"""The mitmproxy addon: lets everything through, and hands the A2A part of it to the recorder."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urljoin

from mitmproxy import http

from a2atap.model.traffic import Client, Ended, Frame, Headers, Reply
from a2atap.model.urls import Origin, host_port
from a2atap.proxy import flows
from a2atap.proxy.listeners import Listeners, Remote
from a2atap.proxy.passage import Passage
from a2atap.proxy.probation import Probation
from a2atap.proxy.rerouting import Rerouter, ask_afresh
from a2atap.store.recorder import Recorder, Tape
from a2atap.wire import jsontext
from a2atap.wire import operations as op
from a2atap.wire.endpoints import Endpoints, Verdict
from a2atap.wire.framing import plain_body, says_event_stream
from a2atap.wire.replies import result_in
from a2atap.wire.requests import Invocation, decode_request

_COMMIT_WAIT_SECONDS = 1.0


class Tap:
    def __init__(
        self, recorder: Recorder, listeners: Listeners, say_once: Callable[[str], None], *, keep_card: bool = False
    ) -> None:
        self._recorder = recorder
        self._listeners = listeners
        self._rerouter = Rerouter(listeners, say_once)
        self._keep_card = keep_card
        self._passages: dict[str, Passage] = {}
        self._discovered: dict[Origin, Remote] = {}
        self.other_requests = 0
        """How many passed that were not A2A."""

    @property
    def is_busy(self) -> bool:
        return bool(self._passages)

    def passage_of(self, flow: http.HTTPFlow) -> Passage | None:
        return self._passages.get(flow.id)

    def let_go(self) -> None:
        """The connections are about to be torn down, which is neither the client's doing nor the peer's."""
        self._passages.clear()

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if listener := self._listeners.at_port(flow.client_conn.sockname[1]):
            passage = Passage(listener.remote, listener.origin, listener, flows.reached_at(flow))
            request.host_header = listener.origin.authority
        else:
            origin = Origin(request.scheme, request.host, request.port)
            passage = Passage(self._discover(origin), origin)
        self._passages[flow.id] = passage
        request.stream = not flows.might_be_a2a(request)

    def request(self, flow: http.HTTPFlow) -> None:
        passage = self._passages.get(flow.id)
        if passage is None:
            return
        if flow.request.stream:
            self._recorder.overhear(flows.headers_of(flow.request))
            return
        request, endpoints = flows.request_of(flow, passage.origin), passage.remote.endpoints
        invocation = decode_request(request, endpoints.tenants)
        verdict = endpoints.judge(request, invocation)
        passage.request = request
        if verdict is Verdict.OTHER:
            self._recorder.overhear(request.headers)
            return
        passage.invocation = invocation
        client, began = Client(flow.client_conn.id, *flow.client_conn.peername[:2]), flow.request.timestamp_start
        begin = partial(self._recorder.begin, passage.remote.name, began, request, endpoints.tenants, client)
        if verdict is Verdict.ASK_THE_REPLY:
            passage.probation = Probation(invocation, begin)
            return
        passage.tape = begin()
        if invocation.method in op.CARDS and passage.listener and not self._keep_card:
            ask_afresh(flow.request)

    async def responseheaders(self, flow: http.HTTPFlow) -> None:
        passage, response = self._passages.get(flow.id), flow.response
        if passage is None or response is None:
            return
        status, headers = response.status_code, flows.headers_of(response)
        sink = passage.tape or passage.probation
        if sink is None or passage.invocation is None or passage.unreachable:
            response.stream = True
        elif self._must_hold(passage.invocation, response, headers):
            passage.head = status, headers
        else:
            sink.head(status, headers)
            response.stream = partial(_copy_to, sink.data)
        if _is_redirect(response) and passage.request and passage.invocation and passage.invocation.method in op.CARDS:
            with suppress(ValueError):
                passage.remote.endpoints.learn_card_moved(urljoin(passage.request.url, response.headers["location"]))
        if _is_redirect(response) and passage.listener and passage.tap:
            await self._rerouter.redirect(response, passage.listener, passage.tap, may_listen=passage.tape is not None)

    async def response(self, flow: http.HTTPFlow) -> None:
        passage, response = self._passages.get(flow.id), flow.response
        if passage is None or response is None:
            return
        try:
            if passage.probation:
                passage.tape = passage.probation.verdict(passage.head, response.raw_content or b"")
            if passage.tape and passage.head:
                await self._take_whole(passage, passage.tape, passage.head, response)
        finally:
            if passage.tape:
                _hand_over_original(passage, passage.tape)
                await self._end_once_saved(passage.tape, passage.unreachable)
            self.other_requests += passage.tape is None
            self._passages.pop(flow.id, None)

    def error(self, flow: http.HTTPFlow) -> None:
        if (passage := self._passages.pop(flow.id, None)) is None:
            return
        ended, reason = flows.how_it_broke(flow)
        if passage.tape:
            if passage.head:
                passage.tape.head(*passage.head)
            _hand_over_original(passage, passage.tape)
            passage.tape.end(ended, reason)
        if ended is Ended.PEER_CLOSED and flow.killable:
            flow.kill()  # or mitmproxy answers 502 in the name of a peer that hung up

    def _discover(self, origin: Origin) -> Remote:
        if origin not in self._discovered:
            self._discovered[origin] = Remote(host_port(origin.host, origin.port), origin, Endpoints())
        return self._discovered[origin]

    @staticmethod
    def _must_hold(invocation: Invocation, response: http.Response, headers: Headers) -> bool:
        """A reply is held only to reroute it, or so that it is on disk before the client has all of it."""
        may_change = invocation.method in op.CARDS or _is_redirect(response)
        return flows.has_known_end(response, headers) or (may_change and not says_event_stream(headers))

    async def _take_whole(self, passage: Passage, tape: Tape, head: tuple[int, Headers], reply: http.Response) -> None:
        body = reply.raw_content or b""
        try:
            if passage.invocation and passage.invocation.method in op.CARDS and reply.status_code < 300:
                await self._read_card(passage, passage.invocation, reply, plain_body(head[1], body)[0])
        finally:
            headers, delivered = flows.headers_of(reply), reply.raw_content or b""
            if not passage.original and (headers, delivered) != (head[1], body):
                passage.original = Reply(now := time.time(), *head, [Frame(now, body)])
            _hand_over_original(passage, tape)
            tape.head(reply.status_code, headers)
            tape.data(delivered)

    async def _read_card(self, passage: Passage, invocation: Invocation, reply: http.Response, body: bytes) -> None:
        text = body.decode("utf-8", "surrogateescape")
        try:
            document = jsontext.parse(text)
        except ValueError:
            return
        card = result_in(invocation, document)
        passage.remote.endpoints.learn_card(card)
        if passage.listener and passage.tap and not self._keep_card:
            await self._rerouter.card(reply, text, document, card, passage.listener, passage.tap)

    async def _end_once_saved(self, tape: Tape, unreachable: str | None) -> None:
        """So that a call that was answered survives even kill -9. A stuck disk must not stall traffic, though."""
        tape.end(Ended.UNREACHABLE if unreachable else Ended.OK, unreachable)
        if not (self._recorder.is_stalled or tape.is_torn):
            await self.until_saved()

    async def until_saved(self) -> None:
        loop = asyncio.get_running_loop()
        saved = asyncio.Event()

        def on_saved() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(saved.set)

        timer = loop.call_later(_COMMIT_WAIT_SECONDS, saved.set)
        self._recorder.when_saved(on_saved)
        await saved.wait()
        timer.cancel()


def _hand_over_original(passage: Passage, tape: Tape) -> None:
    if original := passage.original:
        tape.original(replace(original, frames=list(original.frames)))
        passage.original = None


def _is_redirect(response: http.Response) -> bool:
    return 300 <= response.status_code < 400 and "location" in response.headers


def _copy_to(sink: Callable[[bytes], None], chunk: bytes) -> bytes:
    if chunk:
        sink(chunk)
    return chunk
