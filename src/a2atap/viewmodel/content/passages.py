"""Reads the parts of a message or an artifact as passages: texts, an agent's own steps, and other data."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from a2atap.analysis.fragments import paragraphs
from a2atap.util import jsontext
from a2atap.util.values import Json, get_in, list_at
from a2atap.viewmodel.content.agent_steps import describe_step, is_thought

type PassageKind = Literal["text", "thought", "step", "data"]

THOUGHT_MARK = "thinks: "


class Passage(NamedTuple):
    kind: PassageKind
    text: str
    """It is not escaped yet."""
    part: Json = None
    """For data, the part itself, which may also be a file."""


def passages(parts: Iterable[Json], *, are_chunks: bool = False, with_data: bool = True) -> Iterator[Passage]:
    """Yield the passages in order. `are_chunks` says that the parts were appended to one another in a stream."""
    for kind, alike in groupby(parts, _kind):
        if kind == "data":
            for part in alike:
                if step := describe_step(part):
                    yield Passage("step", step)
                elif with_data:
                    yield Passage("data", jsontext.dump(part), part)
        else:
            texts = [part["text"] for part in alike]
            for text in filter(None, ["".join(texts)] if are_chunks else paragraphs(texts)):
                yield Passage(kind, THOUGHT_MARK + text if kind == "thought" else text)


def gist(found: Iterable[Passage]) -> str:
    """Return the texts, each on its own line. If there are none, return the agent's steps, or else its thoughts."""
    found = list(found)
    texts = ("\n".join(each.text for each in found if each.kind == kind) for kind in ("text", "step", "thought"))
    return next(filter(None, texts), "")


def message_gist(message: Json) -> str:
    return gist(passages(list_at(message, "parts"), with_data=False))


def request_gist(params: Json) -> str:
    return message_gist(get_in(params, "message"))


def _kind(part: Json) -> PassageKind:
    if not isinstance(get_in(part, "text"), str):
        return "data"
    return "thought" if is_thought(part) else "text"
