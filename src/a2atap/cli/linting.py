"""`a2atap lint` and `a2atap explain`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli import calling
from a2atap.cli.options import DEFAULT_DB, AsJson, CassetteOption, Db, Reports, RunOption, open_recording

_KEY_SECONDS = 30


class Threshold(StrEnum):
    ERROR = "error"
    WARNING = "warning"


FailOn = Annotated[Threshold, typer.Option("--fail-on", help="The least severity that fails.")]


def lint(
    fail_on: FailOn = Threshold.ERROR,
    baseline: Annotated[Path | None, typer.Option(metavar="FILE", help="Findings to put up with, in YAML.")] = None,
    jwks: calling.Jwks = None,
    allow_empty: Annotated[bool, typer.Option("--allow-empty", help="Let a run without A2A calls pass.")] = False,
    reports: Reports = None,
    db: Db = DEFAULT_DB,
    run: RunOption = None,
    cassette: CassetteOption = None,
    as_json: AsJson = False,
) -> None:
    """Say what is wrong in the traffic, whose fault it is, and the cure. Exits 1 on an error."""
    from datetime import date

    from a2atap.export import reports as writer
    from a2atap.lint.baseline import Baseline
    from a2atap.model.checks import exit_code
    from a2atap.model.findings import Severity
    from a2atap.views import documents, style
    from a2atap.views.audit import Audit

    writer.check_suffixes(reports or ())
    accepted = Baseline(baseline, date.today()) if baseline else None
    keys = []
    if jwks:
        from a2atap.client.review import read_keys

        keys = calling.with_caller(partial(read_keys, source=jwks), _KEY_SECONDS)
    with open_recording(db, run, cassette) as recording:
        audit = Audit(recording, keys, accepted, Severity(fail_on), allow_empty=allow_empty)
    with style.whoever_reads():
        if as_json:
            documents.print_json_array(audit.as_json())
        else:
            audit.print(style.console())
    audit.print_remarks(style.console(stderr=True))
    writer.write_reports(writer.Report("lint", recording.name, audit.checks), reports or ())
    raise typer.Exit(exit_code(audit.checks))


def explain(
    name: Annotated[str | None, typer.Argument(metavar="[RULE]", help="A rule, or a family such as stream.")] = None,
    as_json: AsJson = False,
) -> None:
    """Explain a lint rule, or list them all."""
    from rich.text import Text

    from a2atap.lint.catalogue import all_rules, rules_named
    from a2atap.views import documents, findings, style, tables

    rules, out = rules_named(name) if name else all_rules(), style.console()
    if as_json:
        documents.print_json_array(map(findings.describe_rule, rules))
    elif name:
        for rule in rules:
            findings.print_rule(out, rule)
    else:
        lines = [
            [Text(rule.id), Text(rule.severity, style.SEVERITIES[rule.severity]), Text(rule.summary)] for rule in rules
        ]
        tables.print_table(out, ("rule", "severity", "text"), lines)
