"""Renders the tabs of the detail pane. This runs on a worker thread, since a row can be large."""

from collections.abc import Callable, Iterable
from itertools import islice

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from a2atap.model.traffic import RecordedResponse, Request
from a2atap.query.rows import Row
from a2atap.query.sources import CARDS
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal import style
from a2atap.ui.terminal.detail import block_lines, detail_lines
from a2atap.ui.terminal.documents import highlighted
from a2atap.viewmodel.detail.details import content_of, detail_of
from a2atap.viewmodel.detail.messages import event_log, payload_block, raw_messages, reply_payloads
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
    requests, replies = (
        _side_by_side("The client sent", "The peer got"),
        _side_by_side("The peer sent", "The client got"),
    )
    exchanges = map(related.recording.exchange, related.calls(row))
    for exchange in islice((each for each in exchanges if each.original or each.rewritten or each.original_request), 3):
        if exchange.original_request:
            requests.add_row(_request(exchange.original_request), _request(exchange.request))
        if exchange.original or exchange.rewritten:
            replies.add_row("", style.plain(exchange.rewritten or "pointed at the tap", style.WARNING))
            replies.add_row(_reply(exchange.original), _reply(exchange.reply))
    tables = [table for table in (requests, replies) if table.rows]
    return Group(*tables) if tables else Text("The client got just what the peer sent.", style.FAINT)


def _side_by_side(*titles: str) -> Table:
    table = Table(*titles, box=None, expand=True, pad_edge=False)
    for column in table.columns:
        column.ratio, column.overflow = 1, "fold"
    return table


def _request(request: Request) -> Text:
    return _collect(block_lines([payload_block(request.body)], _MAX_CHARACTERS))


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
