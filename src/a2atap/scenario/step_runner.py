"""Takes the steps, and judges each."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from a2atap.client.a2a_client import CallResult
from a2atap.model.checks import Check, Status
from a2atap.model.traffic import CallerIdentity
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import user_message
from a2atap.rewrite.rules import RewriteRule
from a2atap.scenario.agents.network import Network
from a2atap.scenario.clock import Clock
from a2atap.scenario.observers import Observers
from a2atap.scenario.spec.reader import Scenario
from a2atap.scenario.spec.steps import Advance, CallStep, Observe, Step
from a2atap.server.handle import ProxyHandle
from a2atap.util.errors import CheckFailed, Unavailable
from a2atap.util.text import iso_time, one_line, pluralize
from a2atap.util.values import Object


def names_of(step: Step) -> list[str]:
    """Of its checks: one for each peer that it goes to."""
    does, label = step.does, f"{step.number}. {f'{step.name}: ' * bool(step.name)}"
    if isinstance(does, CallStep):
        fault = f" [{one_line(does.fault.name, 30)}]" if does.fault else ""
        return [f"{label}{f'{does.caller} ' * bool(does.caller)}→ {peer}  {does.words}{fault}" for peer in does.peers]
    return [label + (f"advance {does.written}" if isinstance(does, Advance) else f"{does.observer} observes")]


class _Result(NamedTuple):
    misses: list[str]
    summary: str
    duration: float
    warnings: tuple[str, ...] = ()


class StepRunner:
    def __init__(
        self, scenario: Scenario, network: Network, proxy_handle: ProxyHandle, clock: Clock, observers: Observers
    ) -> None:
        self._scenario, self._network, self._proxy_handle, self._clock, self._observers = (
            scenario,
            network,
            proxy_handle,
            clock,
            observers,
        )
        self._tasks: dict[tuple[str, str], tuple[str | None, str | None]] = {}
        """By step and peer: the ids of the task and its context."""
        self.is_out_of_reach = False

    async def run(self, tell: Callable[[Check], None]) -> None:
        for step in self._scenario.flow:
            if self._proxy_handle.plan.blocks:
                checks = [
                    self._check(step, name, Status.SKIPPED, "the policy halted the run") for name in names_of(step)
                ]
            else:
                checks = await self._take(step)
            for check in checks:
                tell(check)
            await self._observers.catch_up()

    async def _take(self, step: Step) -> list[Check]:
        does, names, began = step.does, names_of(step), time.monotonic()
        if isinstance(does, CallStep):
            misses_before = len(self._proxy_handle.plan.misses)
            with self._acting(does.fault):
                results = await asyncio.gather(*(self._call(step, does, peer) for peer in does.peers))
            return [
                self._check(
                    step, name, *self._verdict(does, peer, result, misses_before), result.duration, result.warnings
                )
                for name, peer, result in zip(names, does.peers, results, strict=True)
            ]
        if isinstance(does, Observe):
            said = f"it has been sent {pluralize(self._observers.sent[does.observer], 'outcome')}"
        else:
            await self._network.advance(does.seconds)
            said = f"it is now {iso_time(self._clock.now())[:19]}Z"
        return [self._check(step, names[0], Status.PASSED, said, time.monotonic() - began)]

    @contextmanager
    def _acting(self, fault: RewriteRule | None) -> Iterator[None]:
        """What it did to a task stays after the step."""
        if fault and (rewriter := self._proxy_handle.plan.rewriter):
            rewriter.add(fault, first=True)
        yield
        if fault:
            fault.switches[None] = False

    async def _call(self, step: Step, call: CallStep, peer: str) -> _Result:
        began, identity = time.monotonic(), CallerIdentity(call.caller, is_step=True)
        try:
            task_id, context_id = self._earlier(call, peer)
            params = _params(call, task_id, context_id)
            outcome = await self._network.call(peer, identity, call.method, params, call.expectation.seconds)
        except (CheckFailed, Unavailable) as error:
            self.is_out_of_reach |= isinstance(error, Unavailable)
            return _Result([str(error)], "", time.monotonic() - began)
        self._tasks[step.name, peer] = outcome.task_id or task_id, outcome.context_id or context_id
        misses = call.expectation.misses(peer, outcome, is_sabotaged=call.fault is not None)
        return _Result(misses, _summary(outcome), outcome.duration, call.expectation.warnings(peer, outcome))

    def _earlier(self, call: CallStep, peer: str) -> tuple[str | None, str | None]:
        task_id, context_id = self._tasks.get((call.earlier, peer), (None, None)) if call.earlier else (None, None)
        if call.earlier and not (task_id or (context_id and call.method in op.SENDS)):
            raise CheckFailed(f"the step {call.earlier} got no task from {peer}.")
        return task_id, context_id

    def _verdict(self, call: CallStep, peer: str, result: _Result, misses_before: int) -> tuple[Status, str]:
        """Once all the step's calls are over, so that it does not matter which came first."""
        plan, others = self._proxy_handle.plan, set(call.peers) - {peer}  # which have checks of their own
        misses = [str(block) for block in plan.blocks if block.peer not in others] or [*result.misses]
        if call.fault and not call.fault.fired and not plan.blocks:
            misses.append(f"the fault never fired: {call.fault.name}")
        misses += [str(miss) for miss in plan.misses[misses_before:] if miss.peer not in others]
        return Status.FAILED if misses else Status.PASSED, "\n".join(misses) or result.summary

    def _check(
        self,
        step: Step,
        name: str,
        status: Status,
        message: str,
        took: float | None = None,
        warnings: tuple[str, ...] = (),
    ) -> Check:
        file, duration = str(self._scenario.path), took and round(took, 6)
        return Check(name, status, message, file=file, line=step.line, duration=duration, warnings=warnings)


def _params(call: CallStep, task_id: str | None, context_id: str | None) -> Object:
    if call.method not in op.SENDS:
        return {"id": task_id}
    parts = [{"text": call.text}] * bool(call.text) + [{"data": each} for each in call.data]
    message = user_message(parts, taskId=task_id, contextId=context_id)
    return {
        "message": message | ({"metadata": call.metadata} if call.metadata else {}),
        **({} if call.waits else {"configuration": {"returnImmediately": True}}),
    }


def _summary(outcome: CallResult) -> str:
    reply = outcome.answer.reply
    return outcome.shortfall or " ".join(filter(None, (outcome.state, reply and f'"{one_line(reply, 60)}"')))
