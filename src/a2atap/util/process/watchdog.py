"""A helper process that ends a command and its descendants if a2atap dies, even of `kill -9`.

It waits on a pipe from a2atap, which the operating system closes however a2atap ends.
"""

import signal
import subprocess
import sys
from contextlib import suppress
from types import TracebackType
from typing import Self

from a2atap.util.process.own_modules import module_command
from a2atap.util.process.process_tree import ProcessTree

_GRACE_SECONDS = 1


class Watchdog:
    """Starts the watchdog process. As a context manager, it also ends the commands if the block raises."""

    def __init__(self, tree: ProcessTree) -> None:
        self._tree = tree
        self._process = subprocess.Popen(
            module_command(__name__, tree.variable),
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # out of reach of the terminal, and of a signal to a2atap's process group
        )

    def guard(self, pid: int) -> None:
        """Adds a command that was just started."""
        assert self._process.stdin
        self._tree.add_command(pid)
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"%d\n" % pid)

    def dismiss(self) -> None:
        """Ends the watchdog, and leaves the commands running."""
        self._process.kill()
        self._process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is None:
            self.dismiss()
        else:
            self._process.communicate()


def _main(variable: str) -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # an outer a2atap passes these on to all of its descendants
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    tree = ProcessTree(variable)
    for line in sys.stdin:
        tree.add_command(int(line))
    tree.send_signal(signal.SIGTERM)
    tree.wait(_GRACE_SECONDS)
    tree.end()


if __name__ == "__main__":
    _main(sys.argv[1])
