"""`a2atap compat`."""

from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli import client_options, tap_options
from a2atap.cli.baseline_options import FailOn, Threshold
from a2atap.cli.options import AllNotes, AsJson, Reports
from a2atap.cli.output import emit, refuse_to_overwrite
from a2atap.ui.terminal.progress import StageProgress


def compat(
    source: Annotated[
        str, typer.Argument(metavar="URL|FILE", help="The card, as an agent's URL, a host name or a JSON file.")
    ],
    dialect_file: Annotated[
        list[Path] | None,
        typer.Option("--dialect-file", "-f", metavar="FILE", help="Read a dialect from this JSON file. Repeatable."),
    ] = None,
    dialect: Annotated[
        str | None,
        typer.Option(
            "--dialect",
            "-d",
            metavar="NAME",
            help="Use the dialect whose name contains NAME. [default: detect it]",
        ),
    ] = None,
    write: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the converted card to this file.")] = None,
    fail_on: FailOn = Threshold.ERROR,
    all_notes: AllNotes = False,
    header: client_options.Header = None,
    timeout: client_options.Timeout = 10,
    upstream_ca: tap_options.UpstreamCa = None,
    client_cert: tap_options.ClientCert = None,
    insecure: tap_options.Insecure = False,
    reports: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Convert a 0.3 or foreign card to A2A 1.0, and lint it."""
    from a2atap.client.card_review import Reviewer, converted_review
    from a2atap.export import reports as writer
    from a2atap.model.checks import exit_code
    from a2atap.model.findings import Severity
    from a2atap.protocol.cards.conversion import convert
    from a2atap.protocol.cards.dialects import detect, dialect_in, dialect_named
    from a2atap.ui.terminal import documents, style
    from a2atap.ui.terminal.cards import Review
    from a2atap.ui.terminal.compat import Compatibility
    from a2atap.util import jsontext
    from a2atap.util.errors import CheckFailed, Unavailable
    from a2atap.util.userfiles.jsonfile import JsonFile

    writer.check_suffixes(reports or ())
    refuse_to_overwrite([Path(source), *(dialect_file or ())], [write, *(reports or ())])
    given = [dialect_in(JsonFile(path, "dialect")) for path in dialect_file or ()]
    chosen, headers = dialect_named(dialect, given) if dialect else None, client_options.given_headers(header)
    with StageProgress("Fetching the card"):
        loaded = client_options.run_with_client(
            lambda client: Reviewer(client, headers).load(source), timeout, upstream_ca, client_cert, insecure
        )
    if isinstance(loaded, Review):
        raise (Unavailable if loaded.is_unreachable else CheckFailed)(f"{loaded.source} gave no card: {loaded.absence}")

    conversion = convert(loaded.card.body, chosen or detect(loaded.card.body, given))
    result = Compatibility(conversion, converted_review(loaded, conversion), Severity(fail_on))
    with style.ignoring_broken_pipe():
        if as_json:
            print(documents.json_text(result.as_json(), indent=2))
        else:
            result.print(style.console(), all_notes=all_notes)
    if write:
        text = jsontext.dump(conversion.card, 2)
        # A card from a server may repeat a --header. One from a file has nothing that is not on disk already.
        emit(f"{jsontext.map_strings(text, loaded.mask) if loaded.card.url else text}\n", write)
    checks = result.checks()
    writer.write_reports(writer.Report("compat", loaded.name, checks), reports or ())
    raise typer.Exit(exit_code(checks))
