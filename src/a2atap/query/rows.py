"""One row of a source."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from a2atap.query.sources import Source, Type
from a2atap.util.text import iso_time
from a2atap.util.values import Json

STRETCHES = "stretches"
"""Not a field, but loaded like one: a delegation's time so far, as (start, end, cause)."""
RUN_UP = "run_up"
"""Not a field, but loaded like one: the text that an event's stream had brought just before it."""


@dataclass(frozen=True, slots=True)
class Content:
    """A field's value, and what a search of it must know besides."""

    value: Json
    also: tuple[Json, ...] = ()
    """What came with it but is no part of the value: errors, and bytes that would not decode."""
    gap: str | None = None
    """Why some of it can't be seen."""
    alternatives: tuple[Json, ...] = ()
    """With a gap, the only other values that it could have. Empty if it could have any."""


class Row(Mapping[str, Json]):
    """The fields of `query --json`. Bodies are decoded only when asked for."""

    def __init__(self, source: Source, columns: Mapping[str, Json], load: Callable[[str], Content]) -> None:
        self.source = source
        self.columns = columns
        """As stored: the plain fields, with times as numbers, and what the store needs to find the rest."""
        self._load = load

    def content(self, field: str) -> Content:
        return Content(self.columns[field]) if field in self.columns else self._load(field)

    @property
    def number(self) -> int:
        """Its place among the source's rows in the whole recording, as in `c12`."""
        number: int = self.columns["_id"]
        return number

    @property
    def began(self) -> float:
        return float(self.columns["at"])

    @property
    def ended(self) -> float | None:
        """None if it was not seen to end. What has no duration ends as it begins."""
        ended: float | None = self.columns.get("_ended_at", self.began)
        return ended

    @property
    def handle(self) -> str:
        """What `show` takes to display it."""
        return str(self.columns["id" if "id" in self.source.fields else "call"])

    def masked(self, mask: Callable[[Json], Json]) -> "Row":
        """The same row with `mask` applied to its values."""
        columns = {name: mask(value) if isinstance(value, str) else value for name, value in self.columns.items()}
        return Row(self.source, columns, lambda field: Content(mask(self._load(field).value)))

    def __getitem__(self, field: str) -> Json:
        is_time = self.source.fields[field].type is Type.TIME
        value = self.content(field).value
        return iso_time(value) if is_time else value

    def __iter__(self) -> Iterator[str]:
        return iter(self.source.fields)

    def __len__(self) -> int:
        return len(self.source.fields)

    def __repr__(self) -> str:
        return f"<{self.source.singular} {self.handle}>"
