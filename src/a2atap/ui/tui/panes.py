"""Renders the tabs of the detail pane. This runs on a worker thread, since a row can be large."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice, pairwise

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from a2atap.http.framing import payload_of
from a2atap.model.traffic import RecordedResponse
from a2atap.query.rows import Row
from a2atap.query.sources import CARDS
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal import style
from a2atap.ui.terminal.detail import Detail, calls_of
from a2atap.ui.terminal.documents import highlighted
from a2atap.ui.terminal.tables import cell, cells
from a2atap.util import jsontext
from a2atap.util.text import elapsed

_MAX_CHARACTERS = 30_000
_MAX_EVENTS = 300


class _BufferFull(Exception):
    pass


class _TextBuffer:
    """Collects lines of text, and raises `_BufferFull` once there is too much to lay out quickly."""

    def __init__(self) -> None:
        self.text = Text()

    def add(self, line: Text) -> None:
        self.text.append_text(line[: _MAX_CHARACTERS - len(self.text)]).append("\n")
        if len(self.text) > _MAX_CHARACTERS:
            self.text.append("… `a2atap show ID` has the rest.", style.WARNING)
            raise _BufferFull


def _collect(fill: Callable[[_TextBuffer], None]) -> Text:
    buffer = _TextBuffer()
    with suppress(_BufferFull):
        fill(buffer)
    return buffer.text[1:] if buffer.text.plain.startswith("\n") else buffer.text


def _overview(recording: Recording, row: Row) -> RenderableType:
    return _collect(lambda buffer: Detail(buffer.add, recording).show(row, compact=True))


def _events(recording: Recording, row: Row) -> RenderableType:
    def fill(buffer: _TextBuffer) -> None:
        for call in calls_of(recording, row):
            buffer.add(Text("  ").join(cells(call, "id", "method", "at", "ended")))
            events = recording.events_of(call)
            for earlier, event in pairwise([call, *islice(events, _MAX_EVENTS)]):
                gap = Text(f"  {'+' + elapsed(event.began - earlier.began):>8}", style.FAINT)
                what = Text(f"{event['kind']:<8}"), *(cell(event, name) for name in ("state", "text") if event[name])
                buffer.add(Text("  ").join([gap, Text(f"{event['id']:<4}", style.ID), *what]))
            if next(events, None):
                buffer.add(Text(f"  … `a2atap show {call['id']}` has the rest.", style.WARNING))

    return _collect(fill)


def _json(recording: Recording, row: Row) -> RenderableType:
    return _collect(lambda buffer: buffer.add(highlighted(dict(row), _MAX_CHARACTERS + 1)))


def _raw(recording: Recording, row: Row) -> RenderableType:
    return _collect(lambda buffer: Detail(buffer.add, recording).show_raw(row))


def _original(recording: Recording, row: Row) -> RenderableType:
    table = Table("The peer sent", "The client got", box=None, expand=True, pad_edge=False)
    for column in table.columns:
        column.ratio, column.overflow = 1, "fold"
    changed = (each for each in map(recording.exchange, calls_of(recording, row)) if each.original or each.rewritten)
    for exchange in islice(changed, 3):
        table.add_row("", style.plain(exchange.rewritten or "pointed at the tap", style.WARNING))
        table.add_row(_reply(exchange.original), _reply(exchange.reply))
    return table if table.rows else Text("The client got just what the peer sent.", style.FAINT)


def _reply(reply: RecordedResponse | None) -> Text:
    def fill(buffer: _TextBuffer) -> None:
        buffer.add(Text(f"HTTP {reply.status}" if reply else "nothing", "bold"))
        for payload in filter(None, map(payload_of, reply.frames if reply else ())):
            try:
                buffer.add(highlighted(jsontext.parse(payload), _MAX_CHARACTERS))
            except ValueError:
                buffer.add(style.plain(payload[:_MAX_CHARACTERS].decode("utf-8", "backslashreplace")))

    return _collect(fill)


def finding_in(pane: Callable[[Recording, Row], RenderableType], recording: Recording, finding: Row) -> RenderableType:
    """Render a finding. The overview and JSON panes show the finding itself, and the others its first call."""
    if pane is _json:
        return pane(recording, finding)
    if pane is not _overview:
        return next((pane(recording, call) for call in calls_of(recording, finding)), "")
    fields = {name: finding[name] for name in ("message", "cure", "spec")} | {"calls": ", ".join(finding["calls"])}
    lines = [Text.assemble((f"{name:<9}", style.FAINT), style.plain(value)) for name, value in fields.items() if value]
    return Text("\n").join([Text.assemble(cell(finding, "severity"), " ", (finding["rule"], "bold")), *lines])


def card_of(recording: Recording, peer: str) -> RenderableType:
    cards = list(recording.rows(CARDS, peer=peer))
    return highlighted(cards[-1]["body"], _MAX_CHARACTERS) if cards else Text("No card was fetched.", style.FAINT)


PANES: dict[str, Callable[[Recording, Row], RenderableType]] = {
    "Overview": _overview,
    "Events": _events,
    "JSON": _json,
    "Raw": _raw,
    "Original": _original,
}
