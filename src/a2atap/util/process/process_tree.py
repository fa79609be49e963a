"""Finds and ends the processes that a command started, even those that have left their parent and session."""

import ctypes
import os
import secrets
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_MAX_ROUNDS = 50
_ROUND_SECONDS = 0.02
_POLL_SECONDS = 0.05

type ProcessFilter = Callable[[psutil.Process], bool]


class ProcessTree:
    """A command and its descendants. The command must be started with `environment`."""

    def __init__(self, variable: str | None = None) -> None:
        self.variable = variable or f"A2ATAP_COMMAND_{secrets.token_hex(8).upper()}"
        """Descendants inherit this environment variable, which identifies them once their parents have gone."""
        self.environment = {**os.environ, self.variable: "1"}
        self._commands: set[int] = set()
        self._seen: set[psutil.Process] = set()

    def add_command(self, pid: int) -> None:
        self._commands.add(pid)
        with suppress(psutil.Error):
            self._seen.add(psutil.Process(pid))

    def watch(self, ancestor: psutil.Process) -> None:
        """Remembers the current descendants of `ancestor`, so that they can be found after their parents exit."""
        with suppress(psutil.Error):
            self._seen.update(ancestor.children(recursive=True))

    def running(self) -> list[psutil.Process]:
        """Returns the processes that are still alive, with parents before their children."""
        processes = list(psutil.process_iter(["ppid"]))
        children = defaultdict(list)
        for process in processes:
            children[process.info["ppid"]].append(process)
        found = list(filter(_is_alive, {*self._seen, *filter(self._belongs_to_command, processes)}))
        for parent in found:  # the list grows as it is read
            found += children.pop(parent.pid, [])
        self._seen = alive = set(filter(_is_alive, found))
        return sorted(alive, key=lambda process: (process.create_time(), process.pid))

    def send_signal(self, number: int) -> None:
        """Signals each process once, parents first: a shell whose child died first would run its next command."""
        for process in self.running():
            with suppress(psutil.Error):
                process.send_signal(number)

    def wait(self, seconds: float, only: ProcessFilter = lambda _: True) -> None:
        """Waits up to `seconds` for the processes that `only` selects to end."""
        deadline = time.monotonic() + seconds
        while any(map(only, self.running())) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def end(self, only: ProcessFilter = lambda _: True) -> None:
        _end(lambda: filter(only, self.running()))

    def _belongs_to_command(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error, OSError):
            return process_group(process.pid) in self._commands or self.variable in process.environ()
        return False


def process_group(pid: int) -> int | None:
    """Returns the id of a process's group. None on Windows, and for a process that has ended."""
    if sys.platform != "win32":
        with suppress(OSError):
            return os.getpgid(pid)
    return None


@contextmanager
def ending_orphans() -> Iterator[None]:
    """Kills the child processes that are left when the block ends.

    On Linux this process adopts orphans, so even a daemon that has cleared its environment is found.
    """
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
    """Kills what `find` returns, in rounds, since a process may start another just before it dies."""
    for _ in range(_MAX_ROUNDS):
        if not [process for process in find() if _kill(process)]:
            return
        time.sleep(_ROUND_SECONDS)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def _kill(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        if _is_alive(process):
            process.kill()
            return True
    return False
