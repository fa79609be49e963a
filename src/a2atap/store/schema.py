"""The tables of a recording. A change here needs a step in `migrations`.

These models are slow to import, so recorders and readers use schema.sql, which `as_sql` makes from them.

Times are seconds since the epoch. Large columns come last, so that a scan need not read them.
"""

from sqlalchemy import Index
from sqlalchemy import text as sql
from sqlalchemy.dialects import sqlite
from sqlalchemy.orm import registry
from sqlalchemy.schema import CreateIndex, CreateTable
from sqlmodel import Field, SQLModel


class _Table(SQLModel, registry=registry()):
    """The base of all tables. It has its own registry, since a program that imports a2atap may use sqlmodel too."""


# Primary data: the traffic as it was seen, after redaction.


class Runs(_Table, table=True):
    id: int = Field(primary_key=True)
    kind: str
    at: float
    ended_at: float | None
    lost: int
    """The number of calls that were proxied but not stored in full."""
    salt: bytes
    settings: str
    """JSON: the proxy mode, the redaction settings, the captured kinds and the masks."""


class Peers(_Table, table=True):
    id: int = Field(primary_key=True)
    run: int
    name: str
    url: str


class Traces(_Table, table=True):
    """The fingerprints of redacted secrets. Unrelated to OpenTelemetry traces."""

    __table_args__ = ({"sqlite_with_rowid": False},)

    run: int = Field(primary_key=True)
    mark: str = Field(primary_key=True)
    fingerprint: str = Field(primary_key=True)
    opaque: bool = Field(primary_key=True)
    length: int


class Exchanges(_Table, table=True):
    id: int = Field(primary_key=True)
    run: int
    peer: str
    at: float
    ended: str
    ended_at: float | None
    reason: str | None
    rewritten: str | None
    replayed: bool
    verb: str
    url: str
    truncated: bool
    is_push: bool
    reply_head: bytes | None
    """The time, status and headers of the reply that the client received, as msgpack."""
    original_head: bytes | None
    """Like `reply_head`, for the reply that the peer sent, if that was different."""
    headers: bytes
    body: bytes
    """The request's body, or nothing if that is in `large_bodies`."""
    request_http_version: str | None
    reply_http_version: str | None
    kind: str = Field(sa_column_kwargs={"server_default": "a2a"})
    held_until: float | None
    original_request: bytes | None
    """The headers and body that the client sent, as msgpack, if they were edited at a breakpoint."""


class LargeBodies(_Table, table=True):
    """Large request bodies, in pieces. SQLite writes a whole row again when it grows, as an exchange's does."""

    __tablename__ = "large_bodies"

    id: int = Field(primary_key=True)
    exchange: int = Field(index=True)
    data: bytes


class Frames(_Table, table=True):
    id: int = Field(primary_key=True)
    exchange: int = Field(index=True)
    is_original: bool
    at: float
    form: int
    data: bytes


class Rulings(_Table, table=True):
    """Policy decisions. They are stored because they can't be recomputed without the policy."""

    id: int = Field(primary_key=True)
    run: int
    call: int
    point: str
    decision: str
    is_enforced: bool
    rule: str
    reason: str


# Derived data: the results of analysis. Normalized bodies are not stored, but decoded when they are read.


class Calls(_Table, table=True):
    id: int = Field(primary_key=True)
    """The id of the call's exchange."""
    run: int
    peer: str
    method: str
    version: str
    binding: str
    tenant: str | None
    status: int | None
    error: str | None
    ended: str
    task_id: str | None
    delegation: int | None
    at: float
    first_event_at: float | None
    ended_at: float | None
    rewritten: str | None
    replayed: bool


class Events(_Table, table=True):
    id: int = Field(primary_key=True)
    """The id of the event's frame."""
    run: int
    call: int
    peer: str
    kind: str
    task_id: str | None
    state: str | None
    at: float
    task: int | None = Field(index=True)
    """The task that the event updates. Null for a stale snapshot."""
    delegation: int | None
    text: str | None


class Tasks(_Table, table=True):
    __table_args__ = (Index("ix_tasks_task_id", "run", "peer", "task_id"),)

    id: int = Field(primary_key=True)
    run: int
    peer: str
    task_id: str
    context_id: str | None
    state: str | None
    stamp: float | None
    """The peer's own timestamp for `state`."""
    polls: int
    delegation: int | None
    at: float
    ended_at: float | None


class Transitions(_Table, table=True):
    id: int = Field(primary_key=True)
    run: int
    task: int = Field(index=True)
    call: int
    peer: str
    task_id: str
    from_state: str | None
    to_state: str
    via: str
    at: float


class Delegations(_Table, table=True):
    __table_args__ = (Index("ix_delegations_parent", "parent", sqlite_where=sql("parent IS NOT NULL")),)

    id: int = Field(primary_key=True)
    run: int
    peer: str
    call: int
    """The call that started the delegation."""
    caller: str | None
    parent: int | None
    link: str | None
    task: int | None
    task_id: str | None
    state: str | None
    error: str | None
    turns: int
    at: float
    ended_at: float | None
    text: str | None


class Cards(_Table, table=True):
    __table_args__ = (Index("ix_cards_peer", "run", "peer"),)

    id: int = Field(primary_key=True)
    run: int
    call: int
    peer: str
    name: str | None
    signature: str
    at: float


class _CapturedCalls(_Table):
    """The columns that the tables of captured calls share. Each captured exchange has a row in one of them."""

    id: int = Field(primary_key=True)
    run: int
    call: int = Field(index=True)
    """The id of the exchange."""
    peer: str
    caller: str | None
    parent: int | None
    link: str | None
    status: int | None
    error: str | None
    ended: str
    at: float
    first_event_at: float | None
    ended_at: float | None
    replayed: bool


class ModelCalls(_CapturedCalls, table=True):
    __tablename__ = "model_calls"
    __table_args__ = (Index("ix_model_calls_parent", "parent", "at"),)

    provider: str | None
    model: str | None
    input_tokens: int | None
    output_tokens: int | None


class ToolCalls(_CapturedCalls, table=True):
    __tablename__ = "tool_calls"

    position: int
    """Which of the request's tool calls this is, from 0. A JSON-RPC batch can have several."""
    tool: str | None
    answer: int | None
    """The id of the frame with the answer. In MCP's older transport, that frame belongs to another exchange."""


class HttpCalls(_CapturedCalls, table=True):
    __tablename__ = "http_calls"

    method: str


TABLES = _Table.metadata.tables


def as_sql() -> str:
    """Returns the SQL that creates the tables."""
    dialect = sqlite.dialect()
    tables = [CreateTable(table).compile(dialect=dialect) for table in TABLES.values()]
    indexes = [
        CreateIndex(index).compile(dialect=dialect)
        for table in TABLES.values()
        for index in sorted(table.indexes, key=str)
    ]
    return "".join(f"{' '.join(str(statement).split())};\n" for statement in tables + indexes)
