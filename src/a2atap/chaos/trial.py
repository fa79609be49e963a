"""One run of the command under a replay of its own. Nothing that it starts outlives it."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from a2atap.model.errors import Unavailable
from a2atap.model.values import Object

_WATCH_SECONDS = 0.1
_WIND_DOWN_SECONDS = 20
_OUTPUT_BYTES = 64 * 2**10


@dataclass(frozen=True)
class Trial:
    db: Path
    outcome: Object
    """As `Plan.as_json` gives it, with the command's exit `code`."""
    has_hung: bool
    seconds: float
    output: str
    """The end of the command's stdout and stderr, with the tap's own warnings."""


def run_trial(
    folder: Path, words: Sequence[str], command: Sequence[str], timeout: float, stop: threading.Event
) -> Trial:
    """`words` are those of `a2atap replay`."""
    folder.mkdir()
    db, ready, outcome, log = (folder / name for name in ("run.db", "ready.json", "outcome.json", "log"))
    own = [f"--db={db}", f"--ready-file={ready}", f"--outcome-file={outcome}", "--quiet"]
    with log.open("wb") as output:
        tap = psutil.Popen(
            [sys.executable, "-m", "a2atap", *words, *own, "--", *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    offspring: set[psutil.Process] = set()
    began, has_hung = None, False
    try:
        while tap.poll() is None and not (has_hung or stop.is_set()):
            began = began or (time.monotonic() if ready.exists() else None)
            has_hung = began is not None and time.monotonic() - began > timeout
            # Remembered as they appear: once its parent has gone, a process is no descendant any more.
            with suppress(psutil.Error):
                offspring.update(tap.children(recursive=True))
            time.sleep(_WATCH_SECONDS)
        _kill(offspring)
        with suppress(psutil.TimeoutExpired):
            tap.wait(0 if stop.is_set() else _WIND_DOWN_SECONDS)
    finally:
        _kill({tap, *offspring})
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(tap.pid, signal.SIGKILL)
    with log.open("rb") as stream:
        stream.seek(max(log.stat().st_size - _OUTPUT_BYTES, 0))
        said = stream.read().decode("utf-8", "replace")
    if not outcome.exists():
        raise Unavailable(f"the replay did not finish.\n{said}")
    seconds = time.monotonic() - began if began else 0
    return Trial(db, json.loads(outcome.read_text(encoding="utf-8")), has_hung, seconds, said)


def _kill(processes: set[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
