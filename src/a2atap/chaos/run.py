"""One run of the command under a replay of its own. Nothing that it starts outlives it."""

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

_WATCH_SECONDS = 0.1
_WIND_DOWN_SECONDS = 20
_OUTPUT_BYTES = 64 * 2**10
_LINE_BYTES = 2000


@dataclass(frozen=True)
class ChaosRun:
    db: Path
    outcome: Object
    """As `Plan.as_json` gives it, with the command's exit `code`."""
    has_hung: bool
    seconds: float
    output: str
    """The end of the command's stdout and stderr, with the tap's own warnings."""
    has_traceback: bool
    """Anywhere in that output. It is not looked for after exit 0 or a hang."""


def run_once(
    folder: Path, words: Sequence[str], command: Sequence[str], timeout: float, stop: threading.Event
) -> ChaosRun:
    """`words` are those of `a2atap replay`."""
    folder.mkdir()
    db, ready, outcome, log = (folder / name for name in ("run.db", "ready.json", "outcome.json", "log"))
    own = [f"--db={db}", f"--ready-file={ready}", f"--outcome-file={outcome}", "--quiet"]
    process_tree = ProcessTree()
    watchdog = Watchdog(process_tree)
    with log.open("wb") as output:
        tap = psutil.Popen(
            [sys.executable, "-m", "a2atap", *words, *own, "--", *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=process_tree.environment,
            start_new_session=True,
        )
    watchdog.guard(tap.pid)
    began, has_hung = None, False
    try:
        while tap.poll() is None and not (has_hung or stop.is_set()):
            began = began or (time.monotonic() if ready.exists() else None)
            has_hung = began is not None and time.monotonic() - began > timeout
            process_tree.watch(tap)
            time.sleep(_WATCH_SECONDS)
        process_tree.end(lambda process: process.pid != tap.pid)
        with suppress(psutil.TimeoutExpired):
            tap.wait(0 if stop.is_set() else _WIND_DOWN_SECONDS)
    finally:
        process_tree.end()
        watchdog.dismiss()
    with log.open("rb") as stream:
        stream.seek(max(log.stat().st_size - _OUTPUT_BYTES, 0))
        said = stream.read().decode("utf-8", "replace")
    if not outcome.exists():
        raise Unavailable(f"the replay did not finish.\n{said}")
    seconds = time.monotonic() - began if began else 0
    facts = json.loads(outcome.read_text(encoding="utf-8"))
    has_traceback = bool(facts["code"]) and not has_hung and shows_a_crash(_lines(log))
    return ChaosRun(db, facts, has_hung, seconds, said, has_traceback)


def _lines(log: Path) -> Iterator[str]:
    """A long one comes in pieces: an exception may quote an oversize answer."""
    with log.open("rb") as stream:
        while line := stream.readline(_LINE_BYTES):
            yield line.decode("utf-8", "replace")
