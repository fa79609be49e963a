"""The other end of `control`: a tap in a process of its own, started and steered from this one."""

import json
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from a2atap.util.errors import BadInput, Exit, Unavailable
from a2atap.util.values import Json

STOP_SECONDS = 30


class SubprocessTap:
    def __init__(self, words: Sequence[str], log: Path) -> None:
        """`words` are those of `record` or `replay`. All that the tap and its command print goes to `log`."""
        self.log = log
        self._lock = threading.Lock()
        command = [sys.executable, "-m", "a2atap", words[0], "--controlled", *words[1:]]
        with log.open("wb") as output:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=output)
        greeting = self._answer()
        self.run: int = greeting["run"]
        self.urls: dict[str, str] = greeting["peers"]
        self.proxy: str | None = greeting["proxy"]

    @property
    def code(self) -> int | None:
        return self._process.poll()

    def order(self, **order: Json) -> Json:
        """Raises BadInput if the tap refuses, and Unavailable if it has ended."""
        assert self._process.stdin
        with self._lock:
            if self.code is None:
                self._process.stdin.write(json.dumps(order).encode() + b"\n")
                self._process.stdin.flush()
            return self._answer()

    def stop(self) -> int:
        """A command that won't end is killed first, so that the tap can still finish its run."""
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

    def _answer(self) -> Json:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            kind = BadInput if self._process.wait() == Exit.BAD_INPUT else Unavailable
            raise kind(self.log.read_text("utf-8", "replace").removeprefix("a2atap: ") or "the tap has ended.")
        answer = json.loads(line)
        if "error" in answer:
            raise BadInput(answer["error"])
        return answer["result"]
