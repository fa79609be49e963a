"""`a2atap export`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli import tap_options
from a2atap.cli.options import DEFAULT_DB, CassetteOption, Db, RunOption, open_recording, warn_if_incomplete
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput


class Format(StrEnum):
    CASSETTE = "cassette"
    HAR = "har"
    HTML = "html"
    MERMAID = "mermaid"
    OTLP = "otlp"


_BY_SUFFIX = {".jsonl": Format.CASSETTE, ".har": Format.HAR, ".html": Format.HTML, ".mmd": Format.MERMAID}


def export(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The file to write, or - for stdout.")],
    format_: Annotated[
        Format | None,
        typer.Option("--format", help="The format to write. You can leave it out for .jsonl, .har, .html and .mmd."),
    ] = None,
    otlp_text: tap_options.OtlpText = False,
    db: Db = DEFAULT_DB,
    run: RunOption = None,
    cassette: CassetteOption = None,
) -> None:
    """Export a run as a cassette, HAR, HTML, Mermaid or OTLP file."""
    from a2atap.cassette.writer import write_cassette
    from a2atap.export.har import har
    from a2atap.export.mermaid import MOST_DRAWN, mermaid
    from a2atap.export.otlp.spans import otlp
    from a2atap.store.read.cassettes import as_cassette
    from a2atap.util.files import check_target, write_atomically
    from a2atap.util.text import escape_controls
    from a2atap.web.export.page import page

    if (format_ := format_ or _BY_SUFFIX.get(output.suffix.lower())) is None:
        raise BadInput(f"the name {output} doesn't say which format to write.\nAdd --format {'|'.join(Format)}.")
    if otlp_text and format_ is not Format.OTLP:
        raise BadInput("--otlp-text goes with --format otlp. The other formats always have the text.")
    if cassette and format_ is not Format.CASSETTE and output.resolve() == cassette.resolve():
        raise BadInput(f"{output} is the cassette being read, and would be overwritten.\nChoose another name.")
    check_target(output, unless=db)
    with StageProgress("Exporting") as progress, open_recording(db, run, cassette) as recording:
        warn_if_incomplete(recording)
        if format_ is Format.CASSETTE:
            write_cassette(saved := as_cassette(recording), output)
            if saved.warning:
                print(f"a2atap: {saved.warning}", file=sys.stderr)
        elif format_ is Format.OTLP:
            write_atomically(output, otlp(recording, with_text=otlp_text), make_folder=True)
        elif format_ is Format.HTML:
            write_atomically(output, page(recording, progress.advance), make_folder=True)
        else:
            writer = {Format.HAR: har, Format.MERMAID: mermaid}[format_]
            write_atomically(output, writer(recording), make_folder=True)
    if str(output) != "-":
        print(escape_controls(f"Wrote {output}."), file=sys.stderr)
    if format_ is Format.MERMAID and output.is_file() and len(output.read_text("utf-8")) > MOST_DRAWN:
        print(f"Mermaid draws at most {MOST_DRAWN:,} characters by default. Try --format html.", file=sys.stderr)
