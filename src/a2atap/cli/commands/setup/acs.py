"""`a2atap acs`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli.options import AsJson
from a2atap.cli.output import emit
from a2atap.cli.usage import HelpfulCommand
from a2atap.util.errors import BadInput, Exit
from a2atap.util.text import escape_controls, pluralize

acs = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Create and check Agent Control Specification (ACS) manifests."
)

File = Annotated[Path, typer.Argument(metavar="FILE", help="The ACS manifest to read.")]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write to this file. [default: stdout]")
]


@acs.command(cls=HelpfulCommand)
def init(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="Write to this file, as -o does.")] = None,
    name: Annotated[str, typer.Option(metavar="TEXT", help="The name to put in the manifest.")] = "my-agent",
    output: Output = None,
) -> None:
    """Write a starter manifest."""
    from a2atap.policy.summary import starter

    if (path := file or output) and path.is_file():
        raise BadInput(f"{path} exists already, and was left as it is.")
    emit(starter(name), path)


@acs.command(cls=HelpfulCommand)
def validate(
    file: File,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if there are warnings.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check that a manifest is valid.

    Exits 2 if it is not.
    """
    from a2atap.policy.evaluation import Policy
    from a2atap.policy.manifest import read_manifest

    manifest = Policy(read_manifest(file)).manifest
    dialect = "microsoft" if manifest.is_microsofts else "a2a-testbed"
    if as_json:
        print(json.dumps({"dialect": dialect, "points": [*manifest.points], "warnings": manifest.remarks}, indent=2))
    else:
        counts = f"{pluralize(len(manifest.points), 'intervention point')} and {pluralize(len(manifest.tools), 'tool')}"
        lines = [f"{file} is valid, in the {dialect} dialect: {counts}."]
        lines += [f"warning: {each}" for each in manifest.remarks]
        print(escape_controls("\n".join(lines)))
    raise typer.Exit(Exit.CHECK_FAILED if strict and manifest.remarks else Exit.OK)


@acs.command(cls=HelpfulCommand)
def spec(file: File, output: Output = None) -> None:
    """Describe what a manifest does, in Markdown."""
    from a2atap.policy.manifest import read_manifest
    from a2atap.policy.summary import summary

    if output and output.resolve() == file.resolve():
        raise BadInput(f"{output} is the manifest itself, and would be overwritten.")
    emit("\n".join(summary(read_manifest(file))) + "\n", output)
