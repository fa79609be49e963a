"""`a2atap card` and `a2atap manifest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import calling, live
from a2atap.cli.linting import FailOn, Threshold
from a2atap.cli.options import AsJson, Reports
from a2atap.cli.output import emit
from a2atap.model.errors import BadInput, Exit

if TYPE_CHECKING:
    from a2atap.client.caller import Caller
    from a2atap.views.cards import Review

manifest = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Manifests for extensions.")


def card(
    sources: Annotated[list[str], typer.Argument(metavar="URL|FILE...", help="Agents, hosts or files.")],
    jwks: calling.Jwks = None,
    manifest_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Has <host>/<path>/manifest.json for each extension.")
    ] = None,
    fetch: Annotated[
        bool, typer.Option("--fetch", help="Get the keys and manifests whose URLs are in the card.")
    ] = False,
    fail_on: FailOn = Threshold.ERROR,
    header: calling.Header = None,
    timeout: calling.Timeout = 10,
    upstream_ca: live.UpstreamCa = None,
    client_cert: live.ClientCert = None,
    insecure: live.Insecure = False,
    reports: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Show and lint an agent card, and verify its signature."""
    import asyncio

    from a2atap.client.caller import parse_headers
    from a2atap.client.review import Reviewer, read_keys
    from a2atap.export import reports as writer
    from a2atap.model.checks import exit_code
    from a2atap.model.findings import Severity
    from a2atap.views import documents, style
    from a2atap.views.cards import print_review

    writer.check_suffixes(reports or ())
    if manifest_dir and not manifest_dir.is_dir():
        raise BadInput(f"--manifest-dir {manifest_dir} is not a folder.")
    if header and len(sources) > 1:
        raise BadInput("--header would go to every host.\nAsk for one card at a time with it.")

    async def review_all(caller: "Caller") -> "list[Review]":
        keys = await read_keys(caller, jwks) if jwks else []
        reviewer = Reviewer(caller, parse_headers(header or ()), keys, manifest_dir, fetch)
        return await asyncio.gather(*map(reviewer.review, sources))

    reviews = calling.with_caller(review_all, timeout, upstream_ca, client_cert, insecure)
    checks = [check for review in reviews for check in review.checks(Severity(fail_on))]
    with style.whoever_reads():
        if as_json:
            documents.print_json_array(review.as_json() for review in reviews)
        else:
            out = style.console()
            for review in reviews:
                print_review(out, review)
                out.print(end="\n" * (len(reviews) > 1))
            if len(reviews) > 1:
                out.print(f"{sum(review.card is not None for review in reviews)} of {len(reviews)} have a card.")
    writer.write_reports(writer.Report("card", reviews[0].source, checks), reports or ())
    is_out_of_reach = all(review.is_unreachable for review in reviews)
    raise typer.Exit(Exit.UNAVAILABLE if is_out_of_reach else exit_code(checks))


@manifest.command()
def generate(
    model: Annotated[str, typer.Argument(metavar="MODULE:CLASS", help="A pydantic model, in a module or a .py file.")],
    uri: Annotated[str, typer.Option("--uri", "--extension-uri", metavar="URI", help="The extension's.")],
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="[default: the class's name]")] = None,
    version: Annotated[str, typer.Option(metavar="X.Y.Z", help="The extension's.")] = "1.0.0",
    description: Annotated[str | None, typer.Option(metavar="TEXT", help="[default: the class's docstring]")] = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="[default: stdout]")] = None,
    manifest_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write it where `card` looks in DIR.")
    ] = None,
) -> None:
    """Write an extension's manifest from a pydantic model of its params."""
    from a2atap.lint import manifests
    from a2atap.model import jsontext
    from a2atap.model.plugins import load_object

    schema = manifests.schema_of(load_object(model), model)
    name, description = name or schema.get("title"), description or schema.get("description")
    text = jsontext.dump(
        manifests.new_manifest(schema, uri=uri, name=name, version=version, description=description), 2
    )
    placed = manifests.path_of(uri, manifest_dir) if manifest_dir else None
    if ":" not in uri or (manifest_dir and not placed):
        raise BadInput(f"--uri {uri} is not an absolute URI with a plain path.")
    emit(text + "\n", output, placed)
