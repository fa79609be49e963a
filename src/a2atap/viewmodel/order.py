"""The display order of a list's rows. Only row numbers are kept, so that 100,000 rows cost little."""

from collections.abc import Iterable


class Order:
    """Row numbers, oldest first, except that children go under their parent."""

    def __init__(self, rows: Iterable[tuple[int, int | None]] = ()) -> None:
        self.numbers: list[int] = []
        self.last = 0
        self._depths: dict[int, int] = {}
        self.extend(rows)

    def extend(self, rows: Iterable[tuple[int, int | None]]) -> None:
        """Add rows, given as pairs of a row's number and its parent's number."""
        for number, parent in rows:
            self.last = number
            position = self._position(parent) if parent else None
            if parent is None or position is None:
                self.numbers.append(number)
                continue
            depth = self._depths[number] = self.depth(parent) + 1
            while position + 1 < len(self.numbers) and self.depth(self.numbers[position + 1]) >= depth:
                position += 1
            self.numbers.insert(position + 1, number)

    def depth(self, number: int) -> int:
        return self._depths.get(number, 0)

    def _position(self, number: int) -> int | None:
        """Return a row's index, or None if it is filtered out. Parents are usually recent, so search from the end."""
        for position in range(len(self.numbers) - 1, -1, -1):
            if self.numbers[position] == number:
                return position
            if self.numbers[position] < number and not self.depth(self.numbers[position]) and not self.depth(number):
                return None
        return None
