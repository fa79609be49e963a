"""Works out the tokens of each delegation and of a run, so that no token is counted twice."""

import sqlite3
from collections.abc import Callable, Iterable
from typing import NamedTuple

from a2atap.analysis.declared_usage import declared_usage
from a2atap.model.tokens import Tokens, TokenTotals
from a2atap.util.values import Json

# The end is null where the peer may have gone on working, as in `BusyPeers`.
_DELEGATION = """
    SELECT delegations.id, delegations.run, delegations.peer, delegations.at, task, call,
        CASE WHEN ended != 'client-closed' OR first_event_at IS NOT NULL THEN delegations.ended_at END AS ended_at
    FROM delegations JOIN calls ON calls.id = call WHERE delegations.id = ?
"""
# A call that was refused, or that reached no server, has used no tokens.
_MAY_HAVE_USED_TOKENS = "(input_tokens IS NOT NULL OR (coalesce(status, 0) < 400 AND ended != 'unreachable'))"
_USAGE = f"SELECT input_tokens, output_tokens FROM model_calls WHERE {{}} AND {_MAY_HAVE_USED_TOKENS}"
# A call whose parent is unknown counts too, if the peer of a delegation below made it during that delegation.
_CALLS_BELOW = """
    WITH RECURSIVE below(id) AS (
        SELECT :id UNION SELECT delegations.id FROM delegations JOIN below ON parent = below.id
    )
    SELECT 1 FROM below JOIN model_calls ON model_calls.parent = below.id
    UNION ALL
    SELECT 1 FROM below JOIN delegations AS child USING (id) JOIN model_calls AS call
        ON call.parent IS NULL AND call.at > child.at AND call.at < coalesce(child.ended_at, 1e999)
    WHERE child.id != :id AND call.run = child.run AND call.caller = child.peer
    LIMIT 1
"""
_WITHOUT_CALLS = f"""
    SELECT id FROM delegations
    WHERE run = ? AND NOT EXISTS (SELECT 1 FROM model_calls WHERE parent = delegations.id AND {_MAY_HAVE_USED_TOKENS})
"""
_UNLINKED_CALL = """
    SELECT id FROM model_calls
    WHERE parent IS NULL AND at > :at AND at < coalesce(:ended_at, 1e999)
        AND run = :run AND coalesce(caller, :peer) = :peer
    LIMIT 1
"""


class DelegationTokens(NamedTuple):
    tokens: Tokens = Tokens()
    may_overlap: bool = False
    """True if the peer declared a usage that may include model calls that were seen, so that totals omit it."""


class TokenCounter:
    def __init__(self, db: sqlite3.Connection, subjects: Callable[[sqlite3.Row], Iterable[Json]]) -> None:
        """`subjects` gives the tasks, messages and updates of a delegation that may declare usage."""
        self._db = db
        self._subjects = subjects

    def of_delegation(self, number: int) -> DelegationTokens:
        """Returns the tokens of the peer's own work on a delegation, without those of the delegations that it made."""
        delegation = self._db.execute(_DELEGATION, (number,)).fetchone()
        may_have_more = self._db.execute(_UNLINKED_CALL, dict(delegation)).fetchone() is not None
        if seen := self._model_calls("parent = ?", number):
            return DelegationTokens(Tokens() if may_have_more else Tokens.total(seen))
        if (declared := declared_usage(self._subjects(delegation))) is None:
            return DelegationTokens()
        if self._db.execute(_CALLS_BELOW, {"id": number}).fetchone():
            return DelegationTokens(may_overlap=True)
        return DelegationTokens(declared, may_overlap=may_have_more)

    def of_runs(self, runs: Iterable[int]) -> TokenTotals:
        counted: list[Tokens] = []
        is_complete = True
        for run in runs:
            counted += self._model_calls("run = ?", run)
            for (number,) in self._db.execute(_WITHOUT_CALLS, (run,)).fetchall():
                found = self.of_delegation(number)
                if found.may_overlap:
                    is_complete = False
                elif found.tokens != Tokens():
                    counted.append(found.tokens)
        inputs = [each.input_tokens for each in counted if each.input_tokens is not None]
        outputs = [each.output_tokens for each in counted if each.output_tokens is not None]
        is_complete &= len(inputs) == len(outputs) == len(counted)
        return TokenTotals(sum(inputs) if inputs else None, sum(outputs) if outputs else None, is_complete)

    def _model_calls(self, where: str, number: int) -> list[Tokens]:
        found = self._db.execute(_USAGE.format(where), (number,))
        return [Tokens(*row) for row in found]
