"""Reads the rows of a recording from one snapshot, and answers questions about them."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from copy import copy as shallow_copy
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from sqlalchemy import ColumnElement, Select, func, literal, select

from a2atap.model.findings import Finding
from a2atap.model.fingerprints import SecretFingerprint
from a2atap.model.runs import Run
from a2atap.model.tokens import TokenTotals
from a2atap.model.traffic import CallKind, EndReason, Exchange
from a2atap.protocol.cards.signatures import Key
from a2atap.protocol.decode.replies import Event
from a2atap.query.eval.conditions import Condition
from a2atap.query.eval.redacted import Redactions
from a2atap.query.eval.truth import TriState, Unknown
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, CARDS, DELEGATIONS, EVENTS, FINDINGS, TRANSITIONS, Source
from a2atap.store.read import captured_fields, lazy_fields
from a2atap.store.read.busy_peers import BusyPeers
from a2atap.store.read.columns import Columns, agent_column, columns_of, uncertainty_column
from a2atap.store.read.findings import as_row, findings_of, in_order
from a2atap.store.read.lazy_fields import Decoder, LazyFields
from a2atap.store.read.outcome_groups import OutcomeGroup, outcome_groups
from a2atap.store.read.peer_facts import PeerFacts, facts_of_peer
from a2atap.store.read.pushdown import Pushdown
from a2atap.store.read.snapshot import RunChoice, Snapshot
from a2atap.store.read.tables import TABLES

if TYPE_CHECKING:
    from a2atap.lint.manifest_files import ManifestFiles

_LAZY_FIELDS: dict[str, type[LazyFields]] = {
    "calls": lazy_fields.CallFields,
    "events": lazy_fields.EventFields,
    "delegations": lazy_fields.DelegationFields,
    "tasks": lazy_fields.TaskFields,
    "transitions": LazyFields,
    "cards": lazy_fields.CardFields,
    "model_calls": captured_fields.ModelCallFields,
    "tool_calls": captured_fields.ToolCallFields,
    "http_calls": captured_fields.HttpCallFields,
}
_OPEN_VOCABULARIES = {
    "peer": (CALLS, "peer"),
    "agent": (CARDS, "name"),
    "method": (CALLS, "method"),
    "error": (CALLS, "error"),
    "state": (TRANSITIONS, "to"),
}
_ALWAYS_READ = ("_id", "_call", "run", "at", "_ended_at", "ended", "_ended", "_delegated_at")
_AGENTS = "SELECT peer, name, max(id) FROM cards WHERE run = ? AND name IS NOT NULL GROUP BY peer"
_LAST_EVENT = "SELECT max(events.at) FROM frames JOIN events USING (id) WHERE exchange = ?"
_EVENT_OUTLINES = """
    SELECT 'e' || id, events.at, kind, state, substr(text, 1, 800) FROM frames JOIN events USING (id)
    WHERE exchange = ? ORDER BY id
"""
_LAST_CHANGE = """
    SELECT max(at) FROM (SELECT min(at) AS at FROM events WHERE task = ? AND delegation = ? GROUP BY state, text)
"""


class EventOutline(NamedTuple):
    id: str
    at: float
    kind: str
    state: str | None
    text: str | None
    """The start of its text."""


class Recording(Snapshot):
    """One run of a recording, or all of them, opened for reading."""

    def __init__(self, db: sqlite3.Connection, name: str, run: RunChoice, path: Path | None = None) -> None:
        self._decoder = Decoder(db)
        self._pushdown = Pushdown(db)
        super().__init__(db, name, run, path)

    def refresh(self) -> bool:
        has_changed = super().refresh()
        vars(self).pop("_findings", None)
        if has_changed:
            self._decoder.busy_peers.cache_clear()
        return has_changed

    def of_run(self, run: Run) -> Self:
        """Returns a view of one of the runs in the same snapshot. It needs no closing."""
        view = shallow_copy(self)
        view.runs = [run]
        vars(view).pop("_findings", None)
        return view

    def rows(self, source: Source, **equal: object) -> Iterator[Row]:
        """Returns a source's rows, oldest first. `equal` keeps those whose plain fields have the given values."""
        if source is FINDINGS:
            return (row for row in self._findings if all(row[field] == value for field, value in equal.items()))
        columns = self._columns(source)
        return self._rows(source, columns, *(columns[field] == value for field, value in equal.items()))

    def numbers(
        self, source: Source, *, after: int = 0, limit: int | None = None
    ) -> list[tuple[int, int | None, float]]:
        """Returns each row's number, its parent's number and its start, for a reader that loads few rows at a time."""
        parent = "parent" if source in (DELEGATIONS, *CAPTURED_SOURCES) else "NULL"
        cursor = self._db.cursor()
        cursor.row_factory = None
        wanted = f"SELECT id, {parent}, at FROM {source.name} WHERE id > ? AND run + 0 = ? ORDER BY id LIMIT ?"
        return cursor.execute(wanted, (after, self.runs[0].number, limit or -1)).fetchall()

    def numbered(self, source: Source, numbers: Sequence[int]) -> list[Row]:
        if not numbers:
            return []
        columns = self._columns(source)
        found = {row.number: row for row in self._rows(source, columns, columns["_id"].in_(numbers))}
        return [found[number] for number in numbers if number in found]

    def picked(
        self, source: Source, only: Collection[str] = (), *, after: int = 0, limit: int | None = None, **wanted: object
    ) -> list[Row]:
        """Returns the rows after a number whose columns have the `wanted` values. A set stands for any of its values.

        With `only`, a row has just those fields besides its number and its times, which is several times quicker.
        """
        columns = self._columns(source)
        conditions = [
            columns[name].in_(value) if isinstance(value, set) else columns[name] == value
            for name, value in wanted.items()
        ]
        if after:
            conditions.append(columns["_id"] > after)
        if only:
            names = (*_ALWAYS_READ, *only, *map(uncertainty_column, only))
            columns = {name: columns[name] for name in names if name in columns}
        return list(self._rows(source, columns, *conditions, limit=limit))

    def last_number(self, source: Source) -> int:
        """Returns the highest number that a row of any run has."""
        return int(self._db.execute(f"SELECT coalesce(max(id), 0) FROM {source.name}").fetchone()[0])

    def have_unknown_callers(self, rows: Sequence[Row]) -> list[bool]:
        """Returns whether a peer may have made each row unseen. It reads only the period that the rows cover."""
        moments = [(row["run"], row.columns["_delegated_at"]) if "_caller" in row.columns else None for row in rows]
        busy = {}
        for run, same_run in groupby(sorted(filter(None, moments)), itemgetter(0)):
            times = [at for _, at in same_run]
            busy[run] = BusyPeers(self._db, run, times[0], times[-1])
        return [bool(moment and busy[moment[0]].at(moment[1])) for moment in moments]

    def are_mcp(self, calls: Sequence[Row]) -> list[bool]:
        """Returns whether each captured call went to an MCP server, without loading its exchange."""
        exchanges, numbers = TABLES["exchanges"].c, [call.columns["_call"] for call in calls]
        wanted = select(exchanges.id).where(exchanges.id.in_(numbers), exchanges.kind == CallKind.MCP.value)
        found = set(self._sql.scalars(wanted))
        return [number in found for number in numbers]

    def of_delegations(self, source: Source, numbers: Sequence[int], *, since: int) -> Iterator[Row]:
        """Returns the rows that belong to some delegations, or the captured calls that they caused."""
        columns = self._columns(source)
        if source in CAPTURED_SOURCES:
            return self._rows(source, columns, columns["_parent"].in_(numbers))
        return self._rows(source, columns, columns["_id"] >= since, columns["_delegation"].in_(numbers))

    def last_calls(self, delegations: Sequence[Row]) -> list[Row]:
        """Returns, for each delegation, its call that ended last. A call that is still open counts from its start."""
        if not delegations:
            return []
        calls = TABLES["calls"].c
        since = min(row.columns["_call"] for row in delegations)
        # SQLite takes `id` from the row that has the maximum.
        latest = select(calls.id, func.max(func.coalesce(calls.ended_at, calls.at))).group_by(calls.delegation)
        wanted = latest.where(calls.id >= since, calls.delegation.in_([row.number for row in delegations]))
        return self.numbered(CALLS, self._sql.scalars(wanted).all())

    def peer_facts(self) -> list[PeerFacts]:
        """Returns each peer's call counts and latency. Latency is the time to the first event of a reply."""
        run = self.runs[0]
        return [facts_of_peer(self._db, run, name, self._agent(run.number, name)) for name in self.peer_names(run)]

    def outcome_groups(self, source: Source) -> list[OutcomeGroup]:
        """Returns the run's rows in groups that went to one peer and turned out alike, without loading any."""
        return outcome_groups(self._db, source, self.runs[0].number)

    def token_totals(self, run: Run | None = None) -> TokenTotals:
        """Returns the tokens of all model calls, plus the declared usage that is known not to overlap with them."""
        return self._decoder.token_counter.of_runs(each.number for each in ([run] if run else self.runs))

    def count(self, source: Source, **equal: object) -> int:
        columns = self._columns(source)
        wanted = [columns[field] == value for field, value in equal.items()]
        return int(self._sql.execute(self._select(source, func.count()).where(*wanted)).scalar_one())

    def events_of(self, call: Row, **equal: object) -> Iterator[Row]:
        frames = TABLES["frames"].c
        columns = self._columns(EVENTS)
        frame_ids = select(frames.id).where(frames.exchange == call.number)
        return self._rows(
            EVENTS, columns, columns["_id"].in_(frame_ids), *(columns[name] == equal[name] for name in equal)
        )

    def decoded_events(self, delegation: Row) -> Iterator[tuple[Event, float, int, float]]:
        """Yields each event of a delegation, with its time, its call's number and the time when that call began."""
        for event, frame, row in self._decoder.events(*lazy_fields.of_delegation(delegation.columns)):
            yield event, frame.at, row["call"], row["call_began"]

    def decoded_events_of(self, call: Row) -> Iterator[tuple[Event, float]]:
        """Yields each event of a call, with its time."""
        return ((event, frame.at) for event, frame, _ in self._decoder.events_of(call.number))

    def event_outlines(self, call: Row) -> Iterator[EventOutline]:
        """Returns a call's events much sooner than `events_of` does, for a list of very many."""
        return map(EventOutline._make, self._db.execute(_EVENT_OUTLINES, (call.number,)))

    def is_changed(self, call: Row) -> bool:
        """Returns whether a rule or a breakpoint changed a call of any kind, in its request or its reply."""
        return self._decoder.is_changed(call.columns.get("_call", call.number))

    def last_event_at(self, call: Row) -> float | None:
        at: float | None = self._db.execute(_LAST_EVENT, (call.number,)).fetchone()[0]
        return at

    def last_change_at(self, delegation: Row) -> float | None:
        """Returns the last time that a delegation's task showed a state or a text that it had not shown before."""
        key = delegation.columns["_task"], delegation.number
        at: float | None = self._db.execute(_LAST_CHANGE, key).fetchone()[0]
        return at

    def peer_names(self, run: Run) -> list[str]:
        """Returns the peers that were declared for the run, followed by any others that had traffic."""
        seen = self._db.execute("SELECT DISTINCT peer FROM calls WHERE run = ?", (run.number,))
        return list(dict.fromkeys([*(peer.name for peer in run.setup.peers), *(row[0] for row in seen)]))

    def agent_names(self) -> dict[str, str]:
        """Returns the name on each peer's latest card, except where the runs had different agents at one address."""
        found = {(peer, name) for run in self.runs for peer, name, _ in self._db.execute(_AGENTS, (run.number,))}
        counts = Counter(peer for peer, _ in found)
        return {peer: name for peer, name in found if counts[peer] == 1}

    def busy_peers(self, row: Row) -> tuple[str, ...]:
        """The peers that were working on a delegation when the row began."""
        return self._decoder.busy_peers(row["run"]).at(row.began)

    def filter_rows(self, source: Source, condition: Condition) -> Iterator[tuple[Row, TriState]]:
        if source is FINDINGS:
            rows = self.rows(FINDINGS)
        else:
            columns = self._columns(source)
            outcome = self._pushdown.translate(condition, columns)
            rows = self._rows(source, columns | {"_outcome": outcome}, outcome.is_not(False))
        for row in rows:
            if (truth := row.columns.get("_outcome") or condition.truth(row)) is not False:
                yield row, truth

    def count_matches(self, source: Source, condition: Condition) -> tuple[int, int]:
        if source is FINDINGS:
            truths = [truth is True for _, truth in self.filter_rows(source, condition)]
            return truths.count(True), truths.count(False)
        columns = self._columns(source)
        outcome = self._pushdown.translate(condition, columns)
        # The offset keeps SQLite from inlining the subquery, which would evaluate each row twice.
        outcomes = self._select(source, outcome.label("outcome")).offset(0).subquery().c.outcome
        matching, undecided = self._sql.execute(select(func.total(outcomes), func.count() - func.count(outcomes))).one()
        matching, unknown = int(matching), 0
        if undecided:
            for row in self._rows(source, columns, outcome.is_(None)):
                truth = condition.truth(row)
                matching += truth is True
                unknown += isinstance(truth, Unknown)
        return matching, unknown

    def unreadable_delegations(self) -> Iterator[Row]:
        columns = self._columns(DELEGATIONS)
        return self._rows(DELEGATIONS, columns, columns[uncertainty_column("state")])

    def names_seen(self, vocabulary: str) -> list[str]:
        """The names of one kind that the traffic had, such as states that the protocol doesn't define."""
        if vocabulary not in _OPEN_VOCABULARIES:
            return []
        source, name = _OPEN_VOCABULARIES[vocabulary]
        column = self._columns(source)[name]
        return list(self._sql.scalars(self._select(source, column).where(column.is_not(None)).distinct()))

    def redactions(self) -> Redactions:
        def load() -> Iterator[SecretFingerprint]:
            for row in self._db.execute("SELECT DISTINCT mark, fingerprint, length, opaque FROM traces"):
                yield SecretFingerprint(*row)

        by_rule = any(not rule.startswith("header:") for run in self.runs for rule in run.setup.redact)
        return Redactions(self.runs[0].salt if self.runs else b"", load, by_rule=by_rule)

    def exchange(self, call: Row) -> Exchange:
        """Returns the exchange of a row of `calls`, or of a source of captured calls."""
        exchange = self._decoder.exchange(call.number if call.source is CALLS else call.columns["_call"])
        return exchange if exchange.ended == call.ending else replace(exchange, ended=EndReason(call.ending))

    def findings(
        self, run: Run, keys: Sequence[Key] = (), manifests: "ManifestFiles | None" = None
    ) -> Iterator[Finding]:
        """Yields a run's findings, without grouping repeats. Card signatures are checked against `keys`."""
        return findings_of(self._decoder, run, keys, manifests)

    @cached_property
    def _findings(self) -> list[Row]:
        groups = ((run.number, each) for run in self.runs for each in in_order(self.findings(run)))
        return [as_row(group, run, self._agent(run, group.first.peer)) for run, group in groups]

    def _agent(self, run: int, peer: str) -> str | None:
        name: str | None = self._sql.scalar(select(agent_column(literal(run), literal(peer))))
        return name

    def _columns(self, source: Source) -> Columns:
        return columns_of(source, tuple(self._live_runs))

    def _rows(
        self, source: Source, columns: Columns, *conditions: ColumnElement[bool], limit: int | None = None
    ) -> Iterator[Row]:
        statement = self._select(source, *(column.label(name) for name, column in columns.items()))
        may_be_uncertain = [field for field in source.fields if uncertainty_column(field) in columns]
        for values in self._sql.execute(statement.where(*conditions).order_by(columns["_id"]).limit(limit)):
            named = dict(zip(columns, values, strict=True))
            for field in may_be_uncertain:
                if named[uncertainty_column(field)]:
                    named[f"_{field}"] = named.pop(field)  # LazyFields then loads it, with its gap
            yield Row(source, named, _LAZY_FIELDS[source.name](self._decoder, named).load)

    def _select(self, source: Source, *columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
        table = TABLES[source.name]
        # Runs are chosen one at a time or all together. The `+ 0` keeps SQLite from sorting through an index on run.
        chosen = [table.c.run + 0 == self.runs[0].number] if len(self.runs) == 1 else []
        return select(*columns).select_from(table).where(*chosen)
