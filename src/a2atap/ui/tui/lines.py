"""Renders the rows of each of the TUI's lists, one line per row."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from rich.text import Text

from a2atap.analysis.timing import PEER
from a2atap.query.rows import STRETCHES, Row
from a2atap.query.sources import CALLS, DELEGATIONS, FINDINGS, TASKS, Source
from a2atap.store.read.recording import PeerFacts
from a2atap.ui.terminal import style
from a2atap.ui.terminal.bars import bar
from a2atap.ui.terminal.tables import cell, cells
from a2atap.util.text import elapsed, one_line

type _Cells = Sequence[Text | str]

_DEEPEST_INDENT = 5


def _table(width: int, columns: Mapping[str, int], rows: Iterable[_Cells]) -> list[Text]:
    """Lay out a table. `columns` maps each heading to its width, where 0 means the width that is left over."""
    rest = max(width - sum(size + 1 for size in columns.values()), 4)
    lines = []
    for row in (list(columns), *rows):
        lines.append(line := Text(no_wrap=True))
        for content, size in zip(row, columns.values(), strict=True):
            text = Text(content) if isinstance(content, str) else content.copy()
            text.truncate(size or rest, overflow="ellipsis", pad=True)
            line.append_text(text).append(" ")
    return lines


@dataclass(frozen=True)
class Page:
    """The rows that are on screen."""

    rows: Sequence[Row]
    depths: Sequence[int]
    width: int
    is_live: bool

    def column_width(self, field: str, limit: int) -> int:
        return min(max([len(field), *(len(row[field]) for row in self.rows)]), limit)


def _delegations(page: Page) -> list[Text]:
    def stretches(row: Row) -> list[tuple[float, float, str]]:
        found: list[tuple[float, float, str]] = row.content(STRETCHES).value
        until = found[-1][1] if found else row.began
        return [*found, (until, time.time(), PEER)] if row.ended is None and page.is_live else found

    spans = [stretches(row) for row in page.rows]
    began = min((row.began for row in page.rows), default=0)
    ended = max((each[-1][1] for each in spans if each), default=began)
    ids, bars = page.column_width("id", 8), max(page.width // 4, 10)
    peers = page.column_width("peer", 20) + 2 * min(max(page.depths, default=0), _DEEPEST_INDENT)

    def line(row: Row, depth: int, row_stretches: list[tuple[float, float, str]]) -> _Cells:
        branch = Text("  " * (min(depth, _DEEPEST_INDENT) - 1) + "└ " if depth else "", style.FAINT)
        peer, asked = Text.assemble(branch, cell(row, "peer")), one_line(row["text"] or "", page.width)
        return (
            cell(row, "id"),
            peer,
            asked,
            _outcome(row, page),
            cell(row, "duration"),
            bar(row_stretches, began, ended, bars),
        )

    axis = f"0{elapsed(ended - began):>{bars - 1}}"
    columns = {"id": ids, "peer": peers, "asked": 0, "state": 14, "took": 7, axis: bars}
    return _table(page.width, columns, map(line, page.rows, page.depths, spans))


def _outcome(row: Row, page: Page) -> Text:
    if row["error"] or row["state"]:
        return cell(row, "error" if row["error"] else "state")
    if row.ended is None and page.is_live:
        return Text("waiting", style.FAINT)
    return Text("answered", style.GOOD) if row["reply"] else Text("no answer", style.BAD)


def _calls(page: Page) -> list[Text]:
    def line(row: Row) -> _Cells:
        outcome = cell(row, "error" if row["error"] else "ended")
        outcome.append(f"  [{one_line(row['rewritten'])}]" if row["rewritten"] else "", style.WARNING)
        outcome.append(f"  {row['binding']} {row['version']}", style.FAINT)
        if row["replayed"]:
            outcome.append("  replayed", style.FAINT)
        return *cells(row, "id", "at", "delegation", "peer", "method", "duration"), outcome

    ids, peers, methods = page.column_width("id", 8), page.column_width("peer", 16), page.column_width("method", 22)
    columns = {"id": ids, "at": 12, "for": max(ids, 3), "peer": peers, "method": methods, "took": 7, "outcome": 0}
    return _table(page.width, columns, map(line, page.rows))


def _tasks(page: Page) -> list[Text]:
    columns = {"id": 9, "peer": page.column_width("peer", 16), "took": 7, "polls": 5, "states": 0}
    return _table(page.width, columns, (cells(row, "id", "peer", "duration", "polls", "states") for row in page.rows))


def _findings(page: Page) -> list[Text]:
    rules, peers = page.column_width("rule", 28), page.column_width("peer", 14)
    columns = {"call": 6, "severity": 8, "rule": rules, "peer": peers, "side": 6, "count": 5, "message": 0}
    return _table(page.width, columns, (cells(row, *columns) for row in page.rows))


def peer_lines(peers: Sequence[PeerFacts], width: int) -> list[Text]:
    def line(peer: PeerFacts) -> _Cells:
        latency = [elapsed(seconds) if seconds is not None else "-" for seconds in (peer.median, peer.slowest)]
        failed = Text(f"{peer.failed:,}", style.BAD if peer.failed else "")
        agent = Text.assemble(one_line(peer.agent or ""), "  " if peer.agent else "", (one_line(peer.url), style.FAINT))
        return style.plain(peer.name, style.PEER), f"{peer.calls:,}", failed, *latency, agent

    names = min(max([4, *(len(peer.name) for peer in peers)]), 20)
    return _table(
        width, {"peer": names, "calls": 7, "failed": 6, "median": 7, "slowest": 7, "agent": 0}, map(line, peers)
    )


@dataclass(frozen=True)
class View:
    source: Source
    lines: Callable[[Page], list[Text]]
    """Renders a heading, and then a line for each row."""
    searched: tuple[str, ...]
    """The fields that are searched when the filter is plain text."""


VIEWS = {
    "delegations": View(DELEGATIONS, _delegations, ("text", "reply")),
    "calls": View(CALLS, _calls, ("request", "response")),
    "tasks": View(TASKS, _tasks, ("body",)),
    "findings": View(FINDINGS, _findings, ("rule", "message")),
}
