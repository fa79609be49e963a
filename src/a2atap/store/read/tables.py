"""A recording's tables, for SQLAlchemy's statements.

They are read from schema.sql. The models that it is made from need the ORM, which is slow to import.
"""

from contextlib import closing
from typing import Any

from sqlalchemy import Boolean, Column, Float, Integer, LargeBinary, MetaData, String, Table
from sqlalchemy.types import TypeEngine

from a2atap.store import database

_TYPES: dict[str, type[TypeEngine[Any]]] = {
    "BLOB": LargeBinary,
    "BOOLEAN": Boolean,
    "FLOAT": Float,
    "INTEGER": Integer,
    "VARCHAR": String,
}


def _read_tables() -> dict[str, Table]:
    metadata = MetaData()
    with closing(database.open_scratch()) as db:
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            columns = db.execute("SELECT name, type FROM pragma_table_info(?)", (name,))
            Table(name, metadata, *(Column(column, _TYPES[kind]) for column, kind in columns))
    return dict(metadata.tables)


TABLES = _read_tables()
