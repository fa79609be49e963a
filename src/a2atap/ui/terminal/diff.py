"""Prints the result of `a2atap diff`."""

from rich.console import Console
from rich.text import Text

from a2atap.replay.diff import CassetteChange, CassetteDiff
from a2atap.ui.terminal import style
from a2atap.ui.terminal.documents import json_text
from a2atap.util.values import Object
from a2atap.viewmodel import comparison as words
from a2atap.viewmodel.labels import quoted

_STYLES = {"added": style.GOOD, "gone": style.BAD, "changed": style.WARNING, "+": style.GOOD, "-": style.BAD}


def print_diff(comparison: CassetteDiff, *, as_json: bool) -> None:
    out, errors = style.console(), style.console(stderr=True)
    if as_json:
        out.print(json_text([_as_json(each) for each in comparison.drifts], indent=2), soft_wrap=True)
        _print_unverified(errors, comparison)  # in the JSON they would count as changes
    else:
        for each in comparison.drifts:
            _print_change(out, each)
        _print_unverified(out, comparison)
        out.print(words.verdict(comparison).text)
    if note := words.uncompared_note(comparison):
        errors.print(note, soft_wrap=True)


def _as_json(change: CassetteChange) -> Object:
    named = {name: getattr(change, name) for name in ("change", "kind", "peer", "text")}
    return named | {"differences": [each.as_json() for each in change.differences], "redacted": change.redacted}


def _print_unverified(out: Console, comparison: CassetteDiff) -> None:
    for each in comparison.unverified[: words.MOST_UNVERIFIED]:
        _print_change(out, each)
    if note := words.unverified_note(comparison):
        out.print(note)


def _print_change(out: Console, change: CassetteChange) -> None:
    label = (f"{change.change:<8}", _STYLES.get(change.change, ""))
    peer = style.plain(change.peer, style.PEER)
    out.print(Text.assemble(label, f"{words.subject(change)} ", peer, f"  {quoted(change.text)}"))
    for line in (line for difference in change.differences for line in difference.lines()):
        out.print(Text(f"        {line}", _STYLES.get(line.strip()[0], "")), soft_wrap=True)
    if note := words.redacted_note(change):
        out.print(Text(f"        {note}"), soft_wrap=True)
