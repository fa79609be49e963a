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
from a2atap.server.calls.card_urls import ask_afresh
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
        tap: RecordAddon,
        listeners: Listeners,
        resolver: PeerResolver,
        stage: StreamingServer,
        warn_once: Callable[[str], None],
    ) -> None:
        self._plan = plan
        self._tap = tap
        self._listeners = listeners
        self._resolver = resolver
        self._stage = stage
        self._warn_once = warn_once
        self._let_through: dict[str, CallContext] = {}
        """In a replay, the requests that only their replies can show to be A2A."""

    def server_connect(self, data: ServerConnectionHookData) -> None:
        """The last line of defence, which holds whatever the other hooks did."""
        if data.server.address == self._stage.address:
            data.server.alpn = b"http/1.1"
        elif self._plan.is_offline or self._is_for_a_stand_in(data.client):
            data.server.error = "a replay never reaches the network"

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        flows.mark(flow, flows.FlowFlag.NEEDED_WHOLE)
        if not (self._plan.replayer or self._is_for_a_stand_in(flow.client_conn)) or self._plan.forwards_misses:
            return
        call_context = self._tap.context_of(flow)
        if self._plan.is_offline or call_context is None or self._owner(flow, call_context) is not None:
            if flow.request.stream and flow.request.is_http2:
                flows.mark(flow, flows.FlowFlag.ANSWER_AT_ONCE)
            flow.request.stream = False

    def request(self, flow: http.HTTPFlow) -> None:
        call_context = self._tap.context_of(flow)
        if flow.request.stream or flows.is_marked(flow, flows.FlowFlag.OURS):  # on its way already, or answered
            return
        try:
            if call_context is None or call_context.request is None:
                raise RuntimeError("the tap could not read the request")
            response = self._decide(flow, call_context, call_context.request)
            if call_context.hold:
                response = call_context.hold(as_stream(response or self._ask_peer(flow.request.copy(), call_context)))
            if response is not None:
                self.give(flow, call_context, response)
        except Exception as error:
            # A recording fails open. A replay, or a policy that is enforced, fails closed.
            if not (self._plan.replayer_for(call_context.peer if call_context else None) or self._plan.enforces):
                raise
            peer = call_context.peer if call_context else "a peer"
            miss = Miss(peer, "a call", f"was refused, through a fault in a2atap: {name_fault(error)}.")
            flow.response = responses.whole(responses.text(500, str(miss)), flow.request.method)
            self._note(miss)

    def response(self, flow: http.HTTPFlow) -> None:
        if flow.response and flow.server_conn.address == self._stage.address and "grpc-status" in flow.response.headers:
            flow.response.headers.pop("content-length", None)  # only the stage's HTTP/1 needed it, to end the reply
        if (
            (call_context := self._let_through.pop(flow.id, None))
            and call_context.call_writer
            and call_context.a2a_request
        ):
            self._note(
                Miss(call_context.peer, call_context.a2a_request.method, "was let through, and turned out to be A2A.")
            )

    def error(self, flow: http.HTTPFlow) -> None:
        self._let_through.pop(flow.id, None)

    def _is_for_a_stand_in(self, client: connection.Client) -> bool:
        listener = self._listeners.at_port(client.sockname[1])
        return listener is not None and listener.remote.name in self._plan.peer_replayers

    def _owner(self, flow: http.HTTPFlow, call_context: CallContext) -> str | None:
        """The peer under whose URLs a request is. Any host that is asked for the A2A service counts as one."""
        if call_context.listener or names_the_service(flow.request.path):
            return call_context.peer
        return self._resolver.owner_of(flows.url_of(flow.request, call_context.origin))

    def _decide(self, flow: http.HTTPFlow, call_context: CallContext, request: Request) -> Response | None:
        """None to let the request go to the peer untouched."""
        rewriter, a2a_request = self._plan.rewriter, call_context.a2a_request
        owner = call_context.peer if call_context.call_writer else self._owner(flow, call_context)
        if rewriter and rewriter.canaries.inspect(owner, request):
            return responses.text(200, "This link was a trap, set by a2atap.")
        if owner is None:
            return self._other(flow, call_context)
        if a2a_request is None:
            call_context.peer = owner
        interception = None
        if rewriter and a2a_request and a2a_request.grpc and not protos.are_installed():
            self._warn_once("gRPC calls are not rewritten, since their messages can't be read.")
        elif rewriter and a2a_request and not call_context.deferred:
            interception = rewriter.intercept(
                call_context.peer,
                request,
                a2a_request,
                str(call_context.tap or call_context.origin),
                call_context.identity,
            )
        if interception is None or a2a_request is None:
            response = self._replay(flow.request, call_context, request)
            may_make_a_task = self._plan.replayer and a2a_request and a2a_request.method in op.SENDS
            return (
                self._ask_peer(flow.request.copy(), call_context) if response is None and may_make_a_task else response
            )
        self._plan.answered_otherwise += a2a_request.method != op.GET_CARD
        _admit(call_context, rewritten=interception.rule)
        sent = flow.request.copy()
        if interception.edits_body:
            ask_afresh(sent)
        return interception.respond(partial(self._source, sent, call_context, request))

    def _other(self, flow: http.HTTPFlow, call_context: CallContext) -> Response | None:
        """For what comes through the proxy and is for no peer, such as a call to a model."""
        if self._plan.is_offline:
            self._plan.refused += 1
            self._warn_once(refusal := f"--offline: refused a request to {call_context.origin}, which is not A2A.")
            return responses.text(502, f"a2atap replay {refusal}")
        if self._plan.replayer and call_context.deferred and not self._plan.forwards_misses:
            self._let_through[flow.id] = call_context
        return None

    def _source(self, sent: http.Request, call_context: CallContext, request: Request) -> Response:
        response = self._replay(sent, call_context, request)
        return _keeping_original(
            self._ask_peer(sent, call_context) if response is None else as_stream(response), call_context
        )

    def _ask_peer(self, sent: http.Request, call_context: CallContext) -> ResponseStream:
        response_stream = upstream.call(call_context.origin, sent, call_context.why_unreachable)
        replayer, a2a_request = self._plan.replayer, call_context.a2a_request
        return (
            replayer.track_task_ids(call_context.peer, a2a_request, response_stream)
            if replayer and a2a_request
            else response_stream
        )

    def _replay(self, sent: http.Request, call_context: CallContext, request: Request) -> Response | None:
        """`request` is the client's, and `sent` is what the tap would send to the peer."""
        plan, a2a_request = self._plan, call_context.a2a_request
        if (replayer := plan.replayer_for(call_context.peer)) is None:
            return None
        answer = replayer.answer(call_context.peer, request, a2a_request, call_context.endpoints.tenants)
        if isinstance(answer, list) and a2a_request:
            needs_body = not any(name in sent.headers for name in CONDITIONS)
            answer = answer_conditionally(answer, request.headers, needs_body=needs_body) or Miss(
                call_context.peer, a2a_request.method, _ONLY_NOT_MODIFIED, (_RECORD_WITHOUT_A_CACHE,)
            )
        if not isinstance(answer, Miss):
            _admit(call_context, replayed=True)
            return answer
        if plan.forwards_misses:
            plan.forwarded += 1
            plan.answered_otherwise += 1
            self._warn_once(f"{answer.method} to {answer.peer} is not in the cassette, and goes to the peer.")
            return None
        self._note(answer)
        message = f"{REPLAY_MISS} {answer.method} {answer.reason}"
        return ReplyEncoder(a2a_request).error(INTERNAL_ERROR, message) if a2a_request else responses.text(502, message)

    def _note(self, miss: Miss) -> None:
        self._plan.misses.append(miss)
        self._warn_once(str(miss))

    def give(self, flow: http.HTTPFlow, call_context: CallContext, response: Response) -> None:
        grpc = call_context.a2a_request and call_context.a2a_request.grpc
        match enframed(grpc, response) if grpc else response:
            case [ResponseHead() as head, *frames, EndReason.OK] if (grpc or len(frames) < 2) and not says_event_stream(
                head.headers
            ):
                flow.response = responses.whole([head, *frames], flow.request.method)
            case response_stream:
                self._stage.book(flow, _unless_unreachable(as_stream(response_stream), call_context))


def _admit(call_context: CallContext, *, replayed: bool = False, rewritten: str | None = None) -> None:
    call_context.admit()
    if call_context.call_writer:
        call_context.call_writer.mark(replayed=replayed, rewritten=rewritten)


async def _keeping_original(response_stream: ResponseStream, call_context: CallContext) -> ResponseStream:
    original, size = None, 0
    async with aclosing(response_stream):
        async for part in response_stream:
            if isinstance(part, ResponseHead):
                call_context.original = original = RecordedResponse(time.time(), part.status, part.headers)
            elif isinstance(part, Frame) and original and size <= BODY_BYTES:
                original.frames.append(Frame(time.time(), part.data, part.form))
                size += len(part.data)
            yield part


async def _unless_unreachable(response_stream: ResponseStream, call_context: CallContext) -> ResponseStream:
    """The client gets the 502 that it would get from the tap if the peer were down."""
    async with aclosing(response_stream):
        async for part in response_stream:
            if part is EndReason.UNREACHABLE:
                call_context.unreachable = "".join(call_context.why_unreachable) or "as recorded"
                for each in responses.text(502, "a2atap: the peer could not be reached."):
                    yield each
            else:
                yield part
