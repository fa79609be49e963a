"""The Typer app: every command, under its heading in `a2atap --help`."""

import copy
import functools
import sys
from typing import TYPE_CHECKING, Annotated, override

import typer
from typer.core import TyperGroup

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

if TYPE_CHECKING:
    from typer._click import Command, Context, HelpFormatter


class _GroupedHelp(TyperGroup):
    """Lists commands under their `rich_help_panel` headings, which Typer itself does only with rich."""

    @override
    def format_commands(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        width = max(map(len, self.commands))
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, command in self.commands.items():
            heading = getattr(command, "rich_help_panel", None) or "Commands"
            summary = command.get_short_help_str(limit=sys.maxsize)  # a long one is wrapped, not cut off
            sections.setdefault(heading, []).append((name.ljust(width), summary))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_GroupedHelp,
    epilog="Run `a2atap COMMAND --help` to see a command's options.",
    no_args_is_help=True,
    rich_markup_mode=None,  # rich alone takes longer to import than all the rest of --help
    pretty_exceptions_enable=False,  # Typer's tracebacks print local variables, which may hold secrets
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


_RECORD = "Record and replay"
app.command(rich_help_panel=_RECORD)(demo.demo)
app.command(rich_help_panel=_RECORD)(record.record)
app.command(rich_help_panel=_RECORD)(replay.replay)

_INSPECT = "Inspect a recording"
app.command(rich_help_panel=_INSPECT)(show.show)
app.command(rich_help_panel=_INSPECT)(tui.tui)
app.command(rich_help_panel=_INSPECT)(query.query)
app.command(rich_help_panel=_INSPECT)(runs.runs)
app.command(rich_help_panel=_INSPECT)(diff.diff)
app.command(rich_help_panel=_INSPECT)(export.export)

_CHECK = "Check and test"
app.command("assert", rich_help_panel=_CHECK)(assert_.assert_)
app.command(rich_help_panel=_CHECK)(lint.lint)
app.command(rich_help_panel=_CHECK)(explain.explain)
app.command(rich_help_panel=_CHECK)(chaos.chaos)
app.command(rich_help_panel=_CHECK)(faults.faults)
app.command(rich_help_panel=_CHECK)(run.run)

_CALL = "Call an agent"
app.command(rich_help_panel=_CALL)(card.card)
app.command(rich_help_panel=_CALL)(send.send)
app.command(rich_help_panel=_CALL)(probe.probe)

_SET_UP = "Set up"
app.command(rich_help_panel=_SET_UP)(ca.ca)
app.add_typer(acs.acs, name="acs", rich_help_panel=_SET_UP)
app.add_typer(manifest.manifest, name="manifest", rich_help_panel=_SET_UP)


@functools.cache
def command_for(name: str) -> "Command":
    """Return the command line with only the command `name`, or with all of them if there is none of that name.

    Typer is slow to read every command's options.
    """
    names = {each.name or getattr(each.callback, "__name__", ""): each for each in app.registered_commands}
    narrowed = copy.copy(app)
    if name in names:
        narrowed.registered_commands, narrowed.registered_groups = [names[name]], []
    return typer.main.get_command(narrowed)
