"""Tells whether a peer asks its questions in another order, although it may word them differently."""

import re
from collections.abc import Iterator, Mapping

from a2atap.util.text import one_line
from a2atap.verify.shapes import Change

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_FILLER = re.compile(
    r"an?|the|and|or|of|to|for|in|on|at|by|with|is|are|be|do|does|it|its|s|that|this|i|me|we|us|you|your|what|which"
    r"|can|could|shall|should|will|would|please|like|want|need|prefer|have|tell|give|provide|enter|now|thanks?"
)
_STEM_LENGTH = 5
_LEAST_SHARE = 0.25
_CLEAR_LEAD = 2


def order_changes(recorded: Mapping[int, str], live: Mapping[int, str]) -> Iterator[tuple[int, Change]]:
    """Yields each turn whose live question belongs at another turn. Both arguments have questions by their turn.

    A question that only resembles another might just be reworded. So it fails only if the question at that other turn
    is out of place too, or if it repeats the other word for word.
    """
    moved = {
        turn: other
        for turn, text in live.items()
        if turn in recorded and (other := _other_turn(text, turn, recorded)) is not None
    }
    for turn, other in moved.items():
        is_sure = other in moved or _words(live[turn]) == _words(recorded[other])
        old, new = (f'"{one_line(side[turn], 80)}"' for side in (recorded, live))
        likeness = f"{new}, which {'is' if is_sure else 'resembles'} the question of turn {other + 1}"
        yield turn, Change("the order of the questions", old, likeness, is_sure)


def _other_turn(text: str, turn: int, recorded: Mapping[int, str]) -> int | None:
    """Returns the turn whose recorded question is clearly closer to `text` than that of its own turn."""
    if not (words := _words(text)) or words == _words(recorded[turn]):
        return None
    said, own, shares = _stems(text), _stems(recorded[turn]), {}
    for other, question in recorded.items():
        if _words(question) == words:
            return other
        theirs = _stems(question)
        share = _share(theirs - own, said)
        if share >= _LEAST_SHARE and share > _CLEAR_LEAD * _share(own - theirs, said):
            shares[other] = share
    return max(shares, key=shares.__getitem__, default=None)


def _share(telling: set[str], said: set[str]) -> float:
    """Returns how much was said of the words that tell one question from another."""
    return len(telling & said) / len(telling) if telling else 0


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM_LENGTH] for word in _words(text) if not _FILLER.fullmatch(word)}
