"""Options that several commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.util.errors import BadInput
from a2atap.util.process.startup import end_startup

if TYPE_CHECKING:
    from a2atap.store.read.recording import Recording

DEFAULT_DB = Path("a2atap.db")

Db = Annotated[
    Path,
    typer.Option("--db", envvar="A2ATAP_DB", metavar="PATH", help="The recording, an SQLite file that holds the runs."),
]
RunOption = Annotated[
    str | None,
    typer.Option("--run", metavar="N|all", help="Read the run with this number, or all runs. [default: the latest]"),
]
Reports = Annotated[
    list[Path] | None,
    typer.Option(
        "-o",
        "--output",
        metavar="FILE",
        help="Write a report in the format of its suffix: .json, .xml (JUnit), .sarif, .md, .html or .svg. Repeatable.",
    ),
]
CassetteOption = Annotated[
    Path | None, typer.Option("--cassette", metavar="FILE", help="Read this cassette instead of a recording.")
]


def _check_ignored(paths: list[str] | None) -> list[str] | None:
    for path in paths or ():
        from a2atap.protocol.jsonpath.checks import checked_path

        checked_path(path if path.startswith("$") else f"$.{path}")
    return paths


Ignore = Annotated[
    list[str] | None,
    typer.Option(
        "--ignore",
        metavar="JSONPATH",
        callback=_check_ignored,
        help="Ignore the fields at this JSONPath when comparing requests. Repeatable.",
    ),
]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print the result as one JSON document, with nothing else on stdout.")
]
AllNotes = Annotated[bool, typer.Option("--all", help="Print each routine note in full, instead of counting them.")]
AllowEmpty = Annotated[bool, typer.Option("--allow-empty", help="Don't fail when the run has no A2A calls.")]


def open_recording(db: Path, run: str | None, cassette: Path | None = None) -> "Recording":
    """Open what --db, --run and --cassette select."""
    from a2atap.store.read.recording import Recording

    end_startup()
    if cassette:
        from a2atap.cassette.reader import read_cassette
        from a2atap.store.read.cassettes import as_recording

        if run not in (None, "all", "latest", "1"):
            raise BadInput(f"a cassette holds one run, so --run {run} can't be used with it.")
        return as_recording(read_cassette(cassette))
    if run is None or run == "latest":
        return Recording.open(db)
    if run == "all":
        return Recording.open(db, "all")
    if not (run.isascii() and run.isdigit()):
        raise BadInput(f"--run {run} is neither a number nor `all`.\n`a2atap runs` lists the runs.")
    return Recording.open(db, int(run))


def warn_if_incomplete(recording: "Recording") -> None:
    """Warn on stderr of each incomplete run, for commands whose own output doesn't mention it."""
    for warning in filter(None, (run.warning for run in recording.runs)):
        print(f"a2atap: {warning}", file=sys.stderr)
