"""`a2atap diff`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli.options import DEFAULT_DB, AsJson, Ignore, open_recording
from a2atap.cli.tap_options import Mask
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput, Exit

if TYPE_CHECKING:
    from a2atap.model.cassettes import Cassette


def diff(
    old: Annotated[
        Path,
        typer.Argument(
            metavar="OLD", help="The earlier run: a cassette, a recording, or RECORDING:N for run N of a recording."
        ),
    ],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The later run, in any of the same forms.")],
    ignore: Ignore = None,
    mask: Mask = None,
    as_json: AsJson = False,
) -> None:
    """Show how behaviour differs between two runs or cassettes.

    Exits 1 if there is a difference.
    """
    from a2atap.replay.diff import compare
    from a2atap.ui.terminal.diff import print_diff

    with StageProgress("Comparing"):
        comparison = compare(_load(old), _load(new), ignore or (), mask or ())
    print_diff(comparison, as_json=as_json)
    raise typer.Exit(Exit.CHECK_FAILED if comparison.drifts else Exit.OK)


def _load(path: Path) -> "Cassette":
    """Read a cassette, a recording's latest run, or RECORDING:N, as a cassette."""
    from a2atap.cassette.reader import read_cassette
    from a2atap.replay.diff import check_comparable
    from a2atap.store.read.cassettes import as_cassette
    from a2atap.util.files import is_sqlite

    name, _, number = str(path).rpartition(":")
    run = None
    if number.isdecimal() and not path.exists():
        if not name:
            raise BadInput(f"there is no file {path}.\nFor a run of a recording, write {DEFAULT_DB}:{number}.")
        path, run = Path(name), number
    if run is None and not is_sqlite(path):
        cassette = read_cassette(path)
    else:
        with open_recording(path, run) as recording:
            cassette = as_cassette(recording)
    check_comparable(cassette, str(path))
    return cassette
