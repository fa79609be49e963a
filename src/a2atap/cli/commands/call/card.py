"""`a2atap card`."""

from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import client_options, tap_options
from a2atap.cli.baseline_options import BaselineFlags, FailOn, Threshold
from a2atap.cli.manifest_options import ManifestFlags
from a2atap.cli.option_groups import with_option_groups
from a2atap.cli.options import AllNotes, AsJson, Reports
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput, Exit

if TYPE_CHECKING:
    from a2atap.client.a2a_client import A2AClient
    from a2atap.ui.terminal.cards import Review


@with_option_groups
def card(
    baselines: BaselineFlags,
    manifest_flags: ManifestFlags,
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="URL|FILE", help="The cards to check, each as an agent's URL, a host name or a JSON file."
        ),
    ],
    jwks: client_options.Jwks = None,
    fetch: Annotated[
        bool, typer.Option("--fetch", help="Download the signing keys and extension manifests that the card links to.")
    ] = False,
    mcp_delegates: client_options.McpDelegates = None,
    mcp_timeout: client_options.McpTimeout = 60,
    via_mcp: Annotated[
        bool, typer.Option("--via-mcp", help="Accepted for a2a-testbed's scripts. --mcp-delegates alone is enough.")
    ] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Apply only this rule, or family of rules. Repeatable.")
    ] = None,
    protocol: Annotated[
        client_options.Protocol | None, typer.Option(help="Fail a card that has no interface of this version of A2A.")
    ] = None,
    fail_on: FailOn = Threshold.ERROR,
    all_notes: AllNotes = False,
    retries: client_options.Retries = 0,
    header: client_options.Header = None,
    timeout: client_options.Timeout = 10,
    upstream_ca: tap_options.UpstreamCa = None,
    client_cert: tap_options.ClientCert = None,
    insecure: tap_options.Insecure = False,
    reports: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Show and lint an agent card, and verify its signature."""
    import asyncio

    from a2atap.client.card_review import Reviewer, read_keys
    from a2atap.client.delegates.config import read_delegates, with_timeout
    from a2atap.export import reports as writer
    from a2atap.lint.catalogue import CARD_RULES, card_rules_named
    from a2atap.model.checks import Check, Status, exit_code
    from a2atap.model.findings import Severity
    from a2atap.ui.terminal import documents, style
    from a2atap.ui.terminal.cards import print_review
    from a2atap.ui.terminal.findings import print_notices
    from a2atap.util.process.process_tree import ending_orphans

    writer.check_suffixes(reports or ())
    manifests = manifest_flags.read()
    if header and len(sources) > 1:
        raise BadInput("--header would be sent to every host.\nCheck one card at a time when you use it.")
    if via_mcp and not mcp_delegates:
        raise BadInput("--via-mcp needs the servers. Name them with --mcp-delegates FILE.")
    delegates = with_timeout(read_delegates(mcp_delegates), mcp_timeout) if mcp_delegates else None
    rules = {rule for word in only for rule in card_rules_named(word)} if only else None
    accepted, headers = baselines.read("card"), client_options.given_headers(header)

    async def review_all(client: "A2AClient") -> "list[Review]":
        keys = await read_keys(client, jwks) if jwks else []
        reviewer = Reviewer(client, headers, keys, manifests, fetch, retries, delegates)
        return await asyncio.gather(*map(reviewer.review, sources))

    with StageProgress("Checking the cards"), ending_orphans():  # a delegate's server may leave a daemon
        reviews = client_options.run_with_client(review_all, timeout, upstream_ca, client_cert, insecure)
    reviews = [review.judged(rules, accepted, Severity(fail_on)) for review in reviews]
    checked = (rules or CARD_RULES) if all(review.card for review in reviews) else ()
    others = [review.version_check(protocol) for review in reviews if protocol and review.card]
    others += accepted.upkeep(lambda entry: entry.rule in checked)
    declared = {uri.rstrip("/") for review in reviews if review.card for uri in review.card.extensions}
    others += [
        Check(f"{path} is used", Status.WARNED, f"{path} was not used, since no card declares {uri}.")
        for uri, path in (manifests.named if manifests else {}).items()
        if uri not in declared
    ]
    checks = [check for review in reviews for check in review.checks(Severity(fail_on))] + others
    with style.ignoring_broken_pipe():
        if as_json:
            documents.print_json_array(review.as_json() for review in reviews)
        else:
            out = style.console()
            for review in reviews:
                print_review(out, review, all_notes=all_notes or bool(only))
                if len(reviews) > 1:
                    out.print()
            if len(reviews) > 1:
                out.print(f"{sum(review.card is not None for review in reviews)} of {len(reviews)} have a card.")
    print_notices(style.console(stderr=True), (each for each in others if each.message))
    writer.write_reports(writer.Report("card", reviews[0].source, checks), reports or ())
    baselines.write(accepted, "card", by_peer=len(reviews) > 1)
    all_unreachable = all(review.is_unreachable for review in reviews)
    raise typer.Exit(Exit.UNAVAILABLE if all_unreachable else exit_code(checks))
