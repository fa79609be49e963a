"""The mitmproxy addon: lets everything through, and hands the A2A part of it to the recorder."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urljoin
from weakref import WeakSet

from mitmproxy import connection, http

from a2atap.http import trailers
from a2atap.http.framing import says_event_stream
from a2atap.model.response_stream import without_framing
from a2atap.model.traffic import ClientConnection, EndReason, Frame, FrameKind, Headers, RecordedResponse, Request
from a2atap.protocol import operations as op
from a2atap.protocol.decode.framers import sole_document
from a2atap.protocol.decode.replies import result_in
from a2atap.protocol.decode.requests import A2ARequest, decode_request
from a2atap.protocol.grpc import protos
from a2atap.protocol.routing.card_endpoints import Location
from a2atap.protocol.routing.classifier import Classification
from a2atap.protocol.routing.peer_resolver import PeerResolver
from a2atap.server.calls.card_urls import CardUrlRewriter, ask_afresh
from a2atap.server.calls.context import CallContext
from a2atap.server.calls.deferred_capture import DeferredCapture
from a2atap.server.calls.flush_barrier import FlushBarrier
from a2atap.server.calls.other_traffic import OtherTraffic, SecretLearner
from a2atap.server.calls.webhooks import WebhookSwapper, replace_body
from a2atap.server.mitm import flows, hop_by_hop
from a2atap.server.mitm.listeners import Listeners
from a2atap.server.mitm.patches import http1
from a2atap.store.write.recorder import CallWriter, Recorder
from a2atap.util.urls import Origin, host_port


class RecordAddon:
    def __init__(
        self,
        recorder: Recorder,
        listeners: Listeners,
        directory: PeerResolver,
        say_once: Callable[[str], None],
        *,
        keep_card: bool = False,
        webhooks: WebhookSwapper | None = None,
        enforces_policy: bool = False,
        secret_learners: Sequence[SecretLearner] = (),
    ) -> None:
        self._recorder = recorder
        self._other_traffic = OtherTraffic(recorder, *secret_learners)
        self._commits = FlushBarrier(recorder)
        self.until_saved = self._commits.until_saved
        self._looked_up: WeakSet[connection.Client] = WeakSet()
        self._listeners = listeners
        self._directory = directory
        self._say_once = say_once
        self._rerouter = CardUrlRewriter(listeners, say_once)
        self._keep_card = keep_card
        self._webhooks = webhooks
        self._enforces_policy = enforces_policy
        self._passages: dict[str, CallContext] = {}
        self.other_requests = 0
        """How many passed that were not A2A."""
        self.called_peers: set[str] = set()
        """Those that got an A2A call, other than a request for a card."""

    @property
    def is_busy(self) -> bool:
        return bool(self._passages)

    def passage_of(self, flow: http.HTTPFlow) -> CallContext | None:
        return self._passages.get(flow.id)

    def let_go(self) -> None:
        """The connections are about to be torn down, which is neither the client's doing nor the peer's."""
        self._passages.clear()

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if flows.is_marked(flow, flows.FlowFlag.OURS):
            return
        if listener := self._listeners.at_port(flow.client_conn.sockname[1]):
            remote, origin = listener.remote, listener.origin._replace(scheme=request.scheme)
            passage = CallContext(remote.name, origin, remote.endpoints, listener, flows.reached_at(flow))
            request.host_header = listener.origin.authority
        else:
            origin = Origin(request.scheme, request.host.lower(), request.port)
            passage = CallContext(host_port(origin.host, origin.port), origin, self._directory.endpoints_at(origin))
        self._passages[flow.id] = passage
        if not flows.might_be_a2a(request, passage.endpoints):
            request.stream = self._other_traffic.stream(flows.headers_of(request))
        if hop_by_hop.has_any(request.headers):
            passage.sent_headers = flows.headers_of(request)
            hop_by_hop.strip_request(request.headers, allow_upgrade=not self._forbids_upgrade(request, passage))

    def request(self, flow: http.HTTPFlow) -> None:
        passage = self._passages.get(flow.id)
        if passage is None:
            return
        if flow.request.stream:
            self._other_traffic.request_head(flows.headers_of(flow.request), flows.url_of(flow.request, passage.origin))
            return
        request, endpoints = flows.request_of(flow, passage.origin, passage.sent_headers), passage.endpoints
        invocation = decode_request(request, endpoints.tenants)
        verdict = endpoints.judge(request, invocation)
        passage.request = request
        if verdict in (Classification.OTHER, Classification.ASK_THE_REPLY):
            self._other_traffic.request_head(request.headers, request.url)
        if verdict is Classification.OTHER:
            self._other_traffic.body(request.headers, flow.request.raw_content or b"")
            return
        passage.invocation = invocation
        if passage.listener is None:
            passage.peer = self._directory.peer_for(request, invocation)
        begin = partial(self._begin, flow, passage, request, invocation)
        if verdict is Classification.ASK_THE_REPLY:
            passage.probation = DeferredCapture(invocation, begin)
            return
        passage.tape = begin()
        if passage.sent_headers and (request.verb != "GET" or self._enforces_policy):  # a WebSocket opens with a GET
            hop_by_hop.strip_request(flow.request.headers, allow_upgrade=False)
        if invocation.method in op.CARDS and passage.listener and not self._keep_card:
            ask_afresh(flow.request)
        if invocation.grpc and not protos.are_installed():
            self._say_once(f"gRPC calls pass, but their messages can't be read, and are not stored. {protos.CURE}")
        if self._webhooks:
            self._webhooks.swap(flow.request, passage.peer, request, invocation)

    async def responseheaders(self, flow: http.HTTPFlow) -> None:
        passage, response = self._passages.get(flow.id), flow.response
        if passage is None or response is None:
            return
        if passage.sent_headers and hop_by_hop.is_declined_upgrade(flow.request, response):
            self._say_once(f"{passage.origin} switched to a protocol that the tap did not offer, and was cut off.")
            flow.kill()
            return
        status, headers = response.status_code, flows.headers_of(response)
        if passage.tape:
            passage.tape.http_versions(*flows.http_versions(flow))
        sink = passage.tape or passage.probation
        if sink is None or passage.invocation is None or passage.unreachable:
            response.stream = self._other_traffic.stream(headers)
        elif response.raw_content is not None or flows.has_known_end(response, headers):
            passage.head = status, headers  # held, so that it is on disk before the client has all of it
        elif self._must_hold(passage.invocation, response, headers, is_sure=sink is passage.tape):
            passage.head = status, headers
            flows.on_overflow(flow, partial(self._stream, passage, sink, response, status, headers))
        else:
            self._stream(passage, sink, response, status, headers)
        if _is_redirect(response):
            await self._follow(passage, response)
        if passage.caller_lookup:  # a client may close at the first event, and a closed socket has no process
            await passage.caller_lookup.wait()

    def _stream(
        self,
        passage: CallContext,
        sink: CallWriter | DeferredCapture,
        response: http.Response,
        status: int,
        headers: Headers,
    ) -> None:
        passage.head = None
        sink.head(status, headers)
        response.stream = copy = partial(_copy_to, sink.data)
        if (issued := self._issued) and says_event_stream(headers) and "content-length" not in response.headers:
            response.stream = lambda chunk: copy(issued.swapped_back_in_stream(chunk))

    async def response(self, flow: http.HTTPFlow) -> None:
        passage, response = self._passages.get(flow.id), flow.response
        if passage is None or response is None:
            return
        try:
            if passage.probation:
                passage.tape = passage.probation.verdict(passage.head, response.raw_content or b"")
            if passage.tape and passage.head:
                await self._take_whole(passage, passage.tape, passage.head, response)
            if passage.tape and response.trailers:
                passage.tape.data(trailers.as_frame(flows.pairs_in(response.trailers), 0).data, FrameKind.TRAILERS)
        finally:
            if passage.tape:
                self._hand_over_original(passage, passage.tape)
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
            self._hand_over_original(passage, passage.tape)
            passage.tape.end(ended, reason)
        elif ended is EndReason.UNREACHABLE and "certificate verify" in reason.lower():
            cure = "Trust its authority with --upstream-ca FILE, or leave it unopened with --ignore-host."
            self._say_once(f"refused the certificate of {passage.origin}: {reason.rstrip('.')}. {cure}")
        if http1.PAST_THE_LIMIT in reason:
            self._say_once(f"closed a connection for {passage.origin}: {reason}.")
        if ended is EndReason.PEER_CLOSED and flow.killable:
            flow.kill()  # or mitmproxy answers 502 in the name of a peer that hung up

    @property
    def _issued(self) -> WebhookSwapper | None:
        """If a reply may have one of the tap's own webhook URLs in it."""
        return self._webhooks if self._webhooks and self._webhooks.are_in_use else None

    def _forbids_upgrade(self, request: http.Request, passage: CallContext) -> bool:
        """A policy can't read an upgraded connection, so none is opened to where the peer takes messages."""
        endpoints = passage.endpoints
        return self._enforces_policy and (
            endpoints.takes_messages_at(request.path) or flows.location_of(request, endpoints) is Location.ENDPOINT
        )

    def _begin(self, flow: http.HTTPFlow, passage: CallContext, request: Request, invocation: A2ARequest) -> CallWriter:
        if passage.listener is None:
            self._directory.learn_call(passage.peer, request, invocation)
        if invocation.method not in op.CARDS:
            self.called_peers.add(passage.peer)
        source = flow.client_conn
        client = ClientConnection(source.id, *source.peername[:2], passage.seat, source.timestamp_start)
        tape = self._recorder.begin(
            passage.peer, flow.request.timestamp_start, request, passage.endpoints.tenants, client
        )
        tape.http_versions(*flows.http_versions(flow))
        if invocation.method in op.SENDS and source not in self._looked_up and not self._recorder.is_stalled:
            self._looked_up.add(source)
            passage.caller_lookup = self._commits.request()
        if passage.on_tape:
            passage.on_tape(tape)
        return tape

    async def _follow(self, passage: CallContext, redirect: http.Response) -> None:
        if passage.request and passage.invocation and passage.invocation.method in op.CARDS:
            with suppress(ValueError):
                passage.endpoints.learn_card_moved(url := urljoin(passage.request.url, redirect.headers["location"]))
                if passage.listener is None and passage.tape:
                    self._directory.learn_card_moved(passage.peer, url)
        if passage.listener and passage.tap:
            await self._rerouter.redirect(redirect, passage.listener, passage.tap, may_listen=passage.tape is not None)

    def _must_hold(self, invocation: A2ARequest, response: http.Response, headers: Headers, *, is_sure: bool) -> bool:
        """One of unknown length is held only to change a URL in it, or if a kill would look like its end."""
        if says_event_stream(headers):
            return False
        is_unary = invocation.method not in op.STREAMS
        if is_unary and (self._issued or (is_sure and flows.ends_with_its_connection(response))):
            return True
        return invocation.method in op.CARDS or _is_redirect(response)

    async def _take_whole(
        self, passage: CallContext, tape: CallWriter, head: tuple[int, Headers], reply: http.Response
    ) -> None:
        invocation, body = passage.invocation, reply.raw_content or b""
        assert invocation
        try:
            # The recording is as if the peer had been given the client's own webhook.
            if self._issued and (swapped := self._issued.swapped_back(invocation, head[1], body)):
                replace_body(reply, body := swapped)
                head = head[0], flows.headers_of(reply)
            if invocation.method in op.CARDS and reply.status_code < 300:
                await self._read_card(passage, invocation, reply)
        finally:
            headers, delivered = flows.headers_of(reply), reply.raw_content or b""
            if not passage.original and (headers, delivered) != (head[1], body):
                passage.original = RecordedResponse(now := time.time(), *head, [Frame(now, body)])
            self._hand_over_original(passage, tape)
            tape.head(reply.status_code, headers)
            tape.data(delivered)

    async def _read_card(self, passage: CallContext, invocation: A2ARequest, reply: http.Response) -> None:
        try:
            text, document = sole_document(invocation, flows.headers_of(reply), reply.raw_content or b"")
        except ValueError:
            return
        passage.endpoints.learn_card(card := result_in(invocation, document))
        if passage.listener is None:
            self._directory.learn_card(passage.peer, card)
        elif passage.tap and not self._keep_card:
            await self._rerouter.card(reply, invocation, text, document, passage.listener, passage.tap)

    def _hand_over_original(self, passage: CallContext, tape: CallWriter) -> None:
        original, invocation, passage.original = passage.original, passage.invocation, None
        if original and invocation:
            frames = list(original.frames)
            if self._issued and invocation.method not in op.STREAMS:
                body = b"".join(frame.data for frame in frames if frame.form is FrameKind.BODY)
                if swapped := self._issued.swapped_back(invocation, original.headers, body):
                    frames = [
                        Frame(original.at, swapped),
                        *(each for each in frames if each.form is not FrameKind.BODY),
                    ]
                    original = replace(original, headers=without_framing(original.headers))
            tape.original(replace(original, frames=frames))

    async def _end_once_saved(self, tape: CallWriter, unreachable: str | None) -> None:
        """So that a call that was answered survives even kill -9. A stuck disk must not stall traffic, though."""
        tape.end(EndReason.UNREACHABLE if unreachable else EndReason.OK, unreachable)
        if not (self._recorder.is_stalled or tape.is_torn):
            await self.until_saved()


def _is_redirect(response: http.Response) -> bool:
    return 300 <= response.status_code < 400 and "location" in response.headers


def _copy_to(sink: Callable[[bytes], None], chunk: bytes) -> bytes:
    if chunk:
        sink(chunk)
    return chunk
