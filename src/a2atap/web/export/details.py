"""What the server would answer about each row and agent, up to a size limit."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from a2atap.model.traffic import Exchange
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS, TASKS
from a2atap.store.read.recording import Recording
from a2atap.viewmodel.blocks import Paragraph
from a2atap.viewmodel.labels import Tone
from a2atap.viewmodel.overview.summary import RunFindings
from a2atap.viewmodel.pane.agents import AGENT_PREFIX, Agent
from a2atap.viewmodel.pane.content import ContentRow, Entry, content_page, entries_of
from a2atap.viewmodel.pane.events import event_page
from a2atap.viewmodel.pane.findings import findings_about
from a2atap.viewmodel.pane.summary import calls_of, summary_of
from a2atap.viewmodel.pane.traffic import traffic_page
from a2atap.viewmodel.related import PreloadedRows, grouped_by, unique_id
from a2atap.viewmodel.serialize import to_json
from a2atap.web.export.blocks import Blocks

LONGEST_TAB = 2_000_000
"""The most characters of JSON in a tab that is whole. A longer one is cut, as the live page cuts it at first."""
ALL_DETAILS = 200_000_000
"""Once the details have this many characters of JSON, no more are added."""

_ALL = sys.maxsize
_ROWS_WHEN_CUT = 50
_FIRST_EVENTS = 20


class Answers(NamedTuple):
    """The numbers of a subject's values in the blocks."""

    summary: int
    content: int
    findings: int
    events: int | None = None
    traffic: int | None = None


class DetailWriter:
    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self._characters = 0
        self._shared: dict[Hashable, int] = {}

    def add_run(
        self, recording: Recording, findings: RunFindings, failures: Set[str], agents: Iterable[str]
    ) -> dict[str, Answers]:
        """Returns the answers for each id that fits."""
        related, subjects = PreloadedRows(recording), {}
        for agent in (Agent(recording, name) for name in agents):
            subjects[AGENT_PREFIX + agent.name] = Answers(
                self._add(to_json(agent.summary())),
                self._add(_content(list(agent.content()), "a2atap query calls")),
                self._add(to_json(findings_about(related, agent, findings))),
            )
        for row in _by_importance(related, failures):
            if self._characters >= ALL_DETAILS:
                break
            subjects[unique_id(row)] = self._add_row(related, row, findings)
        return subjects

    def _add_row(self, related: PreloadedRows, row: Row, findings: RunFindings) -> Answers:
        """Rows that have the same calls share their findings and events, and a task its delegation's content."""
        calls = tuple(call.handle for call in calls_of(related, row))
        summary = summary_of(related, row)
        is_call = row.source in (CALLS, *CAPTURED_SOURCES)
        is_only_its_task = row.source is TASKS or (row.source is DELEGATIONS and not related.captured_calls(row))
        task = related.task(row) if is_only_its_task else None
        return Answers(
            self._add(to_json(replace(summary, is_open=False) if summary.is_open else summary)),
            self._add_once(
                ("content", calls, task.number) if task else (row.source.name, row.number),
                lambda: _content(list(entries_of(related, row, read_all=True)), f"a2atap show {row.handle}"),
            ),
            self._add_once(("findings", calls), lambda: to_json(findings_about(related, row, findings))),
            self._add_once(("events", calls), lambda: to_json(event_page(related, row, 0, _ALL))),
            self._add(_traffic(related.recording.exchange(row), row.handle)) if is_call else None,
        )

    def _add(self, json_text: str) -> int:
        self._characters += len(json_text)
        return self._blocks.add(json_text)

    def _add_once(self, key: Hashable, make: Callable[[], str]) -> int:
        if key not in self._shared:
            self._shared[key] = self._add(make())
        return self._shared[key]


def _by_importance(related: PreloadedRows, failures: Set[str]) -> Iterator[Row]:
    """Yields what failed first, and the later events of long streams last. Rows that repeat each other stay close."""
    last_with_each_id = {task.handle: task for task in related.all(TASKS)}
    tasks = grouped_by(last_with_each_id.values(), "delegation")
    groups = [[row, *tasks.pop((row.handle,), ()), *related.calls(row)] for row in related.all(DELEGATIONS)]
    groups += tasks.values()
    groups += ([call] for call in related.all(CALLS) if not call["delegation"])
    groups += ([call] for source in CAPTURED_SOURCES for call in related.all(source))
    later_events = []
    for group in sorted(groups, key=lambda rows: failures.isdisjoint(row.handle for row in rows)):
        for row in group:
            yield row
            if row.source is CALLS:
                events = list(related.events(row))
                yield from events[:_FIRST_EVENTS]
                later_events += events[_FIRST_EVENTS:]
    yield from later_events


def _content(entries: Sequence[Entry], command: str) -> str:
    if len(whole := to_json(content_page(entries, 0, _ALL, whole=True))) <= LONGEST_TAB:
        return whole
    note = ContentRow("left out", Paragraph.of(_note(command), Tone.WARNING), None, ())
    rows = [note, *content_page(entries, 0, _ROWS_WHEN_CUT).rows]
    return to_json({"total": len(rows), "rows": rows})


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
