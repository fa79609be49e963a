"""Migrations between format versions, so that a recording from any release opens in every later one."""

import sqlite3
from collections.abc import Callable

from a2atap.http import sse
from a2atap.model.traffic import FrameKind
from a2atap.protocol.decode.replies import decode_event
from a2atap.protocol.decode.requests import decode_request
from a2atap.store.exchanges import frame_from_row, request_from_row


def _add_rulings(db: sqlite3.Connection) -> None:
    db.execute("""
        CREATE TABLE rulings (
            id INTEGER NOT NULL, run INTEGER NOT NULL, call INTEGER NOT NULL, point VARCHAR NOT NULL,
            decision VARCHAR NOT NULL, is_enforced BOOLEAN NOT NULL, rule VARCHAR NOT NULL, reason VARCHAR NOT NULL,
            PRIMARY KEY (id)
        )
    """)


def _drop_empty_events(db: sqlite3.Connection) -> None:
    """Deletes the event rows that format 2 stored for SSE blocks with empty data. Their frames are kept."""
    candidates = db.execute(
        """
        SELECT id, call, data FROM events JOIN frames USING (id)
        WHERE kind IN ('undecodable', 'error', 'other') AND form = ?
        """,
        (FrameKind.SSE,),
    )
    empty = [(event, call) for event, call, data in candidates if sse.data_of(data) == b""]
    db.executemany("DELETE FROM events WHERE id = ?", [(event,) for event, _ in empty])
    db.executemany(
        """
        UPDATE calls SET first_event_at = (
            SELECT min(events.at) FROM frames JOIN events USING (id) WHERE exchange = calls.id
        ) WHERE id = ?
        """,
        {(call,) for _, call in empty},
    )


def _rename_errors(db: sqlite3.Connection) -> None:
    """Corrects error names. Format 2 took the name from the first ErrorInfo, even if that was a vendor's."""
    first_errors = db.execute("""
        SELECT min(events.id), call, calls.delegation, calls.error, status, frames.at, form, data
        FROM events JOIN frames USING (id) JOIN calls ON calls.id = events.call WHERE kind = 'error' GROUP BY call
    """)
    renames = []
    for row in first_errors:
        sent = db.execute("SELECT * FROM exchanges WHERE id = ?", (row["call"],)).fetchone()
        event = decode_event(decode_request(request_from_row(sent)), row["status"] or 0, frame_from_row(row))
        if event and event.error not in (None, row["error"]):
            renames.append(
                {"call": row["call"], "delegation": row["delegation"], "old": row["error"], "new": event.error}
            )
    db.executemany("UPDATE calls SET error = :new WHERE id = :call", renames)
    db.executemany("UPDATE delegations SET error = :new WHERE id = :delegation AND error = :old", renames)


def _add_captured_calls(db: sqlite3.Connection) -> None:
    db.execute("ALTER TABLE exchanges ADD COLUMN kind VARCHAR DEFAULT 'a2a' NOT NULL")
    own_columns = {
        "model_calls": "provider VARCHAR, model VARCHAR, input_tokens INTEGER, output_tokens INTEGER",
        "tool_calls": "position INTEGER NOT NULL, tool VARCHAR, answer INTEGER",
        "http_calls": "method VARCHAR NOT NULL",
    }
    for table, columns in own_columns.items():
        db.execute(f"""
            CREATE TABLE {table} (
                id INTEGER NOT NULL, run INTEGER NOT NULL, call INTEGER NOT NULL, peer VARCHAR NOT NULL,
                caller VARCHAR, parent INTEGER, link VARCHAR, status INTEGER, error VARCHAR, ended VARCHAR NOT NULL,
                at FLOAT NOT NULL, first_event_at FLOAT, ended_at FLOAT, replayed BOOLEAN NOT NULL, {columns},
                PRIMARY KEY (id)
            )
        """)
        db.execute(f"CREATE INDEX ix_{table}_call ON {table} (call)")
    db.execute("CREATE INDEX ix_model_calls_parent ON model_calls (parent, at)")


def _to_format_3(db: sqlite3.Connection) -> None:
    _drop_empty_events(db)
    _rename_errors(db)
    db.execute("ALTER TABLE exchanges ADD COLUMN request_http_version VARCHAR")
    db.execute("ALTER TABLE exchanges ADD COLUMN reply_http_version VARCHAR")
    db.execute("CREATE INDEX ix_cards_peer ON cards (run, peer)")
    _add_captured_calls(db)


def _add_breakpoints(db: sqlite3.Connection) -> None:
    db.execute("ALTER TABLE exchanges ADD COLUMN held_until FLOAT")
    db.execute("ALTER TABLE exchanges ADD COLUMN original_request BLOB")


def _add_large_bodies(db: sqlite3.Connection) -> None:
    db.execute("""
        CREATE TABLE large_bodies (
            id INTEGER NOT NULL, exchange INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (id)
        )
    """)
    db.execute("CREATE INDEX ix_large_bodies_exchange ON large_bodies (exchange)")


STEPS: list[Callable[[sqlite3.Connection], None]] = [_add_rulings, _to_format_3, _add_breakpoints, _add_large_bodies]
"""Step n, counting from 1, migrates format n to n + 1. Only append steps, each with a fixture of the old format."""


def current_format() -> int:
    return len(STEPS) + 1


def format_of(db: sqlite3.Connection) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    return version


def migrate(db: sqlite3.Connection) -> None:
    """Migrates to the current format. Call it in a transaction, so that a failed step leaves the file as it was."""
    for step in STEPS[format_of(db) - 1 :]:
        step(db)
    db.execute(f"PRAGMA user_version = {current_format()}")
