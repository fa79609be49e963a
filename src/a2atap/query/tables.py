"""What the language needs of a store."""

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
        """The rows for which a condition is true or in doubt, oldest first."""

    def count_matches(self, source: Source, condition: Condition) -> tuple[int, int]:
        """For how many rows it is true, and for how many in doubt."""

    def names_seen(self, vocabulary: str) -> Iterable[str]: ...

    def redactions(self) -> Redactions: ...


def values_of(tables: Tables, source: Source, field: Field) -> Iterator[Json]:
    return (row.content(field.name).value for row, _ in tables.filter_rows(source, EVERYTHING))


def binder_for(tables: Tables, more_peers: Iterable[str] = (), *, doubts_lookalikes: bool = False) -> Binder:
    peers = [*(peer.name for run in tables.runs for peer in run.setup.peers), *more_peers]
    vocabulary, values = Vocabulary(peers, tables.names_seen), partial(values_of, tables)
    return Binder(vocabulary, tables.redactions(), values, doubts_lookalikes=doubts_lookalikes)
