"""The order of a list's rows, kept as numbers so that 100,000 of them cost little."""

from collections.abc import Iterable


class Order:
    """Oldest first, but for children, which go under their parent."""

    def __init__(self, found: Iterable[tuple[int, int | None]] = ()) -> None:
        self.numbers: list[int] = []
        self.last = 0
        self._depths: dict[int, int] = {}
        self.extend(found)

    def extend(self, found: Iterable[tuple[int, int | None]]) -> None:
        """Each number with its parent's."""
        for number, parent in found:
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
        """From the end, where a parent nearly always is. None if a filter left it out."""
        for position in range(len(self.numbers) - 1, -1, -1):
            if self.numbers[position] == number:
                return position
            if self.numbers[position] < number and not self.depth(self.numbers[position]) and not self.depth(number):
                return None
        return None
