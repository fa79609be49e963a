"""Counts a run's rows in SQL, in groups whose members went to one peer and turned out the same way.

A reader can then work out the outcome of a whole group from its first row. So each group's key must have every stored
value that `viewmodel/status` reads to decide an outcome.
"""

import json
import sqlite3
from typing import NamedTuple

from a2atap.query.sources import Source

_CALL_OUTCOME = """
    json_array(error, ended, first_event_at IS NULL, id IN (SELECT call FROM events WHERE kind = 'undecodable'))
"""
# SQLite takes the other columns from the row that has the maximum.
_LAST_CALLS = f"""
    SELECT delegation, {_CALL_OUTCOME} AS last_outcome, max(coalesce(ended_at, at)) FROM calls
    WHERE run = :run AND delegation IN (
        SELECT id FROM delegations WHERE error IS NULL AND state IS NOT 'completed'
    ) GROUP BY delegation
"""
# Only its events say whether a delegation without a state was answered.
_DELEGATION_OUTCOME = """
    state, error, last_outcome, CASE
        WHEN state IS NOT NULL THEN NULL
        WHEN task IS NOT NULL THEN -id
        ELSE call IN (SELECT call FROM events WHERE kind = 'message')
    END
"""
_CAPTURED_OUTCOME = "status, ended, coalesce(error, '') = '', error = ended"
_TABLES_AND_KEYS = {
    "delegations": (f"delegations LEFT JOIN ({_LAST_CALLS}) ON delegation = id", _DELEGATION_OUTCOME),
    "calls": ("calls", _CALL_OUTCOME),
    "model_calls": ("model_calls", _CAPTURED_OUTCOME),
    "tool_calls": ("tool_calls", _CAPTURED_OUTCOME),
    "http_calls": ("http_calls", f"method, {_CAPTURED_OUTCOME}"),
}
_GROUPS = """
    SELECT peer, json_group_array(id), count(ended_at), total(ended_at - at), max(ended_at - at) FROM {}
    WHERE run = :run GROUP BY peer, ended_at IS NULL, {} ORDER BY min(id)
"""


class OutcomeGroup(NamedTuple):
    peer: str
    numbers: list[int]
    """The numbers of its rows, in order."""
    ended: int
    """How many of them have ended. The durations are theirs."""
    total_duration: float
    longest_duration: float | None


def outcome_groups(db: sqlite3.Connection, source: Source, run: int) -> list[OutcomeGroup]:
    found = db.execute(_GROUPS.format(*_TABLES_AND_KEYS[source.name]), {"run": run})
    return [OutcomeGroup(peer, sorted(json.loads(numbers)), *durations) for peer, numbers, *durations in found]
