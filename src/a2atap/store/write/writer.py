"""Writes one run's changes, a batch to a transaction. Plain SQL: this is the hot path."""

import sqlite3
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict
from functools import cache

from a2atap.analysis.records import Call, Card, Changes, DecodedFrame, Delegation, Task, Transition
from a2atap.analysis.timeline import Timeline
from a2atap.model.fingerprints import SecretFingerprint
from a2atap.protocol.decode.replies import Event
from a2atap.store.database import transaction
from a2atap.store.exchanges import outcome_columns, request_columns
from a2atap.util.text import encodable

type Columns = dict[str, object]
type Numbered = Call | Task | Delegation

# Once stored, these may be redacted further there, and must not be put back from memory.
_WRITTEN_ONCE = ("reply_head", "original_head", "context_id")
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
def _update_sql(table: str, names: tuple[str, ...]) -> str:
    settings = [f"{name} = coalesce({name}, ?)" if name in _WRITTEN_ONCE else f"{name} = ?" for name in names]
    return f"UPDATE {table} SET {', '.join(settings)} WHERE id = ?"


def _id(record: Numbered | None) -> int | None:
    return record.id if record else None


class Writer:
    def __init__(self, db: sqlite3.Connection, run: int) -> None:
        self._db = db
        self._run = run
        self._fresh: set[Numbered] = set()

    def write(self, changes: Changes, traces: Iterable[SecretFingerprint] = ()) -> None:
        """All or nothing. After a failure, the same changes can be written again."""
        try:
            with transaction(self._db):
                self._write(changes, traces)
        except BaseException:
            for record in self._fresh:
                record.id = None
            raise
        finally:
            self._fresh.clear()
        for delegation in changes.delegations:
            delegation.call = None  # a task that stays in memory must not keep a request there

    def recall(self, peer: str, task_id: str) -> Task | None:
        found = "SELECT * FROM tasks WHERE run = ? AND peer = ? AND task_id = ?"
        if (row := self._db.execute(found, (self._run, peer, task_id)).fetchone()) is None:
            return None
        steps = self._db.execute("SELECT to_state, at FROM transitions WHERE task = ? ORDER BY id", (row["id"],))
        timeline = Timeline(stamp=row["stamp"])
        for state, at in steps:
            timeline.states.append(state)
            timeline.times.append(at)
        task = Task(peer, task_id, row["at"], row["context_id"], timeline, row["polls"], row["ended_at"], id=row["id"])
        if owner := self._db.execute("SELECT * FROM delegations WHERE id = ?", (row["delegation"],)).fetchone():
            kept = {name: owner[name] for name in ("task_id", "state", "error", "turns", "ended_at", "caller", "id")}
            task.delegation = Delegation(peer, owner["at"], owner["text"], task=task, **kept)
        return task

    def _write(self, changes: Changes, traces: Iterable[SecretFingerprint]) -> None:
        # Numbers are given under the write lock, because another recorder may share the file.
        last_call, last_task, last_delegation, last_frame = self._db.execute(_LAST_IDS).fetchone()
        self._number(changes.calls, last_call)
        self._number(changes.tasks, last_task)
        self._number(changes.delegations, last_delegation)
        self._save("exchanges", changes.calls, _exchange_at_first, lambda call: outcome_columns(call.exchange))
        self._save("calls", changes.calls, _call_at_first, _call_by_now)
        self._save("tasks", changes.tasks, _task_at_first, _task_by_now)
        self._save("delegations", changes.delegations, _delegation_at_first, _delegation_by_now)
        for number, decoded_frame in enumerate(changes.decoded_frames, last_frame + 1):
            self._insert("frames", {"id": number, **_frame(decoded_frame)})
            if decoded_frame.event:
                self._insert("events", {"id": number, "run": self._run, **_event(decoded_frame, decoded_frame.event)})
        for task, owner in changes.adoptions:
            self._execute(_ADOPT_EVENTS, (owner.id, task.id))
            self._execute(_ADOPT_CALLS, (owner.id, task.id))
        for transition in changes.transitions:
            self._insert("transitions", {"run": self._run, **_transition(transition)})
        for card in changes.cards:
            self._insert("cards", {"run": self._run, **_card(card)})
        for call, policy_decision in changes.policy_decisions:
            self._insert("rulings", {"run": self._run, "call": call.id, **asdict(policy_decision)})
        for trace in traces:
            self._db.execute(
                "INSERT OR IGNORE INTO traces (run, mark, fingerprint, opaque, length) VALUES (?, ?, ?, ?, ?)",
                (self._run, trace.mark, trace.fingerprint, trace.opaque, trace.length),
            )

    def _number(self, records: Iterable[Numbered], last: int) -> None:
        for record in records:
            if record.id is None:
                record.id = last = last + 1
                self._fresh.add(record)

    def _save[R: Numbered](
        self, table: str, records: Collection[R], at_first: Callable[[R], Columns], by_now: Callable[[R], Columns]
    ) -> None:
        for record in records:
            columns = by_now(record)
            if record in self._fresh:
                self._insert(table, {"id": record.id, "run": self._run, **at_first(record), **columns})
            else:
                self._execute(_update_sql(table, tuple(columns)), (*columns.values(), record.id))

    def _insert(self, table: str, columns: Columns) -> None:
        self._execute(_insert_sql(table, tuple(columns)), tuple(columns.values()))

    def _execute(self, sql: str, values: tuple[object, ...]) -> None:
        try:
            self._db.execute(sql, values)
        except UnicodeEncodeError:  # any string from JSON may hold a lone surrogate
            self._db.execute(sql, [encodable(value) if isinstance(value, str) else value for value in values])


def _exchange_at_first(call: Call) -> Columns:
    return {"peer": call.exchange.peer, "at": call.exchange.at, **request_columns(call.exchange.request)}


def _call_at_first(call: Call) -> Columns:
    return {
        "peer": call.exchange.peer,
        "method": call.a2a_request.method,
        "binding": call.a2a_request.dialect.binding,
        "tenant": call.a2a_request.tenant,
        "at": call.exchange.at,
    }


def _call_by_now(call: Call) -> Columns:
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


def _task_at_first(task: Task) -> Columns:
    return {"peer": task.peer, "task_id": task.task_id}


def _task_by_now(task: Task) -> Columns:
    return {
        "at": task.at,
        "context_id": task.context_id,
        "state": task.timeline.state,
        "stamp": task.timeline.stamp,
        "polls": task.polls,
        "delegation": _id(task.delegation),
        "ended_at": task.ended_at,
    }


def _delegation_at_first(delegation: Delegation) -> Columns:
    return {
        "peer": delegation.peer,
        "call": _id(delegation.call),
        "caller": delegation.caller,
        "parent": _id(delegation.parent),
        "link": delegation.link,
        "at": delegation.at,
        "text": delegation.text,
    }


def _delegation_by_now(delegation: Delegation) -> Columns:
    return {
        "task": _id(delegation.task),
        "task_id": delegation.task_id,
        "state": delegation.state,
        "error": delegation.error,
        "turns": delegation.turns,
        "ended_at": delegation.ended_at,
    }


def _frame(decoded_frame: DecodedFrame) -> Columns:
    frame = decoded_frame.frame
    return {
        "exchange": decoded_frame.call.id,
        "is_original": decoded_frame.is_original,
        "at": frame.at,
        "form": frame.form.value,
        "data": frame.data,
    }


def _event(decoded_frame: DecodedFrame, event: Event) -> Columns:
    return {
        "call": decoded_frame.call.id,
        "peer": decoded_frame.call.exchange.peer,
        "kind": event.kind,
        "task_id": event.task_id or decoded_frame.call.task_id,
        "state": event.state,
        "at": decoded_frame.frame.at,
        "task": _id(decoded_frame.task),
        "delegation": _id(decoded_frame.delegation),
        "text": event.text,
    }


def _transition(transition: Transition) -> Columns:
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


def _card(card: Card) -> Columns:
    exchange = card.call.exchange
    return {
        "call": card.call.id,
        "peer": exchange.peer,
        "name": card.name,
        "signature": card.signature,
        "at": exchange.at,
    }
