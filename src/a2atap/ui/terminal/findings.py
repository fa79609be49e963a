"""Formats lint findings and rules, for the terminal and for reports."""

from collections.abc import Iterator, Sequence
from textwrap import fill

from rich.console import Console
from rich.text import Text

from a2atap.lint.registry import LintRule
from a2atap.model.checks import Check, Evidence, Status
from a2atap.model.findings import FindingGroup, Severity, count_matches
from a2atap.store.read.findings import as_row
from a2atap.ui.terminal import style
from a2atap.util.values import Object
from a2atap.viewmodel.findings import fix_of, summarize_finding


def as_json(groups: Sequence[FindingGroup]) -> list[Object]:
    return [{name: value for name, value in as_row(each).items() if name != "at" or each.first.at} for each in groups]


def as_check(group: FindingGroup, fail_on: Severity, file: str | None = None) -> Check:
    first = group.first
    if first.severity.reaches(fail_on):
        status = Status.FAILED
    elif first.severity is Severity.NOTE:
        status = Status.PASSED
    else:
        status = Status.WARNED
    where = (Evidence(f"c{first.call}", f"the first of {group.count:,}"),) if first.call else ()
    message = "\n".join(filter(None, (first.message, fix_of(first))))
    name = f"{first.peer}: {first.rule}" + (f" ({first.topic})" if first.topic else "")
    return Check(name, status, message, evidence=where, file=file, rule=first.rule, severity=first.severity.value)


def finding_lines(group: FindingGroup, *, with_peer: bool = True) -> Iterator[Text]:
    finding = summarize_finding(group)
    severity = finding.severity._replace(text=f"{finding.severity.text:<7}")
    heading = [style.styled([severity]), Text(finding.rule, "bold")]
    if with_peer:
        heading += [Text(finding.at_fault), Text(finding.calls, style.ID)]
    if finding.count > 1:
        heading.append(Text(f"×{finding.count:,}"))
    yield Text("  ").join(filter(None, heading))
    yield Text(f"         {finding.message}")
    if finding.fix:
        yield Text(f"         {finding.fix}", style.FAINT)


def print_findings(out: Console, groups: Sequence[FindingGroup], *, with_peers: bool = True) -> None:
    """Print the findings, the most severe first, and then their totals."""
    for group in sorted(groups, key=lambda each: list(Severity).index(each.first.severity)):
        out.print(Text("\n").join(finding_lines(group, with_peer=with_peers)), soft_wrap=True)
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
    fields = describe_rule(rule)
    out.print(Text.assemble((rule.id, "bold"), "  ", (severity_of(rule), style.SEVERITIES[rule.severity])))
    spec = ", ".join(fields["spec"]) or "none; a known trap"
    for label, text in (("what", rule.summary), ("at fault", fields["side"]), ("fix", rule.cure), ("spec", spec)):
        wrapped = fill(text, min(out.width, 110), initial_indent=" " * 12, subsequent_indent=" " * 12)
        out.print(Text.assemble((f"  {label:<10}", style.FAINT), wrapped.lstrip()), soft_wrap=True)
