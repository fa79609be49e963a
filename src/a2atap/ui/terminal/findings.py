"""Formats lint findings and rules, for the terminal and for reports."""

from collections.abc import Iterable, Sequence, Set
from textwrap import fill

from rich.console import Console
from rich.text import Text

from a2atap.lint.baseline import Baseline, Violation
from a2atap.lint.registry import LintRule
from a2atap.model.checks import Check, Evidence, Status
from a2atap.model.findings import Finding, FindingGroup, Severity, count_matches
from a2atap.store.read.findings import as_row
from a2atap.ui.terminal import style
from a2atap.util.values import Object
from a2atap.viewmodel.peer_labels import PeerLabels
from a2atap.viewmodel.status.findings import fix_of, summarize_finding
from a2atap.viewmodel.status.priorities import Priority, by_priority, routine_line

_INDENT = " " * 9


def as_json(groups: Sequence[FindingGroup]) -> list[Object]:
    return [{name: value for name, value in as_row(each).items() if name != "at" or each.first.at} for each in groups]


def by_reason(findings: Iterable[Finding], baseline: Baseline, fail_on: Severity) -> dict[str | None, list[Finding]]:
    """Sort findings by the baseline's reason for accepting them, which is None for the others.

    This comes before grouping, so that accepting one finding doesn't accept its whole group.
    """
    found: dict[str | None, list[Finding]] = {}
    for each in findings:
        found.setdefault(baseline.judge(Violation.of(each), fails=each.severity.reaches(fail_on)), []).append(each)
    return found


def as_check(group: FindingGroup, fail_on: Severity, file: str | None = None, reason: str | None = None) -> Check:
    """`reason` is why a baseline accepts the finding, if one does."""
    first = group.first
    if reason:
        status = Status.SKIPPED
    elif first.severity.reaches(fail_on):
        status = Status.FAILED
    elif first.severity is Severity.NOTE:
        status = Status.PASSED
    else:
        status = Status.WARNED
    where = (Evidence(f"c{first.call}", f"the first of {group.count:,}"),) if first.call else ()
    message = "\n".join(filter(None, (reason and f"in the baseline: {reason}", first.message, fix_of(first))))
    name = f"{first.peer}: {first.rule}" + (f" ({first.topic})" if first.topic else "")
    return Check(
        name,
        status,
        message,
        evidence=where,
        file=file,
        rule=first.rule,
        severity=first.severity.value,
        baseline=reason,
    )


def print_findings(
    out: Console,
    groups: Sequence[FindingGroup],
    *,
    labels: PeerLabels | None,
    failed: Set[int] = frozenset(),
    all_notes: bool = False,
) -> None:
    """Print the findings by priority, and then their totals. Without `labels`, peers and calls are left out."""
    sections = by_priority(groups, failed)
    folded = [] if all_notes else sections.pop(Priority.ROUTINE)
    shown = [group for section in sections.values() for group in section]
    broke = sections.pop(Priority.BROKE)
    others = shown[len(broke) :]
    if broke and others:
        out.print(Text("Calls that failed or lost an answer", "bold"))
    for group in broke:
        _print_finding(out, group, labels, is_cause=True)
    if broke and others:
        out.print(Text("\nOther findings", "bold"))
    for group in others:
        _print_finding(out, group, labels, is_cause=False)
    nothing = "No errors or warnings." if folded else "No findings."
    out.print(Text(count_matches(each.first.severity for each in shown) or nothing, "bold"))
    if folded:
        out.print(Text(_wrapped(out, f"--all shows {routine_line(folded)}."), style.FAINT), soft_wrap=True)


def _print_finding(out: Console, group: FindingGroup, labels: PeerLabels | None, *, is_cause: bool) -> None:
    finding = summarize_finding(group, labels or PeerLabels({}), is_cause=is_cause)
    severity = finding.severity._replace(text=f"{finding.severity.text:<7}")
    heading = [style.styled([severity]), Text(finding.rule, "bold")]
    if labels:
        heading += [Text(finding.at_fault), Text(finding.calls, style.ID)]
    if finding.count > 1:
        heading.append(Text(f"×{finding.count:,}"))
    lines = [Text("  ").join(filter(None, heading)), Text(_wrapped(out, finding.message, _INDENT))]
    if finding.fix:
        lines.append(Text(_wrapped(out, finding.fix, _INDENT), style.FAINT))
    out.print(Text("\n").join(lines), soft_wrap=True)


def _wrapped(out: Console, text: str, indent: str = "") -> str:
    """Wrap text at a terminal's edge. In a pipe it stays on one line, for grep."""
    if not out.is_terminal:
        return indent + text
    return fill(
        text, out.width, initial_indent=indent, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def print_accepted(out: Console, count: int) -> None:
    if count:
        out.print(style.plain(f"The baseline accepts {count:,} more.", style.FAINT))


def print_notices(errors: Console, checks: Iterable[Check]) -> None:
    """Print the checks that are not about a finding, such as a baseline's stale entries, one to a line."""
    for check in checks:
        place = f"{check.place}: " if check.place else ""
        errors.print(style.plain(f"a2atap: {place}{check.message}"), soft_wrap=True)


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
