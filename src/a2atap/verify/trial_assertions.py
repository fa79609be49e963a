"""Evaluates --assert on the traffic of one trial."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from a2atap.model.cassettes import Cassette
from a2atap.model.checks import Check
from a2atap.query.eval.assertions import AssertionSource, evaluate
from a2atap.query.sources import CALLS, DELEGATIONS, EVENTS, TRANSITIONS
from a2atap.redaction.blanking import without_fingerprints
from a2atap.store.read.cassettes import as_recording
from a2atap.store.read.recording import Recording


def assert_on_calls(recording: Recording, calls: Collection[int], assertions: Sequence[AssertionSource]) -> list[Check]:
    """Evaluates the assertions on a copy of some calls. The evidence has the ids of `recording`, and not the copy's."""
    [run] = recording.runs
    rows = (row for row in recording.rows(CALLS) if row.number in calls)
    exchanges = [without_fingerprints(recording.exchange(row)) for row in rows]
    with as_recording(Cassette(recording.name, run.setup, run.at, exchanges)) as copy:
        checks = evaluate(copy, assertions)
        ids = {} if all(check.passed for check in checks) else _original_ids(copy, recording)
    return [
        replace(check, evidence=tuple(replace(each, id=ids.get(each.id, each.id)) for each in check.evidence))
        for check in checks
    ]


def _original_ids(copy: Recording, recording: Recording) -> dict[str, str]:
    """Pairs the rows by their times, and in their order where those are equal."""
    ids = {}
    for source in (CALLS, DELEGATIONS, EVENTS, TRANSITIONS):
        by_time: dict[float, list[str]] = {}
        for row in recording.rows(source):
            by_time.setdefault(row.began, []).append(row.handle)
        for row in copy.rows(source):
            if alike := by_time.get(row.began):
                ids[row.handle] = alike.pop(0)
    return ids
