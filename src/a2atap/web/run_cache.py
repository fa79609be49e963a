"""Keeps what requests build up bit by bit, such as a list's index, for the runs that were shown last."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from a2atap.store.read.recording import Recording
from a2atap.web.context import WebContext


class RunCache[T]:
    def __init__(self, context: WebContext, create: Callable[[], T], limit: int) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._value_of = lru_cache(limit)(lambda run, began, name: create())

    @contextmanager
    def open(self, run: int, name: Hashable = None) -> Iterator[tuple[T, Recording]]:
        """Yields a run's value and a snapshot, to one request at a time. `name` tells a run's values apart."""
        # The snapshot is opened under the lock, so that it has every row that the value was built from.
        with self._lock, self._context.recording(run) as recording:
            began = recording.runs[0].at  # a new run may get the number of a deleted one
            yield self._value_of(run, began, name), recording
