"""One line for each row of a list."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.text import Text

from a2atap.analysis.timing import PEER
from a2atap.model.text import elapsed, one_line
from a2atap.query.rows import STRETCHES, Row
from a2atap.query.sources import CALLS, DELEGATIONS, FINDINGS, TASKS, Source
from a2atap.views import style
from a2atap.views.bars import bar
from a2atap.views.tables import cell

_DEEPEST_INDENT = 5


def columns(width: int, *cells: tuple[Text | str, int]) -> Text:
    """A cell of width 0 takes what the others leave."""
    rest = max(width - sum(size + 1 for _, size in cells), 4)
    line = Text(no_wrap=True)
    for content, size in cells:
        text = Text(content) if isinstance(content, str) else content.copy()
        text.truncate(size or rest, overflow="ellipsis", pad=True)
        line.append_text(text).append(" ")
    return line


@dataclass(frozen=True)
class Page:
    """The rows that are on screen."""

    rows: Sequence[Row]
    depths: Sequence[int]
    width: int
    is_live: bool

    def sized(self, field: str, most: int) -> int:
        return min(max([len(field), *(len(row[field]) for row in self.rows)]), most)


def _delegations(page: Page) -> list[Text]:
    def stretches(row: Row) -> list[tuple[float, float, str]]:
        found: list[tuple[float, float, str]] = row.content(STRETCHES).value
        until = found[-1][1] if found else row.began
        return [*found, (until, time.time(), PEER)] if row.ended is None and page.is_live else found

    spans = [stretches(row) for row in page.rows]
    began = min((row.began for row in page.rows), default=0)
    ended = max((each[-1][1] for each in spans if each), default=began)
    ids, bars = page.sized("id", 8), max(page.width // 4, 10)
    peers = page.sized("peer", 20) + 2 * min(max(page.depths, default=0), _DEEPEST_INDENT)

    def line(*cells: Text | str) -> Text:
        return columns(page.width, *zip(cells, (ids, peers, 0, 14, 7, bars), strict=True))

    lines = [line("id", "peer", "asked", "state", "took", f"0{elapsed(ended - began):>{bars - 1}}")]
    for row, depth, its in zip(page.rows, page.depths, spans, strict=True):
        branch = Text("  " * (min(depth, _DEEPEST_INDENT) - 1) + "└ " if depth else "", style.FAINT)
        asked = Text(one_line(row["text"] or "", page.width))
        lines.append(
            line(
                cell(row, "id"),
                Text.assemble(branch, cell(row, "peer")),
                asked,
                _outcome(row, page),
                cell(row, "duration"),
                bar(its, began, ended, bars),
            )
        )
    return lines


def _outcome(row: Row, page: Page) -> Text:
    if row["error"] or row["state"]:
        return cell(row, "error" if row["error"] else "state")
    if row.ended is None and page.is_live:
        return Text("waiting", style.FAINT)
    return Text("answered", style.GOOD) if row["reply"] else Text("no answer", style.BAD)


def _calls(page: Page) -> list[Text]:
    ids = page.sized("id", 8)
    sizes = ids, 12, max(ids, 3), page.sized("peer", 16), page.sized("method", 22), 7, 0
    lines = [columns(page.width, *zip(("id", "at", "for", "peer", "method", "took", "outcome"), sizes, strict=True))]
    for row in page.rows:
        outcome = cell(row, "error" if row["error"] else "ended")
        outcome.append(f"  [{one_line(row['rewritten'])}]" if row["rewritten"] else "", style.WARNING)
        outcome.append(f"  {row['binding']} {row['version']}{'  replayed' * row['replayed']}", style.FAINT)
        cells = [*(cell(row, name) for name in ("id", "at", "delegation", "peer", "method", "duration")), outcome]
        lines.append(columns(page.width, *zip(cells, sizes, strict=True)))
    return lines


def _tasks(page: Page) -> list[Text]:
    sizes, names = (9, page.sized("peer", 16), 7, 5, 0), ("id", "peer", "duration", "polls", "states")
    heading = columns(page.width, *zip(("id", "peer", "took", "polls", "states"), sizes, strict=True))
    return [
        heading,
        *(columns(page.width, *zip((cell(row, n) for n in names), sizes, strict=True)) for row in page.rows),
    ]


def _findings(page: Page) -> list[Text]:
    names = "call", "severity", "rule", "peer", "side", "count", "message"
    sizes = 6, 8, page.sized("rule", 28), page.sized("peer", 14), 6, 5, 0
    lines: list[Sequence[Text | str]] = [names, *([cell(row, name) for name in names] for row in page.rows)]
    return [columns(page.width, *zip(line, sizes, strict=True)) for line in lines]


@dataclass(frozen=True)
class View:
    source: Source
    lines: Callable[[Page], list[Text]]
    """A heading, and then a line for each row."""
    searched: tuple[str, ...]
    """The fields in which a bare word is looked for."""


VIEWS = {
    "delegations": View(DELEGATIONS, _delegations, ("text", "reply")),
    "calls": View(CALLS, _calls, ("request", "response")),
    "tasks": View(TASKS, _tasks, ("body",)),
    "findings": View(FINDINGS, _findings, ("rule", "message")),
}
