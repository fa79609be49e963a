"""Writes to stderr without blocking, so that a slow reader never delays traffic."""

import select
import sys
import threading
from collections import deque
from contextlib import suppress

_MAX_BUFFERED = 2**20
_PIECE = 1000  # characters: a pipe that has any room takes 4,096 bytes at once


class NonBlockingStderr:
    """Buffers what a full pipe or a stopped terminal won't accept. Past a limit, `may_drop` text is discarded."""

    def __init__(self) -> None:
        self.timeout: float | None = 0
        """How long a write may wait, in seconds. None means no limit."""
        self._lock = threading.Lock()
        self._pieces: deque[str] = deque()
        self._buffered = self._dropped = 0

    def write(self, text: str, *, may_drop: bool = False) -> None:
        with self._lock, suppress(OSError):  # a closed pipe is no reason to stop recording
            if may_drop and self._buffered > _MAX_BUFFERED:
                self._dropped += text.count("\n")
            else:
                if self._dropped:
                    text = f"a2atap: {self._dropped:,} lines were left out while nobody read them.\n{text}"
                    self._dropped = 0
                self._pieces += (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
                self._buffered += len(text)
            while self._pieces and self._has_room():
                self._buffered -= len(piece := self._pieces.popleft())
                sys.stderr.write(piece)
                sys.stderr.flush()

    def _has_room(self) -> bool:
        try:
            has_room = bool(select.select([], [sys.stderr], [], self.timeout)[1])
        except (OSError, ValueError):  # on Windows, select works only on sockets
            return True
        if not has_room:
            self.timeout = 0  # don't wait again for a reader that has stalled
        return has_room
