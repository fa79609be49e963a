"""`a2atap manifest`."""

from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli.options import AsJson, Reports
from a2atap.cli.output import emit, refuse_to_overwrite
from a2atap.cli.usage import HelpfulCommand
from a2atap.util.errors import BadInput, CheckFailed

manifest = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Generate and check manifests for A2A extensions."
)

_File = Annotated[Path, typer.Argument(metavar="FILE", help="The extension's manifest.")]
_Output = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write to this file. [default: stdout]")
]
_MOST_DIFF_LINES = 60


@manifest.command(cls=HelpfulCommand)
def generate(
    uri: Annotated[
        str,
        typer.Option("--uri", "--extension-uri", "-u", metavar="URI", help="The URI that identifies the extension."),
    ],
    model: Annotated[
        str | None,
        typer.Argument(
            metavar="MODULE:CLASS",
            help="The pydantic model of the extension's params. MODULE is a module name or a .py file. "
            "Without a model, any params are allowed.",
        ),
    ] = None,
    ref_class: Annotated[
        str | None, typer.Option("--ref-class", "-c", metavar="MODULE:CLASS", help="Another way to give the model.")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--name", "-n", metavar="TEXT", help="The name of the extension. [default: the class's name]"),
    ] = None,
    version: Annotated[
        str, typer.Option("--version", "-v", metavar="X.Y.Z", help="The version of the extension.")
    ] = "1.0.0",
    description: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The description of the extension. [default: the class's docstring]"),
    ] = None,
    publisher: Annotated[str | None, typer.Option(metavar="TEXT", help="Who maintains the extension.")] = None,
    human_readable_spec: Annotated[
        str | None, typer.Option(metavar="URL", help="A link to the extension's specification for people.")
    ] = None,
    machine_readable_spec: Annotated[
        str | None, typer.Option(metavar="URL", help="A link to a specification for programs, such as a proto file.")
    ] = None,
    invariant: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A rule of the extension, for people to read. Repeatable.")
    ] = None,
    output: _Output = None,
    manifest_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the manifest where `a2atap card --manifest-dir DIR` looks for it."),
    ] = None,
) -> None:
    """Generate an extension's manifest from a pydantic model."""
    from a2atap.lint import manifests
    from a2atap.util import jsontext
    from a2atap.util.user_modules import load_object

    if model and ref_class:
        raise BadInput("the model is given twice.\nUse either MODULE:CLASS or --ref-class.")
    path_in_dir = manifests.path_of(uri, manifest_dir) if manifest_dir else None
    if ":" not in uri or (manifest_dir and not path_in_dir):
        raise BadInput(f"--uri {uri} is not an absolute URI with a plain path.")
    if model := model or ref_class:
        reference = model if ":" in model or model.endswith(".py") else ":".join(model.rsplit(".", 1))
        schema = manifests.schema_of(load_object(reference), model)
        name, description = name or schema.get("title"), description or schema.get("description")
    else:
        schema = manifests.OPAQUE_SCHEMA
    if not name:
        raise BadInput("the extension has no name.\nGive --name, or a model whose class has one.")
    document = manifests.new_manifest(
        schema,
        invariant or (),
        uri=uri,
        name=name,
        version=version,
        description=description,
        publisher=publisher,
        human_readable_spec=human_readable_spec,
        machine_readable_spec=machine_readable_spec,
    )
    emit(jsontext.dump(document, 2) + "\n", output, path_in_dir)


@manifest.command(cls=HelpfulCommand)
def validate(path: _File, reports: Reports = None, as_json: AsJson = False) -> None:
    """Check a manifest's fields and schemas.

    Each flaw is printed with its line. Exits 1 if there is one.
    """
    from a2atap.export import reports as writer
    from a2atap.lint.manifest_files import manifest_checks
    from a2atap.model.checks import Check, Status, exit_code
    from a2atap.ui.terminal import style
    from a2atap.util.userfiles.jsonfile import JsonFile

    writer.check_suffixes(reports or ())
    refuse_to_overwrite([path], reports or ())
    checks = sorted(manifest_checks(JsonFile(path, "manifest")), key=lambda each: (each.line, each.column))
    if all(check.passed for check in checks):
        checks.append(Check(str(path), Status.PASSED, "the manifest is valid.", file=str(path)))
    report = writer.Report("manifest validate", str(path), checks)
    with style.ignoring_broken_pipe():
        if as_json:
            print(writer.as_json(report))
        else:
            for check in checks:
                style.console().print(style.plain(f"{check.place}: {check.message}"), soft_wrap=True)
    writer.write_reports(report, reports or ())
    raise typer.Exit(exit_code(checks))


@manifest.command(cls=HelpfulCommand)
def spec(
    path: _File,
    output: _Output = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and exit 1 if the file at -o is missing or out of date.")
    ] = False,
) -> None:
    """Write a manifest as a Markdown page."""
    from difflib import unified_diff

    from a2atap.export.manifest_spec import as_markdown
    from a2atap.lint.manifest_files import read_manifest
    from a2atap.util.files import read_text
    from a2atap.util.text import escape_controls

    if check and output is None:
        raise BadInput("--check needs -o FILE, which names the page to compare.")
    refuse_to_overwrite([path], [output])
    page = as_markdown(read_manifest(path).root)
    if not (check and output):
        emit(page, output)
    elif not output.exists():
        raise CheckFailed(f"there is no {output}.\nRun this command without --check to write it.")
    elif (written := read_text(output)) == page:
        print(escape_controls(f"{output} is up to date."))
    else:
        lines = [*unified_diff(written.split("\n"), page.split("\n"), str(output), f"from {path}", n=1, lineterm="")]
        more = [f"and {len(lines) - _MOST_DIFF_LINES:,} more lines"] if len(lines) > _MOST_DIFF_LINES else []
        print(escape_controls("\n".join(lines[:_MOST_DIFF_LINES] + more)))
        raise CheckFailed(f"{output} is out of date.\nRun this command without --check to write it again.")
