"""The fields that have no column. They are decoded from the stored bytes when a row is asked for them."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial

from a2atap.analysis import timing
from a2atap.analysis.task_result import TaskResult
from a2atap.analysis.timeline import read_stamp
from a2atap.analysis.timing import Observation
from a2atap.model.tokens import Tokens
from a2atap.model.traffic import EndReason, Exchange, Frame, FrameKind, Request, by_name
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event, decode_event, sent_result
from a2atap.protocol.decode.requests import A2ARequest, decode_request
from a2atap.query.eval.search import request_texts
from a2atap.query.rows import Content
from a2atap.store.exchanges import frame_from_row, load_exchange, load_request
from a2atap.store.read.busy_peers import BusyPeers
from a2atap.store.read.token_counts import TokenCounter
from a2atap.util.values import Json, string_at

_EVENT_FRAMES = """
    SELECT frames.id, frames.at, frames.form, frames.data, events.call, calls.status, calls.at AS call_began
    FROM events JOIN frames USING (id) JOIN calls ON calls.id = events.call
    WHERE {} ORDER BY events.id
"""
_OBSERVATIONS = """
    SELECT events.id, events.at, state, calls.at, method FROM events JOIN calls ON calls.id = events.call
    WHERE task = ? AND events.delegation = ? AND state IS NOT NULL ORDER BY events.id
"""
# Nearly all events are ruled out by the search for "oken". A pushed event is in its request, and its frame is empty.
_MAY_DECLARE_USAGE = """
    events.delegation = ? AND (events.task = ? OR events.id IN (SELECT id FROM frames WHERE exchange = ?))
    AND (instr(data, CAST('oken' AS BLOB)) OR length(data) = 0)
"""
_ANCESTORS = """
    WITH RECURSIVE line(id) AS (SELECT ? UNION SELECT parent FROM delegations JOIN line USING (id) WHERE parent)
    SELECT id, parent, caller, at FROM line JOIN delegations USING (id)
"""
_EARLIER_TEXTS = """
    SELECT text FROM frames JOIN events USING (id)
    WHERE exchange = ? AND frames.id < ? AND kind = ? AND text IS NOT NULL ORDER BY frames.id DESC LIMIT 2000
"""
_IS_CHANGED = "SELECT rewritten IS NOT NULL OR original_request IS NOT NULL FROM exchanges WHERE id = ?"

type DecodedEvent = tuple[Event, Frame, sqlite3.Row]


def _text(data: bytes) -> str:
    return data.decode("utf-8", "replace")


def of_delegation(columns: Mapping[str, Json]) -> tuple[str, *tuple[Json, ...]]:
    """Returns the condition that selects a delegation's events, followed by its values."""
    where = "events.delegation = ? AND (events.task = ? OR events.id IN (SELECT id FROM frames WHERE exchange = ?))"
    return where, columns["_id"], columns["_task"], columns["_call"]


def unknown_agent(peer: str | None) -> Content:
    return Content(None, gap=f"its agent is unknown, since the run has no card of {peer}")


class Decoder:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.exchange: Callable[[int], Exchange] = partial(load_exchange, db)
        # Every event of a stream needs the same request, and they are read one after another.
        self.request = lru_cache(maxsize=4)(self._request)
        self.busy_peers = lru_cache(maxsize=16)(partial(BusyPeers, db))
        self.token_counter = TokenCounter(db, self._usage_subjects)

    def _usage_subjects(self, delegation: sqlite3.Row) -> Iterator[Json]:
        found = self.events(_MAY_DECLARE_USAGE, delegation["id"], delegation["task"], delegation["call"])
        return (event.subject for event, _, _ in found)

    def _load_request(self, call: int) -> Request:
        return load_request(self.db, call)

    def _request(self, call: int) -> tuple[Request, A2ARequest]:
        request = self._load_request(call)
        (tenant,) = self.db.execute("SELECT tenant FROM calls WHERE id = ?", (call,)).fetchone()
        return request, decode_request(request, (tenant,))

    def is_changed(self, call: int) -> bool:
        return bool(self.db.execute(_IS_CHANGED, (call,)).fetchone()[0])

    def unfinished(self, call: int, after: int | None = None) -> list[str]:
        """Returns the partial event at the end of a stream, if any. With `after`, only if it follows that event."""
        last = self.db.execute("SELECT * FROM frames WHERE exchange = ? ORDER BY id DESC LIMIT 2", (call,)).fetchall()
        if last and last[0]["form"] == FrameKind.UNFINISHED and after in (None, last[-1]["id"]):
            return [_text(last[0]["data"])]
        return []

    def events(self, where: str, *values: object) -> Iterator[DecodedEvent]:
        for row in self.db.execute(_EVENT_FRAMES.format(where), values):
            event, frame = self._decode(row)
            if event:
                yield event, frame, row

    def events_of(self, call: int) -> Iterator[DecodedEvent]:
        return self.events("events.id IN (SELECT id FROM frames WHERE exchange = ?)", call)

    def event(self, number: int) -> DecodedEvent:
        return next(self.events("events.id = ?", number))

    def _decode(self, row: sqlite3.Row) -> tuple[Event | None, Frame]:
        frame = frame_from_row(row)
        return decode_event(self.request(row["call"])[1], row["status"], frame), frame


class LazyFields:
    """Loads the fields of one row. Each public property is a field."""

    def __init__(self, decoder: Decoder, columns: Mapping[str, Json]) -> None:
        self._decoder = decoder
        self._columns = columns

    def load(self, field: str) -> Content:
        content: Content = getattr(self, field)
        return content

    @property
    def _call(self) -> int:
        return int(self._columns.get("_call", self._columns["_id"]))

    @cached_property
    def _exchange(self) -> Exchange:
        return self._decoder.exchange(self._call)

    def _from_request(self, value: Json) -> Content:
        request, a2a_request = self._decoder.request(self._call)
        if a2a_request.problem:
            return Content(value, (_text(request.body),), f"the request of c{self._call} is unreadable")
        return Content(value)

    @property
    def request(self) -> Content:
        return self._from_request(self._decoder.request(self._call)[1].params)

    @property
    def text(self) -> Content:
        return self._from_request(self._decoder.request(self._call)[1].text)

    @property
    def error(self) -> Content:
        """`error` and `state` are columns. They are loaded here only if the reply is unreadable."""
        return Content(None, gap="its reply is unreadable")

    @property
    def state(self) -> Content:
        return replace(self.error, value=self._columns["_state"])

    @property
    def agent(self) -> Content:
        """Loaded only for a peer with no card in the run."""
        return unknown_agent(self._columns["peer"])

    @property
    def _busy_peers(self) -> tuple[str, ...]:
        return self._decoder.busy_peers(self._columns["run"]).at(self._columns["_delegated_at"])

    @property
    def caller(self) -> Content:
        """Loaded only where the recorder could not tell who made the call."""
        if not (busy := self._busy_peers):
            return Content(None)
        gap = f"its caller is unknown, and could be the client or {' or '.join(busy)}. A traceparent header would tell"
        return Content(None, gap=gap, alternatives=busy)

    @property
    def parent(self) -> Content:
        """Loaded only for a row that is not linked, and that a peer may have made."""
        peer = self._possible_parent(self._columns.get("caller"), self._columns["_delegated_at"])
        return Content(None, gap=peer and f"its parent is unknown, and could be a delegation to {peer}")

    def _possible_parent(self, caller: str | None, at: float) -> str | None:
        """Returns a peer whose delegation may have caused a call that is not linked."""
        busy = self._decoder.busy_peers(self._columns["run"]).at(at)
        return next((peer for peer in busy if caller in (peer, None)), None)


class CallFields(LazyFields):
    @property
    def url(self) -> Content:
        return Content(self._decoder.request(self._call)[0].url)

    @property
    def headers(self) -> Content:
        return Content(by_name(self._decoder.request(self._call)[0].headers))

    @property
    def sent(self) -> Content:
        request, a2a_request = self._decoder.request(self._call)
        also = (*request_texts(request, a2a_request.params), a2a_request.params)
        return Content(f"{request.verb} {request.url}", also, self._from_request(None).gap)

    @property
    def response_headers(self) -> Content:
        reply = self._exchange.reply
        return Content(by_name(reply.headers) if reply else None)

    @cached_property
    def response(self) -> Content:
        reply, (_, a2a_request) = self._exchange.reply, self._decoder.request(self._call)
        if reply is None:
            return Content(None)
        results, also = [], []
        broke_off = not reply.frames and self._exchange.ended is EndReason.PEER_CLOSED
        gap = f"the reply to c{self._call} broke off" if broke_off else None
        for frame in reply.frames:
            event = decode_event(a2a_request, reply.status, frame)
            if event and event.kind == "error":
                also.append(event.body)
            elif event and not event.problem:
                results.append(event.body)
            else:
                also.append(_text(frame.data))
                if frame.form is FrameKind.UNFINISHED or (event and event.kind == "undecodable"):
                    gap = f"the reply to c{self._call} is not all readable"
        is_stream = a2a_request.method in op.STREAMS or any(frame.form is FrameKind.SSE for frame in reply.frames)
        return Content(results if is_stream else next(iter(results), None), tuple(also), gap)


class EventFields(LazyFields):
    @cached_property
    def body(self) -> Content:
        event, frame, _ = self._decoder.event(self._columns["_id"])
        if not event.problem:
            return Content(event.body, tuple(self._decoder.unfinished(self._call, after=self._columns["_id"])))
        gap = f"e{self._columns['_id']} is unreadable" if event.kind == "undecodable" else None
        data = self._decoder.request(self._call)[0].body if frame.form is FrameKind.PUSHED else frame.data
        return Content(event.body, (_text(data),), gap)

    @property
    def text(self) -> Content:
        """Loaded only for an event that is unreadable."""
        return replace(self.body, value=None)

    @property
    def preceding_text(self) -> Content:
        earlier = self._decoder.db.execute(_EARLIER_TEXTS, (self._call, self._columns["_id"], self._columns["kind"]))
        return Content("".join(reversed([text for (text,) in earlier])))


class CardFields(LazyFields):
    @cached_property
    def body(self) -> Content:
        reply = self._exchange.original or self._exchange.reply
        a2a_request = self._decoder.request(self._call)[1]
        return Content(sent_result(a2a_request, reply.frames[0]) if reply and reply.frames else None)


class _ResultFields(LazyFields):
    def _assemble(self, where: str, *values: object) -> tuple[TaskResult, Content]:
        """Returns the result that the selected events add up to, and a Content for what could not be decoded."""
        result, undecoded, gap = TaskResult(), [], None
        streams = set()
        for event, frame, row in self._decoder.events(where, *values):
            if frame.form is FrameKind.SSE:
                streams.add(row["call"])
            if event.kind == "undecodable":
                undecoded.append(_text(frame.data))
                gap = f"the reply to c{row['call']} is not all readable"
            else:
                result.add(event, frame.at, row["call"], row["call_began"])
        for call in streams:
            if rest := self._decoder.unfinished(call):
                undecoded += rest
                gap = f"the reply to c{call} ends in the middle of an event"
        return result, Content(None, tuple(undecoded), gap)


class DelegationFields(_ResultFields):
    @cached_property
    def reply(self) -> Content:
        result, undecoded = self._assemble(*of_delegation(self._columns))
        return Content(result.reply, undecoded.also, undecoded.gap)

    @property
    def depth(self) -> Content:
        line = self._decoder.db.execute(_ANCESTORS, (self._columns["_id"],)).fetchall()
        top = next((each for each in line if each["parent"] is None), line[0])
        if peer := self._possible_parent(top["caller"], top["at"]):
            return Content(None, gap=f"the parent of d{top['id']} is unknown, and could be a delegation to {peer}")
        return Content(len(line) - 1)

    @cached_property
    def _tokens(self) -> Tokens:
        return self._decoder.token_counter.of_delegation(self._columns["_id"]).tokens

    @property
    def input_tokens(self) -> Content:
        return Content(self._tokens.input_tokens)

    @property
    def output_tokens(self) -> Content:
        return Content(self._tokens.output_tokens)

    @cached_property
    def stretches(self) -> Content:
        db, columns = self._decoder.db, self._columns
        seen = db.execute(_OBSERVATIONS, (columns["_task"], columns["_id"])).fetchall()
        observations = [
            Observation(
                at, state, began, method == op.GET_TASK, method in op.SENDS, partial(self._peer_timestamp, event)
            )
            for event, at, state, began, method in seen
        ]
        (first_call_ended,) = db.execute("SELECT ended_at FROM calls WHERE id = ?", (self._call,)).fetchone()
        last_seen = max(columns["at"], first_call_ended or 0, *(each.at for each in observations[-1:]))
        ended = last_seen if columns["_ended_at"] is None else columns["_ended_at"]
        children = db.execute(
            "SELECT at, coalesce(ended_at, ?) FROM delegations WHERE parent = ?", (ended, columns["_id"])
        )
        return Content(timing.split((columns["at"], ended), timing.lags(observations), [(*each,) for each in children]))

    def _peer_timestamp(self, event: int) -> float | None:
        decoded, _, _ = self._decoder.event(event)
        return read_stamp(string_at(decoded.subject, "status", "timestamp"))

    def _time_spent(self, cause: str) -> Content:
        if self._columns["duration"] is None:
            return Content(None)
        return Content(round(sum((end - start for start, end, why in self.stretches.value if why == cause), 0.0), 6))

    @property
    def peer_time(self) -> Content:
        return self._time_spent(timing.PEER)

    @property
    def waiting_time(self) -> Content:
        return self._time_spent(timing.WAITING)

    @property
    def lag(self) -> Content:
        return self._time_spent(timing.LAG)


class TaskFields(_ResultFields):
    @cached_property
    def _assembled(self) -> tuple[TaskResult, Content]:
        return self._assemble("events.task = ?", self._columns["_id"])

    def _part(self, name: str) -> Content:
        result, undecoded = self._assembled
        return Content(getattr(result, name), undecoded.also, undecoded.gap)

    @property
    def text(self) -> Content:
        return self._part("text")

    @property
    def artifacts(self) -> Content:
        return self._part("artifacts")

    @property
    def body(self) -> Content:
        return self._part("task")
