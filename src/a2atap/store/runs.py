"""Creates, ends, lists and deletes the runs of a recording."""

import json
import secrets
import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from a2atap.model.runs import Run, RunConfig
from a2atap.model.traffic import CallKind, Peer
from a2atap.store import database, liveness
from a2atap.util.errors import BadInput

_EXCHANGES_OF_RUN = "SELECT id FROM exchanges WHERE run = ?"
_TABLES_BY_EXCHANGE = ("frames", "large_bodies")
_TABLES_BY_RUN = (
    "peers",
    "traces",
    "exchanges",
    "calls",
    "events",
    "tasks",
    "transitions",
    "delegations",
    "cards",
    "rulings",
    "model_calls",
    "tool_calls",
    "http_calls",
)


def salt_of(db: sqlite3.Connection) -> bytes:
    """Returns the recording's salt, or a new one. Runs share it, so a secret has the same fingerprint in each."""
    row = db.execute("SELECT salt FROM runs LIMIT 1").fetchone()
    return bytes(row[0]) if row else secrets.token_bytes(16)


def begin_run(db: sqlite3.Connection, config: RunConfig, salt: bytes, at: float) -> int:
    sql = "INSERT INTO runs (kind, at, lost, salt, settings) VALUES (?, ?, 0, ?, ?)"
    number = db.execute(sql, (config.kind, at, salt, _settings(config))).lastrowid
    assert number is not None
    for peer in config.peers:
        db.execute("INSERT INTO peers (run, name, url) VALUES (?, ?, ?)", (number, peer.name, peer.url))
    return number


def end_run(db: sqlite3.Connection, number: int, config: RunConfig, lost: int, at: float) -> None:
    sql = "UPDATE runs SET ended_at = ?, settings = ?, lost = ? WHERE id = ?"
    db.execute(sql, (at, _settings(config), lost, number))


def _settings(config: RunConfig) -> str:
    names = ("mode", "redact", "secret_env", "redaction_version", "capture", "masks")
    return json.dumps({name: getattr(config, name) for name in names})


def unfinished_runs(db: sqlite3.Connection) -> list[int]:
    return [row[0] for row in db.execute("SELECT id FROM runs WHERE ended_at IS NULL")]


def read_runs(db: sqlite3.Connection, live: Collection[int], path: Path | None) -> list[Run]:
    runs = []
    for row in db.execute("SELECT * FROM runs ORDER BY id").fetchall():
        peers = db.execute("SELECT name, url FROM peers WHERE run = ? ORDER BY id", (row["id"],))
        settings = json.loads(row["settings"])
        config = RunConfig(
            row["kind"],
            tuple(Peer(*peer) for peer in peers),
            redact=tuple(settings["redact"]),
            secret_env=tuple(settings["secret_env"]),
            mode=settings["mode"],
            redaction_version=settings.get("redaction_version", 1),
            capture=tuple(map(CallKind, settings.get("capture", ()))),
            masks=tuple(settings.get("masks", ())),
        )
        lost = liveness.missing_calls(path, row["id"]) if path and row["ended_at"] is None else row["lost"]
        runs.append(Run(row["id"], config, row["at"], row["ended_at"], row["id"] in live, lost, row["salt"]))
    return runs


def no_such_run(path: Path | str, number: int, numbers: Collection[int]) -> BadInput:
    return BadInput(f"{path} has no run {number}.\nIts runs are: {', '.join(map(str, numbers)) or 'none'}.")


def delete_runs(path: Path, numbers: Collection[int]) -> None:
    """Deletes all of the runs or none of them, and overwrites their data in the file."""
    database.open_to_read(path).close()  # refuses a missing file, which opening to write would create
    with closing(database.open_to_write(path)) as db, database.translating_errors(path):
        with database.transaction(db):
            present = [row[0] for row in db.execute("SELECT id FROM runs")]
            for number in numbers:
                if number not in present:
                    raise no_such_run(path, number, present)
                if liveness.is_live(path, number):
                    raise BadInput(f"run {number} is still being recorded.\nStop its recorder first.")
                for table in _TABLES_BY_EXCHANGE:
                    db.execute(f"DELETE FROM {table} WHERE exchange IN ({_EXCHANGES_OF_RUN})", (number,))
                for table in _TABLES_BY_RUN:
                    db.execute(f"DELETE FROM {table} WHERE run = ?", (number,))
                db.execute("DELETE FROM runs WHERE id = ?", (number,))
                liveness.remove_stale_lock(path, number)
        if not unfinished_runs(db):  # VACUUM would block a recorder for as long as it runs
            db.execute("VACUUM")
