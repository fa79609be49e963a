"""Runs the checks on each interface, and makes a verdict of each from what the rules found."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice

from a2atap.client.discovery import targets
from a2atap.client.recorded_client import RecordedClient
from a2atap.lint.state import FetchedCard
from a2atap.model.checks import Check, Status
from a2atap.model.findings import Finding, Severity, Side, grouped
from a2atap.probe import checks, pushes
from a2atap.probe.context import Doubtful, Failed, ProbeContext, Settings, Skipped
from a2atap.probe.receiver import Receiver
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import RequestTarget
from a2atap.util.hosts import HostList
from a2atap.util.urls import Origin

_STATUSES = {Failed: Status.FAILED, Doubtful: Status.WARNED, Skipped: Status.SKIPPED}
_MOST_INTERFACES = 12
_MOST_SHOWN = 10
_REPLY_BYTES = 8 * 2**20


class ProbeRunner:
    def __init__(
        self, visit: RecordedClient, settings: Settings, allowed: HostList, tell: Callable[[Check], None]
    ) -> None:
        self._visit, self._settings, self._allowed, self._tell = visit, settings, allowed, tell
        self._checks: list[Check] = []
        visit.most_bytes = _REPLY_BYTES

    async def quick(self) -> list[Check]:
        card, requests = await self._card()
        target = next((each for each, obstacle in self._targets(card).items() if not obstacle), None)
        if card and isinstance(target, RequestTarget):
            steps = dict(checks.QUICK)
            if requests > 1:
                steps["unknown method"] = _over_budget
            await self._try(ProbeContext(self._visit, card, target, self._settings), steps)
        return self._checks

    async def full(self, push_address: tuple[str, int]) -> list[Check]:
        card, _ = await self._card()
        receiver = Receiver(self._visit.received)
        try:
            for target, obstacle in self._targets(card).items():
                if obstacle or not (card and isinstance(target, RequestTarget)):
                    self._add(Check(str(target), Status.SKIPPED, self._visit.mask(obstacle or "")))
                    continue
                is_near = (origin := Origin.of(target.url)) and origin.is_local
                may_push = card.declares("pushNotifications") and (is_near or self._settings.push_url)
                if may_push and not receiver.url:
                    await receiver.open(*push_address)
                trial = ProbeContext(self._visit, card, target, self._settings, receiver if may_push else None)
                try:
                    await self._try(trial, checks.FULL)
                finally:
                    await self._clean_up(trial)
        finally:
            receiver.close()
        return self._checks

    async def _card(self) -> tuple[FetchedCard | None, int]:
        began = time.monotonic()
        search = await self._visit.find_card()
        own = (Status.PASSED, None) if search.card else (Status.FAILED, f"There is no card: {search.why_none}.")
        self._judge("card", began, await self._visit.take_findings(), *own)
        return search.card, len(search.outcomes)

    def _targets(self, card: FetchedCard | None) -> dict[RequestTarget | str, str | None]:
        found = targets(card, self._visit.address.origin, self._allowed) if card else {}
        for target in islice((each for each, obstacle in dict(found).items() if not obstacle), _MOST_INTERFACES, None):
            found[target] = f"only {_MOST_INTERFACES} interfaces are tried"
        if card and all(found.values()):
            why = "".join(f"\n{target}: {obstacle}." for target, obstacle in found.items())
            self._add(
                Check(
                    "an interface to call",
                    Status.FAILED,
                    self._visit.mask(f"The card has none that may be called.{why}"),
                )
            )
            return {}
        return found

    async def _try(self, trial: ProbeContext, steps: dict[str, checks.Step]) -> None:
        for name, step in steps.items():
            if trial.dead_end:
                self._add(Check(f"{trial.target}: the other checks", Status.SKIPPED, trial.dead_end))
                return
            began, status, said = time.monotonic(), Status.PASSED, None
            try:
                said = await step(trial)
            except (Failed, Doubtful, Skipped) as ending:
                status, said = _STATUSES[type(ending)], str(ending)
            own = [each.finding(self._visit.peer, trial.target.dialect.version) for each in trial.problems]
            trial.problems.clear()
            self._judge(f"{trial.target}: {name}", began, await self._visit.take_findings() + own, status, said)

    async def _clean_up(self, trial: ProbeContext) -> None:
        began, left = time.monotonic(), []
        try:
            left = await pushes.clean_up(trial)
            with suppress(Failed):
                for task_id in list(trial.unfinished):
                    await trial.call(op.CANCEL_TASK, {"id": task_id})
        except Failed as error:
            left.append(f"its push configs, since {error}")
        await self._visit.take_findings()  # these calls race with the tasks' own ends, and were judged above
        if left:
            message = self._visit.mask("The probe could not remove " + "; ".join(left) + ".")
            self._add(Check(f"{trial.target}: clean up", Status.WARNED, message, duration=time.monotonic() - began))

    def _judge(self, name: str, began: float, findings: Sequence[Finding], own: Status, said: str | None) -> None:
        """`own` is what the check itself came to. The probe misbehaves on purpose, so only the peer's faults count."""
        firsts = (each.first for each in grouped(findings))
        faults = [each for each in firsts if each.side is Side.PEER and each.severity is not Severity.NOTE]
        faults.sort(key=lambda each: each.severity is not Severity.ERROR)
        has_failed = own is Status.FAILED or any(each.severity is Severity.ERROR for each in faults)
        status = Status.FAILED if has_failed else Status.WARNED if faults else own
        lines = [said] if said and own is not Status.PASSED else []
        lines += [f"{each.rule}: {each.message}" + f" ({each.spec})" * bool(each.spec) for each in faults[:_MOST_SHOWN]]
        mask, took = self._visit.mask, round(time.monotonic() - began, 6)
        note = mask(said) if said and own is Status.PASSED else None
        self._add(Check(name, status, mask("\n".join(lines)), note=note, duration=took))

    def _add(self, check: Check) -> None:
        self._checks.append(check)
        self._tell(check)


async def _over_budget(trial: ProbeContext) -> None:
    raise Skipped("the card took two of the four requests")
