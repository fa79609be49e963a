"""Answers `SOURCE [where CONDITION]`."""

from collections.abc import Iterator

from a2atap.query.eval.truth import Unknown
from a2atap.query.language.parser import parse_selection
from a2atap.query.language.syntax import QueryError
from a2atap.query.rows import Row
from a2atap.query.tables import Tables, binder_for
from a2atap.util.errors import BadInput


class Query:
    def __init__(self, tables: Tables, text: str) -> None:
        try:
            self.source, self._condition = binder_for(tables).selection(parse_selection(text))
        except QueryError as mistake:
            raise BadInput(f"{mistake.problem}\n{mistake.pointed_at(text)}") from None
        self._tables = tables
        self._doubts = 0
        self._first_doubt: tuple[str, Unknown] | None = None

    def __iter__(self) -> Iterator[Row]:
        """The rows that are known to match."""
        for row, truth in self._tables.filter_rows(self.source, self._condition):
            if isinstance(truth, Unknown):
                self._doubts += 1
                if self._first_doubt is None or (truth.is_mistake and not self._first_doubt[1].is_mistake):
                    self._first_doubt = row.handle, truth
            else:
                yield row

    @property
    def doubt(self) -> Unknown | None:
        """After the rows have been read: why some were left out that might have matched."""
        if self._first_doubt is None:
            return None
        handle, doubt = self._first_doubt
        more = f" and {self._doubts - 1:,} more" if self._doubts > 1 else ""
        return Unknown(
            f"can't tell whether {self.source.singular} {handle}{more} would match: {doubt.reason}.", doubt.is_mistake
        )
