"""Writes a command's text output to files or to stdout."""

import sys
from collections.abc import Iterable
from pathlib import Path

from a2atap.cli.options import DEFAULT_DB
from a2atap.util.errors import BadInput
from a2atap.util.files import check_target, write_atomically
from a2atap.util.text import escape_controls


def refuse_to_overwrite(inputs: Iterable[Path], outputs: Iterable[Path | None]) -> None:
    read = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in read:
            raise BadInput(f"{path} is an input of this command, and would be overwritten.\nChoose another name.")


def emit(text: str, *paths: Path | None) -> None:
    """Write `text` to each path that is not None, or to stdout if there is none."""
    for path in filter(None, paths):
        check_target(path, unless=DEFAULT_DB)
        write_atomically(path, [text], make_folder=True)
        print(escape_controls(f"Wrote {path}."), file=sys.stderr)
    if not any(paths):
        print(text, end="")
