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
        directory: PeerResolver,
        stage: StreamingServer,
        say_once: Callable[[str], None],
    ) -> None:
        self._plan = plan
        self._tap = tap
        self._listeners = listeners
        self._directory = directory
        self._stage = stage
        self._say_once = say_once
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
        passage = self._tap.passage_of(flow)
        if self._plan.is_offline or passage is None or self._owner(flow, passage) is not None:
            if flow.request.stream and flow.request.is_http2:
                flows.mark(flow, flows.FlowFlag.ANSWER_AT_ONCE)
            flow.request.stream = False

    def request(self, flow: http.HTTPFlow) -> None:
        passage = self._tap.passage_of(flow)
        if flow.request.stream or flows.is_marked(flow, flows.FlowFlag.OURS):  # on its way already, or answered
            return
        try:
            if passage is None or passage.request is None:
                raise RuntimeError("the tap could not read the request")
            response = self._decide(flow, passage, passage.request)
            if passage.hold:
                response = passage.hold(as_stream(response or self._ask_peer(flow.request.copy(), passage)))
            if response is not None:
                self.give(flow, passage, response)
        except Exception as error:
            # A recording fails open. A replay, or a policy that is enforced, fails closed.
            if not (self._plan.replayer_for(passage.peer if passage else None) or self._plan.enforces):
                raise
            peer = passage.peer if passage else "a peer"
            miss = Miss(peer, "a call", f"was refused, through a fault in a2atap: {name_fault(error)}.")
            flow.response = responses.whole(responses.text(500, str(miss)), flow.request.method)
            self._note(miss)

    def response(self, flow: http.HTTPFlow) -> None:
        if flow.response and flow.server_conn.address == self._stage.address and "grpc-status" in flow.response.headers:
            flow.response.headers.pop("content-length", None)  # only the stage's HTTP/1 needed it, to end the reply
        if (passage := self._let_through.pop(flow.id, None)) and passage.tape and passage.invocation:
            self._note(Miss(passage.peer, passage.invocation.method, "was let through, and turned out to be A2A."))

    def error(self, flow: http.HTTPFlow) -> None:
        self._let_through.pop(flow.id, None)

    def _is_for_a_stand_in(self, client: connection.Client) -> bool:
        listener = self._listeners.at_port(client.sockname[1])
        return listener is not None and listener.remote.name in self._plan.stand_ins

    def _owner(self, flow: http.HTTPFlow, passage: CallContext) -> str | None:
        """The peer under whose URLs a request is. Any host that is asked for the A2A service counts as one."""
        if passage.listener or names_the_service(flow.request.path):
            return passage.peer
        return self._directory.owner_of(flows.url_of(flow.request, passage.origin))

    def _decide(self, flow: http.HTTPFlow, passage: CallContext, request: Request) -> Response | None:
        """None to let the request go to the peer untouched."""
        rewriter, invocation = self._plan.rewriter, passage.invocation
        owner = passage.peer if passage.tape else self._owner(flow, passage)
        if rewriter and rewriter.lures.inspect(owner, request):
            return responses.text(200, "This link was a trap, set by a2atap.")
        if owner is None:
            return self._other(flow, passage)
        if invocation is None:
            passage.peer = owner
        interception = None
        if rewriter and invocation and invocation.grpc and not protos.are_installed():
            self._say_once("gRPC calls are not rewritten, since their messages can't be read.")
        elif rewriter and invocation and not passage.probation:
            interception = rewriter.intercept(
                passage.peer, request, invocation, str(passage.tap or passage.origin), passage.seat
            )
        if interception is None or invocation is None:
            response = self._replay(flow.request, passage, request)
            may_make_a_task = self._plan.replayer and invocation and invocation.method in op.SENDS
            return self._ask_peer(flow.request.copy(), passage) if response is None and may_make_a_task else response
        self._plan.answered_otherwise += invocation.method != op.GET_CARD
        _admit(passage, rewritten=interception.rule)
        sent = flow.request.copy()
        if interception.edits_body:
            ask_afresh(sent)
        return interception.respond(partial(self._source, sent, passage, request))

    def _other(self, flow: http.HTTPFlow, passage: CallContext) -> Response | None:
        """For what comes through the proxy and is for no peer, such as a call to a model."""
        if self._plan.is_offline:
            self._plan.refused += 1
            self._say_once(refusal := f"--offline: refused a request to {passage.origin}, which is not A2A.")
            return responses.text(502, f"a2atap replay {refusal}")
        if self._plan.replayer and passage.probation and not self._plan.forwards_misses:
            self._let_through[flow.id] = passage
        return None

    def _source(self, sent: http.Request, passage: CallContext, request: Request) -> Response:
        response = self._replay(sent, passage, request)
        return _keeping_original(self._ask_peer(sent, passage) if response is None else as_stream(response), passage)

    def _ask_peer(self, sent: http.Request, passage: CallContext) -> ResponseStream:
        beats = upstream.call(passage.origin, sent, passage.why_unreachable)
        replayer, invocation = self._plan.replayer, passage.invocation
        return replayer.overhearing(passage.peer, invocation, beats) if replayer and invocation else beats

    def _replay(self, sent: http.Request, passage: CallContext, request: Request) -> Response | None:
        """`request` is the client's, and `sent` is what the tap would send to the peer."""
        plan, invocation = self._plan, passage.invocation
        if (replayer := plan.replayer_for(passage.peer)) is None:
            return None
        answer = replayer.answer(passage.peer, request, invocation, passage.endpoints.tenants)
        if isinstance(answer, list) and invocation:
            needs_body = not any(name in sent.headers for name in CONDITIONS)
            answer = answer_conditionally(answer, request.headers, needs_body=needs_body) or Miss(
                passage.peer, invocation.method, _ONLY_NOT_MODIFIED, (_RECORD_WITHOUT_A_CACHE,)
            )
        if not isinstance(answer, Miss):
            _admit(passage, replayed=True)
            return answer
        if plan.forwards_misses:
            plan.forwarded += 1
            plan.answered_otherwise += 1
            self._say_once(f"{answer.method} to {answer.peer} is not in the cassette, and goes to the peer.")
            return None
        self._note(answer)
        message = f"{REPLAY_MISS} {answer.method} {answer.reason}"
        return ReplyEncoder(invocation).error(INTERNAL_ERROR, message) if invocation else responses.text(502, message)

    def _note(self, miss: Miss) -> None:
        self._plan.misses.append(miss)
        self._say_once(str(miss))

    def give(self, flow: http.HTTPFlow, passage: CallContext, response: Response) -> None:
        grpc = passage.invocation and passage.invocation.grpc
        match enframed(grpc, response) if grpc else response:
            case [ResponseHead() as head, *frames, EndReason.OK] if (grpc or len(frames) < 2) and not says_event_stream(
                head.headers
            ):
                flow.response = responses.whole([head, *frames], flow.request.method)
            case beats:
                self._stage.book(flow, _unless_unreachable(as_stream(beats), passage))


def _admit(passage: CallContext, *, replayed: bool = False, rewritten: str | None = None) -> None:
    passage.admit()
    if passage.tape:
        passage.tape.mark(replayed=replayed, rewritten=rewritten)


async def _keeping_original(beats: ResponseStream, passage: CallContext) -> ResponseStream:
    original, size = None, 0
    async with aclosing(beats):
        async for beat in beats:
            if isinstance(beat, ResponseHead):
                passage.original = original = RecordedResponse(time.time(), beat.status, beat.headers)
            elif isinstance(beat, Frame) and original and size <= BODY_BYTES:
                original.frames.append(Frame(time.time(), beat.data, beat.form))
                size += len(beat.data)
            yield beat


async def _unless_unreachable(beats: ResponseStream, passage: CallContext) -> ResponseStream:
    """The client gets the 502 that it would get from the tap if the peer were down."""
    async with aclosing(beats):
        async for beat in beats:
            if beat is EndReason.UNREACHABLE:
                passage.unreachable = "".join(passage.why_unreachable) or "as recorded"
                for each in responses.text(502, "a2atap: the peer could not be reached."):
                    yield each
            else:
                yield beat
