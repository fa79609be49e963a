"""Runs the command once under its own replay, and ends every process that it starts."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from a2atap.chaos.crashes import shows_a_crash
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
    """The replay's --outcome-file: its misses, unused calls, fired rules and leaks, and the command's exit `code`."""
    has_hung: bool
    seconds: float
    output: str
    """The end of the command's stdout and stderr, with the tap's own warnings."""
    has_traceback: bool
    """Whether the whole output shows an unhandled exception. Always false after exit 0 or a hang."""


def run_once(
    folder: Path, replay_args: Sequence[str], command: Sequence[str], timeout: float, stop: threading.Event
) -> ChaosRun:
    """Runs `a2atap REPLAY_ARGS -- COMMAND` with its files in `folder`. Raises `Unavailable` if the replay dies.

    `timeout` counts from when the tap is ready.
    """
    folder.mkdir()
    db, ready, outcome, log = (folder / name for name in ("run.db", "ready.json", "outcome.json", "log"))
    own = [f"--db={db}", f"--ready-file={ready}", f"--outcome-file={outcome}", "--quiet"]
    processes = ProcessTree()
    watchdog = Watchdog(processes)
    with log.open("wb") as output:
        tap = psutil.Popen(
            [sys.executable, "-m", "a2atap", *replay_args, *own, "--", *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=processes.environment,
            start_new_session=True,
        )
    watchdog.guard(tap.pid)
    began, has_hung = None, False
    try:
        while tap.poll() is None and not (has_hung or stop.is_set()):
            if began is None and ready.exists():
                began = time.monotonic()
            has_hung = began is not None and time.monotonic() - began > timeout
            processes.watch(tap)
            time.sleep(_POLL_SECONDS)
        processes.end(lambda process: process.pid != tap.pid)
        with suppress(psutil.TimeoutExpired):
            tap.wait(0 if stop.is_set() else _SHUTDOWN_SECONDS)
    finally:
        processes.end()
        watchdog.dismiss()
    with log.open("rb") as stream:
        stream.seek(max(log.stat().st_size - _OUTPUT_BYTES, 0))
        tail = stream.read().decode("utf-8", "replace")
    if not outcome.exists():
        raise Unavailable(f"the replay did not finish.\n{tail}")
    seconds = time.monotonic() - began if began else 0
    facts = json.loads(outcome.read_text(encoding="utf-8"))
    has_traceback = bool(facts["code"]) and not has_hung and shows_a_crash(_lines(log))
    return ChaosRun(db, facts, has_hung, seconds, tail, has_traceback)


def _lines(log: Path) -> Iterator[str]:
    """Yields the log's lines, long ones in pieces, since an exception may quote an oversize answer."""
    with log.open("rb") as stream:
        while line := stream.readline(_LINE_BYTES):
            yield line.decode("utf-8", "replace")
