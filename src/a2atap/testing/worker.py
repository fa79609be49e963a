"""What the tests of one pytest process share: the fork server, the proxy's port, and the project's settings."""

import os
import shutil
import socket
import tempfile
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from a2atap.server.subprocess_tap import SubprocessTap
from a2atap.testing.options import Options


class Worker:
    def __init__(self, folder: Path, root: Path) -> None:
        """`folder` is for temporary files. The project's settings are looked for from `root` upward."""
        self._folder, self._root = folder, root
        self._forks = None
        if hasattr(os, "fork"):
            from a2atap.testing.fork_server import ForkServer

            self._forks = ForkServer(folder / "log")
        self._reserved: socket.socket | None = None
        self._passing: SubprocessTap | None = None
        self._redaction: dict[str, None] = {}

    @cached_property
    def project_options(self) -> Options:
        return Options.of_project(self._root)

    def start_tap(self, args: Sequence[str], log: Path) -> SubprocessTap:
        return SubprocessTap(args, log, launcher=self._forks.fork if self._forks else None)

    def take_proxy_port(self, redaction_flags: Iterable[str]) -> int:
        """Returns the port for a test's proxy. It never changes, since a client keeps its first proxy."""
        self._stop_passing()
        self._redaction |= dict.fromkeys(redaction_flags)
        if self._reserved is None:
            # This socket never listens. It keeps the system from giving the port away between two tests. A tap can
            # still bind the port on loopback, which on macOS needs this one to have the wildcard address.
            self._reserved = socket.socket()
            self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._reserved.bind(("", 0))
        return int(self._reserved.getsockname()[1])

    def pass_traffic(self) -> None:
        """Keeps the clients of earlier tests working in a test that has no proxy, by passing their calls on."""
        if self._reserved and not (self._passing and self._passing.code is None):
            self._stop_passing()
            folder = Path(tempfile.mkdtemp(dir=self._folder))
            args = ["record", "--no-config", "--quiet", "--ignore-host=*", f"--db={folder / 'a2atap.db'}"]
            args += [f"--listen={self._reserved.getsockname()[1]}", *filter(_still_applies, self._redaction)]
            self._passing = self.start_tap(args, folder / "log")

    def close(self) -> None:
        self._stop_passing()
        if self._reserved:
            self._reserved.close()
        if self._forks:
            self._forks.close()

    def _stop_passing(self) -> None:
        if tap := self._passing:
            self._passing = None
            tap.stop()
            shutil.rmtree(tap.log.parent)


def _still_applies(flag: str) -> bool:
    name, _, value = flag.partition("=")
    return name != "--secret-env" or bool(os.getenv(value, "").strip())
