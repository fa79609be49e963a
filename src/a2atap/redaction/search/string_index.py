"""Searches a text for many strings at once, since a client may send a new token with every call."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable

from a2atap.redaction.search.words import COVERS_A_WORD, WORD, at_every_offset, narrowed, words_of

_SHORTEST_INDEXED = COVERS_A_WORD - WORD // 2
_OPENING_LENGTH = 64
_FEW = 16
"""Up to this many strings, it is quicker to search for each one."""

type _Buckets[Key] = dict[Key, set[str]]


class SubstringIndex:
    """Finds which of its strings a text contains. A string that was added twice must be removed twice.

    Wherever a string lies in a text, one of the text's words lies within the string's end. So only the strings that
    have such a word need a search. For strings that are a little too short for that, the text is read a second time,
    from half a word in.
    """

    def __init__(self, strings: Iterable[str] = ()) -> None:
        self._counts: dict[str, int] = {}
        self._by_word: _Buckets[int] = {}
        self._unindexed: set[str] = set()
        self._offsets = {0}
        for string in strings:
            self.add(string)

    def add(self, string: str) -> None:
        self._counts[string] = self._counts.get(string, 0) + 1
        if len(string) < _SHORTEST_INDEXED:
            self._unindexed.add(string)
            return
        _file(self._by_word, _last_words(string), string)
        if len(string) < COVERS_A_WORD:
            self._offsets.add(WORD // 2)

    def remove(self, string: str) -> None:
        self._counts[string] -= 1
        if self._counts[string]:
            return
        del self._counts[string]
        if len(string) < _SHORTEST_INDEXED:
            self._unindexed.remove(string)
        else:
            _unfile(self._by_word, _last_words(string), string)

    def found_in(self, text: str) -> list[str]:
        candidates = self._counts if len(self._counts) <= _FEW else self._candidates(narrowed(text))
        return [string for string in candidates if string in text]

    def _candidates(self, data: bytes) -> set[str]:
        candidates = self._unindexed.copy()
        for offset in self._offsets:
            for word in self._by_word.keys() & words_of(data, offset):
                candidates |= self._by_word[word]
        return candidates


class PrefixIndex:
    """Finds where a text breaks off inside one of its strings."""

    def __init__(self) -> None:
        self._sorted: list[str] = []
        self._long_by_opening: _Buckets[str] = {}
        # These two only narrow a search, so they needn't shrink when a string is removed.
        self._alphabet = ""
        self._longest = 0

    def add(self, string: str) -> None:
        insort(self._sorted, string)
        _file(self._long_by_opening, _long_opening(string), string)
        self._alphabet += "".join(set(string.strip(self._alphabet)).difference(self._alphabet))
        self._longest = max(self._longest, len(string))

    def remove(self, string: str) -> None:
        del self._sorted[bisect_left(self._sorted, string)]
        _unfile(self._long_by_opening, _long_opening(string), string)

    def open_start(self, text: str) -> int | None:
        """Returns the index of the longest suffix of `text` that begins a string but is not all of it, or None."""
        tail = text[-self._longest :]
        earliest = len(text) - len(tail) + len(tail.rstrip(self._alphabet))
        if earliest == len(text):
            return None
        if earliest < len(text) - _OPENING_LENGTH:
            if (start := self._long_open_start(text, earliest)) is not None:
                return start
            earliest = len(text) - _OPENING_LENGTH
        for start in range(earliest, len(text)):
            following = bisect_right(self._sorted, end := text[start:])
            if following < len(self._sorted) and self._sorted[following].startswith(end):
                return start
        return None

    def _long_open_start(self, text: str, earliest: int) -> int | None:
        """Looks only at long suffixes. Copying each of them would take time quadratic in the length of a string."""
        windows = (text[start : start + _OPENING_LENGTH] for start in range(earliest, len(text) - _OPENING_LENGTH))
        candidates = (self._long_by_opening[window] for window in self._long_by_opening.keys() & windows)
        starts = (_start_of_overlap(text, string) for bucket in candidates for string in bucket)
        return min((start for start in starts if start >= 0), default=None)


def _last_words(string: str) -> set[int]:
    return set(words_of(at_every_offset(string[-COVERS_A_WORD:])))


def _long_opening(string: str) -> list[str]:
    return [string[:_OPENING_LENGTH]] if len(string) > _OPENING_LENGTH else []


def _file[Key](buckets: _Buckets[Key], keys: Iterable[Key], string: str) -> None:
    for key in keys:
        buckets.setdefault(key, set()).add(string)


def _unfile[Key](buckets: _Buckets[Key], keys: Iterable[Key], string: str) -> None:
    for key in keys:
        buckets[key].remove(string)
        if not buckets[key]:
            del buckets[key]


def _start_of_overlap(text: str, string: str) -> int:
    """Returns the index of the longest suffix of `text` that is the start of `string` and has its opening, or -1."""
    opening = string[:_OPENING_LENGTH]
    start = text.find(opening, max(len(text) - len(string) + 1, 0))
    while start >= 0 and not (string[len(text) - start - 1] == text[-1] and string.startswith(text[start:])):
        start = text.find(opening, start + 1)
    return start
