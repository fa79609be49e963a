"""Checks, one under the other, with the reasons for those that did not pass."""

from collections.abc import Sequence
from textwrap import indent

from rich.console import Console
from rich.text import Text

from a2atap.model.checks import Check, Status, tally
from a2atap.views import style

_LABELS = {
    Status.PASSED: ("PASS ", style.GOOD),
    Status.FAILED: ("FAIL ", f"bold {style.BAD}"),
    Status.ERROR: ("ERROR", f"bold {style.WARNING}"),
}


def print_checks(out: Console, errors: Console, checks: Sequence[Check]) -> None:
    """Mistakes in the checks themselves go to `errors`."""
    for check in checks:
        place = "" if check.passed or not check.place else f"  {check.place}"
        lines = [Text.assemble(_LABELS[check.status], " ", style.plain(check.name), style.plain(place, style.FAINT))]
        if check.note:
            lines.append(style.plain(f"      note: {check.note}", style.FAINT))
        if not check.passed:
            explanation = style.plain(indent(check.explanation, " " * 6))
            explanation.highlight_words([f"      {each.id}  " for each in check.evidence], style.ID)
            lines.append(explanation)
        (errors if check.status is Status.ERROR else out).print(Text("\n").join(lines), soft_wrap=True)
    out.print(Text(tally(checks), style.GOOD if all(check.passed for check in checks) else style.BAD))
