"""Evaluates assertions. An assertion passes only if the recording proves it: an unknown result is not a pass."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from a2atap.model.checks import Check, Evidence, Status
from a2atap.query.capture import not_captured
from a2atap.query.eval.aggregates import Tally
from a2atap.query.eval.conditions import All, Condition, Not, clauses_of
from a2atap.query.eval.env_masker import EnvMasker
from a2atap.query.eval.evidence import EvidenceBuilder, verdict_of
from a2atap.query.eval.redacted import Redactions
from a2atap.query.eval.run_check import RunCheck
from a2atap.query.eval.truth import Unknown
from a2atap.query.eval.warnings import in_wrappers, is_bare_limit, near_miss, partly_met, with_all, wrapper_warnings
from a2atap.query.language.binder import Binder
from a2atap.query.language.literals import NotSeen, UnknownPeer
from a2atap.query.language.parser import parse_assertion
from a2atap.query.language.syntax import (
    Aggregate,
    Before,
    Count,
    Every,
    QueryError,
    Selection,
    selections_of,
)
from a2atap.query.rows import Row
from a2atap.query.sources import TASKS, TRANSITIONS, Source
from a2atap.query.tables import Tables, binder_for, values_of
from a2atap.query.vocabulary import Vocabulary
from a2atap.util.errors import BadInput
from a2atap.util.files import read_text
from a2atap.util.text import elapsed, pluralize

_MAX_EXAMPLES = 5
_MAX_NEAREST_ROWS = 3


@dataclass(frozen=True)
class AssertionSource:
    """The text of an assertion, and the file and line that it came from."""

    text: str
    file: str | None = None
    line: int | None = None


def read_assertions(path: Path) -> list[AssertionSource]:
    lines = enumerate(read_text(path).replace("\ufeff", "").split("\n"), start=1)
    found = [AssertionSource(text, str(path), number) for number, text in lines if text.strip()[:1] not in ("", "#")]
    if not found:
        raise BadInput(f"{path} has no assertion in it.")
    return found


def check_ahead(text: str, peers: Iterable[str]) -> None:
    """Validates an assertion before there is traffic. Raises QueryError if no traffic could make it valid."""
    assertion, binder = parse_assertion(text), Binder(Vocabulary(peers), Redactions())
    for selection in selections_of(assertion):
        with suppress(NotSeen):
            source, _ = binder.selection(selection)
            if isinstance(assertion, Every):
                binder.condition(source, assertion.has, has=True)
            elif isinstance(assertion, Aggregate):
                binder.aggregated(source, assertion)


def evaluate(
    tables: Tables,
    assertions: Sequence[AssertionSource],
    *,
    allow_empty: bool = False,
    peers: Iterable[str] = (),
    peer_cure: str = "",
) -> list[Check]:
    """Returns one check for each assertion.

    `peer_cure` is added to the error for an unknown peer, to tell the user how to declare one.
    """
    if not assertions:
        raise BadInput("there is no assertion to check.\nGive one in quotes, or a --file with one on each line.")
    mask, peers = EnvMasker(each.text for each in assertions), tuple(peers)

    def evaluator(*, detect_lookalikes: bool) -> _Evaluator:
        binder = binder_for(tables, peers, detect_lookalikes=detect_lookalikes)
        return _Evaluator(tables, binder, EvidenceBuilder(mask), allow_empty=allow_empty)

    cautious, exact = evaluator(detect_lookalikes=True), evaluator(detect_lookalikes=False)

    def check(written: AssertionSource) -> Check:
        try:
            verdict = cautious.check(written.text, peer_cure)
        except _NearMiss as near:  # the exact characters decide, and the user is warned
            verdict = exact.check(written.text, peer_cure)
            verdict = replace(verdict, warnings=(*verdict.warnings, str(near)))
        warnings = tuple(map(mask, dict.fromkeys(verdict.warnings)))
        return replace(verdict, name=written.text.strip(), file=written.file, line=written.line, warnings=warnings)

    return [*map(check, assertions)]


class _NearMiss(Exception):
    """The result depends on look-alike characters. The message is the warning to show."""


def _count_of(number: int, source: Source) -> str:
    return pluralize(number, source.singular) if number else f"no {source.name}"


def _expected_count(least: int, most: int | None, source: Source) -> str:
    if most is None:
        return f"at least {_count_of(least, source)}"
    if most == 0:
        return _count_of(0, source)
    return f"{'exactly' if least == most else 'at most'} {_count_of(most, source)}"


class _Evaluator:
    def __init__(self, tables: Tables, binder: Binder, evidence: EvidenceBuilder, *, allow_empty: bool) -> None:
        self._tables = tables
        self._binder = binder
        self._evidence = evidence
        self._run_check = RunCheck(tables, binder, allow_empty=allow_empty)

    def check(self, text: str, peer_hint: str) -> Check:
        try:
            assertion = parse_assertion(text)
            if isinstance(assertion, Count):
                verdict = self._count(assertion)
            elif isinstance(assertion, Every):
                verdict = self._every(assertion)
            elif isinstance(assertion, Aggregate):
                verdict = self._aggregate(assertion)
            else:
                verdict = self._before(assertion)
        except QueryError as error:
            hint = peer_hint if isinstance(error, UnknownPeer) else ""
            problem = f"{error.problem} {hint}".rstrip()
            return Check("", Status.ERROR, problem, excerpt=error.pointed_at(text), column=error.position + 1)
        except BadInput as error:
            return Check("", Status.ERROR, str(error))
        failure = self._run_check.failure(assertion, verdict)
        return failure if failure and verdict.status is not Status.ERROR else verdict

    def _selection(self, selection: Selection) -> tuple[Source, Condition]:
        # This comes before the condition is bound, since a name in it may be unknown only for want of the calls.
        source, _ = self._binder.selection(replace(selection, where=None))
        if problem := not_captured(source, self._tables.runs):
            raise QueryError(problem, selection.source.position)
        return self._binder.selection(selection)

    def _count(self, assertion: Count) -> Check:
        source, where = self._selection(assertion.rows)
        least, most = assertion.least, assertion.most
        expected = _expected_count(least, most, source)
        matching, unknown = self._tables.count_matches(source, where)
        actual = _count_of(matching, source)
        if most is not None and matching > most:
            return verdict_of(Status.FAILED, expected, actual, self._examples(source, where, where))
        if matching + unknown < least:
            return self._too_few(expected, actual, source, where)
        if matching < least or (most is not None and matching + unknown > most):
            undecided = f"{_count_of(unknown, source)} that can't be judged"
            return self._undecided(expected, f"{actual}, and {undecided}" if matching else undecided, source, where)
        if most is not None and (failure := self._check_missing_rows(expected, source, where)):
            return failure
        verdict = verdict_of(Status.PASSED, expected, actual)
        if most is not None and (warnings := wrapper_warnings(where)):
            overlooked, _ = self._tables.count_matches(source, All((in_wrappers(where), Not(where))))
            verdict = replace(verdict, warnings=warnings if overlooked else ())
        return self._check_paths(verdict, source, where)

    def _every(self, assertion: Every) -> Check:
        source, where = self._selection(assertion.rows)
        has = self._binder.condition(source, assertion.has, has=True)
        expected = f"every such {source.singular} to meet it, and at least one"
        offending = All((where, Not(has)))
        offenders, unknown = self._tables.count_matches(source, offending)
        selected, maybe_selected = self._tables.count_matches(source, where)
        if offenders:
            actual = f"{offenders:,} of {selected:,} that {'does' if offenders == 1 else 'do'} not"
            return verdict_of(
                Status.FAILED, f"all {source.name} to meet it", actual, self._examples(source, offending, has)
            )
        if unknown:
            return self._undecided(expected, f"{unknown:,} that can't be judged", source, offending)
        if not selected and maybe_selected:
            return self._undecided(expected, f"only {maybe_selected:,} that can't be judged", source, where)
        if not selected:
            return self._too_few(f"at least 1 {source.singular} to check", _count_of(0, source), source, where)
        if failure := self._check_missing_rows(expected, source, where):
            return failure
        verdict = verdict_of(Status.PASSED, expected, f"{_count_of(selected, source)}, all meeting it")
        if any(map(is_bare_limit, clauses_of(has))):
            suspects = self._tables.filter_rows(source, All((where, Not(with_all(has)))))
            warnings = filter(None, (partly_met(has, row) for row, _ in suspects))
            verdict = replace(verdict, warnings=tuple(islice(warnings, 1)))
        return self._check_paths(verdict, source, All((where, has)))

    def _aggregate(self, assertion: Aggregate) -> Check:
        source, where = self._selection(assertion.rows)
        clause, function = self._binder.aggregated(source, assertion), assertion.function.text
        expected = f"{function}({clause.operand}) {clause.operator} {assertion.limit}"
        tally = Tally(function, clause)
        for row, truth in self._tables.filter_rows(source, where):
            if isinstance(truth, Unknown):
                return self._undecided(expected, f"{source.name} that may or may not count", source, where)
            tally.add(row)
        if tally.uncounted:
            status = Status.ERROR if tally.has_a_mistake else Status.FAILED
            actual = f"no usable value in {tally.uncounted:,} of {_count_of(tally.rows, source)}"
            evidence = (self._evidence.describe(row, remark=reason) for row, reason in tally.reasons())
            warnings = clause.path.warnings if clause.path else ()
            return replace(verdict_of(status, expected, actual, evidence), warnings=warnings)
        if not tally.rows:
            return self._too_few(
                f"at least 1 {source.singular} for {function}(...)", _count_of(0, source), source, where
            )
        result = tally.result()
        actual = f"{tally.shown(result)} over {_count_of(tally.rows, source)}"
        if clause.matcher(result) is not True:
            evidence = (self._evidence.describe(row, remark=value) for row, value in tally.extremes())
            return verdict_of(Status.FAILED, expected, actual, evidence)
        failure = self._check_missing_rows(expected, source, where)
        return failure or self._check_paths(verdict_of(Status.PASSED, expected, actual), source, where)

    def _before(self, assertion: Before) -> Check:
        selections = [self._selection(each) for each in selections_of(assertion)]
        firsts = []
        for side, (source, where) in zip(("left", "right"), selections, strict=True):
            expected = f"a {source.singular} for the {side} side"
            row, truth = next(self._tables.filter_rows(source, where), (None, False))
            if row is None:
                return self._too_few(expected, _count_of(0, source), source, where)
            if isinstance(truth, Unknown):
                return self._undecided(expected, "that the first one can't be judged", source, where)
            firsts.append(row)
        verdict = self._order(*firsts)
        for source, where in selections:
            verdict = self._check_paths(verdict, source, where)
        return verdict

    def _order(self, first: Row, then: Row) -> Check:
        evidence = [self._evidence.describe(row, remark=f"began at {row['at']}") for row in (first, then)]
        one, other = (each.id for each in evidence)
        expected = f"{one} to end before {other} began"
        if first.ended is None:
            return verdict_of(Status.FAILED, expected, f"that {one} was never seen to end", evidence)
        gap = then.began - first.ended
        # Events from one packet share a timestamp, so their numbers give the order.
        if gap > 0 or (gap == 0 and first.source is then.source and first.number < then.number):
            return verdict_of(Status.PASSED, expected, f"that {one} ended {elapsed(gap)} before {other} began")
        return verdict_of(Status.FAILED, expected, f"that it ended {elapsed(abs(gap))} after", evidence)

    def _examples(self, source: Source, selecting: Condition, deciding: Condition) -> Iterator[Evidence]:
        """Yields a few rows that match `selecting`, each with the clauses that decided `deciding` for it."""
        rows = (row for row, truth in self._tables.filter_rows(source, selecting) if truth is True)
        for row in islice(rows, _MAX_EXAMPLES):
            outcome = deciding.truth(row)
            yield self._evidence.describe(row, [each for each in clauses_of(deciding) if each.truth(row) is outcome])

    def _too_few(self, expected: str, actual: str, source: Source, where: Condition) -> Check:
        """Fails for too few matches. The evidence is rows that miss just one part of the condition, if any do."""
        parts = _conjuncts(where)
        # The first parts tend to say which rows are meant, and the last what is expected of them.
        near = [All((*parts[:n], Not(parts[n]), *parts[n + 1 :])) for n in reversed(range(len(parts)))]
        found = chain.from_iterable(self._tables.filter_rows(source, each) for each in near)
        rows = list(islice(found, _MAX_NEAREST_ROWS))
        if not rows:
            rows = list(islice(self._tables.filter_rows(source, Not(where)), _MAX_NEAREST_ROWS))
        evidence = [
            self._evidence.describe(row, [each for each in clauses_of(where) if each.truth(row) is not True])
            for row, _ in rows
        ]
        verdict = verdict_of(Status.FAILED, expected, actual, evidence)
        return replace(verdict, message=f"{verdict.message}. The nearest:") if evidence else verdict

    def _undecided(self, expected: str, actual: str, source: Source, condition: Condition) -> Check:
        """Fails because of rows whose result is unknown. Raises _NearMiss if look-alike characters are the reason."""
        found = self._tables.filter_rows(source, condition)
        unknowns = list(islice(((row, truth) for row, truth in found if isinstance(truth, Unknown)), _MAX_EXAMPLES))
        for row, _ in unknowns:
            if warning := near_miss(condition, row):
                raise _NearMiss(warning)
        evidence = [
            self._evidence.describe(
                row, [each for each in clauses_of(condition) if isinstance(each.truth(row), Unknown)]
            )
            for row, _ in unknowns
        ]
        status = Status.ERROR if any(truth.is_mistake for _, truth in unknowns) else Status.FAILED
        return verdict_of(status, expected, actual, evidence)

    def _check_missing_rows(self, expected: str, source: Source, where: Condition) -> Check | None:
        """Returns a failure if an unreadable reply may have held a task or transition that has no row."""
        if source not in (TASKS, TRANSITIONS):
            return None
        # Of the condition, only the parts about the peer can be applied to a delegation.
        about_peer = All(
            tuple(part for part in _conjuncts(where) if all(each.field.name == "peer" for each in clauses_of(part)))
        )
        suspects = (row for row in self._tables.unreadable_delegations() if about_peer.truth(row) is not False)
        if source is TASKS:  # a task whose id is known has a row
            suspects = (row for row in suspects if not row["task_id"])
        evidence = [
            self._evidence.describe(row, remark="its reply is unreadable") for row in islice(suspects, _MAX_EXAMPLES)
        ]
        if not evidence:
            return None
        return verdict_of(Status.FAILED, expected, f"a delegation whose {source.name} can't be known", evidence)

    def _check_paths(self, verdict: Check, source: Source, condition: Condition) -> Check:
        """Adds a note to a passed check for a JSONPath that selects nothing in any row.

        If such a path is negated, the check fails instead, because the clause would hold however the path was misspelt.
        """
        if not verdict.passed:
            return verdict
        for clause in clauses_of(condition):
            if (path := clause.path) is None:
                continue
            verdict = replace(verdict, warnings=(*verdict.warnings, *path.warnings))
            if not any(path.select(value).possible for value in values_of(self._tables, source, clause.field)):
                actual = f"selects nothing in any {source.singular}"
                if clause.negated and not (clause.asks_about_absence or clause.needs_a_value):
                    return verdict_of(Status.FAILED, f"{path} to select something", f"that it {actual}")
                verdict = replace(verdict, note=f"{path} {actual}")
        return verdict


def _conjuncts(condition: Condition) -> tuple[Condition, ...]:
    """Splits a condition at its top-level `and`s."""
    return condition.members if isinstance(condition, All) else (condition,)
