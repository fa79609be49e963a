"""The addon that answers in a peer's place, from a cassette or by a rule."""

import time
from collections.abc import Callable
from contextlib import aclosing
from functools import partial

from mitmproxy import connection, http
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from a2atap.http.framing import says_event_stream
from a2atap.http.headers import CONDITIONS
from a2atap.model.response_stream import Response, ResponseHead, ResponseStream, as_stream
from a2atap.model.traffic import EndReason, Frame, RecordedResponse, Request
from a2atap.protocol import operations as op
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.protocol.errors import INTERNAL_ERROR, REPLAY_MISS
from a2atap.protocol.grpc import protos
from a2atap.protocol.grpc.framing import enframed
from a2atap.protocol.grpc.methods import names_the_service
from a2atap.protocol.routing.peer_resolver import PeerResolver
from a2atap.replay.conditional import answer_conditionally
from a2atap.replay.matching.misses import Miss
from a2atap.server.calls.card_urls import remove_conditional_headers
from a2atap.server.calls.context import CallContext
from a2atap.server.calls.record_addon import RecordAddon
from a2atap.server.calls.streaming_server import StreamingServer
from a2atap.server.mitm import flows, responses
from a2atap.server.mitm.listeners import Listeners
from a2atap.server.mitm.patches import upstream
from a2atap.server.plan import Plan
from a2atap.util.errors import name_fault
from a2atap.util.limits import BODY_BYTES

_ONLY_NOT_MODIFIED = "was recorded only as 304 Not Modified, and this client has not cached that version."
_RECORD_WITHOUT_A_CACHE = "Record the cassette again with the client's HTTP cache empty."


class ReplayAddon:
    def __init__(
        self,
        plan: Plan,
        record_addon: RecordAddon,
        listeners: Listeners,
        resolver: PeerResolver,
        streaming_server: StreamingServer,
        warn_once: Callable[[str], None],
    ) -> None:
        self._plan = plan
        self._record_addon = record_addon
        self._listeners = listeners
        self._resolver = resolver
        self._streaming_server = streaming_server
        self._warn_once = warn_once
        self._let_through: dict[str, CallContext] = {}
        """In a replay, the requests that only their replies can show to be A2A."""

    def server_connect(self, data: ServerConnectionHookData) -> None:
        """Blocks connections that a replay must not make, whatever the other hooks did."""
        if data.server.address == self._streaming_server.address:
            data.server.alpn = b"http/1.1"
        elif self._plan.is_offline or self._is_for_replayed_peer(data.client):
            data.server.error = "a replay never reaches the network"

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        flows.mark(flow, flows.FlowFlag.NEEDED_WHOLE)
        if not (self._plan.replayer or self._is_for_replayed_peer(flow.client_conn)) or self._plan.forwards_misses:
            return
        context = self._record_addon.context_of(flow)
        if self._plan.is_offline or context is None or self._owner(flow, context) is not None:
            if flow.request.stream and flow.request.is_http2:
                flows.mark(flow, flows.FlowFlag.ANSWER_AT_ONCE)
            flow.request.stream = False

    def request(self, flow: http.HTTPFlow) -> None:
        context = self._record_addon.context_of(flow)
        if flow.request.stream or flows.is_marked(flow, flows.FlowFlag.OURS):  # on its way already, or answered
            return
        try:
            if context is None or context.request is None:
                raise RuntimeError("the tap could not read the request")
            response = self._decide(flow, context, context.request)
            if context.hold:
                response = context.hold(as_stream(response or self._ask_peer(flow.request.copy(), context)))
            if response is not None:
                self.respond_with(flow, context, response)
        except Exception as error:
            # A recording fails open. A replay, or a policy that is enforced, fails closed.
            if not (self._plan.replayer_for(context.peer if context else None) or self._plan.enforces):
                raise
            peer = context.peer if context else "a peer"
            miss = Miss(peer, "a call", f"was refused, through a fault in a2atap: {name_fault(error)}.")
            flow.response = responses.whole(responses.text(500, str(miss)), flow.request.method)
            self._record_miss(miss)

    def response(self, flow: http.HTTPFlow) -> None:
        if (
            flow.response
            and flow.server_conn.address == self._streaming_server.address
            and "grpc-status" in flow.response.headers
        ):
            flow.response.headers.pop("content-length", None)  # only the streaming server's HTTP/1 needed it
        if (context := self._let_through.pop(flow.id, None)) and context.writer and context.a2a_request:
            self._record_miss(
                Miss(context.peer, context.a2a_request.method, "was let through, and turned out to be A2A.")
            )

    def error(self, flow: http.HTTPFlow) -> None:
        self._let_through.pop(flow.id, None)

    def _is_for_replayed_peer(self, client: connection.Client) -> bool:
        listener = self._listeners.at_port(client.sockname[1])
        return listener is not None and listener.peer.name in self._plan.peer_replayers

    def _owner(self, flow: http.HTTPFlow, context: CallContext) -> str | None:
        """The peer under whose URLs a request is. Any host that is asked for the A2A service counts as one."""
        if context.listener or names_the_service(flow.request.path):
            return context.peer
        return self._resolver.owner_of(flows.url_of(flow.request, context.origin))

    def _decide(self, flow: http.HTTPFlow, context: CallContext, request: Request) -> Response | None:
        """Returns the tap's own response, or None to let the request go to the peer untouched."""
        rewriter, a2a_request = self._plan.rewriter, context.a2a_request
        owner = context.peer if context.writer else self._owner(flow, context)
        if rewriter and rewriter.canaries.inspect(owner, request):
            return responses.text(200, "This link was a trap, set by a2atap.")
        if owner is None:
            return self._other(flow, context)
        if a2a_request is None:
            context.peer = owner
        interception = None
        if rewriter and a2a_request and a2a_request.grpc and not protos.are_installed():
            self._warn_once("gRPC calls are not rewritten, since their messages can't be read.")
        elif rewriter and a2a_request and not context.deferred:
            interception = rewriter.intercept(
                context.peer,
                request,
                a2a_request,
                str(context.tap or context.origin),
                context.identity,
            )
        if interception is None or a2a_request is None:
            response = self._replay(flow.request, context, request)
            may_make_a_task = self._plan.replayer and a2a_request and a2a_request.method in op.SENDS
            return self._ask_peer(flow.request.copy(), context) if response is None and may_make_a_task else response
        self._plan.answered_otherwise += a2a_request.method != op.GET_CARD
        _confirm_and_mark(context, rewritten=interception.rule)
        sent = flow.request.copy()
        if interception.edits_body:
            remove_conditional_headers(sent)
        return interception.respond(partial(self._source, sent, context, request))

    def _other(self, flow: http.HTTPFlow, context: CallContext) -> Response | None:
        """Handles a proxied request that is for no peer, such as a call to a model."""
        if self._plan.is_offline:
            self._plan.refused += 1
            self._warn_once(refusal := f"--offline: refused a request to {context.origin}, which is not A2A.")
            return responses.text(502, f"a2atap replay {refusal}")
        if self._plan.replayer and context.deferred and not self._plan.forwards_misses:
            self._let_through[flow.id] = context
        return None

    def _source(self, sent: http.Request, context: CallContext, request: Request) -> Response:
        response = self._replay(sent, context, request)
        return _keeping_original(self._ask_peer(sent, context) if response is None else as_stream(response), context)

    def _ask_peer(self, sent: http.Request, context: CallContext) -> ResponseStream:
        parts = upstream.call(context.origin, sent, context.why_unreachable)
        replayer, a2a_request = self._plan.replayer, context.a2a_request
        return replayer.track_task_ids(context.peer, a2a_request, parts) if replayer and a2a_request else parts

    def _replay(self, sent: http.Request, context: CallContext, request: Request) -> Response | None:
        """`request` is the client's, and `sent` is what the tap would send to the peer."""
        plan, a2a_request = self._plan, context.a2a_request
        if (replayer := plan.replayer_for(context.peer)) is None:
            return None
        answer = replayer.answer(context.peer, request, a2a_request, context.endpoints.tenants)
        if isinstance(answer, list) and a2a_request:
            needs_body = not any(name in sent.headers for name in CONDITIONS)
            answer = answer_conditionally(answer, request.headers, needs_body=needs_body) or Miss(
                context.peer, a2a_request.method, _ONLY_NOT_MODIFIED, (_RECORD_WITHOUT_A_CACHE,)
            )
        if not isinstance(answer, Miss):
            _confirm_and_mark(context, replayed=True)
            return answer
        if plan.forwards_misses:
            plan.forwarded += 1
            plan.answered_otherwise += 1
            self._warn_once(f"{answer.method} to {answer.peer} is not in the cassette, and goes to the peer.")
            return None
        self._record_miss(answer)
        message = f"{REPLAY_MISS} {answer.method} {answer.reason}"
        return ReplyEncoder(a2a_request).error(INTERNAL_ERROR, message) if a2a_request else responses.text(502, message)

    def _record_miss(self, miss: Miss) -> None:
        self._plan.misses.append(miss)
        self._warn_once(str(miss))

    def respond_with(self, flow: http.HTTPFlow, context: CallContext, response: Response) -> None:
        grpc = context.a2a_request and context.a2a_request.grpc
        match enframed(grpc, response) if grpc else response:
            case [ResponseHead() as head, *frames, EndReason.OK] if (grpc or len(frames) < 2) and not says_event_stream(
                head.headers
            ):
                flow.response = responses.whole([head, *frames], flow.request.method)
            case parts:
                self._streaming_server.register(flow, _unless_unreachable(as_stream(parts), context))


def _confirm_and_mark(context: CallContext, *, replayed: bool = False, rewritten: str | None = None) -> None:
    context.confirm()
    if context.writer:
        context.writer.mark(replayed=replayed, rewritten=rewritten)


async def _keeping_original(parts: ResponseStream, context: CallContext) -> ResponseStream:
    original, size = None, 0
    async with aclosing(parts):
        async for part in parts:
            if isinstance(part, ResponseHead):
                context.original = original = RecordedResponse(time.time(), part.status, part.headers)
            elif isinstance(part, Frame) and original and size <= BODY_BYTES:
                original.frames.append(Frame(time.time(), part.data, part.form))
                size += len(part.data)
            yield part


async def _unless_unreachable(parts: ResponseStream, context: CallContext) -> ResponseStream:
    """The client gets the 502 that it would get from the tap if the peer were down."""
    async with aclosing(parts):
        async for part in parts:
            if part is EndReason.UNREACHABLE:
                context.unreachable = "".join(context.why_unreachable) or "as recorded"
                for each in responses.text(502, "a2atap: the peer could not be reached."):
                    yield each
            else:
                yield part
