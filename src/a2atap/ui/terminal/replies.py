"""Prints the reply for `a2atap send`. The answer and any findings go to stdout, and status lines to stderr."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Protocol

from rich.text import Text

from a2atap.analysis.fragments import readable_text
from a2atap.analysis.task_result import TaskResult
from a2atap.model.findings import Finding, Severity, grouped
from a2atap.model.states import Phase, phase
from a2atap.protocol.decode.replies import Event
from a2atap.ui.terminal import findings, style
from a2atap.ui.terminal.documents import json_text
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util import jsontext
from a2atap.util.text import elapsed, escape_controls
from a2atap.util.values import Json, get_in, list_at, text_of
from a2atap.viewmodel.content.delivery import PeerMessages
from a2atap.viewmodel.labels import quoted
from a2atap.viewmodel.peer_labels import PeerLabels

_CONTEXT = 128


class Mask(Protocol):
    def __call__(self, text: str) -> str: ...

    def split(self, text: str, before: str) -> tuple[str, str]:
        """Split streamed text into a masked part to show, and a tail to hold back until more arrives."""

    def following(self, before: str, text: str) -> str: ...

    def document(self, json_text: str) -> str: ...


class ReplyView:
    def __init__(self, mask: Mask, dialect: str, url: str, progress: StageProgress, *, is_live: bool) -> None:
        self._mask, self._progress, self._is_live = mask, progress, is_live
        self._target = {"url": url, "interface": dialect}
        self._stderr = style.console(stderr=True)
        self._events: list[Event] = []
        self._state: str | None = None
        self._is_mid_line = False
        self._held = ""
        self._before = ""
        """The end of the streamed text that has been shown, before masking."""
        self._print_status(style.plain(mask(f"{dialect} at {url}"), style.FAINT))

    def add(self, event: Event) -> None:
        self._events.append(event)
        if phase(event.state) is not Phase.ACTIVE:
            self._flush()
        if event.state and (event.state != self._state or event.agent_message):
            self._state, text = event.state, self._mask(self._readable(event.agent_message))
            state = style.state_text(self._mask(event.state))
            self._print_status(Text.assemble(state, f"  {quoted(text, 200)}" if text else ""))
        if event.kind == "artifact" and self._is_live:
            self._write(get_in(event.subject, "artifact"), appends=event.subject.get("append") is True)

    def finish(self, problem: str | None, duration: float, found: Sequence[Finding]) -> None:
        answer = TaskResult.of_one_call(self._events)
        task = answer.task
        if not self._is_live:
            document = self._target | {
                "task_id": task.get("id"),
                "context_id": next((event.context_id for event in self._events if event.context_id), None),
                "state": self._state,
                "reply": answer.reply,
                "problem": problem,
                "duration": round(duration, 6),
                "response": [event.body for event in self._events],
                "findings": findings.as_json(grouped(found)),
            }
            print(escape_controls(self._mask.document(jsontext.dump(document, indent=2))))
            return
        if not any(event.kind == "artifact" for event in self._events):
            for container in answer.artifacts or [self._last_message()]:
                self._write(container, appends=False)
        self._flush()
        if problem:
            self._print_status(style.plain(self._mask(f"The call got {problem}"), style.BAD))
        ids = f", task {task['id']} in the context {task.get('contextId')}" if "id" in task else ""
        self._print_status(style.plain(self._mask(f"{elapsed(duration)}{ids}"), style.FAINT))
        if phase(self._state) is Phase.INTERRUPTED:
            task_id = shlex.quote(self._mask(str(task.get("id"))))
            self._print_status(style.plain(f"Answer it with --task {task_id}", style.WARNING))
        serious = [each for each in grouped(found) if each.first.severity is not Severity.NOTE]
        if serious:
            findings.print_findings(style.console(), serious, labels=PeerLabels({}))

    def _last_message(self) -> Json:
        """Return the peer's last message. One that came token by token in status messages is put together."""
        messages = PeerMessages()
        for event in self._events:
            messages.add(event.agent_message, event.kind, event.state, None)
        return {"parts": messages.last_parts()}

    def _parts_to_show(self, container: Json) -> Iterator[Json]:
        """Yield the parts, with neighbouring texts as one part in which each separate text has its own line."""
        for is_text, alike in groupby(list_at(container, "parts"), lambda part: isinstance(get_in(part, "text"), str)):
            if is_text:
                yield {"text": self._readable({"parts": [*alike]})}
            else:
                yield from alike

    def _readable(self, container: Json) -> str:
        """A secret that spans two parts is only found in their joined text, so a text with a secret stays joined."""
        joined = text_of(container)
        return readable_text(container) if self._mask(joined) == joined else joined

    def _write(self, container: Json, *, appends: bool) -> None:
        for part in list_at(container, "parts") if appends else self._parts_to_show(container):
            is_text = isinstance(get_in(part, "text"), str)
            if not (is_text and appends):
                self._flush()
                self._end_line()
                self._before = ""
            text = self._held + (part["text"] if is_text else json_text(part))
            shown, self._held = self._mask.split(text, self._before)
            self._before = (self._before + text.removesuffix(self._held))[-_CONTEXT:]
            self._show(shown)
            appends = is_text

    def _flush(self) -> None:
        held, self._held = self._held, ""
        self._show(self._mask.following(self._before, held))
        self._before = (self._before + held)[-_CONTEXT:]

    def _show(self, text: str) -> None:
        if text:
            self._progress.pause()
            with style.ignoring_broken_pipe():
                sys.stdout.write(escape_controls(text))
            self._is_mid_line = not text.endswith("\n")
            if not self._is_mid_line:  # the progress line would overwrite an unfinished one
                self._progress.resume()

    def _end_line(self) -> None:
        if self._is_mid_line:
            with style.ignoring_broken_pipe():
                sys.stdout.write("\n")
        self._is_mid_line = False

    def _print_status(self, line: Text) -> None:
        if self._is_live:
            with self._progress.paused():
                self._end_line()
                self._stderr.print(line, soft_wrap=True)
