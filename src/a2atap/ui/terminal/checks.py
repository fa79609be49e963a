"""Prints a list of checks, with the reasons for those that did not pass."""

from collections.abc import Sequence
from textwrap import indent

from rich.console import Console
from rich.text import Text

from a2atap.model.checks import Check, Status, count_matches
from a2atap.ui.terminal import style
from a2atap.util.text import elapsed

_LABELS = {
    Status.PASSED: ("PASS ", style.GOOD),
    Status.FAILED: ("FAIL ", f"bold {style.BAD}"),
    Status.ERROR: ("ERROR", f"bold {style.WARNING}"),
    Status.WARNED: ("WARN ", style.WARNING),
    Status.SKIPPED: ("SKIP ", style.FAINT),
}


def print_check(out: Console, check: Check, width: int = 0, *, with_outcome: bool = False) -> None:
    """Print one check. Its name is padded to `width`, so that the timings line up."""
    details = [elapsed(check.duration).rjust(6)] if check.duration is not None else []
    details += [check.place] if check.place and not check.passed else []
    is_brief = check.status is Status.SKIPPED or (with_outcome and check.status is Status.PASSED)
    details += [check.message] if is_brief and check.message else []
    name = style.plain(check.name.ljust(width) if details else check.name)
    faint = style.plain("".join(f"  {each}" for each in details), style.FAINT)
    lines = [Text.assemble(_LABELS[check.status], " ", name, faint)]
    if check.note:
        lines.append(style.plain(f"      note: {check.note}", style.FAINT))
    if check.status not in (Status.PASSED, Status.SKIPPED):
        explanation = style.plain(indent(check.explanation, " " * 6))
        explanation.highlight_words([f"      {each.id}  " for each in check.evidence], style.ID)
        lines.append(explanation)
    else:
        lines += [style.plain(f"      warning: {warning}", style.WARNING) for warning in check.warnings]
    out.print(Text("\n").join(lines), soft_wrap=True)


def print_tally(out: Console, checks: Sequence[Check]) -> None:
    out.print(Text(count_matches(checks), style.GOOD if all(check.passed for check in checks) else style.BAD))


def print_checks(out: Console, errors: Console, checks: Sequence[Check]) -> None:
    """Print the checks and their totals. A check that could not be evaluated goes to `errors`."""
    for check in checks:
        print_check(errors if check.status is Status.ERROR else out, check)
    print_tally(out, checks)
