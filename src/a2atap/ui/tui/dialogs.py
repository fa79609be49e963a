"""The TUI's dialogs: the key help, a choice from a list, and a text prompt."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from a2atap.ui.terminal import style
from a2atap.util.text import one_line

KEYS = {
    "1 to 6": "Delegations, calls, tasks, peers, findings, and the tap's output",
    "↑ ↓  j k": "Move. On the last row, the list follows new traffic",
    "g G": "First row, last row",
    "← →": "Overview, events, JSON, raw bytes, original beside rewritten",
    "tab": "Go to the detail pane, to scroll it, and back",
    "z": "Give the detail pane the whole screen, and back",
    "/": 'Filter: a word, or a condition such as state == "failed"',
    "esc": "Clear the filter",
    "space": "Pause the screen. Recording goes on",
    "r": "Switch to another run",
    "c": "Copy the call as a curl command",
    "a": "Copy an assertion that pins the delegation",
    "s": "Save the run as a cassette",
    "w": "Switch rewrites on and off for the peer (with --tui)",
    "b": "Edit what is held at a breakpoint, let it go, or inject a fault",
    "B": "Add breakpoints, and switch them on and off (with --tui)",
    "t": "Light or dark",
    "q": "Quit",
}


def switch_line(name: str, is_on: bool) -> Text:
    return Text(f"{'● on ' if is_on else '○ off'}  {one_line(name)}", style.WARNING if is_on else "")


class _Dialog[T](ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Close")]


class Help(_Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,question_mark", "dismiss(None)", "Close")]

    def compose(self) -> ComposeResult:
        lines = [Text.assemble((f"{keys:<11}", "bold cyan"), purpose) for keys, purpose in KEYS.items()]
        legend = Text("\nIn a bar, █ is the peer's own work, ░ its waiting, and ╌ your lag.")
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title = "Keys"
            yield Static(Text("\n").join([*lines, legend]))


class Choice(_Dialog[int]):
    def __init__(self, title: Text, choices: Sequence[Text]) -> None:
        super().__init__()
        self._title, self._choices = title, choices

    def compose(self) -> ComposeResult:
        choices = OptionList(*self._choices, classes="dialog")
        choices.border_title = self._title
        yield choices

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index)


class Prompt(_Dialog[str]):
    def __init__(self, title: str, suggestion: str) -> None:
        super().__init__()
        self._title, self._suggestion = title, suggestion

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = self._title
            yield Input(self._suggestion, compact=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.dismiss(event.value)
