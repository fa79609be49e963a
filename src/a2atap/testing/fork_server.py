"""Starts taps in milliseconds, as forks of one process that has done a2atap's imports.

That process never sees a cassette or a call, so a tap can inherit nothing from the one before it. It is the main
program of this module. Each message on its stdin, a Unix socket, carries four file descriptors for a new tap: a status
socket, and the tap's stdin, stdout and stderr. The tap writes its process id to the status socket, reads its arguments
from it, and at last writes its exit code. The server and the taps each end when their stdin is closed, which happens
however pytest ends.
"""

import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import IO, NoReturn

from a2atap.util.errors import Unavailable
from a2atap.util.process.own_modules import module_command
from a2atap.util.process.startup import begin_startup

if not hasattr(os, "fork"):
    raise ImportError("the fork server needs os.fork")

_KILLED = 128 + 9
_PRELOADED = """
    a2atap.cassette.moving a2atap.cassette.reader a2atap.cassette.saving a2atap.lint.live
    a2atap.pipeline.interventions.replay a2atap.pipeline.interventions.rewrite a2atap.rewrite.rewriter
    a2atap.server.mitm.adapter a2atap.server.session a2atap.store.read.cassettes a2atap.ui.terminal.live.log
    a2atap.util.userfiles.settings encodings.idna encodings.latin_1 encodings.utf_8_sig
"""


class ForkedProcess:
    """A tap that the server has forked, with the part of `Popen`'s interface that `SubprocessTap` uses."""

    def __init__(self, server: socket.socket, words: Sequence[str], log: IO[bytes]) -> None:
        """Raises OSError if the server has died."""
        self._status, its_status = socket.socketpair()
        (its_stdin, stdin), (stdout, its_stdout) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(stdin, "wb"), os.fdopen(stdout, "rb")
        self._code: int | None = None
        try:
            with its_status, os.fdopen(its_stdin), os.fdopen(its_stdout, "w"):
                socket.send_fds(server, [b"\0"], [its_status.fileno(), its_stdin, its_stdout, log.fileno()])
            self.pid = int.from_bytes(self._status.recv(4, socket.MSG_WAITALL))
            self._status.sendall(json.dumps([words, dict(os.environ), str(Path.cwd())]).encode() + b"\n")
        except BaseException:
            self._close()
            raise

    def poll(self) -> int | None:
        return self.wait() if self._ends_within(0) else None

    def wait(self) -> int:
        if self._code is None:
            self._code = int(self._status.recv(8) or _KILLED)
            self._close()
        return self._code

    def communicate(self, *, timeout: float) -> None:
        with suppress(BrokenPipeError):
            self.stdin.close()
        if not self._ends_within(timeout):
            raise subprocess.TimeoutExpired("a2atap", timeout)

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)

    def _close(self) -> None:
        for each in (self._status, self.stdin, self.stdout):
            with suppress(BrokenPipeError):
                each.close()

    def _ends_within(self, seconds: float) -> bool:
        if self._code is not None:
            return True
        poller = select.poll()
        poller.register(self._status, select.POLLIN)
        return bool(poller.poll(seconds * 1000))


class ForkServer:
    def __init__(self, log: Path) -> None:
        """Returns at once, while the server does its imports. `log` gets what it prints if that fails."""
        self._log = log
        self._start()

    def fork(self, words: Sequence[str], log: IO[bytes]) -> ForkedProcess:
        """Runs `a2atap WORDS` in this process's environment and folder. A server that has died is started again."""
        with suppress(OSError):
            return ForkedProcess(self._socket, words, log)
        self.close()
        self._start()
        try:
            return ForkedProcess(self._socket, words, log)
        except OSError as error:
            raise Unavailable(f"cannot start a tap: {error}.\n{self._log.read_text('utf-8', 'replace')}") from None

    def close(self) -> None:
        self._socket.close()
        self._process.wait()

    def _start(self) -> None:
        self._socket, its_socket = socket.socketpair()
        with its_socket, self._log.open("wb") as log:
            # In a session of its own, a tap is spared Ctrl-C, and serves the interrupted test's teardown.
            self._process = subprocess.Popen(
                module_command(__name__),
                stdin=its_socket.fileno(),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )


def _serve() -> NoReturn:
    begin_startup()
    _warm_up()
    gc.freeze()  # or a fork's garbage collector would walk, and so copy, all of this memory
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the system then reaps the forks
    requests = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            requests.detach()
            _be_a_tap(*descriptors)
        for each in descriptors:
            os.close(each)
    os._exit(0)


def _warm_up() -> None:
    """Does what every tap would do alike. It must start no thread, and read no setting."""
    from typer.core import TyperGroup

    from a2atap.cli.command_table import command_for

    for name in _PRELOADED.split():
        import_module(name)
    for name in ("record", "replay"):
        group = command_for(name)
        assert isinstance(group, TyperGroup)
        for command in (group, group.commands[name]):  # Typer builds each option's validator on first use
            command.make_context(name, [], resilient_parsing=True)


def _be_a_tap(status: int, *streams: int) -> NoReturn:
    from a2atap.cli import main

    code: object = 1
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for number, descriptor in enumerate(streams):
            os.dup2(descriptor, number)
            os.close(descriptor)
        sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1)  # the old ones describe other files
        os.write(status, os.getpid().to_bytes(4))
        with os.fdopen(status, "rb", closefd=False) as request:
            sys.argv[1:], environment, folder = json.loads(request.readline())
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(folder)
        main()
    except SystemExit as end:
        code = end.code or 0
    except Exception:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stderr.flush()
            # Clients must find their connections closed by the time that the next test begins.
            os.closerange(status + 1, os.sysconf("SC_OPEN_MAX"))
            os.write(status, str(code).encode())
        os._exit(0)


if __name__ == "__main__":
    _serve()
