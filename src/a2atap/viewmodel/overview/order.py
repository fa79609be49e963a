"""The display order of a list's rows. Only a small key is kept for each, so that 100,000 rows cost little."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator


class Order[Key: Hashable]:
    """Rows in the order in which they were added, except that children go under their parent."""

    def __init__(self, rows: Iterable[tuple[Key, Key | None]] = ()) -> None:
        self.keys: list[Key] = []
        self._children: defaultdict[Key, list[Key]] = defaultdict(list)
        self._places: dict[Key, tuple[int, int]] = {}
        """Each row's depth, and the index in `_roots` of the top-level row that it is under."""
        self._roots: list[Key] = []
        self._root_positions: list[int] = []
        self.extend(rows)

    def extend(self, rows: Iterable[tuple[Key, Key | None]]) -> None:
        """Add pairs of a row and its parent. A row whose parent is not in the list goes at the top level."""
        first_changed = len(self._roots)
        for key, parent in rows:
            if parent is not None and parent in self._places:
                depth, root = self._places[parent]
                self._places[key] = depth + 1, root
                self._children[parent].append(key)
                first_changed = min(first_changed, root)
            else:
                self._places[key] = 0, len(self._roots)
                self._roots.append(key)
        if first_changed < len(self._root_positions):
            del self.keys[self._root_positions[first_changed] :]
            del self._root_positions[first_changed:]
        for top in self._roots[first_changed:]:
            self._root_positions.append(len(self.keys))
            self.keys += self._subtree(top)

    def depth(self, key: Key) -> int:
        return self._places[key][0]

    def root(self, key: Key) -> Key:
        """Return the top-level row that a row is under, or the row itself."""
        return self._roots[self._places[key][1]]

    def position(self, key: Key) -> int:
        return self.keys.index(key, self._root_positions[self._places[key][1]])

    def __contains__(self, key: Key) -> bool:
        return key in self._places

    def _subtree(self, root: Key) -> Iterator[Key]:
        pending = [root]
        while pending:
            yield (key := pending.pop())
            pending += reversed(self._children.get(key, ()))
