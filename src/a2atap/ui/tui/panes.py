"""Renders the tabs of the detail pane. This runs on a worker thread, since a row can be large."""

from collections.abc import Callable, Iterable
from itertools import islice

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from a2atap.model.traffic import RecordedResponse
from a2atap.query.rows import Row
from a2atap.query.sources import CARDS
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal import style
from a2atap.ui.terminal.detail import block_lines, detail_lines
from a2atap.ui.terminal.documents import highlighted
from a2atap.viewmodel.detail.details import content_of, detail_of
from a2atap.viewmodel.detail.messages import event_log, raw_messages, reply_payloads
from a2atap.viewmodel.related import RelatedRows

_MAX_CHARACTERS = 30_000


def _collect(lines: Iterable[Text]) -> Text:
    """Join lines, and stop reading them once there is too much to lay out quickly."""
    text = Text()
    for line in lines:
        text.append_text(line[: _MAX_CHARACTERS - len(text)]).append("\n")
        if len(text) > _MAX_CHARACTERS:
            text.append("… `a2atap show ID` has the rest.", style.WARNING)
            break
    return text[1:] if text.plain.startswith("\n") else text


def _overview(related: RelatedRows, row: Row) -> RenderableType:
    return _collect(detail_lines(detail_of(related, row), content_of(related, row), compact=True))


def _events(related: RelatedRows, row: Row) -> RenderableType:
    return _collect(block_lines(event_log(related, row)))


def _json(related: RelatedRows, row: Row) -> RenderableType:
    return _collect([highlighted(dict(row), _MAX_CHARACTERS + 1)])


def _raw(related: RelatedRows, row: Row) -> RenderableType:
    return _collect(block_lines(raw_messages(related, row)))


def _original(related: RelatedRows, row: Row) -> RenderableType:
    table = Table("The peer sent", "The client got", box=None, expand=True, pad_edge=False)
    for column in table.columns:
        column.ratio, column.overflow = 1, "fold"
    exchanges = map(related.recording.exchange, related.calls(row))
    for exchange in islice((each for each in exchanges if each.original or each.rewritten), 3):
        table.add_row("", style.plain(exchange.rewritten or "pointed at the tap", style.WARNING))
        table.add_row(_reply(exchange.original), _reply(exchange.reply))
    return table if table.rows else Text("The client got just what the peer sent.", style.FAINT)


def _reply(reply: RecordedResponse | None) -> Text:
    return _collect(block_lines(reply_payloads(reply), _MAX_CHARACTERS))


def card_of(recording: Recording, peer: str) -> RenderableType:
    cards = list(recording.rows(CARDS, peer=peer))
    return highlighted(cards[-1]["body"], _MAX_CHARACTERS) if cards else Text("No card was fetched.", style.FAINT)


PANES: dict[str, Callable[[RelatedRows, Row], RenderableType]] = {
    "Overview": _overview,
    "Events": _events,
    "JSON": _json,
    "Raw": _raw,
    "Original": _original,
}
