"""Starts a tap in a child process and controls it. This is the client of `control_server`."""

import json
import os
import subprocess
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Protocol

from a2atap.util.errors import BadInput, Exit, Unavailable
from a2atap.util.process.own_modules import module_command
from a2atap.util.values import Json, Object

STOP_SECONDS = 30
STDOUT_VARIABLE = "A2ATAP_COMMAND_STDOUT"
"""Names the file to which a controlled tap sends its command's stdout."""
_END = b'{"end":'


class TapProcess(Protocol):
    """The part of `subprocess.Popen` that is needed to control a tap."""

    pid: int

    @property
    def stdin(self) -> IO[bytes] | None: ...

    @property
    def stdout(self) -> IO[bytes] | None: ...

    def poll(self) -> int | None: ...

    def wait(self) -> int: ...

    def communicate(self, *, timeout: float) -> object: ...

    def kill(self) -> None: ...


class SubprocessTap:
    def __init__(
        self,
        args: Sequence[str],
        log: Path,
        *,
        command_stdout: Path | None = None,
        launcher: Callable[[Sequence[str], IO[bytes]], TapProcess] | None = None,
        **popen_options: Any,
    ) -> None:
        """Returns once the tap is listening. `args` start with `record` or `replay`.

        Everything that the tap and its command print goes to `log`, except that `command_stdout` gets that stream.
        A `launcher` is given a2atap's arguments and the log, and starts the tap in place of a new interpreter.
        """
        self.log = log
        self.outcome: Object | None = None
        """What a --silent tap reported as it ended: its command's exit `code`, and the run's results."""
        self._lock = threading.Lock()
        self._outcome_reader: threading.Thread | None = None
        words = [args[0], "--controlled", *args[1:]]
        if command_stdout:
            command_stdout.touch()
            popen_options["env"] = {**popen_options.get("env", os.environ), STDOUT_VARIABLE: str(command_stdout)}
        with log.open("wb") as output:
            if launcher:
                self._process = launcher(words, output)
            else:
                command = module_command("a2atap", *words)
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=output, **popen_options
                )
        self.pid = self._process.pid
        greeting = self._read_result()
        self.run: int = greeting["run"]
        self.urls: dict[str, str] = greeting["peers"]
        self.proxy: str | None = greeting["proxy"]
        self.ca: str | None = greeting["ca"]

    def wait(self, seconds: float) -> bool:
        """Waits for the tap to end by itself. Returns whether it has."""
        assert self._process.stdout
        if not self._outcome_reader:
            self._outcome_reader = threading.Thread(target=self._keep_outcome, args=[self._process.stdout], daemon=True)
            self._outcome_reader.start()
        self._outcome_reader.join(seconds)
        return not self._outcome_reader.is_alive()

    def _keep_outcome(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            if line.startswith(_END):
                self.outcome = json.loads(line)["end"]

    @property
    def code(self) -> int | None:
        return self._process.poll()

    def order(self, **command: Json) -> Json:
        """Runs one control command. Raises BadInput if the tap refuses it, and Unavailable if the tap has ended."""
        assert self._process.stdin
        with self._lock:
            if self.code is None:
                with suppress(BrokenPipeError):  # it has just died, as the read will find
                    self._process.stdin.write(json.dumps(command).encode() + b"\n")
                    self._process.stdin.flush()
            return self._read_result()

    def stop(self) -> int:
        """Stops the tap and returns its exit code. A stuck command is killed first, so the tap can finish its run."""
        for end in (self._kill_its_command, self._process.kill):
            try:
                self._process.communicate(timeout=STOP_SECONDS)
                break
            except subprocess.TimeoutExpired:
                end()
        return self._process.wait()

    def _kill_its_command(self) -> None:
        from a2atap.util.process.process_tree import end_descendants

        end_descendants(self._process.pid)

    def _read_result(self) -> Json:
        assert self._process.stdout
        line = b"" if self._process.stdout.closed else self._process.stdout.readline()
        if not line or line.startswith(_END):
            error_class = BadInput if self._process.wait() == Exit.BAD_INPUT else Unavailable
            raise error_class(self.log.read_text("utf-8", "replace").removeprefix("a2atap: ") or "the tap has ended.")
        return result_of(line)


def result_of(line: str | bytes) -> Json:
    """Returns the result in the answer to a command. Raises BadInput if the command was refused."""
    answer = json.loads(line)
    if "error" in answer:
        raise BadInput(answer["error"])
    return answer["result"]
