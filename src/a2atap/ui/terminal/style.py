"""The colours and consoles that the views share."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from a2atap.util.text import escape_controls, one_line

ID = "cyan"
PEER = "bold"
FAINT = "dim"
GOOD = "green"
WARNING = "yellow"
BAD = "red"

SEVERITIES = {"error": BAD, "warning": WARNING, "note": FAINT}

_STATES = {
    "submitted": "blue",
    "working": "blue",
    "completed": GOOD,
    "input-required": WARNING,
    "auth-required": WARNING,
    "failed": BAD,
    "rejected": BAD,
    "canceled": "magenta",
}
_PIPE_WIDTH = 200


def state_style(state: str | None) -> str:
    return _STATES.get(state or "", WARNING)


def state_text(state: str | None) -> Text:
    return Text(one_line(state or "no state"), state_style(state))


def plain(text: object, style: str = "") -> Text:
    return Text(escape_controls(str(text)), style)


def quoted(text: str | None, width: int = 60) -> str:
    return f'"{one_line(text, width)}"' if text else "(no text)"


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Carry on without stdout. rich would exit with 1, which here means that a check failed."""
        discard_stdout()


@contextmanager
def ignoring_broken_pipe() -> Iterator[None]:
    """Carry on if stdout is closed, so that `| head` changes neither the exit code nor the reports."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        discard_stdout()


def discard_stdout() -> None:
    """Point stdout at the null device, once its reader has gone."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _PIPE_WIDTH
    return _Console(file=stream, markup=False, highlight=False, emoji=False, width=width)
