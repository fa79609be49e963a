"""Good input with a little damage, which gets past the first checks of a reader."""

import copy

from hypothesis import strategies as st

from a2atap.util.values import members
from support.sockets.sdks import ROOT

CASSETTE = ROOT / "tests" / "fixtures" / "format-1.jsonl"

_TYPED = st.sampled_from([*"{}[](),:-?*&!|>%@`#$.=\"'\\ \t\n\r\0\x85\xa0\u2028\ufeff“é²٣9", "", "\\ud800", "9" * 5000])


@st.composite
def edited(draw, document, values):
    """A copy in which one member, at any depth, has another value or is gone."""
    document = copy.deepcopy(document)
    holder, key, _ = draw(st.sampled_from(list(members(document))))
    if draw(st.integers(0, 5)) == 5:
        del holder[key]
    else:
        holder[key] = draw(values)
    return document


@st.composite
def mistyped(draw, text, extra=()):
    """With up to three slips of the hand."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.sampled_from(range(len(text) + 1)))
        typed = draw(_TYPED | st.sampled_from(extra) if extra else _TYPED)
        text = text[:start] + typed + text[start + draw(st.integers(0, 4)) :]
    return text
