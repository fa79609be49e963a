"""One row of a source."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from a2atap.query.sources import Source, Type
from a2atap.util.text import iso_time
from a2atap.util.values import Json

STRETCHES = "stretches"
"""A pseudo-field of delegations: how the time was spent, as a list of (start, end, cause)."""
PRECEDING_TEXT = "preceding_text"
"""A pseudo-field of events: the text of the preceding events of the same kind in the same stream."""


@dataclass(frozen=True, slots=True)
class Content:
    """A field's value, with the extra data to search and the reason why it may be incomplete."""

    value: Json
    also: tuple[Json, ...] = ()
    """Data that searches cover although it is not part of the value, such as errors and undecodable bytes."""
    gap: str | None = None
    """Why the value may be incomplete or wrong. None if it is known in full."""
    alternatives: tuple[Json, ...] = ()
    """If there is a gap, the only other values that the field could have. Empty if it could have any."""


class Row(Mapping[str, Json]):
    """A row with the fields that `query --json` prints. Bodies are decoded on first use."""

    def __init__(self, source: Source, columns: Mapping[str, Json], load: Callable[[str], Content]) -> None:
        self.source = source
        self.columns = columns
        """The stored values: plain fields, with times as numbers, and the keys needed to load the other fields."""
        self._load = load

    def content(self, field: str) -> Content:
        return Content(self.columns[field]) if field in self.columns else self._load(field)

    def value(self, field: str) -> Json:
        """Returns a field's value as it is stored, so a time is a number."""
        return self.columns[field] if field in self.columns else self._load(field).value

    @property
    def number(self) -> int:
        """The row's number within its source, unique across runs: the 12 in `c12`."""
        number: int = self.columns["_id"]
        return number

    @property
    def began(self) -> float:
        return float(self.columns["at"])

    @property
    def ended(self) -> float | None:
        """The end time, or None if no end was recorded. A row with no duration ends when it begins."""
        ended: float | None = self.columns.get("_ended_at", self.began)
        return ended

    @property
    def ending(self) -> str:
        """How a call of any kind ended: the value of an `EndReason`."""
        return str(self.columns["ended" if "ended" in self.source.fields else "_ended"])

    @property
    def handle(self) -> str:
        """The id to pass to `a2atap show` to display this row."""
        return str(self.columns["id" if "id" in self.source.fields else "call"])

    def masked(self, mask: Callable[[Json], Json]) -> "Row":
        """The same row with `mask` applied to its values."""
        columns = {name: mask(value) if isinstance(value, str) else value for name, value in self.columns.items()}
        return Row(self.source, columns, lambda field: Content(mask(self._load(field).value)))

    def __getitem__(self, field: str) -> Json:
        is_time = self.source.fields[field].type is Type.TIME
        value = self.columns[field] if field in self.columns else self._load(field).value
        return iso_time(value) if is_time else value

    def __iter__(self) -> Iterator[str]:
        return iter(self.source.fields)

    def __len__(self) -> int:
        return len(self.source.fields)

    def __repr__(self) -> str:
        return f"<{self.source.singular} {self.handle}>"
