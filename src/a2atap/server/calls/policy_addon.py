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
    def __init__(self, plan: Plan, policy: "Policy", tap: RecordAddon, replay_addon: ReplayAddon) -> None:
        self._plan, self._policy, self._tap, self._replay_addon = plan, policy, tap, replay_addon
        self._pending: set[asyncio.Task[None]] = set()

    async def until_idle(self) -> None:
        while self._pending:
            await asyncio.wait(self._pending)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        """A message under an odd content type must not slip by unread."""
        request, call_context = flow.request, self._tap.context_of(flow)
        if self._plan.enforces and request.method == "POST" and call_context:
            is_likely = flows.names_a_version(request) or call_context.endpoints.takes_messages_at(request.path)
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
        call_context = self._tap.context_of(flow)
        if not (call_context and call_context.a2a_request):
            return
        method, call_writer = call_context.a2a_request.method, call_context.call_writer
        if not is_handoff(call_context.a2a_request) and not (method in READINGS and self._policy.judges_replies):
            return
        handoff = Handoff(
            call_context.peer, call_context.identity.caller if call_context.identity else None, call_context.a2a_request
        )
        if not self._plan.enforces:
            call_context.on_call_writer = partial(self._look_on, handoff)
            if call_writer:
                call_context.on_call_writer(call_writer)
        elif call_writer and (block := self._enforce(await self._policy.before(handoff), call_context, call_writer)):
            flows.mark(flow, flows.FlowFlag.OURS)
            self._replay_addon.give(flow, call_context, _refusal(call_context, block))
        elif self._policy.judges_replies and (
            call_writer or _may_be_an_old_poll(flow.request, call_context.a2a_request)
        ):
            call_context.hold = partial(self._holding, handoff, call_context)

    def _look_on(self, handoff: Handoff, call_writer: CallWriter) -> None:
        call_writer.expect_policy_decisions()
        self._aside(self._record(self._policy.before(handoff), call_writer))
        if self._policy.judges_replies:
            call_writer.follower = _ResponseObserver(
                handoff, lambda: self._aside(self._record(self._policy.after(handoff), call_writer))
            )

    def _aside(self, work: Coroutine[Any, Any, None]) -> None:
        self._pending.add(task := asyncio.create_task(work))
        task.add_done_callback(self._pending.discard)

    async def _record(
        self, policy_decisions: Coroutine[Any, Any, list[PolicyDecision]], call_writer: CallWriter
    ) -> None:
        for policy_decision in await policy_decisions:
            call_writer.rule(policy_decision)

    def _enforce(
        self, policy_decisions: list[PolicyDecision], call_context: CallContext, call_writer: CallWriter
    ) -> str | None:
        """Returns what the client is told, if the call is to be stopped. A policy's reason may quote the reply."""
        call_writer.expect_policy_decisions()
        for policy_decision in policy_decisions:
            call_writer.rule(replace(policy_decision, is_enforced=True))
        if (blocking := next((each for each in policy_decisions if each.blocks), None)) is None:
            return None
        block = f"policy: {replace(blocking, reason='')}"
        call_writer.mark(replayed=False, rewritten=block)
        self._plan.blocks.append(Block(call_context.peer, block))
        self._plan.answered_otherwise += 1
        return block

    async def _holding(
        self, handoff: Handoff, call_context: CallContext, response_stream: ResponseStream
    ) -> ResponseStream:
        held: list[ResponsePart] = []
        async with aclosing(response_stream):
            async for part in response_stream:
                handoff.take(part)
                held.append(replace(part, at=time.time()) if isinstance(part, Frame) else part)
                if handoff.is_too_large or (
                    call_context.deferred and isinstance(part, ResponseHead) and not _says_json(part)
                ):
                    break
            if call_context.deferred and handoff.looks_like_a2a:
                call_context.admit()
            if call_context.call_writer is None:  # some other API's /tasks
                for part in held:
                    yield part
                async for part in response_stream:
                    yield part
                return
        if block := self._enforce(await self._policy.after(handoff), call_context, call_context.call_writer):
            if isinstance(head := held[0], ResponseHead) and not call_context.original:
                frames = [part for part in held if isinstance(part, Frame)]
                call_context.original = RecordedResponse(frames[0].at, head.status, head.headers, frames)
            held = _refusal(call_context, block)
        for part in held:
            yield part


class _ResponseObserver:
    def __init__(self, handoff: Handoff, on_end: Callable[[], None]) -> None:
        self._handoff, self._on_end = handoff, on_end

    def take(self, part: ResponsePart) -> None:
        self._handoff.take(part)
        if isinstance(part, EndReason):
            self._on_end()


def _may_be_an_old_poll(request: http.Request, a2a_request: A2ARequest) -> bool:
    """Of the calls that only a reply can show to be A2A: any other has a header that names its version."""
    return a2a_request.dialect.is_old_proto and "upgrade" not in request.headers


def _says_json(head: ResponseHead) -> bool:
    return "json" in header(head.headers, "content-type").lower()


def _refusal(call_context: CallContext, block: str) -> list[ResponsePart]:
    assert call_context.a2a_request and call_context.request
    encoder = ReplyEncoder(call_context.a2a_request, header(call_context.request.headers, "user-agent"))
    return encoder.error(POLICY_DENIED, f"a2atap stopped this call by its {block}")
