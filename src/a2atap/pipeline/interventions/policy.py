"""The middleware that checks handoffs against a policy. Calls wait for its decision only if the policy is enforced."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any

from a2atap.http.headers import has_header
from a2atap.model.findings import PolicyDecision
from a2atap.model.response_stream import Response, ResponseHead, ResponsePart, ResponseStream, as_stream
from a2atap.model.traffic import EndReason, Frame, RecordedResponse, header
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.handler import Handler
from a2atap.pipeline.results import Block, RunResults
from a2atap.policy.evaluation import Policy
from a2atap.policy.handoffs import READINGS, Handoff, is_handoff
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.protocol.errors import POLICY_DENIED
from a2atap.store.write.recorder import CallWriter


class PolicyMiddleware:
    def __init__(self, policy: Policy, results: RunResults) -> None:
        self._policy, self._results = policy, results
        self._pending: set[asyncio.Task[None]] = set()

    async def __call__(self, call: CallContext, next_handler: Handler) -> Response:
        a2a_request, policy = call.a2a_request, self._policy
        if not (
            a2a_request and (is_handoff(a2a_request) or (a2a_request.method in READINGS and policy.judges_replies))
        ):
            return await next_handler(call)
        handoff = Handoff(call.peer, call.identity.caller if call.identity else None, a2a_request)
        if not self._results.options.enforces:
            call.recorder.when_recording(partial(self._observe, handoff))
            return await next_handler(call)
        if call.recorder.is_recording and (block := self._enforce(await policy.before(handoff), call)):
            return _refusal(handoff, call, block)
        # A deferred call may be a poll in A2A 0.3. Calls in later versions name their version.
        may_be_a_poll = a2a_request.dialect.is_old_proto and not has_header(call.raw.headers, "upgrade")
        if policy.judges_replies and (call.recorder.is_recording or may_be_a_poll):
            return self._judge_reply(handoff, call, as_stream(await next_handler(call)))
        return await next_handler(call)

    async def until_idle(self) -> None:
        while self._pending:
            await asyncio.wait(self._pending)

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

    def _enforce(self, decisions: list[PolicyDecision], call: CallContext) -> str | None:
        """Returns what the client is told, if the call is to be stopped. A policy's reason may quote the reply."""
        if writer := call.recorder.writer:  # None if the client has left
            writer.expect_policy_decisions()
            for decision in decisions:
                writer.rule(replace(decision, is_enforced=True))
        if (blocking := next((each for each in decisions if each.blocks), None)) is None:
            return None
        block = f"policy: {replace(blocking, reason='')}"
        call.recorder.mark(rewritten=block)
        self._results.blocks.append(Block(call.peer, block))
        self._results.answered_otherwise += 1
        return block

    async def _judge_reply(self, handoff: Handoff, call: CallContext, parts: ResponseStream) -> ResponseStream:
        """Holds a whole response back until the policy has judged it."""
        recorder = call.recorder
        held: list[ResponsePart] = []
        async with aclosing(parts):
            async for part in parts:
                handoff.take(part)
                held.append(replace(part, at=time.time()) if isinstance(part, Frame) else part)
                if handoff.is_too_large or (
                    recorder.is_deferred and isinstance(part, ResponseHead) and not _says_json(part)
                ):
                    break
            if handoff.looks_like_a2a:
                recorder.confirm()
            if recorder.is_deferred:  # some other API's /tasks
                for part in held:
                    yield part
                async for part in parts:
                    yield part
                return
        if block := self._enforce(await self._policy.after(handoff), call):
            if isinstance(head := held[0], ResponseHead) and not recorder.original:
                frames = [part for part in held if isinstance(part, Frame)]
                recorder.original = RecordedResponse(frames[0].at, head.status, head.headers, frames)
            held = _refusal(handoff, call, block)
        for part in held:
            yield part


class _ResponseObserver:
    def __init__(self, handoff: Handoff, on_end: Callable[[], None]) -> None:
        self._handoff, self._on_end = handoff, on_end

    def take(self, part: ResponsePart) -> None:
        self._handoff.take(part)
        if isinstance(part, EndReason):
            self._on_end()


def _says_json(head: ResponseHead) -> bool:
    return "json" in header(head.headers, "content-type").lower()


def _refusal(handoff: Handoff, call: CallContext, block: str) -> list[ResponsePart]:
    encoder = ReplyEncoder(handoff.a2a_request, header(call.request.headers, "user-agent"))
    return encoder.error(POLICY_DENIED, f"a2atap stopped this call by its {block}")
