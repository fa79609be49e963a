"""Runs the command once under its own replay, and ends every process that it starts."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from a2atap.chaos.claims import Claims, SuccessPattern
from a2atap.chaos.crashes import shows_a_crash
from a2atap.server.subprocess_tap import SubprocessTap
from a2atap.util.errors import Unavailable
from a2atap.util.process.process_tree import ProcessTree
from a2atap.util.process.watchdog import Watchdog
from a2atap.util.values import Object

_POLL_SECONDS = 0.1
_SHUTDOWN_SECONDS = 20
_OUTPUT_BYTES = 64 * 2**10
_LINE_BYTES = 2000


@dataclass(frozen=True)
class ChaosRun:
    db: Path
    outcome: Object
    """The replay's report: its misses, unused calls, fired rules, leaks and live calls, and the command's `code`."""
    has_hung: bool
    seconds: float
    output: str
    """The end of the command's stdout and stderr, with the tap's own warnings."""
    has_traceback: bool
    """Whether the whole output shows an unhandled exception. Always false after exit 0 or a hang."""
    claims: Claims | None = None
    """What the command's stdout says, if there is a --success pattern."""


def run_once(
    folder: Path,
    replay_args: Sequence[str],
    command: Sequence[str],
    timeout: float,
    stop: threading.Event,
    success: SuccessPattern | None = None,
) -> ChaosRun:
    """Runs `a2atap REPLAY_ARGS -- COMMAND` with its files in `folder`. Raises `Unavailable` if the replay dies.

    `timeout` counts from when the tap is ready.
    """
    folder.mkdir()
    db, log = folder / "run.db", folder / "log"
    stdout = folder / "stdout" if success else None
    args = [*replay_args, f"--db={db}", "--silent", "--", *command]
    processes = ProcessTree()
    with Watchdog(processes) as watchdog:
        try:
            tap = SubprocessTap(args, log, command_stdout=stdout, env=processes.environment, start_new_session=True)
            watchdog.guard(tap.pid)
            began, has_hung = time.monotonic(), False
            while not (tap.wait(_POLL_SECONDS) or has_hung or stop.is_set()):
                has_hung = time.monotonic() - began > timeout
                with suppress(psutil.NoSuchProcess):
                    processes.watch(psutil.Process(tap.pid))
            processes.end(lambda process: process.pid != tap.pid)
            tap.wait(0 if stop.is_set() else _SHUTDOWN_SECONDS)
        finally:
            processes.end()
    tap.stop()
    logs = [stdout, log] if stdout else [log]
    tail = "\n".join(filter(None, map(_tail, logs)))
    if tap.outcome is None:
        raise Unavailable(f"the replay did not finish.\n{tail}")
    has_traceback = bool(tap.outcome["code"]) and not has_hung and any(shows_a_crash(_lines(each)) for each in logs)
    seconds = time.monotonic() - began
    claims = success.claims_in(stdout) if success and stdout else None
    return ChaosRun(db, tap.outcome, has_hung, seconds, tail, has_traceback, claims)


def _tail(log: Path) -> str:
    with log.open("rb") as stream:
        stream.seek(max(log.stat().st_size - _OUTPUT_BYTES, 0))
        return stream.read().decode("utf-8", "replace").rstrip("\n")


def _lines(log: Path) -> Iterator[str]:
    """Yields the log's lines, long ones in pieces, since an exception may quote an oversize answer."""
    with log.open("rb") as stream:
        while line := stream.readline(_LINE_BYTES):
            yield line.decode("utf-8", "replace")
