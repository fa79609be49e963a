"""Runs an agent as a subprocess: starts it, waits until it serves its card, and stops it with its children."""

import asyncio
import json
import signal
import subprocess
import textwrap
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from string import Template

import psutil

from a2atap.client.a2a_client import A2AClient
from a2atap.client.discovery import AgentAddress, find_card
from a2atap.redaction.command_lines import CommandRedactor
from a2atap.scenario.spec.agents import Program
from a2atap.util.errors import BadInput, Unavailable
from a2atap.util.process.process_tree import ProcessTree
from a2atap.util.process.watchdog import Watchdog
from a2atap.util.text import elapsed
from a2atap.util.values import Object

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 2
_TAIL_BYTES = 4000


class AgentProcess:
    def __init__(self, name: str, program: Program, variables: Mapping[str, str], extra: list[str]) -> None:
        """Starts the process. `variables` has PORT and the tap's URLs, and `extra` has more command-line arguments."""
        self.name = name
        self._process_tree = ProcessTree()
        self._output = b""
        own = {key: Template(value).safe_substitute(variables) for key, value in program.variables.items()}
        command = program.command
        words = (
            command
            if isinstance(command, str)
            else [*(Template(each).safe_substitute(variables) for each in command), *extra]
        )
        self._watchdog = Watchdog(self._process_tree)
        try:
            self._process = psutil.Popen(
                words,
                shell=isinstance(words, str),
                cwd=program.folder,
                env={**self._process_tree.environment, **variables, **own},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._watchdog.dismiss()
            shown = "the shell" if isinstance(words, str) else CommandRedactor().line(words[:1])
            raise BadInput(f"cannot run {shown} for the agent {name}: {getattr(error, 'strerror', error)}.") from None
        self._watchdog.guard(self._process.pid)
        self._reader = threading.Thread(target=self._keep_tail, daemon=True)
        self._reader.start()

    @property
    def exit_message(self) -> str | None:
        """The exit code and the end of the output, as a message. None while the process is running."""
        if (code := self._process.poll()) is None:
            return None
        self._reader.join(_POLL_SECONDS * 4)
        return f"it exited with the code {code}.{self._tail}"

    @property
    def crash(self) -> str | None:
        """As `exit_message`, but None if the exit code was 0."""
        return self.exit_message if self._process.poll() else None

    async def until_ready(self, address: AgentAddress, client: A2AClient, seconds: float) -> None:
        deadline, why = time.monotonic() + seconds, ""
        while time.monotonic() < deadline:
            search = await find_card(
                address, lambda request: client.call(request, seconds=min(seconds, _GRACE_SECONDS))
            )
            self._process_tree.watch(self._process)
            if search.card:
                return
            # A launcher may exit with 0, and leave the agent running.
            if self.crash or (not self._reader.is_alive() and self.exit_message):
                raise Unavailable(f"the agent {self.name} did not start: {self.exit_message}")
            why = search.why_none
            await asyncio.sleep(_POLL_SECONDS)
        fix = "It must listen on 127.0.0.1, at the port in $PORT."
        raise Unavailable(f"the agent {self.name} served no card within {elapsed(seconds)}: {why}.\n{fix}{self._tail}")

    def ask_to_stop(self) -> None:
        self._process_tree.send_signal(signal.SIGTERM)

    def end(self) -> None:
        self._process_tree.wait(_GRACE_SECONDS)
        self._process_tree.end()
        self._process.poll()  # collects its exit code
        self._watchdog.dismiss()

    @property
    def _tail(self) -> str:
        output = self._output.decode("utf-8", "replace").strip()
        return f"\nIts output ends:\n{textwrap.indent(output, '  ')}" if output else "\nIt printed nothing."

    def _keep_tail(self) -> None:
        """Keeps the end of the output. It stays in memory, never on disk, since an agent may print its secrets."""
        while chunk := self._process.stdout.read1():
            self._output = (self._output + chunk)[-_TAIL_BYTES:]


def testbed_flags(folder: Path, card: Object, scripts: Mapping[str, str], port: str) -> list[str]:
    """Writes the card and scripts to `folder`, and returns the flags that pass them to an a2a-testbed runtime."""
    folder.mkdir()
    (folder / "agent-card.json").write_text(json.dumps(card), encoding="utf-8")
    (folder / "scripts.json").write_text(json.dumps(scripts), encoding="utf-8")
    return ["--agent-card", str(folder / "agent-card.json"), "--scripts", str(folder / "scripts.json"), "--port", port]
