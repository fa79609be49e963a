"""Tells the fragments of one streamed text from texts that stand alone.

The protocol marks only the chunks of an artifact, and only while they stream. Tokens that come as status messages, or
that a server has collected as the parts of one artifact, are known by their spacing: they carry their own spaces.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from unicodedata import east_asian_width

from a2atap.util.values import Json, list_at, string_at

_CLOSING_MARKS = ".,;:!?)'’。，、！？"  # noqa: RUF001 (full-width marks)
_SENTENCE_ENDS = (".", "!", "?", "…")
_LONGEST_UNSPACED_TOKEN = 3
_WORD = re.compile(r"\s?\S{1,16}\s?")
_PROGRESS = re.compile(r"(%|ing|\.\.\.|…|\d/\d+)$")


def paragraphs(texts: Sequence[str]) -> Iterator[str]:
    """Yield the texts in order, with the fragments of one text joined."""
    if len(texts) < 2:
        yield from filter(None, texts)
        return
    for run in _runs([text for text in texts if text]):
        joints = [_is_continued(left, right) for left, right in pairwise(run)]
        # A word may be cut anywhere, so in a stream of tokens only some of the joints show.
        if 3 * sum(joints) >= len(joints) or _are_unspaced_tokens(run):
            yield "".join(run)
            continue
        paragraph = [run[0]]
        for is_continued, text in zip(joints, run[1:], strict=True):
            if not is_continued:
                yield "".join(paragraph)
                paragraph = []
            paragraph.append(text)
        yield "".join(paragraph)


def readable_text(holder: Json) -> str:
    """Return the text parts of a message or an artifact, with each separate text on its own line."""
    return "\n".join(paragraphs([string_at(part, "text") or "" for part in list_at(holder, "parts")]))


def are_one_text(texts: Sequence[str]) -> bool:
    """Return whether most of the texts carry on from the one before, or nearly all are single words.

    None may be empty. A line break at a joint does not count, since the lines of a log have one too.
    """
    if len(texts) < 3:
        return False
    continued = sum(
        _is_continued(left.rstrip("\n") or left, right.lstrip("\n") or right) or _has_grown(left, right)
        for left, right in pairwise(texts)
    )
    words = sum(
        bool(_WORD.fullmatch(text)) and not _PROGRESS.search(text) and text != before
        for before, text in pairwise(["", *texts])
    )
    return 2 * continued >= len(texts) or words >= max(4, 0.8 * len(texts))


def may_be_token(text: str) -> bool:
    return text != text.strip() or 0 < len(text) <= _LONGEST_UNSPACED_TOKEN


def _runs(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    """Cut the texts wherever one surely begins a new sentence."""
    cuts = [index for index, pair in enumerate(pairwise(texts), 1) if _starts_anew(*pair)]
    return (texts[start:end] for start, end in pairwise([0, *cuts, len(texts)]) if start < end)


def _is_continued(left: str, right: str) -> bool:
    return left[-1].isspace() or right[0].isspace() or (right[0] in _CLOSING_MARKS and not right[1:3].isalpha())


def _has_grown(left: str, right: str) -> bool:
    return len(right) > len(left) and right.startswith(left)


def _starts_anew(left: str, right: str) -> bool:
    if left[-1].isspace() or not right[0].isupper():
        return False
    if left.endswith(_SENTENCE_ENDS):
        return len(left) > _LONGEST_UNSPACED_TOKEN or " " in right.strip()
    return left[-1].isalnum() and (" " in left.strip() or " " in right.strip())


def _are_unspaced_tokens(texts: Sequence[str]) -> bool:
    """Return whether these are tokens of a script that has no spaces, such as Chinese."""
    short = sum(len(text) <= _LONGEST_UNSPACED_TOKEN and east_asian_width(text[0]) == "W" for text in texts)
    return len(texts) > 2 and 2 * short > len(texts)
