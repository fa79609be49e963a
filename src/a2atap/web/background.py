"""Reads a whole run on a thread of its own, so that no request has to wait for it.

A request gets the latest result at once, and the page asks again while a newer one is to come. A first pass that the
page has stopped asking about is given up.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from a2atap.store.read.recording import Recording
from a2atap.web.context import WebContext

_PATIENCE_SECONDS = 0.1
"""How long a request waits for a pass that it has started, so that a small run needs no second request."""
_ABANDONED_SECONDS = 6
_REST = 25
"""While a run is live, a pass is repeated only after this many times the CPU time that it took."""
_MOST_PASSES = 16
_ENDED = "ended"

type Reader[T] = Callable[[Recording], Iterable[T]]
"""Yields ever more complete results. The last is the whole one."""


@dataclass(frozen=True)
class Progress[T]:
    value: T | None
    is_working: bool
    """True until the first pass has ended. The value is missing or partial."""
    is_behind: bool
    """True if a better value is to come."""


class _Pass[T]:
    def __init__(self, context: WebContext, run: int) -> None:
        self._context, self._run = context, run
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._value: T | None = None
        self._error: Exception | None = None
        self._version: str | None = None
        self._was_given_up = False
        self._rests_until = self._asked_at = self._cost = 0.0

    def progress(self, read: Reader[T], *, is_live: bool) -> Progress[T]:
        version = self._context.file.version() if is_live else _ENDED  # recording another run doesn't change this one
        self._asked_at = time.monotonic()
        started = None
        with self._lock:
            is_rested = not is_live or self._asked_at >= self._rests_until
            if version != self._version and is_rested and not self._thread:
                started = self._thread = threading.Thread(target=self._work, args=[read, version], daemon=True)
                started.start()
        if started and self._cost < _PATIENCE_SECONDS:
            started.join(_PATIENCE_SECONDS)
        done, error, value = self._version, self._error, self._value
        if error:
            self._error = self._version = None  # so that the next request tries again
            raise error
        return Progress(value, is_working=done is None, is_behind=done != version)

    def _is_abandoned(self) -> bool:
        self._was_given_up |= self._version is None and time.monotonic() > self._asked_at + _ABANDONED_SECONDS
        return self._was_given_up

    def _work(self, read: Reader[T], version: str) -> None:
        value, error, self._was_given_up = None, None, False
        try:
            with self._context.recording(self._run) as recording:
                recording.interrupt_when(self._is_abandoned)
                for value in read(recording):
                    if self._version is None:
                        self._value = value
        except Exception as raised:  # the next request reports it
            error = raised
        if not (error and self._was_given_up):
            self._cost = time.thread_time()
            self._rests_until = time.monotonic() + self._cost * _REST
            self._value, self._error, self._version = value, error, version
        self._thread = None


class BackgroundPasses:
    def __init__(self, context: WebContext) -> None:
        self._lock = threading.Lock()
        self._pass_of = lru_cache(_MOST_PASSES)(lambda run, began, name: _Pass[Any](context, run))

    def progress[T](self, recording: Recording, name: Hashable, read: Reader[T]) -> Progress[T]:
        """Returns what `read` has made of the recording's run so far. `name` tells it from other readers."""
        run = recording.runs[0]
        with self._lock:
            found = self._pass_of(run.number, run.at, name)  # a new run may get the number of a deleted one
        return found.progress(read, is_live=run.is_live)
