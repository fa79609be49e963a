"""Runs the probe's checks on each interface of an agent, and combines them with the lint findings into results."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from a2atap.client.a2a_client import RETRY_PAUSE
from a2atap.client.discovery import targets
from a2atap.client.recorded_client import RecordedClient
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.rules.failure import statuses
from a2atap.model.checks import Check, Status
from a2atap.probe import checks, pushes
from a2atap.probe.context import Failed, ProbeContext, Settings, Skipped, Suspicious
from a2atap.probe.plan import CARD, ProbePlan
from a2atap.probe.receiver import Receiver
from a2atap.probe.results import Attempt, ResultJudge
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import RequestTarget
from a2atap.util.hosts import HostList
from a2atap.util.urls import Origin

_STATUSES = {Failed: Status.FAILED, Suspicious: Status.WARNED, Skipped: Status.SKIPPED}
_MAX_INTERFACES = 12
_SILENCE_RULES = (statuses.UNREACHABLE.id, statuses.CUT.id, statuses.ERROR_PAGE.id)
_REPLY_BYTES = 8 * 2**20


class Progress(NamedTuple):
    done: int
    total: int | None
    """None until the card has shown how many interfaces there are."""
    running: str


class ProbeRunner:
    def __init__(
        self,
        client: RecordedClient,
        settings: Settings,
        allowed: HostList,
        report: Callable[[Check], None],
        plan: ProbePlan | None = None,
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> None:
        """`on_progress` is called as each check starts, and `report` with each result."""
        self._on_progress, self._done = on_progress, 0
        self._total: int | None = None
        self._client, self._settings, self._allowed, self._report = client, settings, allowed, report
        self._plan = plan or ProbePlan()
        self._judge = ResultJudge(client.peer, client.mask, self._plan.baseline, self._plan.fail_on)
        self.was_thorough = True
        """False once a check has got no answer, so that what it would have found is unknown."""
        self._tested: set[str] = set()
        self._checks: list[Check] = []
        client.most_bytes = _REPLY_BYTES

    async def quick(self) -> list[Check]:
        """Runs the quick checks on the first usable interface, in at most four requests without retries."""
        card, requests = await self._card()
        target = next((each for each, obstacle in self._targets(card).items() if not obstacle), None)
        if card and isinstance(target, RequestTarget):
            steps = self._plan.chosen(checks.QUICK)
            self._total = 1 + len(steps)
            if requests > 1 and "unknown method" in steps:
                steps["unknown method"] = _over_budget
            await self._run_checks(ProbeContext(self._client, card, target, self._settings), steps)
        return self._finish()

    async def full(self, push_address: tuple[str, int]) -> list[Check]:
        """Runs every check on every usable interface. Pushes are received at `push_address`."""
        card, _ = await self._card()
        receiver = Receiver(self._client.received)
        found, steps = self._targets(card), self._plan.chosen(checks.FULL)
        self._total = 1 + len(steps) * sum(not obstacle for obstacle in found.values())
        try:
            for target, obstacle in found.items():
                if obstacle or not (card and isinstance(target, RequestTarget)):
                    self._add(Check(str(target), Status.SKIPPED, self._client.mask(obstacle or "")))
                    continue
                is_local = (origin := Origin.of(target.url)) and origin.is_local
                may_push = card.declares("pushNotifications") and (is_local or self._settings.push_url)
                if may_push and not receiver.url:
                    await receiver.open(*push_address)
                ctx = ProbeContext(self._client, card, target, self._settings, receiver if may_push else None)
                try:
                    await self._run_checks(ctx, steps)
                finally:
                    await self._clean_up(ctx)
        finally:
            receiver.close()
        return self._finish()

    async def _card(self) -> tuple[FetchedCard | None, int]:
        """Runs the card check. Returns the card, and the number of requests that it took to find."""
        began = self._begin(CARD)
        search = await self._client.find_card(self._plan.retries)
        findings = await self._client.take_findings()
        if search.card:  # an earlier request may have got no answer
            attempt = Attempt(findings=[each for each in findings if each.rule not in _SILENCE_RULES])
        else:
            attempt = Attempt(Status.FAILED, f"There is no card: {search.why_none}.", silences=findings, is_fatal=True)
        self._add_result(CARD, CARD, began, attempt)
        return search.card, len(search.outcomes)

    def _targets(self, card: FetchedCard | None) -> dict[RequestTarget | str, str | None]:
        """Maps each of the card's interfaces to the reason why it can't be called, or to None if it can."""
        if not card or self._plan.names == (CARD,):
            return {}
        found = targets(card, self._client.address.origin, self._allowed)
        for target in found:
            if isinstance(target, RequestTarget) and self._plan.version not in (None, target.dialect.version):
                found[target] = f"--protocol asks for {self._plan.version}"
        usable = [target for target, obstacle in found.items() if not obstacle]
        for target in usable[_MAX_INTERFACES:]:
            found[target] = f"only {_MAX_INTERFACES} interfaces are tried"
        if all(found.values()):
            self.was_thorough = False
            why = "".join(f"\n{target}: {obstacle}." for target, obstacle in found.items())
            message = self._client.mask(f"The card has none that may be called.{why}")
            self._add(Check("an interface to call", Status.FAILED, message))
            return {}
        return found

    async def _run_checks(self, ctx: ProbeContext, steps: dict[str, checks.Step]) -> None:
        done_afterwards = self._done + len(steps)
        for name, step in steps.items():
            if ctx.abort_reason:
                self._add(Check(f"{ctx.target}: the other checks", Status.SKIPPED, ctx.abort_reason))
                self._done = done_afterwards
                return
            began = self._begin(f"{ctx.target}: {name}")
            attempt = await self._with_retries(ctx, step)
            self._add_result(name, f"{ctx.target}: {name}", began, attempt)

    def _begin(self, title: str) -> float:
        """Announces a check, and returns the time at which it began."""
        self._on_progress(Progress(self._done, self._total, title))
        self._done += 1
        return time.monotonic()

    async def _with_retries(self, ctx: ProbeContext, step: checks.Step) -> Attempt:
        """Repeats a check while a call of it gets no answer. What the agent did say in any attempt still counts."""
        timeouts, attempt = ctx.timeouts, await self._attempt(ctx, step)
        while attempt.lacks_an_answer and attempt.retries < self._plan.retries:
            await asyncio.sleep(RETRY_PAUSE)
            ctx.timeouts, ctx.abort_reason = timeouts, None
            again = await self._attempt(ctx, step)
            attempt = replace(again, findings=attempt.findings + again.findings, retries=attempt.retries + 1)
        return attempt

    async def _attempt(self, ctx: ProbeContext, step: checks.Step) -> Attempt:
        attempt, ctx.lacks_an_answer = Attempt(), False
        try:
            attempt.message = await step(ctx)
        except (Failed, Suspicious, Skipped) as error:
            attempt.status, attempt.message = _STATUSES[type(error)], str(error)
        problems = [each.finding(self._client.peer, ctx.target.dialect.version) for each in ctx.problems]
        ctx.problems.clear()
        for finding in await self._client.take_findings() + problems:
            is_silence = ctx.lacks_an_answer and finding.rule in _SILENCE_RULES
            (attempt.silences if is_silence else attempt.findings).append(finding)
        attempt.lacks_an_answer = ctx.lacks_an_answer
        attempt.is_fatal = bool(ctx.abort_reason) or (ctx.lacks_an_answer and ctx.first is None)
        return attempt

    async def _clean_up(self, ctx: ProbeContext) -> None:
        began, left = time.monotonic(), []
        try:
            left = await pushes.clean_up(ctx)
            with suppress(Failed):
                for task_id in list(ctx.unfinished):
                    await ctx.call(op.CANCEL_TASK, {"id": task_id})
        except Failed as error:
            left.append(f"its push configs, since {error}")
        await self._client.take_findings()  # discarded: clean-up races with tasks that end by themselves
        if left:
            message = self._client.mask("The probe could not remove " + "; ".join(left) + ".")
            attempt = Attempt(Status.WARNED, message)
            check = self._judge.result(f"{ctx.target}: clean up", attempt)
            self._add(replace(check, duration=time.monotonic() - began))

    def _add_result(self, name: str, title: str, began: float, attempt: Attempt) -> None:
        """Reports a check. One that ran only because others need it is reported only if it failed by itself."""
        self.was_thorough &= not (attempt.lacks_an_answer or attempt.is_fatal)
        if attempt.status is not Status.SKIPPED:
            self._tested.add(name)
        if name in self._plan.names or attempt.status is Status.FAILED:
            self._add(replace(self._judge.result(title, attempt), duration=round(time.monotonic() - began, 6)))

    def _finish(self) -> list[Check]:
        for name in self._plan.names if self._plan.is_narrowed else ():
            if name not in self._tested:
                self._add(Check(f"--only {name}", Status.FAILED, "This check could not be run on any interface."))
        return self._checks

    def _add(self, check: Check) -> None:
        self._checks.append(check)
        self._report(check)


async def _over_budget(ctx: ProbeContext) -> None:
    raise Skipped("the card took two of the four requests")
