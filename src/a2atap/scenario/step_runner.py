"""Runs the steps of a scenario's `flow` in order, and checks each result against the step's expectation."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from a2atap.client.a2a_client import CallResult
from a2atap.mock.clock import Clock
from a2atap.model.checks import Check, Status
from a2atap.model.traffic import CallerIdentity
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import user_message
from a2atap.rewrite.rules import RewriteRule
from a2atap.scenario.agents.network import Network
from a2atap.scenario.observers import Observers
from a2atap.scenario.spec.reader import Scenario
from a2atap.scenario.spec.steps import Advance, CallStep, Observe, Step
from a2atap.server.handle import ProxyHandle
from a2atap.util.errors import CheckFailed, Unavailable
from a2atap.util.text import iso_time, one_line, pluralize
from a2atap.util.values import Object


def names_of(step: Step) -> list[str]:
    """Returns the names of a step's checks. A call has one check for each peer that it goes to."""
    operation = step.operation
    label = f"{step.number}. {step.name}: " if step.name else f"{step.number}. "
    if isinstance(operation, CallStep):
        fault = f" [{one_line(operation.fault.name, 30)}]" if operation.fault else ""
        caller = f"{operation.caller} " if operation.caller else ""
        return [f"{label}{caller}→ {peer}  {operation.words}{fault}" for peer in operation.peers]
    return [
        label + (f"advance {operation.written}" if isinstance(operation, Advance) else f"{operation.observer} observes")
    ]


class _Result(NamedTuple):
    failures: list[str]
    summary: str
    duration: float
    warnings: tuple[str, ...] = ()
    outcome: CallResult | None = None


class StepRunner:
    def __init__(
        self, scenario: Scenario, network: Network, proxy: ProxyHandle, clock: Clock, observers: Observers
    ) -> None:
        self._scenario = scenario
        self._network = network
        self._proxy = proxy
        self._clock = clock
        self._observers = observers
        self._tasks: dict[tuple[str, str], tuple[str | None, str | None]] = {}
        """The task id and context id that each step got, by step name and peer."""
        self.has_unreachable_peer = False

    async def run(self, report: Callable[[Check], None], pause: Callable[[Step | None], Awaitable[None]]) -> None:
        """`pause` is awaited before each step, and with None after the last."""
        for step in self._scenario.flow:
            await pause(step)
            if self._proxy.results.blocks:
                checks = [
                    self._check(step, name, Status.SKIPPED, "the policy halted the run") for name in names_of(step)
                ]
            else:
                checks = await self._run_step(step)
            for check in checks:
                report(check)
            await self._observers.send_new()
        await pause(None)

    async def _run_step(self, step: Step) -> list[Check]:
        operation, names, began = step.operation, names_of(step), time.monotonic()
        if isinstance(operation, CallStep):
            misses_before = len(self._proxy.results.misses)
            with self._fault_enabled(operation.fault):
                results = await asyncio.gather(*(self._call(step, operation, peer) for peer in operation.peers))
            checks = []
            for name, peer, result in zip(names, operation.peers, results, strict=True):
                status, message = self._verdict(operation, peer, result, misses_before)
                if status is Status.PASSED and result.outcome and operation.expectation.extensions:
                    status, message = await self._delegated_verdict(operation, result.outcome, message)
                checks.append(self._check(step, name, status, message, result.duration, result.warnings))
            return checks
        if isinstance(operation, Observe):
            message = f"it has been sent {pluralize(self._observers.sent[operation.observer], 'outcome')}"
        else:
            await self._clock.advance(operation.seconds)
            message = f"it is now {iso_time(self._clock.now())[:19]}Z"
        return [self._check(step, names[0], Status.PASSED, message, time.monotonic() - began)]

    @contextmanager
    def _fault_enabled(self, fault: RewriteRule | None) -> Iterator[None]:
        """Enables a step's fault while the step runs. Any override that it puts on a task outlasts the step."""
        if fault and (rewriter := self._proxy.results.options.rewriter):
            rewriter.add(fault, first=True)
        yield
        if fault:
            fault.switches[None] = False

    async def _call(self, step: Step, call: CallStep, peer: str) -> _Result:
        began, identity = time.monotonic(), CallerIdentity(call.caller, is_step=True)
        try:
            task_id, context_id = self._earlier_task(call, peer)
            params = _params(call, task_id, context_id)
            outcome = await self._network.call(peer, identity, call.method, params, call.expectation.seconds)
        except (CheckFailed, Unavailable) as error:
            self.has_unreachable_peer |= isinstance(error, Unavailable)
            return _Result([str(error)], "", time.monotonic() - began)
        self._tasks[step.name, peer] = outcome.task_id or task_id, outcome.context_id or context_id
        failures = call.expectation.failures(peer, outcome, has_fault=call.fault is not None)
        return _Result(failures, _summary(outcome), outcome.duration, call.expectation.warnings(peer, outcome), outcome)

    def _earlier_task(self, call: CallStep, peer: str) -> tuple[str | None, str | None]:
        """Returns the task id and context id from the earlier step that this one refers to, if any."""
        if not call.earlier:
            return None, None
        task_id, context_id = self._tasks.get((call.earlier, peer), (None, None))
        if not (task_id or (context_id and call.method in op.SENDS)):
            raise CheckFailed(f"the step {call.earlier} got no task from {peer}.")
        return task_id, context_id

    def _verdict(self, call: CallStep, peer: str, result: _Result, misses_before: int) -> tuple[Status, str]:
        """Returns one call's status and message. Call it after all the step's calls, so that order can't matter."""
        results, others = self._proxy.results, set(call.peers) - {peer}  # the other peers have their own checks
        failures = [str(block) for block in results.blocks if block.peer not in others] or [*result.failures]
        if call.fault and not call.fault.fired and not results.blocks:
            failures.append(f"the fault never fired: {call.fault.name}")
        failures += [str(miss) for miss in results.misses[misses_before:] if miss.peer not in others]
        return Status.FAILED if failures else Status.PASSED, "\n".join(failures) or result.summary

    async def _delegated_verdict(self, call: CallStep, outcome: CallResult, summary: str) -> tuple[Status, str]:
        checks, delegates = call.expectation.extensions, self._scenario.mcp_delegates
        if failures := [
            found for each in checks if (found := await each.failure(outcome, delegates, self._network.mask))
        ]:
            return Status.FAILED, "\n".join(failures)
        return Status.PASSED, f"{summary} ({', '.join(f'{each.tool}: {each.verdict}' for each in checks)})"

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
    parts: list[Object] = [{"text": call.text}] if call.text else []
    parts += [{"data": each} for each in call.data]
    message = user_message(parts, taskId=task_id, contextId=context_id)
    if call.metadata:
        message["metadata"] = call.metadata
    params: Object = {"message": message}
    if not call.waits:
        params["configuration"] = {"returnImmediately": True}
    return params


def _summary(outcome: CallResult) -> str:
    reply = outcome.answer.reply
    return outcome.shortfall or " ".join(filter(None, (outcome.state, reply and f'"{one_line(reply, 60)}"')))
