"""`a2atap explain`."""

from typing import Annotated

import typer

from a2atap.cli.options import AsJson


def explain(
    name: Annotated[
        str | None, typer.Argument(metavar="RULE", help="The id of a rule, or a family of rules such as `stream`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Explain a lint rule, or list them all."""
    from rich.text import Text

    from a2atap.lint.catalogue import all_rules, rules_named
    from a2atap.lint.coverage import load_coverage
    from a2atap.ui.terminal import coverage, documents, findings, style, tables

    rules, out = rules_named(name) if name else all_rules(), style.console()
    if as_json:
        documents.print_json_array(
            findings.describe_rule(rule) | coverage.describe_basis(load_coverage(), rule.id) for rule in rules
        )
    elif name:
        for rule in rules:
            findings.print_rule(out, rule)
            coverage.print_basis(out, load_coverage(), rule.id)
    else:
        lines = [
            [Text(rule.id), Text(rule.severity, style.SEVERITIES[rule.severity]), Text(rule.summary)] for rule in rules
        ]
        tables.print_table(out, ("rule", "severity", "text"), lines)
