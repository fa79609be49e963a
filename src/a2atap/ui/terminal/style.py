"""The colours and consoles that the views share."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from a2atap.util.text import escape_controls
from a2atap.viewmodel.labels import SEVERITY_TONES, Label, Tone, state_label

ID = "cyan"
PEER = "bold"
FAINT = "dim"
GOOD = "green"
WARNING = "yellow"
BAD = "red"

_TONES = {
    Tone.PLAIN: "",
    Tone.FAINT: FAINT,
    Tone.STRONG: PEER,
    Tone.ID: ID,
    Tone.ACTIVE: "blue",
    Tone.GOOD: GOOD,
    Tone.WARNING: WARNING,
    Tone.BAD: BAD,
    Tone.CANCELED: "magenta",
}
SEVERITIES = {severity: _TONES[tone] for severity, tone in SEVERITY_TONES.items()}

_PIPE_WIDTH = 200


def styled(labels: Iterable[Label]) -> Text:
    return Text.assemble(*((text, _TONES[tone]) for text, tone in labels))


def tone_style(tone: Tone) -> str:
    return _TONES[tone]


def state_style(state: str | None) -> str:
    return tone_style(state_label(state).tone)


def state_text(state: str | None) -> Text:
    return styled([state_label(state)])


def plain(text: object, style: str = "") -> Text:
    return Text(escape_controls(str(text)), style)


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
