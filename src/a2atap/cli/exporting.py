"""`a2atap export` and `a2atap diff`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import live
from a2atap.cli.options import DEFAULT_DB, AsJson, CassetteOption, Db, Ignore, RunOption, open_recording, warn_of_flaws
from a2atap.model.errors import BadInput, Exit

if TYPE_CHECKING:
    from a2atap.model.cassettes import Cassette


class Format(StrEnum):
    CASSETTE = "cassette"
    HAR = "har"
    HTML = "html"
    MERMAID = "mermaid"
    OTLP = "otlp"


def export(
    format_: Annotated[Format, typer.Option("--format", help="What to write.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="Where to write it.")],
    otlp_text: live.OtlpText = False,
    db: Db = DEFAULT_DB,
    run: RunOption = None,
    cassette: CassetteOption = None,
) -> None:
    """Write a run to a file."""
    from a2atap.cassette.writer import write_cassette
    from a2atap.export.har import har
    from a2atap.export.mermaid import MOST_DRAWN, mermaid
    from a2atap.export.otlp import otlp
    from a2atap.export.page import page
    from a2atap.model.files import check_target, write_atomically
    from a2atap.model.text import inert
    from a2atap.store.cassettes import as_cassette

    if otlp_text and format_ is not Format.OTLP:
        raise BadInput("--otlp-text goes with --format otlp. The other formats always have the text.")
    if cassette and format_ is not Format.CASSETTE and output.resolve() == cassette.resolve():
        raise BadInput(f"{output} is the cassette being read, and would be overwritten.\nChoose another name.")
    check_target(output, unless=db)
    with open_recording(db, run, cassette) as recording:
        warn_of_flaws(recording)
        if format_ is Format.CASSETTE:
            write_cassette(as_cassette(recording), output)
        elif format_ is Format.OTLP:
            write_atomically(output, otlp(recording, with_text=otlp_text), make_folder=True)
        else:
            writer = {Format.HAR: har, Format.HTML: page, Format.MERMAID: mermaid}[format_]
            write_atomically(output, writer(recording), make_folder=True)
    print(inert(f"Wrote {output}."), file=sys.stderr)
    if format_ is Format.MERMAID and output.is_file() and len(output.read_text("utf-8")) > MOST_DRAWN:
        print(f"Mermaid draws at most {MOST_DRAWN:,} characters by default. Try --format html.", file=sys.stderr)


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A cassette, a recording, or RECORDING:N for its run N.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The same.")],
    ignore: Ignore = None,
    as_json: AsJson = False,
) -> None:
    """Show how behaviour drifted between two runs. Exits 1 if it did."""
    from a2atap.replay.drift import compare
    from a2atap.views.drift import print_drift

    found = compare(_load(old), _load(new), ignore or ())
    print_drift(found, as_json=as_json)
    raise typer.Exit(Exit.CHECK_FAILED if found.drifts else Exit.OK)


def _load(path: Path) -> "Cassette":
    from a2atap.cassette.reader import read_cassette
    from a2atap.model.files import is_sqlite
    from a2atap.store.cassettes import as_cassette

    name, _, number = str(path).rpartition(":")
    path, run = (Path(name), number) if number.isdecimal() and not path.exists() else (path, None)
    if run is None and not is_sqlite(path):
        cassette = read_cassette(path)
    else:
        with open_recording(path, run) as recording:
            cassette = as_cassette(recording)
    if not cassette.is_whole:
        raise BadInput(f"{path} is from a run that lost calls, so it can't show what is the same.\nRecord it again.")
    return cassette
