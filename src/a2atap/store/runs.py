"""Begins, lists and deletes runs."""

import json
import secrets
import sqlite3
import time
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from a2atap.model.runs import Run, RunConfig
from a2atap.model.traffic import Peer
from a2atap.store import database, liveness
from a2atap.util.errors import BadInput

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
)


def salt_of(db: sqlite3.Connection) -> bytes:
    """One for all the runs of a recording, so that a secret has the same fingerprint in each."""
    row = db.execute("SELECT salt FROM runs LIMIT 1").fetchone()
    return bytes(row[0]) if row else secrets.token_bytes(16)


def begin_run(db: sqlite3.Connection, setup: RunConfig, salt: bytes, at: float) -> int:
    added = "INSERT INTO runs (kind, at, lost, salt, settings) VALUES (?, ?, 0, ?, ?)"
    number = db.execute(added, (setup.kind, at, salt, _settings(setup))).lastrowid
    assert number is not None
    for peer in setup.peers:
        db.execute("INSERT INTO peers (run, name, url) VALUES (?, ?, ?)", (number, peer.name, peer.url))
    return number


def end_run(db: sqlite3.Connection, number: int, setup: RunConfig, lost: int) -> None:
    ended = "UPDATE runs SET ended_at = ?, settings = ?, lost = ? WHERE id = ?"
    db.execute(ended, (time.time(), _settings(setup), lost, number))


def _settings(setup: RunConfig) -> str:
    return json.dumps({name: getattr(setup, name) for name in ("mode", "redact", "secret_env", "redaction_version")})


def unended(db: sqlite3.Connection) -> list[int]:
    return [row[0] for row in db.execute("SELECT id FROM runs WHERE ended_at IS NULL")]


def read_runs(db: sqlite3.Connection, live: Collection[int], path: Path | None) -> list[Run]:
    runs = []
    for row in db.execute("SELECT * FROM runs ORDER BY id").fetchall():
        peers = db.execute("SELECT name, url FROM peers WHERE run = ? ORDER BY id", (row["id"],))
        settings = json.loads(row["settings"])
        redaction = tuple(settings["redact"]), tuple(settings["secret_env"])
        version = settings.get("redaction_version", 1)
        setup = RunConfig(row["kind"], tuple(Peer(*peer) for peer in peers), *redaction, settings["mode"], version)
        lost = liveness.missing_calls(path, row["id"]) if path and row["ended_at"] is None else row["lost"]
        runs.append(Run(row["id"], setup, row["at"], row["ended_at"], row["id"] in live, lost, row["salt"]))
    return runs


def no_such_run(path: Path | str, number: int, numbers: Collection[int]) -> BadInput:
    return BadInput(f"{path} has no run {number}.\nIts runs are: {', '.join(map(str, numbers)) or 'none'}.")


def delete_runs(path: Path, numbers: Collection[int]) -> None:
    """All of them or none. Their bytes are overwritten, not just unlinked."""
    database.open_to_read(path).close()  # refuses a missing file, which opening to write would create
    with closing(database.open_to_write(path)) as db, database.explained(path):
        with database.transaction(db):
            present = [row[0] for row in db.execute("SELECT id FROM runs")]
            for number in numbers:
                if number not in present:
                    raise no_such_run(path, number, present)
                if liveness.is_live(path, number):
                    raise BadInput(f"run {number} is still being recorded.\nStop its recorder first.")
                db.execute("DELETE FROM frames WHERE exchange IN (SELECT id FROM exchanges WHERE run = ?)", (number,))
                for table in _TABLES_BY_RUN:
                    db.execute(f"DELETE FROM {table} WHERE run = ?", (number,))
                db.execute("DELETE FROM runs WHERE id = ?", (number,))
                liveness.clear_if_dead(path, number)
        if not unended(db):  # it would lock a recorder out for as long as it takes
            db.execute("VACUUM")
