"""Draws a delegation's time as a bar. Each share of the time has its own glyph, so no colour is needed."""

from collections.abc import Iterable

from rich.text import Text

from a2atap.analysis.timing import LAG, PEER, WAITING
from a2atap.ui.terminal import style
from a2atap.util.text import elapsed
from a2atap.viewmodel.overview.time_shares import MODEL, TOOL, Stretch, TimeShare

_GLYPHS = {
    PEER: ("█", "blue"),
    WAITING: ("░", "blue"),
    LAG: ("╌", style.WARNING),
    MODEL: ("▓", "magenta"),
    TOOL: ("▒", "cyan"),
}


def bar(stretches: Iterable[Stretch], began: float, ended: float, width: int) -> Text:
    """Draw `stretches` on a scale from `began` to `ended`. Even the shortest bar is one character wide."""
    cells = [(" ", "")] * width
    scale = width / max(ended - began, 1e-9)
    for number, (start, end, cause) in enumerate(stretches):
        first = max(min(round((start - began) * scale), width - 1), 0)
        for index in range(first, min(max(round((end - began) * scale), first + (number == 0)), width)):
            cells[index] = _GLYPHS[cause]
    return Text.assemble(*cells)


def time_split(shares: Iterable[TimeShare]) -> Text:
    return Text("   ").join(
        Text.assemble(_GLYPHS[share.cause], f" {elapsed(share.seconds)} {share.label}") for share in shares
    )
