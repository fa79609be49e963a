"""Finds and ends what a command started, even where it has left its parent and its session."""

import ctypes
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_MOST_ROUNDS = 50
_ROUND_SECONDS = 0.02


class Offspring:
    """Of one process, which must be started with `environment`."""

    def __init__(self) -> None:
        self._variable = f"A2ATAP_TRIAL_{secrets.token_hex(8).upper()}"
        self._seen: set[psutil.Process] = set()
        self.environment = {**os.environ, self._variable: "1"}

    def watch(self, ancestor: psutil.Process) -> None:
        """Once its parent has gone, a process is no descendant any more."""
        with suppress(psutil.Error):
            self._seen.update(ancestor.children(recursive=True))

    def end(self, *, sparing: psutil.Process | None = None) -> None:
        _end(lambda: (each for each in {*self._seen, *self._heirs()} if sparing is None or each.pid != sparing.pid))

    def _heirs(self) -> Iterator[psutil.Process]:
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if self._variable in process.environ():
                    yield process


@contextmanager
def ending_orphans() -> Iterator[None]:
    """For a daemon that has dropped its environment too. On Linux it becomes this process's child, and ends with it."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    # A shell that became this process by `exec` may have left it children, such as the reader of its output.
    inherited = set(psutil.Process().children())
    try:
        yield
    finally:
        _end(lambda: set(psutil.Process().children()) - inherited)


def end_descendants(pid: int) -> None:
    with suppress(psutil.Error):
        _end(partial(psutil.Process(pid).children, recursive=True))


def _end(find: Callable[[], Iterable[psutil.Process]]) -> None:
    """In rounds, since one may start another just before it dies."""
    for _ in range(_MOST_ROUNDS):
        if not [process for process in find() if _kill(process)]:
            return
        time.sleep(_ROUND_SECONDS)


def _kill(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            process.kill()
            return True
    return False
