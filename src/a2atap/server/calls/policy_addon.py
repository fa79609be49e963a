"""The addon that puts handoffs to a policy. Unless it enforces, it only looks on: nothing waits for it."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from mitmproxy import http

from a2atap.model.findings import PolicyDecision
from a2atap.model.response_stream import ResponseHead, ResponsePart, ResponseStream
from a2atap.model.traffic import EndReason, Frame, RecordedResponse, header
from a2atap.policy.handoffs import READINGS, Handoff, is_handoff
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.protocol.errors import POLICY_DENIED
from a2atap.protocol.grpc.methods import says_grpc
from a2atap.server.calls.context import CallContext
from a2atap.server.calls.record_addon import RecordAddon
from a2atap.server.calls.replay_addon import ReplayAddon
from a2atap.server.mitm import flows, responses
from a2atap.server.plan import Block, Plan
from a2atap.store.write.recorder import CallWriter

if TYPE_CHECKING:
    from a2atap.policy.evaluation import Policy


class PolicyAddon:
    def __init__(self, plan: Plan, policy: "Policy", tap: RecordAddon, director: ReplayAddon) -> None:
        self._plan, self._policy, self._tap, self._director = plan, policy, tap, director
        self._pending: set[asyncio.Task[None]] = set()

    async def until_idle(self) -> None:
        while self._pending:
            await asyncio.wait(self._pending)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        """A message under an odd content type must not slip by unread."""
        request, passage = flow.request, self._tap.passage_of(flow)
        if self._plan.enforces and request.method == "POST" and passage:
            is_likely = flows.names_a_version(request) or passage.endpoints.takes_messages_at(request.path)
            if flows.has_a_modest_length(request) or (is_likely and not says_grpc(flows.headers_of(request))):
                request.stream = False

    async def request(self, flow: http.HTTPFlow) -> None:
        try:
            await self._judge(flow)
        except Exception:
            if self._plan.enforces:  # or mitmproxy would send the request on
                responses.reject(flow, 500, "the policy could not be applied, through a fault of ours.")
            raise

    async def _judge(self, flow: http.HTTPFlow) -> None:
        passage = self._tap.passage_of(flow)
        if not (passage and passage.invocation):
            return
        method, tape = passage.invocation.method, passage.tape
        if not is_handoff(passage.invocation) and not (method in READINGS and self._policy.judges_replies):
            return
        handoff = Handoff(passage.peer, passage.seat.caller if passage.seat else None, passage.invocation)
        if not self._plan.enforces:
            passage.on_tape = partial(self._look_on, handoff)
            if tape:
                passage.on_tape(tape)
        elif tape and (block := self._enforce(await self._policy.before(handoff), passage, tape)):
            flows.mark(flow, flows.FlowFlag.OURS)
            self._director.give(flow, passage, _refusal(passage, block))
        elif self._policy.judges_replies and (tape or _may_be_an_old_poll(flow.request, passage.invocation)):
            passage.hold = partial(self._holding, handoff, passage)

    def _look_on(self, handoff: Handoff, tape: CallWriter) -> None:
        tape.expect_rulings()
        self._aside(self._record(self._policy.before(handoff), tape))
        if self._policy.judges_replies:
            tape.follower = _ResponseObserver(
                handoff, lambda: self._aside(self._record(self._policy.after(handoff), tape))
            )

    def _aside(self, work: Coroutine[Any, Any, None]) -> None:
        self._pending.add(task := asyncio.create_task(work))
        task.add_done_callback(self._pending.discard)

    async def _record(self, rulings: Coroutine[Any, Any, list[PolicyDecision]], tape: CallWriter) -> None:
        for ruling in await rulings:
            tape.rule(ruling)

    def _enforce(self, rulings: list[PolicyDecision], passage: CallContext, tape: CallWriter) -> str | None:
        """Returns what the client is told, if the call is to be stopped. A policy's reason may quote the reply."""
        tape.expect_rulings()
        for ruling in rulings:
            tape.rule(replace(ruling, is_enforced=True))
        if (blocking := next((each for each in rulings if each.blocks), None)) is None:
            return None
        block = f"policy: {replace(blocking, reason='')}"
        tape.mark(replayed=False, rewritten=block)
        self._plan.blocks.append(Block(passage.peer, block))
        self._plan.answered_otherwise += 1
        return block

    async def _holding(self, handoff: Handoff, passage: CallContext, beats: ResponseStream) -> ResponseStream:
        held: list[ResponsePart] = []
        async with aclosing(beats):
            async for beat in beats:
                handoff.take(beat)
                held.append(replace(beat, at=time.time()) if isinstance(beat, Frame) else beat)
                if handoff.is_too_large or (
                    passage.probation and isinstance(beat, ResponseHead) and not _says_json(beat)
                ):
                    break
            if passage.probation and handoff.looks_like_a2a:
                passage.admit()
            if passage.tape is None:  # some other API's /tasks
                for beat in held:
                    yield beat
                async for beat in beats:
                    yield beat
                return
        if block := self._enforce(await self._policy.after(handoff), passage, passage.tape):
            if isinstance(head := held[0], ResponseHead) and not passage.original:
                frames = [beat for beat in held if isinstance(beat, Frame)]
                passage.original = RecordedResponse(frames[0].at, head.status, head.headers, frames)
            held = _refusal(passage, block)
        for beat in held:
            yield beat


class _ResponseObserver:
    def __init__(self, handoff: Handoff, on_end: Callable[[], None]) -> None:
        self._handoff, self._on_end = handoff, on_end

    def take(self, beat: ResponsePart) -> None:
        self._handoff.take(beat)
        if isinstance(beat, EndReason):
            self._on_end()


def _may_be_an_old_poll(request: http.Request, invocation: A2ARequest) -> bool:
    """Of the calls that only a reply can show to be A2A: any other has a header that names its version."""
    return invocation.dialect.is_old_proto and "upgrade" not in request.headers


def _says_json(head: ResponseHead) -> bool:
    return "json" in header(head.headers, "content-type").lower()


def _refusal(passage: CallContext, block: str) -> list[ResponsePart]:
    assert passage.invocation and passage.request
    encoder = ReplyEncoder(passage.invocation, header(passage.request.headers, "user-agent"))
    return encoder.error(POLICY_DENIED, f"a2atap stopped this call by its {block}")
