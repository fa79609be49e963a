"""`a2atap manifest`."""

from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli.output import emit
from a2atap.util.errors import BadInput

manifest = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Manifests for extensions.")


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
    from a2atap.util import jsontext
    from a2atap.util.user_modules import load_object

    schema = manifests.schema_of(load_object(model), model)
    name, description = name or schema.get("title"), description or schema.get("description")
    text = jsontext.dump(
        manifests.new_manifest(schema, uri=uri, name=name, version=version, description=description), 2
    )
    placed = manifests.path_of(uri, manifest_dir) if manifest_dir else None
    if ":" not in uri or (manifest_dir and not placed):
        raise BadInput(f"--uri {uri} is not an absolute URI with a plain path.")
    emit(text + "\n", output, placed)
