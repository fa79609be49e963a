"""The log of what redaction has learnt that calls already in the store may contain."""

from collections import deque
from itertools import islice

ANYTHING = ""
"""News that is not a text to search for, such as the name of a header. Every stored call may be affected."""

_MAX_KEPT = 2000


class News:
    def __init__(self) -> None:
        self.count = 0
        """How many items there have been. A reader keeps this number to ask for the later ones."""
        self._latest: deque[str] = deque(maxlen=_MAX_KEPT)

    def add(self, spelling: str) -> None:
        self._latest.append(spelling)
        self.count += 1

    def since(self, count: int) -> list[str]:
        """Returns the items after the first `count`, or `ANYTHING` if they are no longer all kept."""
        unread = self.count - count
        return list(islice(reversed(self._latest), unread)) if unread <= len(self._latest) else [ANYTHING]
