"""What `diff` found."""

from rich.console import Console
from rich.text import Text

from a2atap.replay.diff import CassetteChange, CassetteDiff
from a2atap.ui.terminal import style
from a2atap.ui.terminal.documents import json_text
from a2atap.util.text import one_line, pluralize

_LOOKS = {"added": style.GOOD, "gone": style.BAD, "changed": style.WARNING, "+": style.GOOD, "-": style.BAD}
_MOST_UNVERIFIED = 10
_MOST_PATHS = 5


def print_drift(comparison: CassetteDiff, *, as_json: bool) -> None:
    out, found = style.console(), comparison.drifts
    if as_json:
        listed = [vars(each) | {"differences": [one.as_json() for one in each.differences]} for each in found]
        out.print(json_text(listed, indent=2), soft_wrap=True)
        _print_unverified(style.console(stderr=True), comparison.unverified)  # programs read any entry as drift
        return
    for each in found:
        _print_one(out, each)
    _print_unverified(out, comparison.unverified)
    verdict = f"{pluralize(len(found), 'difference')} in behaviour" if found else "No difference in behaviour"
    out.print(f"{verdict}, as far as redaction shows." if comparison.unverified else f"{verdict}.")


def _print_unverified(out: Console, unverified: list[CassetteChange]) -> None:
    for each in unverified[:_MOST_UNVERIFIED]:
        _print_one(out, each)
    if unverified:
        out.print(
            f"{pluralize(len(unverified), 'delegation')} may differ in redacted content, which can't be compared."
        )


def _print_one(out: Console, drift: CassetteChange) -> None:
    what = f"{drift.kind} {'to' if drift.kind == 'delegation' else 'of'} "
    change = (f"{drift.change:<8}", _LOOKS.get(drift.change, ""))
    out.print(Text.assemble(change, what, style.plain(drift.peer, style.PEER), f"  {style.quoted(drift.text)}"))
    for line in (line for difference in drift.differences for line in difference.lines()):
        out.print(Text(f"        {line}", _LOOKS.get(line.strip()[0], "")), soft_wrap=True)
    if paths := [one_line(path, 200) for path in drift.redacted[:_MOST_PATHS]]:
        more = f", and {len(drift.redacted) - len(paths):,} more" if len(drift.redacted) > len(paths) else ""
        out.print(Text(f"        Redacted, so not fully compared: {', '.join(paths)}{more}"), soft_wrap=True)
