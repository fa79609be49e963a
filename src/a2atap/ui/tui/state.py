"""The TUI's state, apart from its widgets: the run, the view, the filter, and the order of the rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from rich.text import Text

from a2atap.query.rows import Row
from a2atap.query.sources import FINDINGS
from a2atap.store.read.peer_facts import PeerFacts
from a2atap.store.read.recording import Recording
from a2atap.store.read.snapshot import RunChoice
from a2atap.ui.terminal import style
from a2atap.ui.tui.lines import VIEWS, Page, View, peer_lines
from a2atap.util.text import pluralize
from a2atap.viewmodel.overview.row_index import RowIndex, RowKey, load_rows

type Opener = Callable[[RunChoice], Recording]


@dataclass
class ViewState:
    recording: Recording
    urls: Mapping[str, str]
    """The URL of each peer's listener, or of the forward proxy, if the TUI started the tap."""
    name: str = "delegations"
    filter: str = ""
    order: RowIndex = field(default_factory=RowIndex)
    tokens: str = ""
    peers: list[PeerFacts] = field(default_factory=list)
    findings: list[Row] | None = None
    """None until they have been computed, which means reading the whole run."""

    @property
    def view(self) -> View | None:
        return VIEWS.get(self.name)

    @property
    def length(self) -> int:
        if self.shows_findings:
            return len(self.findings or ())
        return len(self.order.keys if self.view else self.peers)

    @property
    def shows_findings(self) -> bool:
        return self.name == FINDINGS.name

    @property
    def run(self) -> int:
        return self.recording.runs[0].number

    def catch_up(self) -> None:
        """Add new rows to an unfiltered list. Filters, findings and peers are slower, so a worker thread loads them."""
        if self.view and not (self.filter or self.shows_findings):
            self.order.catch_up(self.recording, self.view.sources)

    def clear(self) -> None:
        self.order, self.findings = RowIndex(), None

    def row(self, index: int) -> Row | None:
        return next(iter(self._rows(index, 1)), None)

    def _rows(self, first: int, rows: int) -> list[Row]:
        if self.shows_findings:
            return (self.findings or [])[first : first + rows]
        return load_rows(self.recording, self.order.keys[first : first + rows])

    def peer(self, index: int) -> str | None:
        if self.view:
            return row["peer"] if (row := self.row(index)) and "peer" in row.source.fields else None
        return self.peers[index].name if index < len(self.peers) else None

    def draw(self, first: int, rows: int, width: int) -> list[Text]:
        if not self.length:
            return self._empty_message()
        if self.view is None:
            return peer_lines(self.peers[first : first + rows], width)
        found = self._rows(first, rows)
        depths = [0 if self.shows_findings else self.order.depth(RowKey.of(row)) for row in found]
        return self.view.lines(Page(self.recording, found, depths, width))

    def status(self, width: int, *, is_paused: bool) -> Text:
        """Return the longest wording of the status line that fits in `width`."""
        run = self.recording.runs[0]
        if is_paused:
            state = "paused", style.WARNING
        elif run.is_live:
            state = "● live", style.GOOD
        else:
            state = run.status, style.FAINT
        is_mixed = self.view is not None and any(self.order.newest[source] for source in self.view.sources[1:])
        counted, number = (
            pluralize(self.length, "row" if is_mixed else self.name.removesuffix("s")),
            f"run {run.number}",
        )
        with_tokens = [(f"{self.tokens}  {counted}", number), (self.tokens, number)] if self.tokens else []
        wordings = *with_tokens, (counted, number), (f"{self.length:,}", number), ("", number), ("", "")
        lines = [
            Text("  ").join(filter(None, (Text(rows), Text(name, "bold"), Text(*state)))) for rows, name in wordings
        ]
        return next((line for line in lines if len(line) <= width), lines[-1])

    def _empty_message(self) -> list[Text]:
        if self.shows_findings and (self.findings is None or not self.filter):
            return [Text(), Text("Judging the run…" if self.findings is None else "No findings.")]
        if self.filter:
            return [Text(), Text("Nothing matches. esc clears the filter.")]
        if not self.recording.runs[0].is_live:
            return [
                Text(),
                Text(f"This run has no {self.name}. r picks another, and this records a new one:"),
                Text(),
                Text("  a2atap record --reverse NAME=URL --tui", style.ID),
            ]
        urls = [
            Text.assemble(style.plain(f"  {name}  ", style.PEER), style.plain(url.partition("?")[0], style.ID))
            for name, url in self.urls.items()
        ]
        where = "the tap:" if urls else "the URLs that the recorder printed."
        return [Text(), Text(f"No {self.name} yet. Point your A2A client at {where}"), Text(), *urls]
