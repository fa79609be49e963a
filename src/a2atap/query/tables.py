"""The interface through which the language reads a store."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Protocol

from a2atap.model.runs import Run
from a2atap.query.eval.conditions import EVERYTHING, Condition
from a2atap.query.eval.redacted import Redactions
from a2atap.query.eval.truth import TriState
from a2atap.query.language.binder import Binder
from a2atap.query.rows import Row
from a2atap.query.sources import Field, Source
from a2atap.query.vocabulary import Vocabulary
from a2atap.util.values import Json


class Tables(Protocol):
    runs: list[Run]

    def filter_rows(self, source: Source, condition: Condition) -> Iterator[tuple[Row, TriState]]:
        """Yields each row for which the condition is true or unknown, with that result, oldest first."""

    def count_matches(self, source: Source, condition: Condition) -> tuple[int, int]:
        """Returns the number of rows for which the condition is true, and the number for which it is unknown."""

    def unreadable_delegations(self) -> Iterator[Row]:
        """Yields the delegations whose state is unknown because a reply could not be decoded, oldest first."""

    def names_seen(self, vocabulary: str) -> Iterable[str]: ...

    def redactions(self) -> Redactions: ...


def values_of(tables: Tables, source: Source, field: Field) -> Iterator[Json]:
    return (row.content(field.name).value for row, _ in tables.filter_rows(source, EVERYTHING))


def binder_for(tables: Tables, more_peers: Iterable[str] = (), *, detect_lookalikes: bool = False) -> Binder:
    peers = [*(peer.name for run in tables.runs for peer in run.setup.peers), *more_peers]
    vocabulary, values = Vocabulary(peers, tables.names_seen), partial(values_of, tables)
    return Binder(vocabulary, tables.redactions(), values, doubts_lookalikes=detect_lookalikes)
