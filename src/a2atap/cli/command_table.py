"""Lists every command under its heading in `a2atap --help`, and builds a Typer app of those that are wanted."""

import functools
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, override

import typer
from typer.core import TyperGroup

from a2atap.cli.settings import with_settings
from a2atap.cli.usage import HelpfulCommand

if TYPE_CHECKING:
    from typer._click import Command, Context, HelpFormatter

# The sub-packages of `cli.commands`, each with its heading and its modules. A module has a function of its own name,
# or a Typer app if it is one of _GROUPS. Only the module of the command that runs is imported.
_SECTIONS = {
    "live": ("Record and replay", ["demo", "record", "replay", "mock", "import_"]),
    "inspect": ("Inspect a recording", ["show", "tui", "web", "query", "runs", "diff", "export"]),
    "check": ("Check and test", ["assert_", "lint", "explain", "coverage", "chaos", "faults", "run", "verify"]),
    "call": ("Call an agent", ["card", "compat", "send", "task", "probe"]),
    "setup": ("Set up", ["ca", "addon", "acs", "manifest"]),
}
_GROUPS = ("acs", "manifest")
_COMMANDS = {
    module.removesuffix("_"): (heading, package, module)
    for package, (heading, modules) in _SECTIONS.items()
    for module in modules
}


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


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"a2atap {version('a2atap')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """A recording proxy and traffic inspector for the A2A (Agent2Agent) protocol. Start with `a2atap demo`."""


def build_app(names: Iterable[str] = _COMMANDS) -> typer.Typer:
    """Return the command line with the commands `names`, or with all of them."""
    app = typer.Typer(
        cls=_GroupedHelp,
        callback=_root,
        epilog="Run `a2atap COMMAND --help` to see a command's options.",
        no_args_is_help=True,
        rich_markup_mode=None,  # rich alone takes longer to import than all the rest of --help
        pretty_exceptions_enable=False,  # Typer's tracebacks print local variables, which may hold secrets
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in names:
        heading, package, module = _COMMANDS[name]
        command = getattr(import_module(f"a2atap.cli.commands.{package}.{module}"), module)
        if name in _GROUPS:
            app.add_typer(command, name=name, rich_help_panel=heading)
        else:
            app.command(name, cls=HelpfulCommand, rich_help_panel=heading)(with_settings(command))
    return app


@functools.cache
def command_for(name: str) -> "Command":
    """Return the command line with only the command `name`, or with all of them if there is none of that name."""
    return typer.main.get_command(build_app([name] if name in _COMMANDS else _COMMANDS))


def command_names() -> list[str]:
    """Return the names of the commands, without the groups such as `acs`."""
    return [name for name in _COMMANDS if name not in _GROUPS]


def command_named(name: str) -> "Command":
    group = command_for(name)
    assert isinstance(group, TyperGroup)
    return group.commands[name]
