"""Puts the pipeline together. Every command that runs a tap gets its pipeline here."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from a2atap.http import responses
from a2atap.http.raw_request import RawRequest
from a2atap.model.response_stream import Response, ResponsePart
from a2atap.model.traffic import Headers, Peer
from a2atap.pipeline.browser_check import BrowserHostCheck
from a2atap.pipeline.card_urls import CardUrlRewriter
from a2atap.pipeline.classify import ClassifyMiddleware
from a2atap.pipeline.context import CallContext, Connection
from a2atap.pipeline.encode import encode
from a2atap.pipeline.guard import FaultGuard
from a2atap.pipeline.handler import Middleware, Send, UpstreamResponse, chain
from a2atap.pipeline.listeners import Listener, ListenerRegistry
from a2atap.pipeline.pushes import PushSender
from a2atap.pipeline.record.call_recorder import CallRecorder, RunRecorder
from a2atap.pipeline.record.flush_barrier import FlushBarrier
from a2atap.pipeline.record.middleware import record
from a2atap.pipeline.record.other_traffic import BodyWatcher, OtherTraffic
from a2atap.pipeline.record.upload import UploadCopy
from a2atap.pipeline.response_editor import ResponseEditor
from a2atap.pipeline.results import RunResults
from a2atap.pipeline.routing import Router
from a2atap.pipeline.webhooks import UNKNOWN_PUSH_URL, WebhookSwapper
from a2atap.protocol.routing.peer_resolver import PeerResolver
from a2atap.store.write.recorder import Recorder
from a2atap.util.urls import GRPC, Origin, host_port

_LINGER_SECONDS = 0.3


class Pipeline:
    def __init__(
        self,
        results: RunResults,
        peers: Sequence[Peer],
        store: Recorder,
        listeners: ListenerRegistry,
        send: Send,
        warn_once: Callable[[str], None],
        webhooks: WebhookSwapper | None = None,
    ) -> None:
        """`results` holds the options, and collects what the run finds. `send` makes the calls to real servers."""
        self.options = options = results.options
        self._listeners, self._webhooks, self._send = listeners, webhooks, send
        resolver = PeerResolver(peers)
        self.router = router = Router(options, resolver)
        self._browser_check = BrowserHostCheck(options.browser_hosts, options.browser_host_flag, warn_once)
        other_traffic = OtherTraffic(store, *([options.replayer.other_secrets] if options.replayer else []))
        card_urls = CardUrlRewriter(
            listeners, resolver, warn_once, keep_card=options.keep_card, keeps_caching=bool(options.mock)
        )
        editor = ResponseEditor(card_urls, webhooks)
        self._run = run = RunRecorder(store, FlushBarrier(store), other_traffic, editor, results)
        self._classify = ClassifyMiddleware(router, resolver, results, warn_once)
        self._guard = FaultGuard(results, self._upstream, warn_once)
        pushes = PushSender(run, webhooks, self._upstream)

        # These are imported only if they are needed, so that a plain recording starts sooner.
        self._policy = None
        rewrite: Middleware | None = None
        replay: Middleware | None = None
        mock: Middleware | None = None
        hold_request: Middleware | None = None
        hold_reply: Middleware | None = None
        if options.breakpoints and options.rewriter:
            from a2atap.pipeline.breakpoints.middleware import BreakpointMiddleware

            breakpoints = BreakpointMiddleware(options.breakpoints, options.rewriter, self._classify, store)
            hold_request, hold_reply = breakpoints.hold_request, breakpoints.hold_reply
        if options.policy:
            from a2atap.pipeline.interventions.policy import PolicyMiddleware

            self._policy = PolicyMiddleware(options.policy, results)
        if options.rewriter:
            from a2atap.pipeline.interventions.rewrite import RewriteMiddleware

            rewrite = RewriteMiddleware(options.rewriter, router, results, warn_once)
        if options.replayers:
            from a2atap.pipeline.interventions.replay import ReplayMiddleware

            replay = ReplayMiddleware(router, results, warn_once)
        if options.mock:
            from a2atap.pipeline.interventions.mock import answer_as_mock

            mock = partial(answer_as_mock, options.mock)
            options.mock.webhooks.deliver = partial(pushes.send, peers[0].name)
        for replayer in options.replayers:
            replayer.pushes.connect(pushes.replay, warn_once)
        if options.replayer:
            options.replayer.introduce_peers(resolver)

        self._handler = chain(
            [
                self._guard,
                pushes.receive if webhooks else None,
                hold_request,
                self._classify,
                record,
                encode,
                self._policy,
                hold_reply,
                rewrite,
                replay or mock,
                webhooks.swap if webhooks else None,
            ],
            self._upstream,
        )

    def open(
        self, head: RawRequest, origin: Origin, at: float, connection: Connection
    ) -> CallContext | list[ResponsePart]:
        """Takes the head of a request for `origin`, and returns its context, or the response if it is refused."""
        listener = self._listeners.at_port(connection.local[1])
        if listener is None and (listener := self.listener_at(origin)):  # a client of the proxy has a listener's URL
            origin = (
                listener.origin._replace(scheme=origin.scheme) if listener.origin.scheme == GRPC else listener.origin
            )
        if self.is_for_pushes(connection.local[1], head.target):
            if not self.is_push(head.target):
                return responses.refusal(404, UNKNOWN_PUSH_URL)
        elif listener and (reason := self._browser_check.reason_to_refuse(head, connection)):
            return responses.refusal(403, reason)
        call = self.router.route(head, origin, at, connection, listener, CallRecorder(self._run))
        call.recorder.open(call)
        return call

    def listener_at(self, origin: Origin) -> Listener | None:
        """Returns the tap's own listener to which `origin` leads, if there is one."""
        return self._listeners.at_port(origin.port) if origin.is_local else None

    def needs_body(self, call: CallContext) -> bool:
        """If this is true, give the body to `handle`. Otherwise a proxy may call `pass_through` instead."""
        return self.router.needs_body(call) or self.is_push(call.raw.target)

    async def handle(self, call: CallContext, body: bytes, trailers: Headers = ()) -> Response:
        """Returns the response to a call. A list is a whole response that has been recorded already."""
        return await self._handler(call.with_body(body, trailers))

    def pass_through(self, call: CallContext) -> BodyWatcher | UploadCopy | None:
        """Lets a request go to its server unread. Returns what needs to see its body on the way, if anything does."""
        call.recorder.skip(call)
        self._count_as_left(call)
        if self.router.might_be_captured(call):
            call.recorder.upload = UploadCopy(call, self._classify.take_upload)
            return call.recorder.upload
        return self._run.other_traffic.watch(call.request.headers)

    def refusal_after(self, error: Exception, port: int) -> list[ResponsePart] | None:
        """Reports a fault outside the chain. Returns the answer, or None if the request may go to its server."""
        listener = self._listeners.at_port(port)
        return self._guard.refusal_after(error, listener.peer.name if listener else None)

    def is_push(self, target: str) -> bool:
        return self._webhooks is not None and self._webhooks.at(target) is not None

    def is_for_pushes(self, port: int, target: str = "") -> bool:
        """Whether a request is addressed to the tap itself, as the receiver of pushes."""
        return self._webhooks is not None and self._webhooks.is_addressed(port, target)

    def may_connect(self, port: int, server: tuple[str, int] | None) -> bool:
        """Whether any request to the tap's `port` may lead to a connection to `server`."""
        if server and self.options.is_commands_own(*server):
            return True
        listener = self._listeners.at_port(port)
        return not (self.options.is_offline or (listener and listener.peer.name in self.options.peer_replayers))

    async def linger(self) -> None:
        """Waits briefly for calls that are about to end, or whose client has just left, to record how they ended."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _LINGER_SECONDS
        while self._run.open_calls and loop.time() < deadline:
            await asyncio.sleep(0.01)
        if self._policy:
            await self._policy.until_idle()

    async def settle(self) -> None:
        """Waits until everything that has happened so far is in the recording."""
        await self.linger()
        await self._run.barrier.until_saved()

    def add_secrets(self, header_names: list[str], values: list[str]) -> None:
        self._run.store.add_secrets(header_names, values)

    async def wind_down(self) -> None:
        """Gives the open calls a moment to end at shutdown, and lets go what breakpoints still hold after that."""
        await self.linger()
        if (breakpoints := self.options.breakpoints) and breakpoints.held:
            breakpoints.release_all()
            await self.linger()

    def abandon_calls(self) -> None:
        """Stops recording the open calls at shutdown, which is then given as the reason why they ended."""
        for recorder in self._run.open_calls:
            recorder.abandon()

    async def _upstream(self, call: CallContext) -> Response:
        self._count_as_left(call)
        return UpstreamResponse(call, self._send)

    def _count_as_left(self, call: CallContext) -> None:
        if self.options.replayer and not (call.request.is_push or self.options.is_commands_own(*call.origin[1:])):
            self._run.results.left[host_port(call.origin.host, call.origin.port)] += 1
