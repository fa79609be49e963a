"""Searches a text for many strings at once, since a client may send a new token with every call."""

from collections import Counter
from collections.abc import Iterable

_STRIDE = 6
_SHORTEST_SAMPLED = 2 * _STRIDE - 1
_OPENING_LENGTH = 8
_FEW = 16
"""Up to this many strings, it is quicker to search for each one."""

type _Buckets = dict[str, set[str]]


class SubstringIndex:
    """Finds which of its strings a text contains. A string that was added twice must be removed twice.

    The text is cut into pieces of `_STRIDE` characters. Wherever a string lies in the text, one of those pieces lies
    within its last `_SHORTEST_SAMPLED` characters. So only the strings that have such a piece need a search.
    """

    def __init__(self, strings: Iterable[str] = ()) -> None:
        self._counts: Counter[str] = Counter()
        self._by_piece: _Buckets = {}
        self._short: set[str] = set()
        for string in strings:
            self.add(string)

    def add(self, string: str) -> None:
        self._counts[string] += 1
        if len(string) < _SHORTEST_SAMPLED:
            self._short.add(string)
        else:
            _file(self._by_piece, _last_pieces(string), string)

    def remove(self, string: str) -> None:
        self._counts[string] -= 1
        if self._counts[string]:
            return
        del self._counts[string]
        if len(string) < _SHORTEST_SAMPLED:
            self._short.remove(string)
        else:
            _unfile(self._by_piece, _last_pieces(string), string)

    def found_in(self, text: str) -> list[str]:
        return [string for string in self._candidates(text) if string in text]

    def _candidates(self, text: str) -> Iterable[str]:
        if len(self._counts) <= _FEW:
            return self._counts
        pieces = (text[start : start + _STRIDE] for start in range(0, len(text), _STRIDE))
        return self._short.union(*(self._by_piece[piece] for piece in self._by_piece.keys() & pieces))


class PrefixIndex:
    """Finds where a text breaks off inside one of its strings."""

    def __init__(self) -> None:
        self._by_opening: _Buckets = {}
        # These two only narrow a search, so they needn't shrink when a string is removed.
        self._alphabet = ""
        self._longest = 0

    def add(self, string: str) -> None:
        _file(self._by_opening, _openings(string), string)
        self._alphabet += "".join(set(string).difference(self._alphabet))
        self._longest = max(self._longest, len(string))

    def remove(self, string: str) -> None:
        _unfile(self._by_opening, _openings(string), string)

    def open_start(self, text: str) -> int | None:
        """Returns the index of the longest suffix of `text` that begins a string but is not all of it, or None."""
        offset = max(len(text) - self._longest, 0)
        earliest = offset + len(text[offset:].rstrip(self._alphabet))
        if earliest == len(text):
            return None
        first_short = max(earliest, len(text) - _OPENING_LENGTH)
        windows = (text[start : start + _OPENING_LENGTH] for start in range(earliest, first_short))
        candidates = {string for window in self._by_opening.keys() & windows for string in self._by_opening[window]}
        starts = [start for string in candidates if (start := _start_of_overlap(text, string)) >= 0]
        starts += [start for start in range(first_short, len(text)) if text[start:] in self._by_opening]
        return min(starts, default=None)


def _last_pieces(string: str) -> set[str]:
    end = string[-_SHORTEST_SAMPLED:]
    return {end[start : start + _STRIDE] for start in range(_STRIDE)}


def _openings(string: str) -> list[str]:
    """Returns a string's first character, its first two and so on, but never the whole string."""
    return [string[:length] for length in range(1, min(_OPENING_LENGTH + 1, len(string)))]


def _file(buckets: _Buckets, keys: Iterable[str], string: str) -> None:
    for key in keys:
        buckets.setdefault(key, set()).add(string)


def _unfile(buckets: _Buckets, keys: Iterable[str], string: str) -> None:
    for key in keys:
        buckets[key].remove(string)
        if not buckets[key]:
            del buckets[key]


def _start_of_overlap(text: str, string: str) -> int:
    """Returns the index of the longest suffix of `text` that is the start of `string`, or -1."""
    earliest = max(len(text) - len(string) + 1, 0)
    # Searching for only the first character would take time quadratic in the length of a long string.
    for opening, first in ((string[:64], earliest), (string[0], max(earliest, len(text) - 63))):
        start = text.find(opening, first)
        while start >= 0 and not (string[len(text) - start - 1] == text[-1] and string.startswith(text[start:])):
            start = text.find(opening, start + 1)
        if start >= 0:
            return start
    return -1
