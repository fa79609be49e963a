"""Redacts a newly learnt secret from the calls that were stored before it was known."""

import sqlite3
import time
from collections.abc import Iterator

from a2atap.analysis.records import Call, CapturedCall
from a2atap.model.traffic import CallKind, Exchange, Frame, FrameKind
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import decode_event, pushed_event
from a2atap.protocol.decode.requests import decode_request
from a2atap.redaction.late.samples import Sample, SampleSearch, has_broken_off, sample_of
from a2atap.redaction.redactor import Redactor
from a2atap.store.database import transaction
from a2atap.store.exchanges import load_exchange, outcome_columns, request_columns, save_large_body
from a2atap.util.text import encodable

LOOK_BACK_CALLS = 2000
"""How many recent calls of each source to search. With no limit, a new token for each call would be very costly."""

_FRAMES = "SELECT id FROM frames WHERE exchange = ?"
_RECENT = "SELECT {} FROM {} WHERE run = ? ORDER BY id DESC LIMIT ?"
_NEXT_OF_TASK = """
    SELECT later.id FROM calls JOIN calls AS later USING (run, peer, task_id)
    WHERE calls.id = ? AND later.id > calls.id AND later.method = ? ORDER BY later.id LIMIT 1
"""
_CAPTURED_TEXTS = {"model_calls": ("model", "error"), "tool_calls": ("tool", "error"), "http_calls": ("error",)}
_SLICE_SECONDS = 0.005
_PAUSE_FACTOR = 9
_SECONDS_BETWEEN_PASSES = 0.25
_MAX_KEPT_WORDS = 1000
"""The samples of the recent calls are kept in memory. A longer sample is made again in each pass."""


class Scrubber:
    """Goes over the recent calls in passes. Each pass is for all that was learnt since the one before it began."""

    def __init__(self, db: sqlite3.Connection, run: int, redactor: Redactor) -> None:
        self._db = db
        self._run = run
        self._redactor = redactor
        self._news = redactor.secret_registry.news
        self._news_taken = 0
        self._search = SampleSearch(())
        self._queue: list[int] = []
        self._samples: dict[int, Sample] = {}
        self._were_open: set[int] = set()
        self._begun: list[tuple[Call | CapturedCall, int]] = []
        self._news_known: dict[int | None, int] = {}
        """For each call that began since the last pass, how much of the news it was redacted with."""
        self._log_holds_secrets = False
        self._paused_until = self._next_pass = 0.0

    def note_begun(self, call: Call | CapturedCall) -> None:
        """Takes the call whose request was redacted last. It needs no scrub for the secrets that were known then."""
        known = self._redactor.news_in_last_request
        if known > self._news_taken and not call.exchange.original_request:  # an original is redacted earlier
            self._begun.append((call, known))

    def note_saved(self) -> None:
        """Keeps only the numbers that a commit has given the new calls, so that their bodies can be freed."""
        for call, known in self._begun:
            self._news_known[call.id] = known
        self._begun.clear()

    def step(self) -> None:
        """Scrubs for a few milliseconds. Pauses between steps keep this to about a tenth of the thread's time."""
        if not (self._queue or self._has_news or self._log_holds_secrets):
            return
        began = time.monotonic()
        if began >= self._paused_until:
            if self._has_news and not self._queue and began >= self._next_pass:
                self._begin_pass()
                self._next_pass = began + _SECONDS_BETWEEN_PASSES
            self._work(began + _SLICE_SECONDS)
            now = time.monotonic()
            self._paused_until = now + (now - began) * _PAUSE_FACTOR

    def finish(self) -> bool:
        """Scrubs all that is left. Returns False if a reader keeps the old bytes from being overwritten."""
        self._work(float("inf"))
        while self._has_news:
            self._begin_pass()
            self._work(float("inf"))
        return not self._log_holds_secrets

    @property
    def _has_news(self) -> bool:
        return self._news.count > self._news_taken

    def _begin_pass(self) -> None:
        selects = [_RECENT.format("id", "calls"), *(_RECENT.format("call", table) for table in _CAPTURED_TEXTS)]
        recent = {row[0] for sql in selects for row in self._db.execute(sql, (self._run, LOOK_BACK_CALLS))}
        up_to_date = {call for call, known in self._news_known.items() if known == self._news.count}
        self._queue, self._news_known = sorted(recent - up_to_date), {}
        self._search, self._news_taken = SampleSearch(self._news.since(self._news_taken)), self._news.count
        self._were_open &= recent
        for call in self._samples.keys() - recent:
            del self._samples[call]

    def _work(self, until: float) -> None:
        while self._queue and time.monotonic() < until:
            sample = self._samples.get(call := self._queue[-1])
            if sample is None or self._search.may_be_in(sample):
                self._examine(call)
            self._queue.pop()
        if self._log_holds_secrets and not self._queue:
            # The old pages stay in the write-ahead log until it is truncated, which a reader can delay.
            self._log_holds_secrets = bool(self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])

    def _examine(self, call: int) -> None:
        """Scrubs a call, unless a new sample of it rules out the news."""
        stored, sample = load_exchange(self._db, call), None
        # A call that was open in an earlier pass may have had the rest of that pass's secret since.
        if stored.ended_at is not None and call not in self._were_open:
            sample = sample_of(stored, self._redactor.bodies)
        if sample is not None and not self._search.may_be_in(sample):
            if len(sample) <= _MAX_KEPT_WORDS:
                self._samples[call] = sample
            return
        self._samples.pop(call, None)
        self._scrub(call, stored)
        if stored.ended_at is None:
            self._were_open.add(call)
        else:
            self._were_open.discard(call)
        if has_broken_off(stored):  # only now does the redactor know how the subscription that resumed it may begin
            for (resumed,) in self._db.execute(_NEXT_OF_TASK, (call, op.SUBSCRIBE)).fetchall():
                self._samples.pop(resumed, None)
                self._scrub(resumed, load_exchange(self._db, resumed))

    def _scrub(self, call: int, stored: Exchange) -> None:
        clean = self._redactor.exchange(stored)
        # A tool call's error may come from another exchange, so these can change when the exchange doesn't.
        texts = [] if stored.kind is CallKind.A2A else list(self._redacted_columns(call))
        if clean == stored and not texts:
            return
        columns = request_columns(clean.request) | outcome_columns(clean)
        with transaction(self._db):
            assignments = ", ".join(f"{name} = ?" for name in columns)
            self._db.execute(f"UPDATE exchanges SET {assignments} WHERE id = ?", (*columns.values(), call))
            self._db.execute("DELETE FROM large_bodies WHERE exchange = ?", (call,))
            save_large_body(self._db, call, clean.request)
            numbers = self._db.execute(f"{_FRAMES} AND form != {FrameKind.PUSHED:d} ORDER BY is_original, id", (call,))
            pairs = zip(numbers.fetchall(), _frames(stored), _frames(clean), strict=True)
            changed = {number: new for (number,), old, new in pairs if new != old}
            for number, frame in changed.items():
                self._db.execute("UPDATE frames SET data = ? WHERE id = ?", (frame.data, number))
            for table, column, text, number in texts:
                self._set(table, column, text, "id = ?", number)
            if stored.kind is CallKind.A2A:
                self._update_a2a_rows(call, clean, changed)
        self._log_holds_secrets = True

    def _redacted_columns(self, call: int) -> Iterator[tuple[str, str, str, int]]:
        """Yields the table, column, new text and row id for each derived text of a captured call that has a secret."""
        for table, columns in _CAPTURED_TEXTS.items():
            for row in self._db.execute(f"SELECT * FROM {table} WHERE call = ?", (call,)).fetchall():
                for column in columns:
                    if row[column] and (text := self._redactor.text(row[column])) != row[column]:
                        yield table, column, text, row["id"]

    def _update_a2a_rows(self, call: int, clean: Exchange, changed: dict[int, Frame]) -> None:
        a2a_request = decode_request(clean.request)
        self._set("delegations", "text", a2a_request.text, "call = ?", call)
        for number, reason in self._db.execute("SELECT id, reason FROM rulings WHERE call = ?", (call,)).fetchall():
            self._set("rulings", "reason", self._redactor.text(reason), "id = ?", number)
        if clean.request.is_push:
            self._set("events", "text", pushed_event(a2a_request).text, f"id IN ({_FRAMES})", call)
        for number, frame in changed.items():
            if clean.reply and (event := decode_event(a2a_request, clean.reply.status, frame)):
                self._set("events", "text", event.text, "id = ?", number)
                if event.task_id:
                    self._rename_task(number, encodable(event.task_id))
                if event.context_id:
                    of_event = "id = (SELECT task FROM events WHERE id = ?)"
                    self._set("tasks", "context_id", event.context_id, of_event, number)

    def _rename_task(self, event: int, task_id: str) -> None:
        (old,) = self._db.execute("SELECT task_id FROM events WHERE id = ?", (event,)).fetchone()
        if old == task_id:
            return
        for table in ("calls", "events", "tasks", "transitions", "delegations"):
            self._db.execute(f"UPDATE {table} SET task_id = ? WHERE run = ? AND task_id = ?", (task_id, self._run, old))

    def _set(self, table: str, column: str, text: str | None, where: str, number: int) -> None:
        self._db.execute(f"UPDATE {table} SET {column} = ? WHERE {where}", (text and encodable(text), number))


def _frames(exchange: Exchange) -> list[Frame]:
    return [frame for reply in (exchange.reply, exchange.original) if reply for frame in reply.frames]
