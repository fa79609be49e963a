"""`a2atap coverage`."""

from typing import Annotated, Literal

import typer

from a2atap.cli.options import AsJson


def coverage(
    section: Annotated[
        str | None, typer.Argument(metavar="SECTION", help="List only this section and those under it, such as 3.1.")
    ] = None,
    level: Annotated[
        Literal["must", "should"] | None,
        typer.Option(case_sensitive=False, help="List only the requirements of this level."),
    ] = None,
    unchecked: Annotated[
        bool, typer.Option("--unchecked", help="List only the requirements that no rule checks in full.")
    ] = False,
    summary: Annotated[bool, typer.Option("--summary", help="Print only the version and the totals.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the spec's requirements and their rules."""
    from a2atap.lint.coverage import Status, load_coverage
    from a2atap.ui.terminal import coverage as view
    from a2atap.ui.terminal import documents, style

    known = load_coverage()
    selected = [
        each
        for each in (known.under(section) if section else known.requirements)
        if level in (None, each.level.lower()) and not (unchecked and each.status is Status.CHECKED)
    ]
    if as_json:
        print(documents.json_text(view.describe_coverage(known, [] if summary else selected), indent=2))
        return
    out = style.console()
    view.print_summary(out, known)
    if not summary:
        view.print_requirements(out, known, selected)
