"""The pane's first tab: a conversation with its artifacts, or what another kind of row has in their place.

Listing the entries is cheap. The costly work, such as parsing Markdown, is done only for those on the page.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple

from a2atap.protocol import operations as op
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS, EVENTS
from a2atap.store.read.recording import Recording
from a2atap.util.errors import BadInput
from a2atap.util.text import one_line
from a2atap.util.values import Json, get_in, list_at, string_at
from a2atap.viewmodel.blocks import Block, Heading, JsonBlock, Paragraph, Sender, TableBlock, field_blocks
from a2atap.viewmodel.captured.content import captured_content
from a2atap.viewmodel.cards import CardView
from a2atap.viewmodel.content.delivery import artifact_passages
from a2atap.viewmodel.content.parts import ShownPart, show_json, show_passage
from a2atap.viewmodel.content.passages import Passage, passages
from a2atap.viewmodel.detail.conversation import message_in
from a2atap.viewmodel.labels import GAP, Label, Line, Tone
from a2atap.viewmodel.overview.lists import captured_table
from a2atap.viewmodel.pane.summary import calls_of
from a2atap.viewmodel.pane.transcript import Transcript
from a2atap.viewmodel.related import RelatedRows

_EVENTS_READ = 2000
_TABLE_ROWS = 30
_LONGEST_LABEL = 5000


@dataclass(frozen=True)
class Unread:
    """Says that only the first events were read, so the conversation and the artifacts may go on."""

    events_read: int
    type: Literal["unread"] = "unread"


@dataclass(frozen=True)
class ShortTable:
    table: TableBlock
    type: Literal["short-table"] = "short-table"


@dataclass(frozen=True)
class CardBlock:
    card: CardView
    type: Literal["card"] = "card"


class LongTable(NamedTuple):
    rows: Iterable[Row]
    describe: Callable[[Iterable[Row]], TableBlock]


class Entry(NamedTuple):
    key: str
    value: Block | Passage | LongTable | Unread | CardBlock
    sender: Sender | None = None
    caption: Line = ()
    """Who speaks, on the first part of a message."""


type Shown = Block | ShownPart | ShortTable | Unread | CardBlock


class ContentRow(NamedTuple):
    key: str
    block: Shown
    sender: Sender | None
    caption: Line


@dataclass(frozen=True)
class ContentPage:
    total: int
    rows: list[ContentRow]


def content_page(entries: Iterable[Entry], first: int, count: int, *, whole: bool = False) -> ContentPage:
    """Return some of the entries, with each long one cut unless `whole` is true."""
    listed = list(entries)
    rows = [
        ContentRow(key, _shown(value, whole=whole), sender, caption)
        for key, value, sender, caption in listed[first : first + count]
    ]
    return ContentPage(len(listed), rows)


def whole_block(entries: Iterable[Entry], key: str) -> Shown:
    if (entry := next((each for each in entries if each.key == key), None)) is None:
        raise BadInput("this part is no longer there. The peer has replaced it.")
    return _shown(entry.value, whole=True)


def entries_of(related: RelatedRows, row: Row, *, read_all: bool = False) -> Iterator[Entry]:
    """Without `read_all`, only the first events of a long conversation are read."""
    recording = related.recording
    if row.source in CAPTURED_SOURCES:
        blocks = captured_content(row, recording.exchange(row))
        yield from (Entry(f"block {index}", block) for index, block in enumerate(blocks))
        return
    if row.source is EVENTS:
        yield from _event_entries(row)
        return
    calls = calls_of(related, row)
    yield from conversation_entries(recording, calls, read_all=read_all)
    yield from history_entries(related, row, calls)


def history_entries(related: RelatedRows, row: Row, calls: Sequence[Row]) -> Iterator[Entry]:
    """Yield the tables that follow the conversation of a delegation or a task. A call has none."""
    if row.source is CALLS:
        return
    if task := related.task(row):
        timeline = LongTable(related.transitions(task), partial(_table, ("at", "from", "to", "via", "call")))
        yield from _section("Timeline", [timeline])
    yield from call_entries(calls)
    if row.source is DELEGATIONS:
        yield from captured_entries(related.recording, related.captured_calls(row))


def call_entries(calls: Iterable[Row]) -> Iterator[Entry]:
    return _section("Calls", [LongTable(calls, partial(_table, ("id", "at", "method", "ended", "error", "duration")))])


def captured_entries(recording: Recording, calls: Sequence[Row]) -> Iterator[Entry]:
    tables = [LongTable(calls, partial(captured_table, recording))] if calls else []
    return _section("Model, tool and HTTP calls", tables)


def conversation_entries(recording: Recording, calls: Sequence[Row], *, read_all: bool) -> Iterator[Entry]:
    transcript = Transcript(recording, calls, None if read_all else _EVENTS_READ)
    if transcript.is_cut:
        yield Entry("unread", Unread(_EVENTS_READ))
    for call, replies in transcript.turns:
        if call["method"] in op.SENDS:
            caption = Label("caller", Tone.STRONG), GAP, Label(call.handle, Tone.ID)
            yield from _message(call.handle, passages(list_at(call["request"], "message", "parts")), "caller", caption)
        peer = Label(one_line(call["peer"]), Tone.STRONG)
        for index, message in enumerate(replies.messages()):
            yield from _message(f"{call.handle} {index}", message, "peer", (peer,))
    errors = (Paragraph((Label(call, Tone.ID), GAP, Label(text, Tone.BAD))) for text, call in transcript.errors.items())
    yield from _section("Errors", errors)
    for index, artifact in enumerate(transcript.result.artifacts):
        yield from _artifact(index, artifact, transcript.chunked)


def _event_entries(event: Row) -> Iterator[Entry]:
    body = event["body"]
    yield from _section("Message", passages(list_at(message_in(body), "parts")))
    artifacts = [get_in(body, "artifactUpdate", "artifact"), *list_at(get_in(body, "task") or body, "artifacts")]
    for index, artifact in enumerate(artifacts):
        yield from _artifact(index, artifact, set())
    yield from _section("Body", field_blocks(event, "body"))


def _message(key: str, found: Iterable[Passage], sender: Sender, caption: Line) -> Iterator[Entry]:
    return (Entry(f"{key}.{index}", each, sender, () if index else caption) for index, each in enumerate(found))


def _artifact(index: int, artifact: Json, chunked: set[str | None]) -> Iterator[Entry]:
    name = string_at(artifact, "name") or string_at(artifact, "artifactId") or ""
    return _section(f"Artifact {one_line(name)}", artifact_passages(artifact, chunked), key=f"artifact {index}")


def _section(title: str, values: Iterable[Block | Passage | LongTable], key: str = "") -> Iterator[Entry]:
    """Yield the values under a heading, or nothing if there are none."""
    for index, value in enumerate(values):
        if not index:
            yield Entry(key or title, Heading(title))
        yield Entry(f"{key or title}.{index}", value)


def _table(fields: tuple[str, ...], rows: Iterable[Row]) -> TableBlock:
    return TableBlock.of(rows, *fields)


def _shown(value: Block | Passage | LongTable | Unread | CardBlock, *, whole: bool) -> Shown:
    match value:
        case Passage():
            return show_passage(value, whole=whole)
        case Paragraph(line=[Label(text, tone)]) if tone is Tone.PLAIN or len(text) > _LONGEST_LABEL:
            return show_passage(Passage("text", text), whole=whole)
        case JsonBlock(text):
            return show_json(text, whole=whole)
        case LongTable(rows, describe):
            kept = list(islice(rows, None if whole else _TABLE_ROWS + 1))
            is_cut = not whole and len(kept) > _TABLE_ROWS
            return ShortTable(describe(kept[:-1])) if is_cut else describe(kept)
    return value
