"""Checks that a run is whole, and has enough traffic for an assertion about it to mean something."""

from dataclasses import replace
from functools import cached_property

from a2atap.model.checks import Check, Status
from a2atap.query.eval.conditions import EVERYTHING, Condition
from a2atap.query.eval.evidence import verdict_of
from a2atap.query.language.binder import Binder
from a2atap.query.language.parser import parse_condition
from a2atap.query.language.syntax import Assertion, Before, Count, selections_of
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, CARDS, Source, source_named
from a2atap.query.tables import Tables


class RunCheck:
    def __init__(self, tables: Tables, binder: Binder, *, allow_empty: bool) -> None:
        self._tables = tables
        self._binder = binder
        self._allow_empty = allow_empty

    def failure(self, assertion: Assertion, verdict: Check) -> Check | None:
        """Returns a failure if the run is incomplete, or has too little traffic to prove the assertion."""
        sources = (source_named(each.source.text) for each in selections_of(assertion))
        needs_no_a2a = all(source in CAPTURED_SOURCES for source in sources) and self._has_captured_calls
        if verdict.passed or not (needs_no_a2a or self._has_calls):
            for run in self._tables.runs:
                if run.flaw:
                    return verdict_of(Status.FAILED, "a whole recording", f"that {run.flaw}")
        if self._allow_empty or needs_no_a2a:
            return None
        not_a_card_fetch = self._binder.condition(CALLS, parse_condition('method != "GetAgentCard"'))
        if self._any_call(not_a_card_fetch):
            return None
        if not self._has_calls:
            actual = "none"
        elif _can_pass_on_cards_alone(assertion):
            return None
        else:
            actual = "only card fetches"
        verdict = verdict_of(Status.FAILED, "A2A calls in the run", actual)
        return replace(verdict, message=f"{verdict.message}. Did they go around the tap? If not, use --allow-empty.")

    @cached_property
    def _has_calls(self) -> bool:
        return self._any_call(EVERYTHING)

    @cached_property
    def _has_captured_calls(self) -> bool:
        return any(self._any_call(EVERYTHING, source) for source in CAPTURED_SOURCES)

    def _any_call(self, calls: Condition, source: Source = CALLS) -> bool:
        return next(self._tables.filter_rows(source, calls), None) is not None


def _can_pass_on_cards_alone(assertion: Assertion) -> bool:
    """Whether the assertion can rightly pass on a run that only fetched agent cards."""
    if isinstance(assertion, Before) or (isinstance(assertion, Count) and assertion.least > 0):
        return True
    return assertion.rows.source.text in (CARDS.name, CARDS.singular)
