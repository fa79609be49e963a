"""Prints a task, or a list of tasks, for `a2atap task`."""

import shlex

from rich.text import Text

from a2atap.analysis.fragments import readable_text
from a2atap.model.states import read_state
from a2atap.ui.terminal import style
from a2atap.ui.terminal.documents import json_text
from a2atap.ui.terminal.replies import Mask
from a2atap.ui.terminal.tables import print_table
from a2atap.util import jsontext
from a2atap.util.limits import JSON_DEPTH
from a2atap.util.text import one_line, pluralize
from a2atap.util.values import Json, Object, get_in, list_at, string_at

_COLUMNS = ("task", "state", "updated", "context", "text")


class TaskView:
    def __init__(self, mask: Mask, *, as_json: bool) -> None:
        self._mask, self._as_json = mask, as_json
        self._out = style.console()

    def print_task(self, task: Object, *, with_history: bool) -> None:
        task = self._masked(task)
        if self._as_json:
            self._print_json(task)
            return
        task_id, state, updated, context, _ = _cells(task)
        for name, value in (("Task", task_id), ("Context", context), ("State", state), ("Updated", updated)):
            if value:
                self._out.print(Text.assemble((f"{name:<9}", style.FAINT), value), soft_wrap=True)
        self._print_parts("Status message", get_in(task, "status", "message"))
        for message in list_at(task, "history") if with_history else ():
            sender = "user" if get_in(message, "role") == "ROLE_USER" else "agent"
            self._print_parts(f"Message from the {sender}", message)
        for artifact in list_at(task, "artifacts"):
            name = string_at(artifact, "name") or string_at(artifact, "artifactId") or ""
            self._print_parts(f"Artifact {one_line(name)}", artifact)

    def print_list(self, page: Object) -> None:
        page = self._masked(page)
        tasks = list_at(page, "tasks")
        if self._as_json:
            self._print_json(page)
        elif tasks:
            print_table(self._out, _COLUMNS, [_cells(task) for task in tasks])
        summary = f"{pluralize(len(tasks), 'task')}."
        if token := string_at(page, "nextPageToken"):
            summary += f" There are more: raise --limit, or continue with --page-token {shlex.quote(token)}"
        if token or not self._as_json:
            style.console(stderr=True).print(style.plain(summary, style.FAINT), soft_wrap=True)

    def _masked(self, document: Object) -> Object:
        masked: Object = jsontext.parse(self._mask.document(jsontext.dump(document)), 2 * JSON_DEPTH)
        return masked

    def _print_json(self, document: Json) -> None:
        with style.ignoring_broken_pipe():
            print(json_text(document, indent=2))

    def _print_parts(self, heading: str, container: Json) -> None:
        if not (parts := list_at(container, "parts")):
            return
        self._out.print(style.plain(f"\n{heading}", style.PEER), soft_wrap=True)
        others = (json_text(part) for part in parts if string_at(part, "text") is None)
        for text in filter(None, (readable_text(container), *others)):
            self._out.print(style.plain(text), soft_wrap=True)


def _cells(task: Json) -> list[Text]:
    """Return a task's value for each of the columns. Its text is its status message, or else its latest content."""
    contents = (get_in(task, "status", "message"), *list_at(task, "artifacts"), *reversed(list_at(task, "history")))
    return [
        _cell(string_at(task, "id"), style.ID),
        style.state_text(read_state(get_in(task, "status", "state"))),
        _cell(string_at(task, "status", "timestamp")),
        _cell(string_at(task, "contextId")),
        _cell(one_line(next(filter(None, map(readable_text, contents)), ""), 80)),
    ]


def _cell(text: str | None, tone: str = "") -> Text:
    return style.plain(one_line(text or "", 500), tone)
