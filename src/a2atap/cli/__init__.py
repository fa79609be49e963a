"""The command line. Each command imports what it needs when it runs, so that `--help` stays quick."""

import gc
import io
import signal
import sys
import warnings

from a2atap.util.process.startup import begin_startup


def main() -> None:
    begin_startup()
    _configure_output_encoding()
    warnings.filterwarnings("ignore", "Possible (nested )?set", FutureWarning)  # `re` warns of users' regexes
    try:
        _run()
    except KeyboardInterrupt:  # while modules are still loading
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()  # or Python would scan every object several times as it exits


def _run() -> None:
    from a2atap.cli.command_table import command_for
    from a2atap.cli.reverse_flag import mark_bare_flags
    from a2atap.util.errors import TapError
    from a2atap.util.text import escape_controls

    words = sys.argv[1:]
    try:
        command_for(words[0] if words else "")(mark_bare_flags(words), prog_name="a2atap")
    except TapError as error:
        print(f"a2atap: {escape_controls(str(error)).rstrip()}", file=sys.stderr)
        sys.exit(error.code)


def _configure_output_encoding() -> None:
    """Files and pipes get UTF-8, as JSON requires. A terminal that lacks a character gets an escape."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
