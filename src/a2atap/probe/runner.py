"""Runs the probe's checks on each interface of an agent, and combines them with the lint findings into results."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from a2atap.client.discovery import targets
from a2atap.client.recorded_client import RecordedClient
from a2atap.lint.state import FetchedCard
from a2atap.model.checks import Check, Status
from a2atap.model.findings import Finding, Severity, Side, grouped
from a2atap.probe import checks, pushes
from a2atap.probe.context import Failed, ProbeContext, Settings, Skipped, Suspicious
from a2atap.probe.receiver import Receiver
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import RequestTarget
from a2atap.util.hosts import HostList
from a2atap.util.urls import Origin

_STATUSES = {Failed: Status.FAILED, Suspicious: Status.WARNED, Skipped: Status.SKIPPED}
_MAX_INTERFACES = 12
_MAX_SHOWN = 10
_REPLY_BYTES = 8 * 2**20


class ProbeRunner:
    def __init__(
        self, client: RecordedClient, settings: Settings, allowed: HostList, report: Callable[[Check], None]
    ) -> None:
        self._client, self._settings, self._allowed, self._report = client, settings, allowed, report
        self._checks: list[Check] = []
        client.most_bytes = _REPLY_BYTES

    async def quick(self) -> list[Check]:
        """Runs the quick checks on the first usable interface, in at most four requests."""
        card, requests = await self._card()
        target = next((each for each, obstacle in self._targets(card).items() if not obstacle), None)
        if card and isinstance(target, RequestTarget):
            steps = dict(checks.QUICK)
            if requests > 1:
                steps["unknown method"] = _over_budget
            await self._run_checks(ProbeContext(self._client, card, target, self._settings), steps)
        return self._checks

    async def full(self, push_address: tuple[str, int]) -> list[Check]:
        """Runs every check on every usable interface. Pushes are received at `push_address`."""
        card, _ = await self._card()
        receiver = Receiver(self._client.received)
        try:
            for target, obstacle in self._targets(card).items():
                if obstacle or not (card and isinstance(target, RequestTarget)):
                    self._add(Check(str(target), Status.SKIPPED, self._client.mask(obstacle or "")))
                    continue
                is_local = (origin := Origin.of(target.url)) and origin.is_local
                may_push = card.declares("pushNotifications") and (is_local or self._settings.push_url)
                if may_push and not receiver.url:
                    await receiver.open(*push_address)
                ctx = ProbeContext(self._client, card, target, self._settings, receiver if may_push else None)
                try:
                    await self._run_checks(ctx, checks.FULL)
                finally:
                    await self._clean_up(ctx)
        finally:
            receiver.close()
        return self._checks

    async def _card(self) -> tuple[FetchedCard | None, int]:
        """Runs the card check. Returns the card, and the number of requests that it took to find."""
        began = time.monotonic()
        search = await self._client.find_card()
        own_status = (Status.PASSED, None) if search.card else (Status.FAILED, f"There is no card: {search.why_none}.")
        self._add_result("card", began, await self._client.take_findings(), *own_status)
        return search.card, len(search.outcomes)

    def _targets(self, card: FetchedCard | None) -> dict[RequestTarget | str, str | None]:
        """Maps each of the card's interfaces to the reason why it can't be called, or to None if it can."""
        found = targets(card, self._client.address.origin, self._allowed) if card else {}
        usable = [target for target, obstacle in found.items() if not obstacle]
        for target in usable[_MAX_INTERFACES:]:
            found[target] = f"only {_MAX_INTERFACES} interfaces are tried"
        if card and all(found.values()):
            why = "".join(f"\n{target}: {obstacle}." for target, obstacle in found.items())
            message = self._client.mask(f"The card has none that may be called.{why}")
            self._add(Check("an interface to call", Status.FAILED, message))
            return {}
        return found

    async def _run_checks(self, ctx: ProbeContext, steps: dict[str, checks.Step]) -> None:
        for name, step in steps.items():
            if ctx.abort_reason:
                self._add(Check(f"{ctx.target}: the other checks", Status.SKIPPED, ctx.abort_reason))
                return
            began, status, message = time.monotonic(), Status.PASSED, None
            try:
                message = await step(ctx)
            except (Failed, Suspicious, Skipped) as error:
                status, message = _STATUSES[type(error)], str(error)
            findings = [each.finding(self._client.peer, ctx.target.dialect.version) for each in ctx.problems]
            ctx.problems.clear()
            self._add_result(
                f"{ctx.target}: {name}", began, await self._client.take_findings() + findings, status, message
            )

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
            self._add(Check(f"{ctx.target}: clean up", Status.WARNED, message, duration=time.monotonic() - began))

    def _add_result(
        self, name: str, began: float, findings: Sequence[Finding], own_status: Status, message: str | None
    ) -> None:
        """Reports a check, combining its own status with the lint findings on its calls.

        The probe misbehaves on purpose, so only the peer's faults count.
        """
        firsts = (each.first for each in grouped(findings))
        faults = [each for each in firsts if each.side is Side.PEER and each.severity is not Severity.NOTE]
        faults.sort(key=lambda each: each.severity is not Severity.ERROR)
        has_failed = own_status is Status.FAILED or any(each.severity is Severity.ERROR for each in faults)
        status = Status.WARNED if faults else own_status
        if has_failed:
            status = Status.FAILED
        lines = [message] if message and own_status is not Status.PASSED else []
        lines += map(_describe, faults[:_MAX_SHOWN])
        mask, took = self._client.mask, round(time.monotonic() - began, 6)
        note = mask(message) if message and own_status is Status.PASSED else None
        self._add(Check(name, status, mask("\n".join(lines)), note=note, duration=took))

    def _add(self, check: Check) -> None:
        self._checks.append(check)
        self._report(check)


def _describe(finding: Finding) -> str:
    line = f"{finding.rule}: {finding.message}"
    return f"{line} ({finding.spec})" if finding.spec else line


async def _over_budget(ctx: ProbeContext) -> None:
    raise Skipped("the card took two of the four requests")
