"""Converts HTTP exchanges to and from rows of the `exchanges`, `large_bodies` and `frames` tables."""

import sqlite3
from dataclasses import replace

import msgpack

from a2atap.model.traffic import CallKind, EndReason, Exchange, Frame, FrameKind, Headers, RecordedResponse, Request
from a2atap.util.values import Json

type ColumnValues = dict[str, object]

_LARGE_BODY_BYTES = 32 * 2**10
_PIECE_BYTES = 2**20
"""SQLite makes two copies of a value to insert it, so a large body is stored in pieces."""


def _pack(value: object) -> bytes:
    packed: bytes = msgpack.packb(value, unicode_errors="surrogateescape")  # header bytes need not be UTF-8
    return packed


def _unpack(packed: bytes) -> Json:
    return msgpack.unpackb(packed, use_list=False, unicode_errors="surrogateescape")


def _pack_head(reply: RecordedResponse | None) -> bytes | None:
    return _pack((reply.at, reply.status, reply.headers)) if reply else None


def request_columns(request: Request) -> ColumnValues:
    """Returns a request's columns of `exchanges`. They leave out a large body, which `save_large_body` stores."""
    return {
        "verb": request.verb,
        "url": request.url,
        "truncated": request.truncated,
        "is_push": request.is_push,
        "headers": _pack(request.headers),
        "body": request.body if len(request.body) < _LARGE_BODY_BYTES else b"",
    }


def save_large_body(db: sqlite3.Connection, call: int | None, request: Request) -> None:
    if len(body := request.body) >= _LARGE_BODY_BYTES:
        pieces = ((call, body[start : start + _PIECE_BYTES]) for start in range(0, len(body), _PIECE_BYTES))
        db.executemany("INSERT INTO large_bodies (exchange, data) VALUES (?, ?)", pieces)


def outcome_columns(exchange: Exchange) -> ColumnValues:
    unedited = exchange.original_request
    return {
        "ended": exchange.ended.value,
        "ended_at": exchange.ended_at,
        "reason": exchange.reason,
        "rewritten": exchange.rewritten,
        "replayed": exchange.replayed,
        "reply_head": _pack_head(exchange.reply),
        "original_head": _pack_head(exchange.original),
        "request_http_version": exchange.request_http_version,
        "reply_http_version": exchange.reply_http_version,
        "held_until": exchange.held_until,
        "original_request": unedited and _pack((unedited.headers, unedited.body)),
    }


def request_from_row(row: sqlite3.Row) -> Request:
    """Returns a request without any large body."""
    headers: Headers = _unpack(row["headers"])
    return Request(row["verb"], row["url"], headers, row["body"], bool(row["truncated"]), bool(row["is_push"]))


def _whole_request(db: sqlite3.Connection, row: sqlite3.Row) -> Request:
    if row["body"]:
        return request_from_row(row)
    pieces = db.execute("SELECT data FROM large_bodies WHERE exchange = ? ORDER BY id", (row["id"],))
    return replace(request_from_row(row), body=b"".join(piece for (piece,) in pieces))


def _original_request_from_row(row: sqlite3.Row) -> Request | None:
    if row["original_request"] is None:
        return None
    headers, body = _unpack(row["original_request"])
    return replace(request_from_row(row), headers=headers, body=body)


def frame_from_row(row: sqlite3.Row) -> Frame:
    return Frame(row["at"], row["data"], FrameKind(row["form"]))


def load_request(db: sqlite3.Connection, call: int) -> Request:
    return _whole_request(db, db.execute("SELECT * FROM exchanges WHERE id = ?", (call,)).fetchone())


def load_exchange(db: sqlite3.Connection, call: int) -> Exchange:
    row = db.execute("SELECT * FROM exchanges WHERE id = ?", (call,)).fetchone()
    reply, original = (head and RecordedResponse(*_unpack(head)) for head in (row["reply_head"], row["original_head"]))
    for frame in db.execute(
        "SELECT * FROM frames WHERE exchange = ? AND form != ? ORDER BY id", (call, FrameKind.PUSHED)
    ):
        (original if frame["is_original"] else reply).frames.append(frame_from_row(frame))
    return Exchange(
        row["peer"],
        row["at"],
        _whole_request(db, row),
        reply,
        original,
        EndReason(row["ended"]),
        row["ended_at"],
        row["reason"],
        row["rewritten"],
        bool(row["replayed"]),
        request_http_version=row["request_http_version"],
        reply_http_version=row["reply_http_version"],
        kind=CallKind(row["kind"]),
        original_request=_original_request_from_row(row),
        held_until=row["held_until"],
    )
