"""A consistent snapshot of a recording, even while a recorder is writing to it."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from types import TracebackType
from typing import Literal, Self

from sqlalchemy.exc import DBAPIError

from a2atap.model.runs import Run
from a2atap.store import database, liveness, runs
from a2atap.store.read.engine import sqlalchemy_connection
from a2atap.util.errors import BadInput

type RunChoice = int | Literal["all", "latest"]

_STEPS_BETWEEN_CHECKS = 20_000


def _live_runs(db: sqlite3.Connection, path: Path) -> list[int]:
    return [number for number in runs.unfinished_runs(db) if liveness.is_live(path, number)]


def _begin_snapshot(db: sqlite3.Connection, path: Path | None) -> list[int]:
    """Begins a read transaction, and returns the numbers of the live runs.

    Liveness is checked before and after, so that a recorder that starts or stops in between is not mistaken for one
    that was killed.
    """
    before = _live_runs(db, path) if path else []
    db.execute("BEGIN")
    return sorted({*before, *_live_runs(db, path)}) if path else []


class Snapshot:
    """A read transaction on a recording, and the runs that were chosen in it."""

    def __init__(self, db: sqlite3.Connection, name: str, run: RunChoice, path: Path | None = None) -> None:
        """`path` is the file, if recorders may be writing to it."""
        self.name = name
        self._db = db
        self._path = path
        self._version: object = None
        self._sql = sqlalchemy_connection(db)
        self._live_runs = _begin_snapshot(db, path)
        self.runs = self._choose(runs.read_runs(db, self._live_runs, path), run)

    @classmethod
    def open(cls, path: Path, run: RunChoice = "latest", *, copy: Path | None = None) -> Self:
        """`copy` is a copy of the file to read in its place."""
        db = database.open_to_read(copy or path)
        try:
            with database.translating_errors(path):
                return cls(db, str(path), run, path)
        except BaseException:
            db.close()
            raise

    def refresh(self) -> bool:
        """Moves to a new snapshot of the file. Returns True if anything may have changed."""
        with database.translating_errors(self.name):
            self._db.execute("COMMIT")
            live = _begin_snapshot(self._db, self._path)
            numbers = {run.number for run in self.runs}
            present = runs.read_runs(self._db, live, self._path)
            self.runs = [run for run in present if run.number in numbers] or self.runs
            version = self._db.execute("PRAGMA data_version").fetchone()[0], live
        has_changed, self._version, self._live_runs = version != self._version, version, live
        return has_changed

    @property
    def is_temporary(self) -> bool:
        """Whether this is not the file itself, as when an older format has been migrated in a temporary copy."""
        return not self._db.execute("PRAGMA database_list").fetchone()["file"]

    def interrupt_when(self, should_stop: Callable[[], bool]) -> None:
        """Makes reading fail once `should_stop` returns True. It is asked every few hundred rows."""
        self._db.set_progress_handler(should_stop, _STEPS_BETWEEN_CHECKS)

    def copy_to(self, path: Path) -> None:
        with closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)

    def close(self) -> None:
        self._sql.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()
        cause = error.orig if isinstance(error, DBAPIError) else error
        if isinstance(cause, sqlite3.DatabaseError):
            raise database.translate_error(cause, self.name) from None

    def _choose(self, present: list[Run], choice: RunChoice) -> list[Run]:
        if choice == "all":
            return present
        if choice == "latest":
            if not present:
                raise BadInput(f"{self.name} has no runs.\nAdd one with `a2atap record`.")
            return present[-1:]
        if chosen := [run for run in present if run.number == choice]:
            return chosen
        raise runs.no_such_run(self.name, choice, [run.number for run in present])
