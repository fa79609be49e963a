"""What the server would answer about each row and agent, up to a size limit."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import batched, chain
from typing import NamedTuple

from a2atap.model.traffic import Exchange
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS, TASKS
from a2atap.store.read.preloaded import PreloadedRun
from a2atap.viewmodel.blocks import Paragraph
from a2atap.viewmodel.labels import Tone
from a2atap.viewmodel.overview.summary import RunFindings
from a2atap.viewmodel.pane.agents import AGENT_PREFIX, Agent
from a2atap.viewmodel.pane.content import (
    ContentPage,
    ContentRow,
    Entry,
    content_page,
    conversation_entries,
    entries_of,
    history_entries,
)
from a2atap.viewmodel.pane.events import event_page
from a2atap.viewmodel.pane.findings import findings_about
from a2atap.viewmodel.pane.summary import calls_of, summary_of
from a2atap.viewmodel.pane.traffic import traffic_page
from a2atap.viewmodel.related import RelatedRows, grouped_by, unique_id
from a2atap.viewmodel.serialize import to_json
from a2atap.web.export.blocks import Blocks

LONGEST_TAB = 2_000_000
"""The most characters of JSON in a tab that is whole. A longer one is cut, as the live page cuts it at first."""
ALL_DETAILS = 200_000_000
"""Once the details have this many characters of JSON, no more are added."""

_ALL = sys.maxsize
_ROWS_WHEN_CUT = 50
_FIRST_EVENTS = 20
_WITH_CONVERSATIONS = (CALLS, DELEGATIONS, TASKS)
_BATCH_ROWS = 500
_CHARACTERS_AHEAD = 4_000_000

type Advance = Callable[[str, int], None]
"""Is called after each step of the work, with the name of its stage and the number of steps in that stage."""
type _Key = tuple[str, Hashable]
"""The kind of a tab, and what it is about. Tabs with equal keys are the same, and are stored once."""


class Answers(NamedTuple):
    """The numbers of a subject's values in the blocks."""

    summary: int
    content: int
    findings: int
    events: int | None = None
    traffic: int | None = None


class _Tab(NamedTuple):
    key: _Key
    make: Callable[[], str]


class _Content(NamedTuple):
    entries: list[Entry]
    rows: list[ContentRow]
    """Each entry in full."""

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "_Content":
        listed = list(entries)
        return cls(listed, content_page(listed, 0, _ALL, whole=True).rows)


class DetailWriter:
    def __init__(self, blocks: Blocks, advance: Advance) -> None:
        self._blocks, self._advance = blocks, advance
        self._characters = 0
        self._numbers: dict[_Key, int] = {}
        self._last_conversation: dict[tuple[str, ...], _Content] = {}

    def add_run(
        self, recording: PreloadedRun, findings: RunFindings, failures: Set[str], agents: Iterable[str]
    ) -> dict[str, Answers]:
        """Returns the answers for each id that fits."""
        related, subjects = RelatedRows(recording), {}
        for agent in (Agent(recording, name) for name in agents):
            subjects[AGENT_PREFIX + agent.name] = Answers(
                self._add(to_json(agent.summary())),
                self._add(_content(_Content.of(agent.content()), "a2atap query calls")),
                self._add(to_json(findings_about(related, agent, findings))),
            )
        rows, stage = list(_by_importance(related, failures)), f"Details of run {recording.runs[0].number}"
        for batch in batched(rows, _BATCH_ROWS):
            if self._is_full:
                break
            tabs_of_rows = [self._tabs_of(related, row, findings) for row in batch]
            ready = self._made_ahead(chain.from_iterable(tabs_of_rows))
            for row, tabs in zip(batch, tabs_of_rows, strict=True):
                if not self._is_full:
                    subjects[unique_id(row)] = Answers(*[self._add_once(tab, ready) for tab in tabs])
                    self._advance(stage, len(rows))
        return subjects

    @property
    def _is_full(self) -> bool:
        return self._characters >= ALL_DETAILS

    def _tabs_of(self, related: RelatedRows, row: Row, findings: RunFindings) -> list[_Tab]:
        """Returns the tabs in the order of `Answers`. Rows that have the same calls share their findings and events."""
        calls = calls_of(related, row)
        ids = tuple([call.handle for call in calls])
        tabs = [
            _Tab((f"summary of {row.source.name}", row.number), lambda: _summary(related, row)),
            _Tab(
                _content_key(related, row, ids),
                lambda: _content(self._content_of(related, row, calls, ids), f"a2atap show {row.handle}"),
            ),
            _Tab(("findings", ids), lambda: to_json(findings_about(related, row, findings))),
            _Tab(("events", ids), lambda: to_json(event_page(related, row, 0, _ALL))),
        ]
        if row.source in (CALLS, *CAPTURED_SOURCES):
            tabs.append(_Tab(("traffic", ids), lambda: _traffic(related.recording.exchange(row), row.handle)))
        return tabs

    def _made_ahead(self, tabs: Iterable[_Tab]) -> dict[_Key, str]:
        """Makes the tabs one kind at a time, and stops early if they are large.

        That is much quicker than going row by row, since the code for one kind stays in the processor's caches.
        """
        ready, characters = {}, 0
        for key, make in sorted(tabs, key=lambda tab: tab.key[0]):
            if key not in self._numbers and key not in ready and characters < _CHARACTERS_AHEAD:
                ready[key] = make()
                characters += len(ready[key])
        return ready

    def _content_of(self, related: RelatedRows, row: Row, calls: Sequence[Row], ids: tuple[str, ...]) -> _Content:
        """A delegation with one call has the same conversation as that call, which comes next."""
        if row.source not in _WITH_CONVERSATIONS:
            return _Content.of(entries_of(related, row))
        if ids not in self._last_conversation:
            self._last_conversation = {ids: _Content.of(conversation_entries(related.recording, calls, read_all=True))}
        said, history = self._last_conversation[ids], _Content.of(history_entries(related, row, calls))
        return _Content(said.entries + history.entries, said.rows + history.rows)

    def _add(self, json_text: str) -> int:
        self._characters += len(json_text)
        return self._blocks.add(json_text)

    def _add_once(self, tab: _Tab, ready: Mapping[_Key, str]) -> int:
        if tab.key not in self._numbers:
            self._numbers[tab.key] = self._add(ready.get(tab.key) or tab.make())
        return self._numbers[tab.key]


def _by_importance(related: RelatedRows, failures: Set[str]) -> Iterator[Row]:
    """Yields what failed first, and the later events of long streams last. Rows that repeat each other stay close."""
    rows_of = related.recording.rows
    last_with_each_id = {task.handle: task for task in rows_of(TASKS)}
    tasks = grouped_by(last_with_each_id.values(), "delegation")
    groups = [[row, *tasks.pop((row.handle,), ()), *related.calls(row)] for row in rows_of(DELEGATIONS)]
    groups += tasks.values()
    groups += ([call] for call in rows_of(CALLS) if not call["delegation"])
    groups += ([call] for source in CAPTURED_SOURCES for call in rows_of(source))
    later_events = []
    for group in sorted(groups, key=lambda rows: failures.isdisjoint(row.handle for row in rows)):
        for row in group:
            yield row
            if row.source is CALLS:
                events = list(related.events(row))
                yield from events[:_FIRST_EVENTS]
                later_events += events[_FIRST_EVENTS:]
    yield from later_events


def _content_key(related: RelatedRows, row: Row, ids: tuple[str, ...]) -> _Key:
    """A task shares its delegation's content, unless that also lists captured calls."""
    is_only_its_task = row.source is TASKS or (row.source is DELEGATIONS and not related.captured_calls(row))
    if is_only_its_task and (task := related.task(row)):
        return "conversation", (ids, task.number)
    return "conversation" if row.source in _WITH_CONVERSATIONS else "content", (row.source.name, row.number)


def _summary(related: RelatedRows, row: Row) -> str:
    summary = summary_of(related, row)
    return to_json(replace(summary, is_open=False) if summary.is_open else summary)


def _content(content: _Content, command: str) -> str:
    if len(whole := to_json(ContentPage(len(content.rows), content.rows))) <= LONGEST_TAB:
        return whole
    note = ContentRow("left out", Paragraph.of(_note(command), Tone.WARNING), None, ())
    rows = [note, *content_page(content.entries, 0, _ROWS_WHEN_CUT).rows]
    return to_json(ContentPage(len(rows), rows))


def _traffic(exchange: Exchange, handle: str) -> str:
    if len(whole := to_json(traffic_page(exchange, 0, _ALL, whole=True))) <= LONGEST_TAB:
        return whole
    cut, note = traffic_page(exchange, 0, _ROWS_WHEN_CUT), _note(f"a2atap show {handle} --raw")
    for message in cut.messages.values():
        if len(message.pieces) == _ROWS_WHEN_CUT or any(piece.omitted for piece in message.pieces):
            message.pieces[0] = message.pieces[0]._replace(note=f"{message.pieces[0].note} {note}".strip())
    return to_json(replace(cut, total=min(cut.total, _ROWS_WHEN_CUT)))


def _note(command: str) -> str:
    return f"The export has only the start of this. `{command}` has all of it."
