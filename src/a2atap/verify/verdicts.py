"""Judges a played run by what was stored of it, which has been redacted, and turns that into checks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice

from a2atap.lint.fetched_card import FetchedCard
from a2atap.model.checks import Check, Evidence, Status
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event
from a2atap.query.sources import CALLS
from a2atap.store.read.recording import Recording
from a2atap.util.text import pluralize
from a2atap.util.values import object_at
from a2atap.verify.cards import card_changes
from a2atap.verify.conversations import Conversation
from a2atap.verify.plan import Plan
from a2atap.verify.player import LiveCall, LiveTurn, live_outcomes
from a2atap.verify.runner import Attempt, PlayedRun
from a2atap.verify.shapes import Change
from a2atap.verify.trial_assertions import assert_on_calls

_MAX_LINES = 10
_MAX_TRIALS_SHOWN = 3


@dataclass(frozen=True)
class _Comparison:
    """How one attempt differed from the recording."""

    failures: list[Change]
    warnings: list[str]
    evidence: tuple[Evidence, ...]


class Judge:
    def __init__(self, plan: Plan, run: PlayedRun, recording: Recording) -> None:
        self._plan, self._run, self._recording = plan, run, recording
        self._calls = {row.number: row for row in recording.rows(CALLS)}
        self._card_calls = [row for row in self._calls.values() if row["method"] == op.GET_CARD]

    def checks(self) -> list[Check]:
        by_trial = [self._assertions_in(trial) for trial in self._run.trials if self._plan.options.assertions]
        by_assertion = list(zip(*by_trial, strict=True))
        assertions = [self._assertion_check(each) for each in by_assertion]
        # An assertion that fails by itself is reported once, and not again for every conversation.
        spoilt = {
            trial: check.name
            for total, checks in zip(assertions, by_assertion, strict=True)
            for trial, check in enumerate(checks)
            if total.passed and not check.passed
        }
        found: list[Check] = []
        for name in self._plan.addresses:
            found += self._peer_checks(name)
            found += [self._conversation_check(each, spoilt) for each in self._plan.to_send if each.peer == name]
        return found + assertions

    def _peer_checks(self, name: str) -> Iterator[Check]:
        run = self._run
        if problem := run.unreachable.get(name) or run.uncallable.get(name):
            yield Check(name, Status.ERROR if name in run.unreachable else Status.FAILED, run.mask(problem))
        if name not in run.unreachable or any(each.peer == name for each in run.trials[0]):
            yield self._card_check(name)

    def _card_check(self, name: str) -> Check:
        title, recorded = f"{name}: card", self._plan.peers[name]
        if recorded.card is None or recorded.card_call is None:
            return Check(title, Status.SKIPPED, "not verified: the cassette has no card of this peer")
        call = [row for row in self._card_calls if row["peer"] == name][-1]
        if why_none := self._run.without_card.get(name):
            changes = [Change("the card", "one", f"none: {self._run.mask(why_none)}")]
        else:
            live = next((event.body for event, _ in self._recording.decoded_events_of(call)), None)
            changes = list(card_changes(recorded.card, FetchedCard(object_at(live))))
        warnings = tuple(str(change) for change in changes if not change.is_failure)
        if not (failures := [change for change in changes if change.is_failure]):
            return Check(title, Status.PASSED, "it offers all that it did", warnings=warnings)
        evidence = (self._plan.evidence(recorded.card_call), self._evidence(call.number))
        message = "\n".join(_some([*map(str, failures)]))
        return Check(title, Status.FAILED, message, failures[0].recorded, failures[0].live, evidence, warnings=warnings)

    def _conversation_check(self, conversation: Conversation, spoilt: dict[int, str]) -> Check:
        attempts = [trial[conversation] for trial in self._run.trials if conversation in trial]
        if len(attempts) < len(self._run.trials) or attempts[-1].turns[-1].is_unreachable:
            return Check(conversation.name, Status.SKIPPED, "not verified: its peer could not be called")
        comparisons = [self._compare(conversation, attempt) for attempt in attempts]
        failed = [trial for trial, each in enumerate(comparisons) if each.failures or trial in spoilt]
        status, tally = self._rate(len(failed))
        lines, evidence = [tally], list[Evidence]()
        for trial in failed[:_MAX_TRIALS_SHOWN]:
            reasons = [*map(str, comparisons[trial].failures)] or [f"an assertion failed: {spoilt[trial]}"]
            lines += _some([f"trial {trial + 1}, {reason}" for reason in reasons])
            evidence += comparisons[trial].evidence
        first = next((change for each in comparisons for change in each.failures), None)
        warnings = [warning for each in comparisons for warning in each.warnings]
        if conversation.has_unseen_result:
            warnings.append("the peer refused the last turn of a working task, whose result was not compared")
        return Check(
            conversation.name,
            status,
            "\n".join(lines),
            first.recorded if first else None,
            first.live if first else None,
            tuple(dict.fromkeys(evidence)),
            duration=sum(attempt.duration for attempt in attempts),
            warnings=tuple(_some([*dict.fromkeys(warnings)])),
        )

    def _compare(self, conversation: Conversation, attempt: Attempt) -> _Comparison:
        turns, last = attempt.turns, len(attempt.turns) - 1
        outcomes = list(live_outcomes(turns[:last] if turns[last].trouble else turns, self._stored_events))
        changes = conversation.changes(outcomes)
        if trouble := turns[last].trouble:
            changes.append((last, Change("the outcome", str(turns[last].recorded.outcome), self._run.mask(trouble))))
        elif last + 1 < len(conversation.turns) and not any(change.is_failure for _, change in changes):
            changes.append((last, Change("the reply", "one that the next turn fits", "another, where it is redacted")))
        changes += [(index, change) for index, turn in enumerate(turns) for change in _transport_changes(turn)]
        placed = [(turns[index], each._replace(place=f"turn {index + 1}, {each.place}")) for index, each in changes]
        evidence: list[Evidence] = []
        for turn in (turn for turn, change in placed if change.is_failure):
            evidence += self._plan.evidence(turn.recorded.call.number), self._evidence(turn.calls[-1].writer.number)
        return _Comparison(
            [change for _, change in placed if change.is_failure],
            [str(change) for _, change in placed if not change.is_failure],
            tuple(evidence),
        )

    def _stored_events(self, call: LiveCall) -> list[Event]:
        stored = self._recording.decoded_events_of(self._calls[call.writer.number or 0])
        return [event for event, _ in islice(stored, len(call.events))]

    def _assertions_in(self, trial: dict[Conversation, Attempt]) -> list[Check]:
        calls = {call.writer.number or 0 for each in trial.values() for turn in each.turns for call in turn.calls}
        calls |= {row.number for row in self._card_calls}
        return assert_on_calls(self._recording, calls, self._plan.options.assertions)

    def _assertion_check(self, trials: Sequence[Check]) -> Check:
        """Sums up what one assertion found in each trial."""
        if mistake := next((check for check in trials if check.status is Status.ERROR), None):
            return mistake
        failed = [(number, check) for number, check in enumerate(trials, start=1) if not check.passed]
        status, tally = self._rate(len(failed))
        lines = [f"trial {number}, {check.message}" for number, check in failed[:_MAX_TRIALS_SHOWN]]
        return replace(failed[0][1] if failed else trials[0], status=status, message="\n".join([tally, *lines]))

    def _rate(self, failed: int) -> tuple[Status, str]:
        trials, needed = self._plan.options.trials, self._plan.options.pass_rate
        tally = f"{trials - failed:,} of {pluralize(trials, 'trial')} passed"
        if not failed:
            return Status.PASSED, tally
        if failed == trials:  # whatever the rate is, or with a rate of 0 nothing could fail
            return Status.FAILED, tally
        status = Status.WARNED if Fraction(trials - failed, trials) >= needed else Status.FAILED
        return status, tally if needed == 1 else f"{tally}, and --pass-rate asks for {float(needed) * 100:g}%"

    def _evidence(self, call: int | None) -> Evidence:
        return Evidence(f"c{call}", f"live: a2atap show c{call} --db {self._recording.name} --run {self._run.number}")


def _transport_changes(turn: LiveTurn) -> Iterator[Change]:
    request = turn.recorded.call.a2a_request
    if turn.target.dialect != request.dialect:
        yield Change("the interface", " ".join(request.dialect), " ".join(turn.target.dialect), is_failure=False)
    if turn.method != request.method:
        yield Change("the method", request.method, turn.method, is_failure=False)
    own_states = {event.state for event in turn.recorded.call.events if event}
    if len(turn.calls) > 1 and turn.recorded.outcome.state in own_states:
        yield Change("the reply", "one with the outcome", "one after which the task had to be polled", is_failure=False)


def _some(lines: list[str]) -> list[str]:
    return [*lines[:_MAX_LINES], "and more"] if len(lines) > _MAX_LINES else lines
