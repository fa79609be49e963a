"""Writes a run's changes, one batch per transaction. It uses plain SQL because this is the hot path."""

import sqlite3
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict
from functools import cache

from a2atap.analysis.records import (
    Call,
    CapturedCall,
    CapturedFrame,
    Card,
    Changes,
    DecodedFrame,
    Delegation,
    Task,
    ToolCall,
    Transition,
)
from a2atap.analysis.timeline import Timeline
from a2atap.model.fingerprints import SecretFingerprint
from a2atap.model.traffic import CallKind
from a2atap.protocol.decode.replies import Event
from a2atap.store.database import transaction
from a2atap.store.exchanges import ColumnValues, outcome_columns, request_columns, save_large_body
from a2atap.store.write import captured_rows
from a2atap.util.text import encodable

type Numbered = Call | CapturedCall | Task | Delegation

# The scrubber may redact these columns further, so an update must not restore them from memory.
_WRITTEN_ONCE = ("reply_head", "original_head", "original_request", "context_id")
_LAST_IDS = "SELECT " + ", ".join(
    f"(SELECT coalesce(max(id), 0) FROM {table})" for table in ("exchanges", "tasks", "delegations", "frames")
)
_ADOPT_EVENTS = "UPDATE events SET delegation = ? WHERE task = ? AND delegation IS NULL"
_ADOPT_CALLS = (
    "UPDATE calls SET delegation = ? WHERE id IN (SELECT call FROM events WHERE task = ?) AND delegation IS NULL"
)


@cache
def _insert_sql(table: str, names: tuple[str, ...]) -> str:
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"


@cache
def _update_sql(table: str, names: tuple[str, ...], key: tuple[str, ...] = ("id",)) -> str:
    assignments = [f"{name} = coalesce({name}, ?)" if name in _WRITTEN_ONCE else f"{name} = ?" for name in names]
    return f"UPDATE {table} SET {', '.join(assignments)} WHERE {' AND '.join(f'{name} = ?' for name in key)}"


def _id(record: Numbered | None) -> int | None:
    return record.id if record else None


class Writer:
    def __init__(self, db: sqlite3.Connection, run: int) -> None:
        self._db = db
        self._run = run
        self._new_records: set[Numbered] = set()

    def write(self, changes: Changes, fingerprints: Iterable[SecretFingerprint] = ()) -> None:
        """Writes the changes in one transaction. After a failure, the same changes can be written again."""
        try:
            with transaction(self._db):
                self._write(changes, fingerprints)
        except BaseException:
            for record in self._new_records:
                record.id = None
            raise
        finally:
            self._new_records.clear()
        for delegation in changes.delegations:
            delegation.call = None  # so that a task kept in memory doesn't keep the request alive

    def load_task(self, peer: str, task_id: str) -> Task | None:
        """Loads a stored task that the tracker has dropped from memory. Returns None if the run has no such task."""
        sql = "SELECT * FROM tasks WHERE run = ? AND peer = ? AND task_id = ?"
        if (row := self._db.execute(sql, (self._run, peer, task_id)).fetchone()) is None:
            return None
        steps = self._db.execute("SELECT to_state, at FROM transitions WHERE task = ? ORDER BY id", (row["id"],))
        timeline = Timeline(stamp=row["stamp"])
        for state, at in steps:
            timeline.states.append(state)
            timeline.times.append(at)
        task = Task(peer, task_id, row["at"], row["context_id"], timeline, row["polls"], row["ended_at"], id=row["id"])
        if owner := self._db.execute("SELECT * FROM delegations WHERE id = ?", (row["delegation"],)).fetchone():
            fields = {name: owner[name] for name in ("task_id", "state", "error", "turns", "ended_at", "caller", "id")}
            task.delegation = Delegation(peer, owner["at"], owner["text"], task=task, **fields)
        return task

    def _write(self, changes: Changes, fingerprints: Iterable[SecretFingerprint]) -> None:
        # Ids are assigned under the write lock, because another recorder may share the file.
        last_call, last_task, last_delegation, last_frame = self._db.execute(_LAST_IDS).fetchone()
        self._assign_ids([*changes.calls, *changes.captured_updates], last_call)
        self._assign_ids(changes.tasks, last_task)
        self._assign_ids(changes.delegations, last_delegation)
        exchanges: list[Call | CapturedCall] = [*changes.calls, *changes.captured_updates]
        self._save("exchanges", exchanges, _fixed_exchange_columns, lambda call: outcome_columns(call.exchange))
        for call in exchanges:
            if call in self._new_records:
                save_large_body(self._db, call.id, call.exchange.request)
        self._save("calls", changes.calls, _fixed_call_columns, _changing_call_columns)
        self._save("tasks", changes.tasks, _fixed_task_columns, _changing_task_columns)
        self._save("delegations", changes.delegations, _fixed_delegation_columns, _changing_delegation_columns)
        for number, decoded in enumerate(changes.decoded_frames, last_frame + 1):
            self._insert("frames", {"id": number, **_frame_columns(decoded)})
            if decoded.event:
                self._insert("events", {"id": number, "run": self._run, **_event_columns(decoded, decoded.event)})
        self._write_captured(changes, last_frame + len(changes.decoded_frames))
        for task, owner in changes.adoptions:
            self._execute(_ADOPT_EVENTS, (owner.id, task.id))
            self._execute(_ADOPT_CALLS, (owner.id, task.id))
        for transition in changes.transitions:
            self._insert("transitions", {"run": self._run, **_transition_columns(transition)})
        for card in changes.cards:
            self._insert("cards", {"run": self._run, **_card_columns(card)})
        for call, decision in changes.policy_decisions:
            self._insert("rulings", {"run": self._run, "call": call.id, **asdict(decision)})
        for secret in fingerprints:
            self._db.execute(
                "INSERT OR IGNORE INTO traces (run, mark, fingerprint, opaque, length) VALUES (?, ?, ?, ?, ?)",
                (self._run, secret.mark, secret.fingerprint, secret.opaque, secret.length),
            )

    def _write_captured(self, changes: Changes, last_frame: int) -> None:
        for number, frame in enumerate(changes.captured_frames, last_frame + 1):
            frame.id = number
            self._insert("frames", {"id": number, **_frame_columns(frame)})
        for call in changes.captured_updates:
            records: list[ToolCall | CapturedCall] = [*call.tool_calls] or [call]
            is_new = call in self._new_records or (call.is_redirected and self._unlist(call))
            for record, (table, key, fixed, changing) in zip(records, captured_rows.rows_of(call), strict=True):
                if is_new:
                    record.number = self._insert(table, {"run": self._run, **key, **fixed, **changing})
                else:
                    self._execute(_update_sql(table, tuple(changing), tuple(key)), (*changing.values(), *key.values()))

    def _unlist(self, call: CapturedCall) -> bool:
        """Deletes the rows of what turned out to be only a redirect. Returns whether there were any."""
        table = "model_calls" if call.exchange.kind is CallKind.MODEL else "tool_calls"
        return self._execute(f"DELETE FROM {table} WHERE call = ?", (call.id,)).rowcount > 0

    def _assign_ids(self, records: Iterable[Numbered], last: int) -> None:
        for record in records:
            if record.id is None:
                record.id = last = last + 1
                self._new_records.add(record)

    def _save[R: Numbered](
        self,
        table: str,
        records: Collection[R],
        fixed: Callable[[R], ColumnValues],
        changing: Callable[[R], ColumnValues],
    ) -> None:
        """Inserts new records and updates the others. An update writes only the `changing` columns."""
        for record in records:
            columns = changing(record)
            if record in self._new_records:
                self._insert(table, {"id": record.id, "run": self._run, **fixed(record), **columns})
            else:
                self._execute(_update_sql(table, tuple(columns)), (*columns.values(), record.id))

    def _insert(self, table: str, columns: ColumnValues) -> int | None:
        """Returns the new row's id."""
        return self._execute(_insert_sql(table, tuple(columns)), tuple(columns.values())).lastrowid

    def _execute(self, sql: str, values: tuple[object, ...]) -> sqlite3.Cursor:
        try:
            return self._db.execute(sql, values)
        except UnicodeEncodeError:  # any string from JSON may hold a lone surrogate
            return self._db.execute(sql, [encodable(value) if isinstance(value, str) else value for value in values])


def _fixed_exchange_columns(call: Call | CapturedCall) -> ColumnValues:
    exchange = call.exchange
    return {"peer": exchange.peer, "at": exchange.at, "kind": exchange.kind.value, **request_columns(exchange.request)}


def _fixed_call_columns(call: Call) -> ColumnValues:
    return {
        "peer": call.exchange.peer,
        "method": call.a2a_request.method,
        "binding": call.a2a_request.dialect.binding,
        "tenant": call.a2a_request.tenant,
        "at": call.exchange.at,
    }


def _changing_call_columns(call: Call) -> ColumnValues:
    exchange = call.exchange
    return {
        "version": call.version,
        "status": exchange.reply.status if exchange.reply else None,
        "error": call.error,
        "ended": exchange.ended.value,
        "task_id": call.task_id,
        "delegation": _id(call.delegation or (call.task.delegation if call.task else None)),
        "first_event_at": call.first_event_at,
        "ended_at": exchange.ended_at,
        "rewritten": exchange.rewritten,
        "replayed": exchange.replayed,
    }


def _fixed_task_columns(task: Task) -> ColumnValues:
    return {"peer": task.peer, "task_id": task.task_id}


def _changing_task_columns(task: Task) -> ColumnValues:
    return {
        "at": task.at,
        "context_id": task.context_id,
        "state": task.timeline.state,
        "stamp": task.timeline.stamp,
        "polls": task.polls,
        "delegation": _id(task.delegation),
        "ended_at": task.ended_at,
    }


def _fixed_delegation_columns(delegation: Delegation) -> ColumnValues:
    return {
        "peer": delegation.peer,
        "call": _id(delegation.call),
        "caller": delegation.caller,
        "parent": _id(delegation.parent),
        "link": delegation.link,
        "at": delegation.at,
        "text": delegation.text,
    }


def _changing_delegation_columns(delegation: Delegation) -> ColumnValues:
    return {
        "task": _id(delegation.task),
        "task_id": delegation.task_id,
        "state": delegation.state,
        "error": delegation.error,
        "turns": delegation.turns,
        "ended_at": delegation.ended_at,
    }


def _frame_columns(decoded: DecodedFrame | CapturedFrame) -> ColumnValues:
    frame = decoded.frame
    return {
        "exchange": decoded.call.id,
        "is_original": decoded.is_original,
        "at": frame.at,
        "form": frame.form.value,
        "data": frame.data,
    }


def _event_columns(decoded: DecodedFrame, event: Event) -> ColumnValues:
    return {
        "call": decoded.call.id,
        "peer": decoded.call.exchange.peer,
        "kind": event.kind,
        "task_id": event.task_id or decoded.call.task_id,
        "state": event.state,
        "at": decoded.frame.at,
        "task": _id(decoded.task),
        "delegation": _id(decoded.delegation),
        "text": event.text,
    }


def _transition_columns(transition: Transition) -> ColumnValues:
    return {
        "task": transition.task.id,
        "call": transition.call.id,
        "peer": transition.task.peer,
        "task_id": transition.task.task_id,
        "from_state": transition.before,
        "to_state": transition.after,
        "via": transition.via,
        "at": transition.at,
    }


def _card_columns(card: Card) -> ColumnValues:
    exchange = card.call.exchange
    return {
        "call": card.call.id,
        "peer": exchange.peer,
        "name": card.name,
        "signature": card.signature,
        "at": exchange.at,
    }
