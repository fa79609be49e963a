"""The addon that checks handoffs against a policy. Calls wait for its decision only if the policy is enforced."""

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
    def __init__(self, plan: Plan, policy: "Policy", record_addon: RecordAddon, replay_addon: ReplayAddon) -> None:
        self._plan, self._policy, self._record_addon, self._replay_addon = plan, policy, record_addon, replay_addon
        self._pending: set[asyncio.Task[None]] = set()

    async def until_idle(self) -> None:
        while self._pending:
            await asyncio.wait(self._pending)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        """Buffers likely messages whatever their content type, so that none avoids an enforced policy."""
        request, context = flow.request, self._record_addon.context_of(flow)
        if self._plan.enforces and request.method == "POST" and context:
            is_likely = flows.names_a_version(request) or context.endpoints.takes_messages_at(request.path)
            if flows.has_length_within_limit(request) or (is_likely and not says_grpc(flows.headers_of(request))):
                request.stream = False

    async def request(self, flow: http.HTTPFlow) -> None:
        try:
            await self._judge(flow)
        except Exception:
            if self._plan.enforces:  # or mitmproxy would send the request on
                responses.reject(flow, 500, "the policy could not be applied, through a fault of ours.")
            raise

    async def _judge(self, flow: http.HTTPFlow) -> None:
        context = self._record_addon.context_of(flow)
        if not (context and context.a2a_request):
            return
        method, writer = context.a2a_request.method, context.writer
        if not is_handoff(context.a2a_request) and not (method in READINGS and self._policy.judges_replies):
            return
        handoff = Handoff(context.peer, context.identity.caller if context.identity else None, context.a2a_request)
        if not self._plan.enforces:
            context.on_writer = partial(self._observe, handoff)
            if writer:
                context.on_writer(writer)
        elif writer and (block := self._enforce(await self._policy.before(handoff), context, writer)):
            flows.mark(flow, flows.FlowFlag.OURS)
            self._replay_addon.respond_with(flow, context, _refusal(context, block))
        elif self._policy.judges_replies and (writer or _may_be_an_old_poll(flow.request, context.a2a_request)):
            context.hold = partial(self._judge_reply, handoff, context)

    def _observe(self, handoff: Handoff, writer: CallWriter) -> None:
        writer.expect_policy_decisions()
        self._in_background(self._record(self._policy.before(handoff), writer))
        if self._policy.judges_replies:
            writer.follower = _ResponseObserver(
                handoff, lambda: self._in_background(self._record(self._policy.after(handoff), writer))
            )

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        self._pending.add(task := asyncio.create_task(work))
        task.add_done_callback(self._pending.discard)

    async def _record(self, decisions: Coroutine[Any, Any, list[PolicyDecision]], writer: CallWriter) -> None:
        for decision in await decisions:
            writer.rule(decision)

    def _enforce(self, decisions: list[PolicyDecision], context: CallContext, writer: CallWriter) -> str | None:
        """Returns what the client is told, if the call is to be stopped. A policy's reason may quote the reply."""
        writer.expect_policy_decisions()
        for decision in decisions:
            writer.rule(replace(decision, is_enforced=True))
        if (blocking := next((each for each in decisions if each.blocks), None)) is None:
            return None
        block = f"policy: {replace(blocking, reason='')}"
        writer.mark(replayed=False, rewritten=block)
        self._plan.blocks.append(Block(context.peer, block))
        self._plan.answered_otherwise += 1
        return block

    async def _judge_reply(self, handoff: Handoff, context: CallContext, parts: ResponseStream) -> ResponseStream:
        held: list[ResponsePart] = []
        async with aclosing(parts):
            async for part in parts:
                handoff.take(part)
                held.append(replace(part, at=time.time()) if isinstance(part, Frame) else part)
                if handoff.is_too_large or (
                    context.deferred and isinstance(part, ResponseHead) and not _says_json(part)
                ):
                    break
            if context.deferred and handoff.looks_like_a2a:
                context.confirm()
            if context.writer is None:  # some other API's /tasks
                for part in held:
                    yield part
                async for part in parts:
                    yield part
                return
        if block := self._enforce(await self._policy.after(handoff), context, context.writer):
            if isinstance(head := held[0], ResponseHead) and not context.original:
                frames = [part for part in held if isinstance(part, Frame)]
                context.original = RecordedResponse(frames[0].at, head.status, head.headers, frames)
            held = _refusal(context, block)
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
    """Whether a deferred call may be a poll in A2A 0.3. Calls in later versions name their version."""
    return a2a_request.dialect.is_old_proto and "upgrade" not in request.headers


def _says_json(head: ResponseHead) -> bool:
    return "json" in header(head.headers, "content-type").lower()


def _refusal(context: CallContext, block: str) -> list[ResponsePart]:
    assert context.a2a_request and context.request
    encoder = ReplyEncoder(context.a2a_request, header(context.request.headers, "user-agent"))
    return encoder.error(POLICY_DENIED, f"a2atap stopped this call by its {block}")
