"""`a2atap mock`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import client_options, tap_options
from a2atap.cli.commands.inspect.tui import run_under_tui
from a2atap.cli.live_tap import TapFlags
from a2atap.cli.option_groups import with_option_groups
from a2atap.cli.settings import is_from_settings
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput, Unavailable

if TYPE_CHECKING:
    from a2atap.client.a2a_client import A2AClient
    from a2atap.mock.behaviour import Behaviour
    from a2atap.util.values import Object

_CARD_SECONDS = 10


@with_option_groups
def mock(
    ctx: typer.Context,
    tap: TapFlags,
    card: Annotated[
        str | None,
        typer.Option(metavar="FILE|URL", help="Serve this agent card, and support only what it declares."),
    ] = None,
    echo: Annotated[
        bool, typer.Option("--echo", help="Answer each message with its own parts. This is the default.")
    ] = False,
    exec_: Annotated[
        str | None,
        typer.Option(
            "--exec",
            metavar="COMMAND",
            help="Run this shell command for each message, with the text on its stdin. Its stdout is the answer.",
        ),
    ] = None,
    replies: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Answer with the scripted replies in this YAML file.")
    ] = None,
    timeout: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=0.1, max=86400, help="End the command of --exec, and fail its task, after this long."
        ),
    ] = 30,
    name: Annotated[
        str,
        typer.Option("--name", metavar="NAME", help="Use this as the mock's peer name in the recording and in rules."),
    ] = "mock",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST", help="Let clients on other machines register webhooks on this host. Repeatable."),
    ] = None,
    cassette: tap_options.SaveCassette = None,
) -> None:
    """Serve an agent that echoes, runs a command or follows a script.

    It speaks A2A 1.0 and 0.3, over JSON-RPC and HTTP+JSON, and its calls are recorded as a run.
    """
    if tap.tui and not tap.controlled:
        run_under_tui(tap.db)
    from a2atap.mock.agent import MockAgent
    from a2atap.mock.cards import MockCard, unmet_declarations
    from a2atap.mock.pushes import Webhooks
    from a2atap.model.runs import RunConfig
    from a2atap.model.traffic import MOCK_URL, Peer
    from a2atap.pipeline.options import PipelineOptions
    from a2atap.util.files import check_target

    chosen = {
        key for key, value in (("echo", echo or None), ("exec_", exec_), ("replies", replies)) if value is not None
    }
    chosen = {key for key in chosen if not is_from_settings(ctx, key)} or chosen  # a flag beats the file
    if len(chosen) > 1:
        raise BadInput("a mock answers in one way.\nGive only one of --echo, --exec and --replies.")
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise BadInput("--name takes a name of letters, digits, dots and dashes, such as flights.")
    if is_from_settings(ctx, "ignore_host"):
        tap = replace(tap, ignore_host=None)
    if cassette:
        check_target(cassette, unless=tap.db)
    given = _read_card(card, tap) if card is not None else {}
    webhooks = Webhooks(client_options.allowed_hosts(allow_host))
    setup = RunConfig("mock", (Peer(name, MOCK_URL),), tuple(tap.redact or ()), tuple(tap.secret_env or ()))
    setup = replace(setup, masks=tap_options.masks(tap.mask))
    command, script = exec_ if "exec_" in chosen else None, replies if "replies" in chosen else None

    with _behaviour(name, command, timeout, script) as behaviour:
        agent, log = MockAgent(MockCard.of(name, given, MOCK_URL), behaviour, webhooks), tap.log()
        for warning in unmet_declarations(given):
            log.warn(warning)
        with tap.running(setup, PipelineOptions(mock=agent), log) as (ended, results):
            for warning in results.warnings() + results.idle_rule_warnings():
                log.warn(warning)
            code = tap.save(ended, cassette, log)
    raise typer.Exit(ended.command_code or code)


@contextmanager
def _behaviour(name: str, command: str | None, seconds: float, replies: Path | None) -> Iterator["Behaviour"]:
    if command is not None:
        from a2atap.mock.command import CommandBehaviour

        if not command.strip():
            raise BadInput("--exec needs a command, as in --exec 'tr a-z A-Z'.")
        with (behaviour := CommandBehaviour(command, seconds)).guarded():
            yield behaviour
    elif replies:
        from a2atap.mock.clock import Clock
        from a2atap.mock.replies import read_replies_file
        from a2atap.mock.scripted import ScriptedBehaviour

        yield ScriptedBehaviour(name, read_replies_file(replies), Clock())
    else:
        from a2atap.mock.behaviour import Echo

        yield Echo()


def _read_card(source: str, tap: TapFlags) -> "Object":
    """Return the card in a file or at a URL. A field that is missing at its top is no mistake, as it has a default."""
    from a2atap.mock.cards import flaws_in
    from a2atap.protocol.schema.validation import Fault
    from a2atap.util.files import read_text
    from a2atap.util.userfiles.field_lines import FieldLines
    from a2atap.util.userfiles.jsonfile import read_card

    if "://" in source:
        text, (place, card) = None, _fetch_card(source, tap)
    else:
        text = read_text(Path(source))
        place, card = source, read_card(Path(source), text)
    for flaw in flaws_in(card):
        path = tuple(re.findall(r"[^.\[\]]+", flaw.path)[1:])
        if flaw.fault in (Fault.TYPE, Fault.CASING) or (flaw.fault is Fault.MISSING and len(path) > 1):
            line = "" if text is None else f":{FieldLines.of_json(text).line_of(path)}"
            raise BadInput(f"{place}{line}: {flaw}.\n`a2atap card` lists all that is wrong with a card.")
    return card


def _fetch_card(url: str, tap: TapFlags) -> "tuple[str, Object]":
    """Return the URL without its secrets, and the card."""
    from a2atap.client.discovery import CARD_BYTES, AgentAddress, find_card
    from a2atap.client.output_masker import OutputMasker
    from a2atap.model.runs import RunConfig

    address, mask = AgentAddress.parse(url), OutputMasker(RunConfig("mock"))
    mask.learn_address(address)

    async def fetch(client: "A2AClient") -> "Object":
        search = await find_card(address, lambda request: client.call(request, most_bytes=CARD_BYTES))
        search.require_an_answer(mask)
        if search.card is None:
            raise Unavailable(mask(f"--card found no card: {search.why_none}."))
        return search.card.body

    with StageProgress("Fetching the card"):
        card = client_options.run_with_client(fetch, _CARD_SECONDS, tap.upstream_ca, tap.client_cert, tap.insecure)
    return mask(address.url), card
