"""The summary of a long run: how each peer's work turned out, and what failed. It loads few rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import islice
from typing import NamedTuple

from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS, HTTP_CALLS, Source
from a2atap.store.read.outcome_groups import OutcomeGroup
from a2atap.store.read.recording import Recording
from a2atap.util.text import elapsed, pluralize
from a2atap.viewmodel.blocks import TableBlock
from a2atap.viewmodel.captured.phrases import NOUNS, is_optional_mcp_request
from a2atap.viewmodel.content.delivery import Delivery
from a2atap.viewmodel.labels import GAP, Label, Line, Tone, escaped, joined, quoted
from a2atap.viewmodel.overview.runs import COMMA, failure_cause
from a2atap.viewmodel.peer_labels import PeerLabels
from a2atap.viewmodel.status.outcomes import call_outcome, captured_outcome, delegation_outcomes

_HEADINGS = ("peer", "work", "mean", "slowest", "outcomes")
_ANSWER_WIDTH = 200
_IDS_LISTED = 5
_FAILURES_LISTED = 20


@dataclass(frozen=True)
class PeerOutcomes:
    table: TableBlock
    failures: tuple[Line, ...]


class _Judged(NamedTuple):
    group: OutcomeGroup
    first: Row


type _ByOutcome = dict[Label, list[_Judged]]


def peer_outcomes(recording: Recording) -> PeerOutcomes:
    """Summarise the one run that `recording` has."""
    labels, rows, failed = PeerLabels.of(recording), [], []
    for peer, by_source in _by_peer(recording).items():
        name = escaped(labels.short(peer), Tone.STRONG)
        for source, by_outcome in by_source.items():
            rows.append(((name,), *_figures(source, by_outcome)))
            failed += [(name, outcome, alike) for outcome, alike in by_outcome.items() if outcome.tone is Tone.BAD]
    failures = [line for each in failed[:_FAILURES_LISTED] for line in _failure_lines(recording, *each)]
    if more := failed[_FAILURES_LISTED:]:
        failures.append((Label(f"and {pluralize(len(more), 'other kind')} of failure", Tone.FAINT),))
    return PeerOutcomes(TableBlock(_HEADINGS, tuple(rows)), tuple(failures))


def _by_peer(recording: Recording) -> dict[str, dict[Source, _ByOutcome]]:
    found: defaultdict[str, dict[Source, _ByOutcome]] = defaultdict(dict)
    for source in (DELEGATIONS, CALLS, *CAPTURED_SOURCES):
        groups = recording.outcome_groups(source)
        firsts = recording.numbered(source, [group.numbers[0] for group in groups])
        if source is DELEGATIONS:
            outcomes = delegation_outcomes(recording, firsts)
        else:
            outcomes = [_outcome_of_call(recording, call) for call in firsts]
        for group, first, outcome in zip(groups, firsts, outcomes, strict=True):
            found[group.peer].setdefault(source, {}).setdefault(outcome, []).append(_Judged(group, first))
    return found


def _outcome_of_call(recording: Recording, call: Row) -> Label:
    if call.source is CALLS:
        return call_outcome(call)
    outcome = captured_outcome(recording, call)
    is_harmless = call.source is HTTP_CALLS and call["error"] and is_optional_mcp_request(recording.exchange(call))
    return Label(outcome.text) if is_harmless else outcome


def _figures(source: Source, by_outcome: _ByOutcome) -> tuple[Line, ...]:
    every = [each for alike in by_outcome.values() for each in alike]
    ended = sum(each.group.ended for each in every)
    mean = elapsed(sum(each.group.total_duration for each in every) / ended) if ended else ""
    slowest = elapsed(max(each.group.longest_duration or 0 for each in every)) if ended else ""
    commonest_first = sorted(by_outcome.items(), key=lambda pair: -_count(pair[1]))
    counts = [(Label(f"{_count(alike):,} {outcome.text}", outcome.tone),) for outcome, alike in commonest_first]
    return (_counted(source, every),), (Label(mean),), (Label(slowest),), joined(counts, COMMA)


def _failure_lines(recording: Recording, peer: Label, outcome: Label, alike: Sequence[_Judged]) -> Iterator[Line]:
    first = alike[0].first
    prefix = first.handle.removesuffix(str(first.number))
    numbers = islice(merge(*(each.group.numbers for each in alike)), _IDS_LISTED)
    ids = [(Label(f"{prefix}{number}", Tone.ID),) for number in numbers]
    more = [(Label("…", Tone.FAINT),)] if _count(alike) > _IDS_LISTED else []
    yield peer, GAP, _counted(first.source, alike), GAP, outcome, GAP, *joined([*ids, *more], COMMA)
    if first.source is DELEGATIONS:
        calls = list(recording.of_delegations(CALLS, [first.number], since=first.columns["_call"]))
        delivery = Delivery.of(recording, first)
        answer = delivery.answer and f"the peer answered {quoted(delivery.answer, _ANSWER_WIDTH)}"
        if cause := failure_cause(recording, delivery, calls) or answer:
            yield GAP, Label(f"{first.handle}: {cause}", Tone.BAD)


def _count(alike: Sequence[_Judged]) -> int:
    return sum(len(each.group.numbers) for each in alike)


def _counted(source: Source, alike: Sequence[_Judged]) -> Label:
    return Label(pluralize(_count(alike), NOUNS[source.kind] if source in CAPTURED_SOURCES else source.singular))
