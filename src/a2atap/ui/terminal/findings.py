"""Findings and rules, for a terminal and for reports."""

from collections.abc import Iterator, Sequence
from textwrap import fill

from rich.console import Console
from rich.text import Text

from a2atap.lint.registry import LintRule
from a2atap.model.checks import Check, Evidence, Status
from a2atap.model.findings import Finding, FindingGroup, Severity, count_matches
from a2atap.store.read.findings import as_row
from a2atap.ui.terminal import style
from a2atap.util.values import Object

_CALLS_SHOWN = 3


def as_json(groups: Sequence[FindingGroup]) -> list[Object]:
    return [{name: value for name, value in as_row(each).items() if name != "at" or each.first.at} for each in groups]


def as_check(repeats: FindingGroup, fail_on: Severity, file: str | None = None) -> Check:
    first = repeats.first
    is_note = first.severity is Severity.NOTE
    status = Status.FAILED if first.severity.reaches(fail_on) else Status.PASSED if is_note else Status.WARNED
    where = (Evidence(f"c{first.call}", f"the first of {repeats.count:,}"),) if first.call else ()
    message = "\n".join(filter(None, (first.message, f"{first.cure} {_cited(first)}".strip())))
    name = f"{first.peer}: {first.rule}" + f" ({first.topic})" * bool(first.topic)
    return Check(name, status, message, evidence=where, file=file, rule=first.rule, severity=first.severity.value)


def _cited(finding: Finding) -> str:
    return f"({finding.spec})" if finding.spec else ""


def finding_lines(repeats: FindingGroup, *, with_peer: bool = True) -> Iterator[Text]:
    first = repeats.first
    calls = ", ".join(f"c{number}" for number in repeats.calls[:_CALLS_SHOWN])
    calls += ", …" * (len(repeats.calls) > _CALLS_SHOWN)
    whose = first.peer if first.side == "peer" else f"the client of {first.peer}"
    heading = [Text(f"{first.severity:<7}", style.SEVERITIES[first.severity]), Text(first.rule, "bold")]
    heading += [style.plain(whose), Text(calls, style.ID)] if with_peer else []
    yield Text("  ").join([*filter(None, heading), *[Text(f"×{repeats.count:,}")] * (repeats.count > 1)])
    yield style.plain(f"         {first.message}")
    if first.severity is not Severity.NOTE:
        yield style.plain(f"         {first.cure} {_cited(first)}".rstrip(), style.FAINT)


def print_findings(out: Console, groups: Sequence[FindingGroup], *, with_peers: bool = True) -> None:
    """The worst come first."""
    for repeats in sorted(groups, key=lambda each: list(Severity).index(each.first.severity)):
        out.print(Text("\n").join(finding_lines(repeats, with_peer=with_peers)), soft_wrap=True)
    out.print(Text(count_matches(each.first.severity for each in groups) or "No findings.", "bold"))


def describe_rule(rule: LintRule) -> Object:
    return {
        "rule": rule.id,
        "severity": rule.severity.value,
        "severity_in_0_3": rule.severity_in("0.3").value,
        "side": rule.side.value if rule.side else "either",
        "spec": list(dict.fromkeys(filter(None, map(rule.spec_for, ("1.0", "0.3"))))),
        "summary": rule.summary,
        "cure": rule.cure,
    }


def severity_of(rule: LintRule) -> str:
    return f"{rule.severity}; {rule.severity_in_0_3} in 0.3" if rule.severity_in_0_3 else rule.severity


def print_rule(out: Console, rule: LintRule) -> None:
    facts = describe_rule(rule)
    out.print(Text.assemble((rule.id, "bold"), "  ", (severity_of(rule), style.SEVERITIES[rule.severity])))
    spec = ", ".join(facts["spec"]) or "none; a known trap"
    for label, text in (("what", rule.summary), ("at fault", facts["side"]), ("cure", rule.cure), ("spec", spec)):
        wrapped = fill(text, min(out.width, 110), initial_indent=" " * 12, subsequent_indent=" " * 12)
        out.print(Text.assemble((f"  {label:<10}", style.FAINT), wrapped.lstrip()), soft_wrap=True)
