"""The TUI's dialogs for breakpoints: acting on what is held, and adding and switching breakpoints."""

import asyncio
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import SuspendNotSupported

from a2atap.ui.terminal import style
from a2atap.ui.tui.dialogs import Choice, Prompt, switch_line
from a2atap.util.errors import BadInput
from a2atap.util.text import one_line
from a2atap.util.values import Json, Object

if TYPE_CHECKING:
    from a2atap.ui.tui.app import Inspector

_EDIT, _LET_GO, _LET_ALL_GO, _FAULT = "Edit in $EDITOR", "Let it go", "Let the rest of the call go", "Inject a fault"
_EDIT_AGAIN, _SEND_ANYWAY, _OTHER_FAULT = "Edit it again", "Send it anyway", "Another action…"


async def act_on_held(app: "Inspector") -> str | None:
    if not (held := await _order(app, held=None)):
        raise BadInput("Nothing is held. B adds a breakpoint.")
    lines = [style.plain(f"{_title(each)}  {each['text']}") for each in held]
    if (chosen := await app.push_screen_wait(Choice(Text("Held"), lines)) if len(held) > 1 else 0) is None:
        return None
    item = await _order(app, held_item=held[chosen]["id"])
    actions = [*([_EDIT] if item["body"] is not None else []), _LET_GO, _LET_ALL_GO, _FAULT]
    action = await _choose(app, f"{_title(item)}  {item['text']}", actions)
    if action == _EDIT:
        return await _edit(app, item)
    if action == _FAULT:
        return await _inject(app, item)
    if action:
        await _order(app, release={"number": item["id"], "whole_call": action == _LET_ALL_GO})
    return action and f"Let go: {_title(item)}."


async def switch_breakpoints(app: "Inspector") -> str | None:
    listed = await _order(app, breakpoints=None)
    lines = [*(switch_line(each["text"], each["is_on"]) for each in listed), Text("Add a breakpoint…")]
    if (chosen := await app.push_screen_wait(Choice(Text("Breakpoints"), lines))) is None:
        return None
    if chosen < len(listed):
        switched = listed[chosen]
        await _order(app, switch_breakpoint=[switched["id"], not switched["is_on"]])
        return f"The breakpoint is {'off' if switched['is_on'] else 'on'}."
    if (text := await app.push_screen_wait(Prompt("request or reply, then: when CONDITION", "request"))) is None:
        return None
    await _order(app, add_breakpoint=text)
    return "Added the breakpoint."


async def _edit(app: "Inspector", item: Object) -> str:
    text, action = item["body"] + "\n", _EDIT_AGAIN
    while action:
        if action == _EDIT_AGAIN:
            text = _in_editor(app, text)
        try:
            options = {"number": item["id"], "text": text, "is_confirmed": action == _SEND_ANYWAY}
            if (problem := await _order(app, release=options)) is None:
                return f"Sent: {_title(item)}."
            choices = [_EDIT_AGAIN, _SEND_ANYWAY]
        except BadInput as error:
            await _order(app, held_item=item["id"])  # raises if there is no point in editing again
            problem, choices = str(error), [_EDIT_AGAIN]
        action = await _choose(app, problem, choices) or ""
    return "It is still held, without your edit."


def _in_editor(app: "Inspector", text: str) -> str:
    """Returns the text as the user's editor left it. The text is redacted, so the file holds no secret."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "held.json")
        path.write_text(text, "utf-8")
        try:
            with app.suspend():
                problem = _run(editor, path)
            if problem is None:
                return path.read_text("utf-8")
        except (OSError, UnicodeDecodeError, SuspendNotSupported) as error:
            problem = str(error)
    raise BadInput(f"It is still held, since the editor {editor} failed: {problem}.")


def _run(editor: str, path: Path) -> str | None:
    """Returns what went wrong. It doesn't raise, because Textual would then leave the screen suspended."""
    try:
        code = subprocess.call([*shlex.split(editor), path])
    except (OSError, ValueError) as error:
        return f"{error}. Set $EDITOR"
    return f"it exited with code {code}" if code else None


async def _inject(app: "Inspector", item: Object) -> str | None:
    fault = await _choose(app, f"A fault for {_title(item)}", [*item["faults"], _OTHER_FAULT])
    if fault == _OTHER_FAULT:
        fault = await app.push_screen_wait(Prompt("An action from `a2atap faults`", "error=TaskNotFound"))
    if fault:
        await _order(app, inject=[item["id"], fault])
    return fault and f"Injected {fault}."


def _title(item: Object) -> str:
    what = f"event {item['event']} from" if item["event"] else "request to"
    return f"{item['method']} {what} {item['peer']}"


async def _choose(app: "Inspector", title: str, choices: list[str]) -> str | None:
    chosen = await app.push_screen_wait(Choice(style.plain(one_line(title, 200)), [*map(style.plain, choices)]))
    return None if chosen is None else choices[chosen]


async def _order(app: "Inspector", **command: Json) -> Json:
    if app.tap is None:
        raise BadInput("Calls can be held only when the TUI runs the tap: use record --tui or replay --tui.")
    return await asyncio.to_thread(app.tap.order, **command)
