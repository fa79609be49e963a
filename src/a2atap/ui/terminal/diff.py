"""Prints the result of `a2atap diff`."""

from rich.console import Console
from rich.text import Text

from a2atap.replay.diff import CassetteChange, CassetteDiff
from a2atap.ui.terminal import style
from a2atap.ui.terminal.documents import json_text
from a2atap.util.text import one_line, pluralize
from a2atap.viewmodel.labels import quoted

_STYLES = {"added": style.GOOD, "gone": style.BAD, "changed": style.WARNING, "+": style.GOOD, "-": style.BAD}
_MAX_UNVERIFIED = 10
_MAX_PATHS = 5


def print_diff(comparison: CassetteDiff, *, as_json: bool) -> None:
    out, found = style.console(), comparison.drifts
    if as_json:
        listed = [vars(each) | {"differences": [one.as_json() for one in each.differences]} for each in found]
        out.print(json_text(listed, indent=2), soft_wrap=True)
        _print_unverified(style.console(stderr=True), comparison.unverified)  # in the JSON they would count as changes
        return
    for each in found:
        _print_change(out, each)
    _print_unverified(out, comparison.unverified)
    verdict = f"{pluralize(len(found), 'difference')} in behaviour" if found else "No difference in behaviour"
    out.print(f"{verdict}, as far as redaction shows." if comparison.unverified else f"{verdict}.")


def _print_unverified(out: Console, unverified: list[CassetteChange]) -> None:
    for each in unverified[:_MAX_UNVERIFIED]:
        _print_change(out, each)
    if unverified:
        noun = "delegation" if all(each.kind == "delegation" for each in unverified) else "call"
        out.print(f"{pluralize(len(unverified), noun)} may differ in redacted content, which can't be compared.")


def _print_change(out: Console, change: CassetteChange) -> None:
    what = f"{change.kind} {'of' if change.kind.endswith('card') else 'to'} "
    label = (f"{change.change:<8}", _STYLES.get(change.change, ""))
    out.print(Text.assemble(label, what, style.plain(change.peer, style.PEER), f"  {quoted(change.text)}"))
    for line in (line for difference in change.differences for line in difference.lines()):
        out.print(Text(f"        {line}", _STYLES.get(line.strip()[0], "")), soft_wrap=True)
    if paths := [one_line(path, 200) for path in change.redacted[:_MAX_PATHS]]:
        more = f", and {len(change.redacted) - len(paths):,} more" if len(change.redacted) > len(paths) else ""
        out.print(Text(f"        Redacted, so not fully compared: {', '.join(paths)}{more}"), soft_wrap=True)
