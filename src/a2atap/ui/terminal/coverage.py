"""Formats the specification's requirements, and the rules that check them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from textwrap import wrap

from rich.console import Console
from rich.text import Text

from a2atap.lint.coverage import Coverage, Level, Requirement, Status
from a2atap.ui.terminal import style
from a2atap.util.values import Object

_WIDEST = 110
_STATUS_STYLES = {Status.CHECKED: style.GOOD, Status.PARTLY: style.WARNING, Status.UNCHECKED: style.FAINT}


def totals(requirements: Sequence[Requirement]) -> dict[str, dict[str, int]]:
    counts = Counter((each.level, each.status) for each in requirements)
    return {level.value: {status.value: counts[level, status] for status in Status} for level in Level}


def describe_requirement(requirement: Requirement) -> Object:
    return {
        "section": requirement.section,
        "level": requirement.level.value,
        "text": requirement.text,
        "rules": list(requirement.rules),
        "reason": requirement.reason,
        "status": requirement.status.value,
    }


def describe_coverage(coverage: Coverage, selected: Sequence[Requirement]) -> Object:
    return {
        "spec": asdict(coverage.spec) | {"permalink": coverage.spec.permalink},
        "totals": totals(coverage.requirements),
        "requirements": [describe_requirement(each) for each in selected],
    }


def describe_basis(coverage: Coverage, rule: str) -> Object:
    """The requirements that a rule checks, and what else it rests on."""
    ground = coverage.grounds.get(rule)
    return {
        "requirements": [describe_requirement(each) for each in coverage.checked_by(rule)],
        "ground": ground.text if ground else None,
    }


def print_summary(out: Console, coverage: Coverage) -> None:
    spec = coverage.spec
    out.print(Text.assemble((f"A2A {spec.version}", "bold"), f", commit {spec.commit[:7]}, reviewed {spec.reviewed}"))
    out.print(Text(spec.permalink, style.FAINT), soft_wrap=True)
    out.print()
    out.print(Text(" " * 6 + "".join(f"{heading:>11}" for heading in (*Status, "total")), style.FAINT))
    for level, counts in totals(coverage.requirements).items():
        numbers = "".join(f"{count:>11}" for count in (*counts.values(), sum(counts.values())))
        out.print(Text.assemble((f"{level:<6}", "bold"), numbers))


def print_requirements(out: Console, coverage: Coverage, selected: Sequence[Requirement]) -> None:
    if not selected:
        out.print(Text("\nNo requirement matches."))
    for section, requirements in groupby(selected, lambda each: each.section):
        out.print(Text(f"\n§{section} {coverage.sections[section].title}", "bold"))
        for each in requirements:
            label = Text.assemble(f"  {each.level:<8}", (f"{each.status:<11}", _STATUS_STYLES[each.status]))
            _print_beside(out, label, each.text)
            blank = Text(" " * len(label))
            _print_beside(out, blank, ", ".join(each.rules), style.ID)
            _print_beside(out, blank, each.reason or "", style.FAINT)


def print_basis(out: Console, coverage: Coverage, rule: str) -> None:
    """Continues a rule's explanation with the requirements that it checks, and what else it rests on."""
    for number, each in enumerate(coverage.checked_by(rule)):
        label = Text(f"  {'' if number else 'checks':<10}", style.FAINT)
        part = ", in part" if each.status is Status.PARTLY else ""
        _print_beside(out, label, f"§{each.section} {each.level}{part}: {each.text}")
    if ground := coverage.grounds.get(rule):
        _print_beside(out, Text(f"  {'basis':<10}", style.FAINT), ground.text)


def _print_beside(out: Console, label: Text, text: str, text_style: str = "") -> None:
    """Prints the text wrapped in a column to the right of the label. A rule's id is never split."""
    width = max(min(out.width, _WIDEST) - len(label), 20)
    for number, line in enumerate(wrap(text, width, break_on_hyphens=False, break_long_words=False)):
        out.print(Text.assemble(" " * len(label) if number else label, (line, text_style)), soft_wrap=True)
