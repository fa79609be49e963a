"""Runs SQLAlchemy's statements on an open SQLite connection."""

import sqlite3
from contextvars import ContextVar

from sqlalchemy import Connection, NullPool, create_engine

_connecting_to: ContextVar[sqlite3.Connection] = ContextVar("connecting_to")

# An engine caches the statements that it has compiled, and compiling takes longer than most queries do.
# So all recordings share one.
_ENGINE = create_engine(
    "sqlite://", creator=lambda: _connecting_to.get(), poolclass=NullPool, pool_reset_on_return=None
)


def sqlalchemy_connection(db: sqlite3.Connection) -> Connection:
    """Wraps `db`. Closing the result closes `db` too."""
    token = _connecting_to.set(db)
    try:
        connection = _ENGINE.connect()
    finally:
        _connecting_to.reset(token)
    connection.detach()  # or the pool closes `db` when the result is garbage, though rows may still load from it
    return connection
