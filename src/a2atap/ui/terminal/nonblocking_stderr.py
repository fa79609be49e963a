"""Standard error, for a tap that must not wait for whoever reads it."""

import select
import sys
import threading
from collections import deque
from contextlib import suppress

_MOST_CHARACTERS = 2**20
_PIECE = 1000  # characters: a pipe that has any room takes 4,096 bytes at once


class NonBlockingStderr:
    """What a full pipe or a stopped terminal won't take is kept for later. Of the live lines, only so many are."""

    def __init__(self) -> None:
        self.patience: float | None = 0
        """How long a write may wait, in seconds. None for as long as it takes."""
        self._lock = threading.Lock()
        self._pieces: deque[str] = deque()
        self._kept = self._dropped = 0

    def write(self, text: str, *, may_drop: bool = False) -> None:
        with self._lock, suppress(OSError):  # whoever was reading has gone, which is no reason to stop recording
            if may_drop and self._kept > _MOST_CHARACTERS:
                self._dropped += text.count("\n")
            else:
                gap = f"a2atap: {self._dropped:,} lines were left out while nobody read them.\n" * bool(self._dropped)
                text, self._dropped = gap + text, 0
                self._pieces += (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
                self._kept += len(text)
            while self._pieces and self._has_room():
                self._kept -= len(piece := self._pieces.popleft())
                sys.stderr.write(piece)
                sys.stderr.flush()

    def _has_room(self) -> bool:
        try:
            has_room = bool(select.select([], [sys.stderr], [], self.patience)[1])
        except (OSError, ValueError):  # Windows can't tell
            return True
        self.patience = self.patience if has_room else 0
        return has_room
