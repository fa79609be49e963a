"""Runs a query of the form `SOURCE [where CONDITION]`."""

from collections.abc import Iterator

from a2atap.query.capture import not_captured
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
        except QueryError as error:
            raise BadInput(f"{error.problem}\n{error.pointed_at(text)}") from None
        self.not_captured = not_captured(self.source, tables.runs)
        """Why the source lacks calls that were made, if it does."""
        self._tables = tables
        self._unknown_count = 0
        self._first_unknown: tuple[str, Unknown] | None = None

    def __iter__(self) -> Iterator[Row]:
        """Yields the rows that are known to match."""
        for row, truth in self._tables.filter_rows(self.source, self._condition):
            if isinstance(truth, Unknown):
                self._unknown_count += 1
                if self._first_unknown is None or (truth.is_mistake and not self._first_unknown[1].is_mistake):
                    self._first_unknown = row.handle, truth
            else:
                yield row

    @property
    def doubt(self) -> Unknown | None:
        """Why rows that might have matched were left out, if any were. Read it after iterating."""
        if self._first_unknown is None:
            return None
        handle, unknown = self._first_unknown
        more = f" and {self._unknown_count - 1:,} more" if self._unknown_count > 1 else ""
        return Unknown(
            f"can't tell whether {self.source.singular} {handle}{more} would match: {unknown.reason}.",
            unknown.is_mistake,
        )
