"""The TUI's actions: copying to the clipboard, saving a cassette, and switching runs and rewrites."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from rich.text import Text

from a2atap.cassette.writer import write_cassette
from a2atap.query.rows import Row
from a2atap.store.read.cassettes import as_cassette
from a2atap.ui.terminal import style
from a2atap.ui.tui import breakpoints
from a2atap.ui.tui.dialogs import Choice, Prompt, switch_line
from a2atap.util.errors import BadInput, TapError
from a2atap.util.text import escape_controls
from a2atap.util.values import Json
from a2atap.viewmodel.detail import snippets
from a2atap.viewmodel.overview.runs import date_and_time
from a2atap.viewmodel.related import RelatedRows

if TYPE_CHECKING:
    from a2atap.ui.tui.app import Inspector


class RunningTap(Protocol):
    log: Path
    urls: dict[str, str]
    proxy: str | None

    def order(self, **order: Json) -> Json: ...


async def run(app: "Inspector", name: str) -> None:
    """Run the named action, and show its message or its error as a notification."""
    try:
        message = await _ACTIONS[name](app)
    except TapError as error:
        app.notify(escape_controls(str(error))[-400:], severity="error", markup=False)
    else:
        if message:
            app.notify(escape_controls(message), markup=False)


def _selected(app: "Inspector") -> Row:
    if (row := app.state.row(app.row_list.cursor)) is None:
        raise BadInput("Select a delegation, a call or a task first.")
    return row


async def _copy_curl(app: "Inspector") -> str:
    call = snippets.first_call(RelatedRows(app.state.recording), _selected(app))
    app.copy_to_clipboard(snippets.as_curl(app.state.recording.exchange(call).request))
    return f"Copied {call['id']} as a curl command. Fill in any [redacted] credential."


async def _copy_assertion(app: "Inspector") -> str:
    app.copy_to_clipboard(assertion := snippets.assertion_for(app.state.recording, _selected(app)))
    return f"Copied: {assertion}"


async def _save_cassette(app: "Inspector") -> str | None:
    if not (name := await app.push_screen_wait(Prompt("Save the run as a cassette", f"run-{app.state.run}.jsonl"))):
        return None
    if (path := Path(name).expanduser()).exists():
        raise BadInput(f"{path} exists already. Choose another name.")
    await app.read(lambda recording: write_cassette(as_cassette(recording), path))
    return f"Saved {path}."


async def _switch_run(app: "Inspector") -> None:
    with app.opener("all") as recording:
        runs = recording.runs[::-1]
    lines = [
        style.plain(f"{each.number:>4}  {date_and_time(each.at)}  {each.setup.kind}  {each.status}") for each in runs
    ]
    if (chosen := await app.push_screen_wait(Choice(Text("Runs"), lines))) is not None:
        app.start_over(runs[chosen].number)


async def _switch_rewrites(app: "Inspector") -> str | None:
    if (tap := app.tap) is None:
        raise BadInput("Rewrites can be switched only when the TUI runs the tap: use record --tui or replay --tui.")
    if (peer := app.state.peer(app.row_list.cursor) or next(iter(tap.urls), None)) is None:
        raise BadInput("No peer has been called yet.")
    rules: dict[str, bool] = await asyncio.to_thread(tap.order, rules=peer)
    lines = [switch_line(name, is_on) for name, is_on in rules.items()]
    if (chosen := await app.push_screen_wait(Choice(style.plain(f"Rewrites for {peer}"), lines))) is None:
        return None
    name = list(rules)[chosen]
    await asyncio.to_thread(tap.order, switch=[peer, name, not rules[name]])
    return f"{name} is {'off' if rules[name] else 'on'} for {peer}."


_ACTIONS: "dict[str, Callable[[Inspector], Awaitable[str | None]]]" = {
    "copy_curl": _copy_curl,
    "copy_assertion": _copy_assertion,
    "save_cassette": _save_cassette,
    "switch_run": _switch_run,
    "switch_rewrites": _switch_rewrites,
    "act_on_held": breakpoints.act_on_held,
    "switch_breakpoints": breakpoints.switch_breakpoints,
}
