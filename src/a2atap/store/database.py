"""Opens recording files. A file that is not a recording, or has a newer format, is refused and left untouched."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from a2atap.store import migrations
from a2atap.util.errors import BadInput, TapError, Unavailable

APPLICATION_ID = int.from_bytes(b"A2AT")
_BUSY_TIMEOUT_SECONDS = 10


def open_to_read(path: Path) -> sqlite3.Connection:
    """Opens a recording without creating or changing it. An older format is migrated in a temporary copy."""
    if not path.exists():
        raise _no_recording(path)
    # To read a WAL database in a read-only folder, SQLite must be told that the file can't change.
    is_read_only = not os.access(path.resolve().parent, os.W_OK) and not Path(f"{path.resolve()}-wal").exists()
    with _opening(path, "immutable=1" if is_read_only else "mode=rw") as db:
        db.execute("PRAGMA query_only = ON")
        if _is_blank(db):  # a recorder may have created the file, but not its tables yet
            raise _no_recording(path)
        _check_format(db, path)
        if migrations.format_of(db) == migrations.current_format():
            return db
        copy = _connect("")
        db.backup(copy)
        db.close()
        with transaction(copy):
            migrations.migrate(copy)
        return copy


def open_to_write(path: Path) -> sqlite3.Connection:
    try:
        with suppress(FileExistsError):
            os.close(os.open(path.resolve(), os.O_CREAT | os.O_EXCL, 0o600))
    except OSError as error:
        raise Unavailable(f"cannot create {path}: {error.strerror}.\nChoose another place with --db.") from None
    with _opening(path, "mode=rw") as db:
        if not _is_blank(db):
            _check_format(db, path)
        with suppress(PermissionError):  # someone else's file, shared on purpose
            path.chmod(0o600)
        _use_write_ahead_log(db)
        # NORMAL loses nothing if the process is killed, and commits don't wait for the disk.
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA secure_delete = ON")
        with transaction(db):
            if _is_blank(db):
                _create(db)
            migrations.migrate(db)
        return db


def open_scratch() -> sqlite3.Connection:
    """Creates an empty temporary recording, which is deleted when it is closed."""
    db = _connect("")
    _create(db)
    return db


def open_serialized(data: bytes) -> sqlite3.Connection:
    """Opens a private in-memory copy of a database, from the bytes that `Connection.serialize` returned."""
    db = _connect(":memory:")
    db.deserialize(data)
    return db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


@contextmanager
def translating_errors(path: Path | str) -> Iterator[None]:
    """Turns SQLite's errors into TapErrors that name the file and suggest a fix."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise translate_error(error, path) from None


def translate_error(error: sqlite3.DatabaseError, path: Path | str) -> TapError:
    name = getattr(error, "sqlite_errorname", "")
    if name == "SQLITE_NOTADB":
        return _not_a_recording(path)
    if name.startswith("SQLITE_CORRUPT"):
        return BadInput(f"{path} is damaged: {error}.\nIf it was copied while in use, copy its -wal file with it.")
    fix = "Another program is holding it." if name.startswith("SQLITE_BUSY") else "Check the disk and the permissions."
    return Unavailable(f"cannot use {path}: {error}.\n{fix}")


@contextmanager
def _opening(path: Path, options: str) -> Iterator[sqlite3.Connection]:
    if not path.is_file():
        raise _not_a_recording(path)
    with translating_errors(path):
        db = _connect(f"{path.resolve().as_uri()}?{options}")
        try:
            yield db
        except BaseException:
            db.close()
            raise


def _connect(uri: str) -> sqlite3.Connection:
    db = sqlite3.connect(uri, uri=True, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False)
    db.row_factory = sqlite3.Row
    return db


def _is_blank(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _check_format(db: sqlite3.Connection, path: Path) -> None:
    version = migrations.format_of(db)
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID or version < 1:
        raise _not_a_recording(path)
    if version > migrations.current_format():
        raise BadInput(
            f"{path} is from a newer a2atap: it has format {version}, "
            f"and this version reads up to {migrations.current_format()}.\nUpgrade a2atap to open it."
        )


def _no_recording(path: Path) -> BadInput:
    return BadInput(f"there is no recording at {path}.\nMake one with `a2atap record`, or name another with --db.")


def _not_a_recording(path: Path | str) -> BadInput:
    fix = "Read a cassette with --cassette." if str(path).endswith(".jsonl") else "Name another file with --db."
    return BadInput(f"{path} is not an a2atap recording, and was left as it is.\n{fix}")


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    """Switches to WAL mode. It retries because this pragma ignores the busy timeout, and two recorders may race."""
    deadline = time.monotonic() + _BUSY_TIMEOUT_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _create(db: sqlite3.Connection) -> None:
    for statement in Path(__file__).with_name("schema.sql").read_text("utf-8").split(";"):
        db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {migrations.current_format()}")
