"""The list of commands."""

import copy
from typing import Annotated

import typer

from a2atap.cli.commands import (
    acs,
    assert_,
    ca,
    card,
    chaos,
    demo,
    diff,
    explain,
    export,
    faults,
    lint,
    manifest,
    probe,
    query,
    record,
    replay,
    run,
    runs,
    send,
    show,
    tui,
)

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,  # rich alone takes longer to import than all the rest of --help
    pretty_exceptions_enable=False,  # they print local variables, which may hold secrets
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"a2atap {version('a2atap')}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """A recording proxy and traffic inspector for the A2A (Agent2Agent) protocol. Start with `a2atap demo`."""


app.command()(demo.demo)
app.command()(record.record)
app.command()(replay.replay)
app.command()(chaos.chaos)
app.command()(faults.faults)
app.command()(tui.tui)
app.command()(show.show)
app.command()(query.query)
app.command("assert")(assert_.assert_)
app.command()(lint.lint)
app.command()(explain.explain)
app.command()(card.card)
app.command()(send.send)
app.command()(probe.probe)
app.add_typer(manifest.manifest, name="manifest")
app.command()(run.run)
app.add_typer(acs.acs, name="acs")
app.command()(runs.runs)
app.command()(export.export)
app.command()(diff.diff)
app.command()(ca.ca)


def app_for(words: list[str]) -> typer.Typer:
    """The app with only the command that `words` begin with, since Typer reads the options of every command it has."""
    names = {each.name or getattr(each.callback, "__name__", ""): each for each in app.registered_commands}
    if not words or words[0] not in names:
        return app
    narrowed = copy.copy(app)
    narrowed.registered_commands, narrowed.registered_groups = [names[words[0]]], []
    return narrowed
