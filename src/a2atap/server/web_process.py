"""Runs the web page's server as a child of the tap. `web/parent_tap.py` is the other end of its pipes."""

import json
import subprocess
import threading
from contextlib import suppress
from dataclasses import asdict
from queue import SimpleQueue
from typing import IO, cast

from a2atap.server.config import WebConfig
from a2atap.server.control_server import ControlCommands, answer_commands
from a2atap.server.subprocess_tap import STOP_SECONDS, result_of
from a2atap.util.errors import BadInput, Unavailable
from a2atap.util.process.own_modules import module_command


class WebProcess:
    def __init__(self, config: WebConfig) -> None:
        # In a session of its own, so that Ctrl-C reaches only the tap. It stops when its stdin closes.
        self._process = subprocess.Popen(
            module_command("a2atap.web"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._stdin, self._stdout = cast(IO[str], self._process.stdin), cast(IO[str], self._process.stdout)
        self._unsent: SimpleQueue[str | None] = SimpleQueue()
        threading.Thread(target=self._write, daemon=True).start()
        self._send(asdict(config))

    def wait_for_link(self) -> str:
        """Raises Unavailable if the server can't start."""
        try:
            return str(result_of(self._stdout.readline() or '{"error": "the web page did not start."}'))
        except BadInput as error:
            raise Unavailable(str(error)) from None

    async def answer(self, commands: ControlCommands) -> None:
        """Answers the page's commands until the tap stops, and then tells the page that it has."""
        self._send({"result": None})
        try:
            await answer_commands(commands, self._stdout, self._send)
        finally:
            self._send({"end": None})

    def wait_for_interrupt(self) -> None:
        with suppress(KeyboardInterrupt):
            self._process.wait()

    def close(self) -> None:
        self._unsent.put(None)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS)
        self._process.kill()

    def _send(self, value: object) -> None:
        self._unsent.put(json.dumps(value, default=str))

    def _write(self) -> None:
        """Runs on a thread, since a server that has stalled would fill the pipe, and so hold up the tap's traffic."""
        with suppress(BrokenPipeError), self._stdin:
            for line in iter(self._unsent.get, None):
                print(line, file=self._stdin, flush=True)
