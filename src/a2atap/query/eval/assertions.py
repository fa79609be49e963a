"""Judges assertions. One passes only if the recording shows that it holds."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from a2atap.model.checks import Check, Evidence, Status
from a2atap.query.eval.conditions import EVERYTHING, All, Condition, Not, clauses_of
from a2atap.query.eval.env_masker import EnvMasker
from a2atap.query.eval.evidence import EvidenceBuilder
from a2atap.query.eval.redacted import Redactions
from a2atap.query.eval.truth import Unknown
from a2atap.query.eval.warnings import in_wrappers, is_bare_limit, near_miss, partly_met, with_all, wrapper_warnings
from a2atap.query.language.binder import Binder, NotSeen, UnknownPeer
from a2atap.query.language.parser import parse_assertion, parse_condition
from a2atap.query.language.syntax import Assertion, Before, Count, Every, QueryError
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CARDS, DELEGATIONS, EVENTS, TASKS, TRANSITIONS, Source
from a2atap.query.tables import Tables, binder_for, values_of
from a2atap.query.vocabulary import Vocabulary
from a2atap.util.errors import BadInput
from a2atap.util.files import read_text
from a2atap.util.text import elapsed, pluralize

_SHOWN = 5
_NEAREST = 3


@dataclass(frozen=True)
class AssertionSource:
    """An assertion, and where it came from."""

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
    """Raises a Mistake that the assertion would have on any traffic among these peers."""
    assertion, binder = parse_assertion(text), Binder(Vocabulary(peers), Redactions())
    for selection in (assertion.first, assertion.then) if isinstance(assertion, Before) else (assertion.rows,):
        with suppress(NotSeen):
            source, _ = binder.selection(selection)
            if isinstance(assertion, Every):
                binder.condition(source, assertion.has, has=True)


def evaluate(
    tables: Tables,
    assertions: Sequence[AssertionSource],
    *,
    allow_empty: bool = False,
    peers: Iterable[str] = (),
    peer_cure: str = "",
) -> list[Check]:
    """`peer_cure` says how the caller's users can declare a peer that the run doesn't know."""
    if not assertions:
        raise BadInput("there is no assertion to check.\nGive one in quotes, or a --file with one on each line.")
    mask, peers = EnvMasker(each.text for each in assertions), tuple(peers)
    cautious, exact = (
        _Evaluator(
            tables, binder_for(tables, peers, doubts_lookalikes=doubts), EvidenceBuilder(mask), allow_empty=allow_empty
        )
        for doubts in (True, False)
    )

    def check(written: AssertionSource) -> Check:
        try:
            verdict = cautious.check(written.text, peer_cure)
        except _NearMiss as near:
            verdict = exact.check(written.text, peer_cure)
            verdict = replace(verdict, warnings=(*verdict.warnings, str(near)))
        warnings = tuple(map(mask, dict.fromkeys(verdict.warnings)))
        return replace(verdict, name=written.text.strip(), file=written.file, line=written.line, warnings=warnings)

    return [*map(check, assertions)]


class _NearMiss(Exception):
    """The outcome hangs on look-alike characters. The message is the warning for that."""


def _verdict(status: Status, expected: str, actual: str, evidence: Iterable[Evidence] = ()) -> Check:
    message = f"found {actual}" if status is Status.PASSED else f"expected {expected}, but found {actual}"
    return Check("", status, message, expected, actual, tuple(evidence))


def _rows(number: int, source: Source) -> str:
    return pluralize(number, source.singular) if number else f"no {source.name}"


class _Evaluator:
    def __init__(self, tables: Tables, binder: Binder, witness: EvidenceBuilder, *, allow_empty: bool) -> None:
        self._tables = tables
        self._binder = binder
        self._witness = witness
        self._allow_empty = allow_empty

    def check(self, text: str, peer_cure: str) -> Check:
        try:
            assertion = parse_assertion(text)
            if isinstance(assertion, Count):
                verdict = self._count(assertion)
            else:
                verdict = self._every(assertion) if isinstance(assertion, Every) else self._before(assertion)
        except QueryError as mistake:
            problem = f"{mistake.problem} {peer_cure * isinstance(mistake, UnknownPeer)}".rstrip()
            return Check("", Status.ERROR, problem, excerpt=mistake.pointed_at(text), column=mistake.position + 1)
        except BadInput as error:
            return Check("", Status.ERROR, str(error))
        flaw = self._flaw_in_run(assertion, verdict)
        return flaw if flaw and verdict.status is not Status.ERROR else verdict

    def _count(self, assertion: Count) -> Check:
        source, where = self._binder.selection(assertion.rows)
        least, most = assertion.least, assertion.most
        bound = "exactly" if least == most else "at least" if most is None else "at most"
        expected = _rows(0, source) if most == 0 else f"{bound} {_rows(most or least, source)}"
        sure, doubtful = self._tables.count_matches(source, where)
        actual = _rows(sure, source)
        if most is not None and sure > most:
            return _verdict(Status.FAILED, expected, actual, self._examples(source, where, where))
        if sure + doubtful < least:
            return self._too_few(expected, actual, source, where)
        if sure < least or (most is not None and sure + doubtful > most):
            unsure = f"{_rows(doubtful, source)} that can't be judged"
            return self._undecided(expected, f"{actual}, and {unsure}" if sure else unsure, source, where)
        if most is not None and (hidden := self._hidden_rows(expected, source, where)):
            return hidden
        verdict = _verdict(Status.PASSED, expected, actual)
        if most is not None and (warnings := wrapper_warnings(where)):
            overlooked, _ = self._tables.count_matches(source, All((in_wrappers(where), Not(where))))
            verdict = replace(verdict, warnings=warnings if overlooked else ())
        return self._unless_blind(verdict, source, where)

    def _every(self, assertion: Every) -> Check:
        source, where = self._binder.selection(assertion.rows)
        has = self._binder.condition(source, assertion.has, has=True)
        expected = f"every such {source.singular} to meet it, and at least one"
        offending = All((where, Not(has)))
        sure, doubtful = self._tables.count_matches(source, offending)
        selected, perhaps_selected = self._tables.count_matches(source, where)
        if sure:
            actual = f"{sure:,} of {selected:,} that {'does' if sure == 1 else 'do'} not"
            return _verdict(
                Status.FAILED, f"all {source.name} to meet it", actual, self._examples(source, offending, has)
            )
        if doubtful:
            return self._undecided(expected, f"{doubtful:,} that can't be judged", source, offending)
        if not selected and perhaps_selected:
            return self._undecided(expected, f"only {perhaps_selected:,} that can't be judged", source, where)
        if not selected:
            return self._too_few(f"at least 1 {source.singular} to check", _rows(0, source), source, where)
        if hidden := self._hidden_rows(expected, source, where):
            return hidden
        verdict = _verdict(Status.PASSED, expected, f"{_rows(selected, source)}, all meeting it")
        if any(map(is_bare_limit, clauses_of(has))):
            suspects = self._tables.filter_rows(source, All((where, Not(with_all(has)))))
            warnings = filter(None, (partly_met(has, row) for row, _ in suspects))
            verdict = replace(verdict, warnings=tuple(islice(warnings, 1)))
        return self._unless_blind(verdict, source, All((where, has)))

    def _before(self, assertion: Before) -> Check:
        selections = [self._binder.selection(each) for each in (assertion.first, assertion.then)]
        firsts = []
        for side, (source, where) in zip(("left", "right"), selections, strict=True):
            expected = f"a {source.singular} for the {side} side"
            row, truth = next(self._tables.filter_rows(source, where), (None, False))
            if row is None:
                return self._too_few(expected, _rows(0, source), source, where)
            if isinstance(truth, Unknown):
                return self._undecided(expected, "that the first one can't be judged", source, where)
            firsts.append(row)
        verdict = self._order(*firsts)
        for source, where in selections:
            verdict = self._unless_blind(verdict, source, where)
        return verdict

    def _order(self, first: Row, then: Row) -> Check:
        evidence = [self._witness.describe(row, remark=f"began at {row['at']}") for row in (first, then)]
        one, other = (each.id for each in evidence)
        expected = f"{one} to end before {other} began"
        if first.ended is None:
            return _verdict(Status.FAILED, expected, f"that {one} was never seen to end", evidence)
        gap = then.began - first.ended
        # Events that came in one packet have one time, but still an order.
        if gap > 0 or (gap == 0 and first.source is then.source and first.number < then.number):
            return _verdict(Status.PASSED, expected, f"that {one} ended {elapsed(gap)} before {other} began")
        return _verdict(Status.FAILED, expected, f"that it ended {elapsed(abs(gap))} after", evidence)

    def _examples(self, source: Source, selecting: Condition, deciding: Condition) -> Iterator[Evidence]:
        """Rows that `selecting` picks, each with the clauses that made `deciding` come out as it did."""
        rows = (row for row, truth in self._tables.filter_rows(source, selecting) if truth is True)
        for row in islice(rows, _SHOWN):
            outcome = deciding.truth(row)
            yield self._witness.describe(row, [each for each in clauses_of(deciding) if each.truth(row) is outcome])

    def _too_few(self, expected: str, actual: str, source: Source, where: Condition) -> Check:
        """Shows the rows that miss only one part of the condition, or else any."""
        parts = where.members if isinstance(where, All) else (where,)
        # The first parts tend to say which rows are meant, and the last what is expected of them.
        near = [All((*parts[:n], Not(parts[n]), *parts[n + 1 :])) for n in reversed(range(len(parts)))]
        found = chain.from_iterable(self._tables.filter_rows(source, each) for each in near)
        rows = list(islice(found, _NEAREST)) or list(islice(self._tables.filter_rows(source, Not(where)), _NEAREST))
        evidence = [
            self._witness.describe(row, [each for each in clauses_of(where) if each.truth(row) is not True])
            for row, _ in rows
        ]
        verdict = _verdict(Status.FAILED, expected, actual, evidence)
        return replace(verdict, message=f"{verdict.message}. The nearest:") if evidence else verdict

    def _undecided(self, expected: str, actual: str, source: Source, condition: Condition) -> Check:
        found = self._tables.filter_rows(source, condition)
        doubts = list(islice(((row, truth) for row, truth in found if isinstance(truth, Unknown)), _SHOWN))
        for row, _ in doubts:
            if warning := near_miss(condition, row):
                raise _NearMiss(warning)
        evidence = [
            self._witness.describe(
                row, [each for each in clauses_of(condition) if isinstance(each.truth(row), Unknown)]
            )
            for row, _ in doubts
        ]
        status = Status.ERROR if any(doubt.is_mistake for _, doubt in doubts) else Status.FAILED
        return _verdict(status, expected, actual, evidence)

    def _hidden_rows(self, expected: str, source: Source, where: Condition) -> Check | None:
        """A reply that can't be read makes no task and no transition, so their absence proves nothing."""
        if (source is not TASKS and source is not TRANSITIONS) or not self._has_unreadable_events:
            return None
        parts = where.members if isinstance(where, All) else (where,)
        of_peers = [part for part in parts if all(each.field.name == "peer" for each in clauses_of(part))]
        only_in_doubt = "state exists and not state exists" + " and not task_id exists" * (source is TASKS)
        hiding = All((*of_peers, self._binder.condition(DELEGATIONS, parse_condition(only_in_doubt))))
        rows = [row for row, _ in islice(self._tables.filter_rows(DELEGATIONS, hiding), _SHOWN)]
        evidence = [self._witness.describe(row, remark="its reply is unreadable") for row in rows]
        actual = f"a delegation whose {source.name} can't be known"
        return _verdict(Status.FAILED, expected, actual, evidence) if rows else None

    def _unless_blind(self, verdict: Check, source: Source, condition: Condition) -> Check:
        """Under `not`, a JSONPath that finds nothing anywhere picks every row, whatever it was meant to say."""
        for clause in clauses_of(condition) if verdict.passed else ():
            if clause.path:
                verdict = replace(verdict, warnings=(*verdict.warnings, *clause.path.warnings))
            if (path := clause.path) and not any(
                path.select(value).possible for value in values_of(self._tables, source, clause.field)
            ):
                actual = f"selects nothing in any {source.singular}"
                if clause.negated and not (clause.asks_about_absence or clause.needs_a_value):
                    return _verdict(Status.FAILED, f"{clause.path} to select something", f"that it {actual}")
                verdict = replace(verdict, note=f"{clause.path} {actual}")
        return verdict

    def _flaw_in_run(self, assertion: Assertion, verdict: Check) -> Check | None:
        for run in self._tables.runs if verdict.passed or not self._has_calls else ():
            if run.flaw:
                return _verdict(Status.FAILED, "a whole recording", f"that {run.flaw}")
        if self._allow_empty or self._has(self._binder.condition(CALLS, parse_condition('method != "GetAgentCard"'))):
            return None
        if not self._has_calls:
            actual = "none"
        elif _shows_something(assertion):
            return None
        else:
            actual = "only card fetches"
        verdict = _verdict(Status.FAILED, "A2A calls in the run", actual)
        return replace(verdict, message=f"{verdict.message}. Did they go around the tap? If not, use --allow-empty.")

    @cached_property
    def _has_calls(self) -> bool:
        return self._has(EVERYTHING)

    @cached_property
    def _has_unreadable_events(self) -> bool:
        return any(
            self._tables.count_matches(EVENTS, self._binder.condition(EVENTS, parse_condition('kind == "undecodable"')))
        )

    def _has(self, calls: Condition) -> bool:
        return next(self._tables.filter_rows(CALLS, calls), None) is not None


def _shows_something(assertion: Assertion) -> bool:
    """Whether it can be right to pass on a run that only fetched cards."""
    if isinstance(assertion, Before) or (isinstance(assertion, Count) and assertion.least > 0):
        return True
    return assertion.rows.source.text in (CARDS.name, CARDS.singular)
