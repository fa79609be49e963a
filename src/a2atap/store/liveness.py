"""Tells readers whether a run's recorder is still running, and how many calls it has failed to store.

A recorder holds a lock on an empty file beside the recording. The operating system releases the lock however the
process ends, and unlike a process id it works across containers. SQLite does the locking, on every platform.

The number of missing calls is stored as the file's modification time. It can be set even when the disk is full or the
recording is locked. It can also be read without opening the file, which would release a lock held by the same process.
"""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from a2atap.util.errors import Unavailable

_MIN_REAL_MTIME = 10**9
"""A modification time below this is a count of missing calls, and not a date."""


def _lock_file(recording: Path, run: int) -> Path:
    return Path(f"{recording.resolve()}-run{run}")


class RunLock:
    def __init__(self, recording: Path, run: int, earlier: Iterable[int]) -> None:
        """Takes the lock, and removes the lock files that killed recorders of the `earlier` runs left behind."""
        for number in earlier:
            remove_stale_lock(recording, number)
        self._file = _lock_file(recording, run)
        try:
            self._file.touch(0o600)
        except OSError as error:
            raise Unavailable(
                f"cannot create {self._file}: {error.strerror}.\nChoose another place with --db."
            ) from None
        self._missing = 0
        self._lock = sqlite3.connect(self._file, isolation_level=None, check_same_thread=False)
        self._lock.execute("PRAGMA journal_mode = OFF")
        self._lock.execute("BEGIN EXCLUSIVE")

    def report_lost(self, missing: int) -> None:
        if missing != self._missing:
            self._missing = missing
            with suppress(OSError):
                os.utime(self._file, (missing, missing) if missing else None)

    def release(self, *, has_ended: bool) -> None:
        """Releases the lock. If the run was not marked as ended and calls are missing, the file stays to say so."""
        self._lock.close()
        if has_ended or not self._missing:
            with suppress(OSError):
                self._file.unlink()


def missing_calls(recording: Path, run: int) -> int:
    """Returns how many calls are missing from a run that has not ended."""
    try:
        mtime = int(_lock_file(recording, run).stat().st_mtime)
    except OSError:
        return 0
    return mtime if mtime < _MIN_REAL_MTIME else 0


def is_live(recording: Path, run: int) -> bool:
    try:
        with closing(sqlite3.connect(f"{_lock_file(recording, run).as_uri()}?mode=ro", uri=True, timeout=0)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorname == "SQLITE_BUSY"
    return False


def remove_stale_lock(recording: Path, run: int) -> None:
    if not is_live(recording, run):
        with suppress(OSError):
            _lock_file(recording, run).unlink()
