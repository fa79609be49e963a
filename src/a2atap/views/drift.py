"""What `diff` found."""

from collections.abc import Sequence

from rich.text import Text

from a2atap.model.text import count
from a2atap.replay.drift import Drift
from a2atap.views import style
from a2atap.views.documents import json_text

_LOOKS = {"added": style.GOOD, "gone": style.BAD, "changed": style.WARNING, "+": style.GOOD, "-": style.BAD}


def print_drift(found: Sequence[Drift], *, as_json: bool) -> None:
    out = style.console()
    if as_json:
        listed = [vars(each) | {"differences": [one.as_json() for one in each.differences]} for each in found]
        out.print(json_text(listed, indent=2), soft_wrap=True)
        return
    for each in found:
        what = f"{each.kind} {'to' if each.kind == 'delegation' else 'of'} "
        change = (f"{each.change:<8}", _LOOKS[each.change])
        out.print(Text.assemble(change, what, style.plain(each.peer, style.PEER), f"  {style.quoted(each.text)}"))
        for line in (line for difference in each.differences for line in difference.lines()):
            out.print(Text(f"        {line}", _LOOKS.get(line.strip()[0], "")), soft_wrap=True)
    out.print(f"{count(len(found), 'difference')} in behaviour." if found else "No difference in behaviour.")
