"""Whether a run's recorder is still there, and whether it keeps up.

A recorder holds a lock on an empty file beside the recording. The system drops the lock however the process ends, and
unlike a process id it means the same thing inside a container. SQLite does the locking, on every platform.

The file's modification time is how many calls the recording lacks. That can be set when the disk is full or the
recording locked, and read without opening the file, which would drop a lock held by the same process.
"""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from a2atap.util.errors import Unavailable

_NO_DATE_IS_BELOW = 10**9


def _lock_file(recording: Path, run: int) -> Path:
    return Path(f"{recording.resolve()}-run{run}")


class RunLock:
    def __init__(self, recording: Path, run: int, earlier: Iterable[int]) -> None:
        """Clears up after those of the `earlier` runs whose recorders were killed."""
        for number in earlier:
            clear_if_dead(recording, number)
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
        """If the run could not be marked as ended, the file stays, to say what was lost."""
        self._lock.close()
        if has_ended or not self._missing:
            with suppress(OSError):
                self._file.unlink()


def missing_calls(recording: Path, run: int) -> int:
    """Of a run that has not ended."""
    try:
        stamp = int(_lock_file(recording, run).stat().st_mtime)
    except OSError:
        return 0
    return stamp if stamp < _NO_DATE_IS_BELOW else 0


def is_live(recording: Path, run: int) -> bool:
    try:
        with closing(sqlite3.connect(f"{_lock_file(recording, run).as_uri()}?mode=ro", uri=True, timeout=0)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorname == "SQLITE_BUSY"
    return False


def clear_if_dead(recording: Path, run: int) -> None:
    if not is_live(recording, run):
        with suppress(OSError):
            _lock_file(recording, run).unlink()
