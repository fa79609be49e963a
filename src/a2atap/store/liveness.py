"""Whether a run's recorder is still there.

A recorder holds a lock on an empty file beside the recording. The system drops the lock however the process ends, and
unlike a process id it means the same thing inside a container. SQLite does the locking, on every platform.
"""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path


def _lock_file(recording: Path, run: int) -> Path:
    return Path(f"{recording.resolve()}-run{run}")


class Lease:
    def __init__(self, recording: Path, run: int, earlier: Iterable[int]) -> None:
        """Clears up after those of the `earlier` runs whose recorders were killed."""
        for number in earlier:
            clear_if_dead(recording, number)
        self._file = _lock_file(recording, run)
        self._file.touch(0o600)
        self._lock = sqlite3.connect(self._file, isolation_level=None, check_same_thread=False)
        self._lock.execute("PRAGMA journal_mode = OFF")
        self._lock.execute("BEGIN EXCLUSIVE")

    def release(self) -> None:
        self._lock.close()
        self._file.unlink(missing_ok=True)


def is_live(recording: Path, run: int) -> bool:
    try:
        with closing(sqlite3.connect(f"{_lock_file(recording, run).as_uri()}?mode=ro", uri=True, timeout=0)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorname == "SQLITE_BUSY"
    return False


def clear_if_dead(recording: Path, run: int) -> None:
    if not is_live(recording, run):
        _lock_file(recording, run).unlink(missing_ok=True)
