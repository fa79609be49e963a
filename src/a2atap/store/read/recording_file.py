"""A recording that is opened again and again while it may change, as the web page's server does."""

import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from a2atap.store import liveness
from a2atap.store.read.recording import Recording
from a2atap.store.read.snapshot import RunChoice

_SETTLING_SECONDS = 0.3


class _FileState(NamedTuple):
    modified: float = 0
    size: int = 0
    inode: int = 0


class RecordingFile:
    """It keeps no connection open, since that would keep a recorder from emptying the -wal file when it stops."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._folder: TemporaryDirectory[str] | None = None
        self._copied: list[_FileState] | None = None
        self._live_runs: set[int] = set()
        self._deaths = 0

    def open(self, run: RunChoice) -> Recording:
        """Opens a snapshot. A recording in an older format is migrated once, and again only if it has changed."""
        with self._lock:
            states = self._states()
            is_copied = self._folder and states == self._copied
            recording = Recording.open(self._path, run, copy=self._copy() if is_copied else None)
            if recording.is_temporary:
                self.close()
                self._folder = TemporaryDirectory(prefix="a2atap-", ignore_cleanup_errors=True)
                recording.copy_to(self._copy())
                self._copied = states
            self._live_runs = self._live_runs.union(run.number for run in recording.runs if run.is_live)
            return recording

    def version(self) -> str:
        """Returns a string that changes whenever the recording does, or a recorder dies. It doesn't open the file."""
        states = self._states()
        # A commit becomes visible a moment after its last write, and two writes may have one time.
        is_settled = all(abs(time.time() - state.modified) > _SETTLING_SECONDS for state in states)
        if dead := {run for run in self._live_runs if not liveness.is_live(self._path, run)}:
            self._live_runs = self._live_runs - dead
            self._deaths += 1
        return f"{hash((*states, is_settled, self._deaths)):x}"

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    def _copy(self) -> Path:
        assert self._folder
        return Path(self._folder.name, "migrated.db")

    def _states(self) -> list[_FileState]:
        return [_state_of(self._path), _state_of(Path(f"{self._path.resolve()}-wal"))]


def _state_of(path: Path) -> _FileState:
    try:
        found = path.stat()
    except OSError:
        return _FileState()
    # A reader makes an empty -wal file, which is no change.
    return _FileState(found.st_mtime, found.st_size, found.st_ino) if found.st_size else _FileState()
