"""`a2atap import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import tap_options
from a2atap.cli.options import DEFAULT_DB, AsJson, Db
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput, CheckFailed
from a2atap.util.text import escape_controls, pluralize

if TYPE_CHECKING:
    from a2atap.har.importer import SortedEntries


def import_(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="The HAR file, or - for standard input.")],
    db: Db = DEFAULT_DB,
    name: Annotated[
        list[str] | None, typer.Option(metavar="NAME=URL", help="Give a name to the peer at this URL. Repeatable.")
    ] = None,
    capture: Annotated[
        list[tap_options.CapturedKind] | None,
        typer.Option(
            metavar=tap_options.KINDS,
            help="Also import calls to models, to MCP servers, or any other HTTP calls. Repeatable.",
        ),
    ] = None,
    redact: tap_options.Redact = None,
    secret_env: tap_options.SecretEnv = None,
    cassette: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also save the run as a cassette for `a2atap replay`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add the A2A calls in a HAR file to the recording, as a run.

    Browsers, Playwright and mitmproxy write such files. Secrets are redacted before anything is stored. Exits 1, and
    adds no run, if the file has no call to import.
    """
    from a2atap.har.importer import sort_entries, store
    from a2atap.model.runs import RunConfig
    from a2atap.server.config import parse_peers
    from a2atap.ui.terminal.documents import json_text
    from a2atap.util.files import check_target

    peers, kinds = tuple(parse_peers(name or (), "--name")), tap_options.call_kinds(capture)
    setup = RunConfig("import", peers, tuple(redact or ()), tuple(secret_env or ()), capture=kinds)
    if cassette:
        if cassette.resolve() == path.resolve():
            raise BadInput(f"{cassette} is the file being imported, and would be overwritten.\nChoose another name.")
        check_target(cassette, unless=db)
    with StageProgress("Reading") as progress:
        entries = sort_entries(path, setup, progress)
        if not entries.taken:
            raise CheckFailed(f"{path} has no A2A call, so no run was added. {_skipped(entries)}".strip())
        run = store(entries, db, progress)
    if entries.partial:
        progress.warn(
            f"the file lacks all or part of a body in {pluralize(entries.partial, 'call')}. "
            "What is missing can't be checked or replayed."
        )
    counts = {"taken": len(entries.taken), "skipped": len(entries.skipped), "partial": entries.partial}
    summary = f"Imported {_entries(len(entries.taken))} as run {run} of {db}. {_skipped(entries)}"
    print(json_text({"run": run, **counts}) if as_json else escape_controls(summary))
    if cassette and (warning := _save_cassette(db, run, cassette)):
        progress.warn(warning)
    elif cassette and not as_json:
        print(escape_controls(f"Wrote the cassette {cassette}."))


def _entries(count: int) -> str:
    return "1 entry" if count == 1 else f"{count:,} entries"


def _skipped(entries: "SortedEntries") -> str:
    offers = [f"--capture {kind} would take {count:,}" for kind, count in sorted(entries.uncaptured.items())]
    return f"Skipped {_entries(len(entries.skipped))}{', of which ' if offers else ''}{' and '.join(offers)}."


def _save_cassette(db: Path, run: int, path: Path) -> str | None:
    from a2atap.cassette.saving import save_cassette
    from a2atap.store.read.cassettes import as_cassette
    from a2atap.store.read.recording import Recording

    with StageProgress("Saving the cassette"), Recording.open(db, run) as recording:
        return save_cassette(as_cassette(recording), path)
