"""`a2atap tui`, and `--tui`."""

import sys
import tempfile
from pathlib import Path

import typer

from a2atap.cli.options import DEFAULT_DB, CassetteOption, Db, RunOption, open_recording
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput
from a2atap.util.process.startup import end_startup

_LAST_LINES = 15


def tui(db: Db = DEFAULT_DB, run: RunOption = None, cassette: CassetteOption = None) -> None:
    """Browse a recording in a terminal UI that updates live."""
    from a2atap.store.read.recording import Recording
    from a2atap.ui.tui.app import Inspector

    with StageProgress("Reading"):
        recording = open_recording(db, run, cassette)
    with recording, tempfile.TemporaryDirectory() as scratch:
        _require_terminal()
        if cassette:  # so that each of the TUI's threads can open it
            recording.copy_to(db := Path(scratch, "cassette.db"))
        number = recording.runs[-1].number if recording.runs else 1
        recording.close()
        Inspector(lambda choice: Recording.open(db, choice), number).run()


def run_under_tui(db: Path) -> None:
    """Run the current command in a child process and show the TUI in this one, so drawing never delays traffic."""
    from a2atap.server.subprocess_tap import STOP_SECONDS, SubprocessTap
    from a2atap.util.text import escape_controls

    _require_terminal()
    words = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        with StageProgress("Starting the tap"):
            tap = SubprocessTap(words, Path(scratch, "output"))
        try:
            from a2atap.store.read.recording import Recording
            from a2atap.ui.tui.app import Inspector

            end_startup()
            Inspector(lambda choice: Recording.open(db, choice), tap.run, tap).run()
        finally:
            if tap.code is None and "--" in words:
                print(f"Waiting for the command to end, for up to {STOP_SECONDS} s.", file=sys.stderr)
            code = tap.stop()
        last_lines = tap.log.read_text("utf-8", "replace").splitlines()[-_LAST_LINES:]
        print(escape_controls("\n".join(last_lines)), file=sys.stderr)
    raise typer.Exit(code)


def _require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput("the TUI needs a terminal.\nIn a script, use `a2atap show` or `a2atap query --json`.")
