"""The Typer app: every command, under its heading in `a2atap --help`."""

import copy
import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, override

import typer
from typer.core import TyperGroup

from a2atap.cli.commands.call import card, compat, probe, send, task
from a2atap.cli.commands.check import assert_, chaos, coverage, explain, faults, lint, run, verify
from a2atap.cli.commands.inspect import diff, export, query, runs, show, tui, web
from a2atap.cli.commands.live import demo, import_, mock, record, replay
from a2atap.cli.commands.setup import acs, addon, ca, manifest
from a2atap.cli.settings import with_settings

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


def _add(heading: str, command: Callable[..., None]) -> None:
    app.command(command.__name__.removesuffix("_"), rich_help_panel=heading)(with_settings(command))


_RECORD = "Record and replay"
_add(_RECORD, demo.demo)
_add(_RECORD, record.record)
_add(_RECORD, replay.replay)
_add(_RECORD, mock.mock)
_add(_RECORD, import_.import_)

_INSPECT = "Inspect a recording"
_add(_INSPECT, show.show)
_add(_INSPECT, tui.tui)
_add(_INSPECT, web.web)
_add(_INSPECT, query.query)
_add(_INSPECT, runs.runs)
_add(_INSPECT, diff.diff)
_add(_INSPECT, export.export)

_CHECK = "Check and test"
_add(_CHECK, assert_.assert_)
_add(_CHECK, lint.lint)
_add(_CHECK, explain.explain)
_add(_CHECK, coverage.coverage)
_add(_CHECK, chaos.chaos)
_add(_CHECK, faults.faults)
_add(_CHECK, run.run)
_add(_CHECK, verify.verify)

_CALL = "Call an agent"
_add(_CALL, card.card)
_add(_CALL, compat.compat)
_add(_CALL, send.send)
_add(_CALL, task.task)
_add(_CALL, probe.probe)

_SET_UP = "Set up"
_add(_SET_UP, ca.ca)
_add(_SET_UP, addon.addon)
app.add_typer(acs.acs, name="acs", rich_help_panel=_SET_UP)
app.add_typer(manifest.manifest, name="manifest", rich_help_panel=_SET_UP)


@functools.cache
def command_for(name: str) -> "Command":
    """Return the command line with only the command `name`, or with all of them if there is none of that name.

    Typer is slow to read every command's options.
    """
    names = {each.name: each for each in app.registered_commands}
    narrowed = copy.copy(app)
    if name in names:
        narrowed.registered_commands, narrowed.registered_groups = [names[name]], []
    return typer.main.get_command(narrowed)


def command_names() -> list[str]:
    """Return the names of the commands, without the groups such as `acs`."""
    return [each.name for each in app.registered_commands if each.name]


def command_named(name: str) -> "Command":
    group = command_for(name)
    assert isinstance(group, TyperGroup)
    return group.commands[name]
