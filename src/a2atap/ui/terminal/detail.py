"""Shows one call, event, delegation or task in full."""

import re
from collections.abc import Callable, Iterable, Iterator

from rich.text import Text

from a2atap.model.traffic import FrameKind, Headers, RecordedResponse
from a2atap.protocol import operations as op
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, DELEGATIONS, EVENTS, TASKS, TRANSITIONS
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal import style
from a2atap.ui.terminal.bars import time_split
from a2atap.ui.terminal.documents import highlighted, json_text
from a2atap.ui.terminal.tables import cell, cells, table
from a2atap.util.errors import BadInput
from a2atap.util.text import elapsed, one_line
from a2atap.util.values import Json, get_in, list_at, string_at, text_of

_BY_PREFIX = {"c": CALLS, "e": EVENTS, "d": DELEGATIONS}
_FIELDS = {
    "calls": "run peer method version binding tenant url status error ended task_id delegation at duration rewritten",
    "events": "run peer call kind task_id state at",
    "delegations": "run peer caller parent link task_id state error turns at duration",
    "tasks": "run peer context_id delegation states polls at duration",
}
_COMPACT_FIELDS = ("url", "status", "link", "error", "rewritten", "context_id")
_FRAME_LABELS = {FrameKind.SSE: "", FrameKind.MESSAGE: " (protobuf, as JSON)"}
_SHORTEST_PREFIX = 4


def find(recording: Recording, handle: str) -> list[Row]:
    """Find rows by an id such as c12, or else by a task id or its prefix. Two peers may use the same task id."""
    if re.fullmatch(r"[ced][0-9]{1,18}", handle) and (found := list(recording.rows(_BY_PREFIX[handle[0]], id=handle))):
        return found
    tasks = list(recording.rows(TASKS, id=handle))
    if not tasks and len(handle) >= _SHORTEST_PREFIX:
        tasks = [task for task in recording.rows(TASKS) if task["id"].startswith(handle)]
    if not tasks:
        raise BadInput(
            f"there is no call, event, delegation or task {handle} in {recording.name}.\n"
            "`a2atap show` and `a2atap query tasks` list the ids."
        )
    return tasks


def calls_of(recording: Recording, row: Row) -> Iterator[Row]:
    if row.source is DELEGATIONS:
        return recording.of_delegations(CALLS, [row.number], since=row.columns["_call"])
    if row.source is TASKS:
        return recording.rows(CALLS, run=row["run"], peer=row["peer"], task_id=row["id"])
    return iter(recording.numbered(CALLS, [row.number if row.source is CALLS else row.columns["_call"]]))


class Detail:
    def __init__(self, write: Callable[[Text], None], recording: Recording) -> None:
        self._print = write
        self._recording = recording

    def show(self, row: Row, *, compact: bool = False) -> None:
        """Show a row. `compact` leaves out the fields that the TUI's list shows already."""
        self._print(Text.assemble((f"{row.source.singular.capitalize()} ", "bold"), style.plain(row.handle, style.ID)))
        for name in _FIELDS[row.source.name].split():
            if (value := row[name]) is not None and not (compact and name not in _COMPACT_FIELDS):
                in_full = name in ("at", "url", "task_id", "context_id")
                self._field(name, style.plain(value) if in_full else cell(row, name))
        if row.source is DELEGATIONS and row["duration"] is not None:
            self._field("time", time_split(row))
        if row.source is CALLS:
            self._call(row)
        elif row.source is EVENTS:
            self._heading("Body")
            self._content(row, "body")
        else:
            self._delegation_or_task(row)

    def show_raw(self, row: Row) -> None:
        for call in calls_of(self._recording, row):
            exchange = self._recording.exchange(call)
            request = exchange.request
            self._heading(f"{call['id']} request")
            self._head(f"{request.verb} {request.url}", request.headers)
            self._bytes(request.body)
            if request.truncated:
                self._print(Text("(the rest was not kept)", style.WARNING))
            for title, reply in (("reply", exchange.reply), ("reply as the peer sent it", exchange.original)):
                if reply:
                    self._heading(f"{call['id']} {title}")
                    self._raw_reply(reply, exchange.at)

    def _call(self, call: Row) -> None:
        exchange = self._recording.exchange(call)
        if exchange.reason:
            self._field("reason", style.plain(exchange.reason))
        self._heading("Request")
        self._head(None, exchange.request.headers)
        self._content(call, "request")
        if exchange.reply:
            self._heading("Reply")
            self._head(None, exchange.reply.headers)
        for event in self._recording.events_of(call):
            timing = Text(f"+{elapsed(event.began - call.began)}", style.FAINT)
            self._print(Text("  ").join([cell(event, "id"), timing, cell(event, "kind")]))
            self._content(event, "body")
        if exchange.reply and any(frame.form is FrameKind.UNFINISHED for frame in exchange.reply.frames):
            self._print(Text("The stream ended in the middle of an event. --raw has its bytes.", style.WARNING))
        if exchange.original:
            self._heading("Reply as the peer sent it")
            self._raw_reply(exchange.original, exchange.at)

    def _delegation_or_task(self, row: Row) -> None:
        calls = list(calls_of(self._recording, row))
        if messages := list(self._conversation(calls)):
            self._heading("Conversation")
            for arrow, message in messages:
                self._print(Text.assemble((f"{arrow} ", style.ID), _parts(message)))
        task_id = row["id" if row.source is TASKS else "task_id"]
        same_task = {"run": row["run"], "peer": row["peer"]}
        for task in self._recording.rows(TASKS, **same_task, id=task_id) if task_id else ():
            if is_reused := row.source is DELEGATIONS and task["delegation"] != row["id"]:  # the peer reused the id
                self._heading("Reply")
                self._print(style.plain(row["reply"] or ""))
            for artifact in () if is_reused else task["artifacts"]:
                name = string_at(artifact, "name") or string_at(artifact, "artifactId") or ""
                self._heading(f"Artifact {one_line(name)}")
                self._print(_parts(artifact))
            self._heading("Timeline")
            steps = self._recording.rows(TRANSITIONS, **same_task, task_id=task_id)
            self._table(steps, "at", "from", "to", "via", "call")
        self._heading("Calls")
        self._table(calls, "id", "at", "method", "status", "error", "ended", "duration")

    def _conversation(self, calls: list[Row]) -> Iterator[tuple[str, Json]]:
        last_message = None
        for call in calls:
            if call["method"] in op.SENDS:
                last_message = None
                yield "→", get_in(call["request"], "message")
            for event in (each for each in self._recording.events_of(call) if each["kind"] != "artifact"):
                body = event["body"]
                subject = get_in(body, "task") or get_in(body, "statusUpdate") or body
                message = get_in(body, "message") or get_in(subject, "status", "message")
                if list_at(message, "parts") and message != last_message and get_in(message, "role") != "ROLE_USER":
                    last_message = message  # polls repeat it
                    yield "←", message

    def _raw_reply(self, reply: RecordedResponse, began: float) -> None:
        self._head(f"HTTP {reply.status}", reply.headers)
        for frame in reply.frames:
            if frame.form is not FrameKind.BODY:
                label = _FRAME_LABELS.get(frame.form, f" ({frame.form.name.lower()})")
                self._print(Text(f"+{elapsed(frame.at - began)}{label}", style.FAINT))
            self._bytes(frame.data)

    def _content(self, row: Row, field: str) -> None:
        content = row.content(field)
        for unread in content.also:
            self._print(style.plain(unread, style.WARNING))
        if content.value is not None or not content.also:
            self._print(highlighted(content.value))

    def _head(self, first_line: str | None, headers: Headers) -> None:
        if first_line:
            self._print(style.plain(first_line, "bold"))
        for name, value in headers:
            self._print(Text.assemble(style.plain(f"{name}: ", style.FAINT), style.plain(value)))
        self._print(Text())

    def _bytes(self, data: bytes) -> None:
        if data:
            self._print(style.plain(data.decode("utf-8", "backslashreplace").removesuffix("\n")))

    def _field(self, name: str, value: Text) -> None:
        self._print(Text.assemble((f"  {name:<11}", style.FAINT), value))

    def _heading(self, title: str) -> None:
        self._print(Text.assemble("\n", (title, "bold")))

    def _table(self, rows: Iterable[Row], *names: str) -> None:
        for line in table(names, [cells(row, *names) for row in rows]):
            self._print(line)


def _parts(container: Json) -> Text:
    """Return the text of a message or artifact, then a line of JSON for each part that is not text."""
    lines = [style.plain(text)] if (text := text_of(container)) else []
    others = [part for part in list_at(container, "parts") if not isinstance(get_in(part, "text"), str)]
    return Text("\n").join([*lines, *(Text(json_text(part), style.FAINT) for part in others)])
