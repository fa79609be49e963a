"""Asks the server for a fork directly, which saves starting a launcher."""

import marshal
import os
import select
import socket
import subprocess
from pathlib import Path


class Fork(subprocess.Popen):
    """A `Popen` for a command that starts with a launcher. Its `pid` is the fork's own, so signals and limits work."""

    def __init__(self, command, *, env=None, cwd=None, stdin=None, stdout=None, stderr=None, text=None):
        super().__init__(command, env=env, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr, text=text)

    def _execute_child(self, command, _executable, _before, _close, _keep, cwd, env, _info, _flags, _shell, *rest):
        """Takes the place of Popen's fork and exec. `rest` starts with both ends of each standard stream."""
        stdin, _, _, stdout, _, stderr = ends = rest[:6]
        streams = [number if given == -1 else given for number, given in enumerate((stdin, stdout, stderr))]
        launcher, *arguments = map(str, command)
        environment = {name: str(value) for name, value in (env or os.environ).items()}
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(f"{launcher}.socket")
            socket.send_fds(connection, [b"\0"], streams)
            connection.sendall(marshal.dumps((launcher, arguments, environment, str(Path(cwd or "").absolute()))))
            self._replies = connection.makefile("rb", buffering=0)
        self._close_pipe_fds(*ends)
        self.pid = int(self._replies.readline())

    def poll(self):
        return self._exit_code(0)

    def wait(self, timeout=None):
        if self._exit_code(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _exit_code(self, timeout):
        if self.returncode is None:
            replies = select.poll()
            replies.register(self._replies, select.POLLIN)
            if replies.poll(None if timeout is None else max(timeout, 0) * 1000):
                with self._replies:
                    self.returncode = int(self._replies.readline())
        return self.returncode
