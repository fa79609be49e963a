"""`a2atap manifest`."""

from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli.output import emit
from a2atap.util.errors import BadInput

manifest = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Generate manifests for A2A extensions.")


@manifest.command()
def generate(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODULE:CLASS",
            help="The pydantic model of the extension's params. MODULE is a module name or a .py file.",
        ),
    ],
    uri: Annotated[
        str, typer.Option("--uri", "--extension-uri", metavar="URI", help="The URI that identifies the extension.")
    ],
    name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The name of the extension. [default: the class's name]")
    ] = None,
    version: Annotated[str, typer.Option(metavar="X.Y.Z", help="The version of the extension.")] = "1.0.0",
    description: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The description of the extension. [default: the class's docstring]"),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write to this file. [default: stdout]")
    ] = None,
    manifest_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the manifest where `a2atap card --manifest-dir DIR` looks for it."),
    ] = None,
) -> None:
    """Generate an extension's manifest from a pydantic model."""
    from a2atap.lint import manifests
    from a2atap.util import jsontext
    from a2atap.util.user_modules import load_object

    schema = manifests.schema_of(load_object(model), model)
    name, description = name or schema.get("title"), description or schema.get("description")
    text = jsontext.dump(
        manifests.new_manifest(schema, uri=uri, name=name, version=version, description=description), 2
    )
    path_in_dir = manifests.path_of(uri, manifest_dir) if manifest_dir else None
    if ":" not in uri or (manifest_dir and not path_in_dir):
        raise BadInput(f"--uri {uri} is not an absolute URI with a plain path.")
    emit(text + "\n", output, path_in_dir)
