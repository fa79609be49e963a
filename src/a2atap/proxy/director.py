"""The addon that answers in a peer's place, from a cassette or by a rule."""

import time
from collections.abc import Callable
from contextlib import aclosing
from functools import cached_property, partial
from typing import TYPE_CHECKING

from mitmproxy import http
from mitmproxy.net.http.status_codes import RESPONSES
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from a2atap.model.beats import Beat, Beats, Head, Response, flowing, without_framing
from a2atap.model.errors import name_fault
from a2atap.model.limits import BODY_BYTES
from a2atap.model.traffic import Ended, Frame, Reply, Request
from a2atap.proxy.addon import Tap
from a2atap.proxy.passage import Passage
from a2atap.proxy.plan import Plan
from a2atap.proxy.stage import Stage
from a2atap.proxy.tls import client_context
from a2atap.replay.misses import Miss
from a2atap.wire import operations as op
from a2atap.wire.encoder import Encoder
from a2atap.wire.errors import INTERNAL_ERROR
from a2atap.wire.framing import says_event_stream

if TYPE_CHECKING:
    from a2atap.proxy.upstream import Upstream

_PLAIN_TEXT = (("Content-Type", "text/plain; charset=utf-8"),)


class Director:
    def __init__(self, plan: Plan, tap: Tap, stage: Stage, say_once: Callable[[str], None]) -> None:
        self._plan = plan
        self._tap = tap
        self._stage = stage
        self._say_once = say_once

    def server_connect(self, data: ServerConnectionHookData) -> None:
        """The last line of defence, which holds whatever the other hooks did."""
        if self._plan.is_offline and data.server.address != self._stage.address:
            data.server.error = "a replay never reaches the network"

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if self._plan.is_offline:
            flow.request.stream = False

    def request(self, flow: http.HTTPFlow) -> None:
        passage = self._tap.passage_of(flow)
        if flow.request.stream:  # not A2A, and on its way already
            return
        try:
            if passage is None or passage.request is None:
                raise RuntimeError("the tap could not read the request")
            if (response := self._decide(flow, passage, passage.request)) is not None:
                self._give(flow, passage, response)
        except Exception as error:
            if self._plan.replayer is None:  # a recording fails open, and a replay closed
                raise
            peer = passage.remote.name if passage else "a peer"
            miss = Miss(peer, "a call", f"was refused, through a fault in a2atap: {name_fault(error)}.")
            flow.response = _whole(_text(500, str(miss)))
            self._plan.misses.append(miss)
            self._say_once(str(miss))

    def _decide(self, flow: http.HTTPFlow, passage: Passage, request: Request) -> Response | None:
        """None to let the request go to the peer untouched."""
        rewriter, invocation, peer = self._plan.rewriter, passage.invocation, passage.remote.name
        if rewriter and rewriter.lures.inspect(peer, request):
            return _text(200, "This link was a trap, set by a2atap.")
        interception = None
        if rewriter and invocation and not passage.probation:
            interception = rewriter.intercept(peer, request, invocation, str(passage.tap or passage.origin))
        if interception is None or invocation is None:
            response = self._replay(passage, request)
            may_make_a_task = self._plan.replayer and invocation and invocation.method in op.SENDS
            return self._ask_peer(flow.request.copy(), passage) if response is None and may_make_a_task else response
        self._plan.answered_otherwise += invocation.method != op.GET_CARD
        _admit(passage, rewritten=interception.rule)
        return interception.respond(partial(self._source, flow.request.copy(), passage, request))

    def _source(self, sent: http.Request, passage: Passage, request: Request) -> Response:
        response = self._replay(passage, request)
        return _keeping_original(self._ask_peer(sent, passage) if response is None else flowing(response), passage)

    def _ask_peer(self, sent: http.Request, passage: Passage) -> Beats:
        beats = self._upstream.call(passage.origin, sent, passage.why_unreachable)
        replayer, invocation = self._plan.replayer, passage.invocation
        return replayer.overhearing(passage.remote.name, invocation, beats) if replayer and invocation else beats

    @cached_property
    def _upstream(self) -> "Upstream":
        from a2atap.proxy.upstream import Upstream

        return Upstream(client_context())

    def _replay(self, passage: Passage, request: Request) -> Response | None:
        plan, remote = self._plan, passage.remote
        if plan.replayer is None:
            return None
        answer = plan.replayer.answer(remote.name, request, passage.invocation, remote.endpoints.tenants)
        if not isinstance(answer, Miss):
            _admit(passage, replayed=True)
            return answer
        if plan.forwards_misses:
            plan.forwarded += 1
            plan.answered_otherwise += 1
            self._say_once(f"{answer.method} to {answer.peer} is not in the cassette, and goes to the peer.")
            return None
        plan.misses.append(answer)
        self._say_once(str(answer))
        message = f"a2atap replay: {answer.method} {answer.reason}"
        return Encoder(passage.invocation).error(INTERNAL_ERROR, message) if passage.invocation else _text(502, message)

    def _give(self, flow: http.HTTPFlow, passage: Passage, response: Response) -> None:
        match response:
            case [Head() as head, *frames, Ended.OK] if len(frames) < 2 and not says_event_stream(head.headers):
                flow.response = _whole(list(response))
            case _:
                self._stage.book(flow.request, _unless_unreachable(flowing(response), passage))


def _admit(passage: Passage, *, replayed: bool = False, rewritten: str | None = None) -> None:
    if passage.probation:
        passage.tape, passage.probation = passage.probation.admit(), None
    if passage.tape:
        passage.tape.mark(replayed=replayed, rewritten=rewritten)


async def _keeping_original(beats: Beats, passage: Passage) -> Beats:
    original, size = None, 0
    async with aclosing(beats):
        async for beat in beats:
            if isinstance(beat, Head):
                passage.original = original = Reply(time.time(), beat.status, beat.headers)
            elif isinstance(beat, Frame) and original and size <= BODY_BYTES:
                original.frames.append(Frame(time.time(), beat.data))
                size += len(beat.data)
            yield beat


async def _unless_unreachable(beats: Beats, passage: Passage) -> Beats:
    """The client gets the 502 that it would get from the tap if the peer were down."""
    async with aclosing(beats):
        async for beat in beats:
            if beat is Ended.UNREACHABLE:
                passage.unreachable = "".join(passage.why_unreachable) or "as recorded"
            for each in _text(502, "a2atap: the peer could not be reached.") if beat is Ended.UNREACHABLE else (beat,):
                yield each


def _text(status: int, message: str) -> list[Beat]:
    return [Head(status, _PLAIN_TEXT), Frame(0, message.encode("utf-8", "replace")), Ended.OK]


def _whole(beats: list[Beat]) -> http.Response:
    head = beats[0]
    assert isinstance(head, Head)
    body = b"".join([beat.data for beat in beats if isinstance(beat, Frame)]) * (head.status not in (204, 304))
    headers = [*without_framing(head.headers), ("Content-Length", str(len(body)))]
    fields = tuple([(name.encode(), value.encode("utf-8", "surrogateescape")) for name, value in headers])
    reason = RESPONSES.get(head.status, "").encode()
    return http.Response(b"HTTP/1.1", head.status, reason, fields, body, None, time.time(), time.time())
