"""Says how a captured request differs from the nearest recording, and what would make it match."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from a2atap.model.fingerprints import BLANK_MARK
from a2atap.replay.captured.calls import CassetteCall
from a2atap.replay.captured.content import QUERY, RequestContent
from a2atap.replay.captured.id_pairs import IdPairs, side_by_side
from a2atap.replay.captured.invented_ids import ID
from a2atap.replay.matching.misses import flags_to_match
from a2atap.replay.matching.normalize import RequestNormalizer, canonical
from a2atap.util import jsontext
from a2atap.util.differences import Difference, child_path, differences
from a2atap.util.text import one_line, pluralize
from a2atap.util.values import Json, string_at

_MAX_SHOWN = 6
_MAX_COMPARED = 10
_IN_A_LIST = re.compile(r"\$\.(\w+)\[(\d+)\]")
_RECORD_AGAIN = "If you meant that, record the cassette again."
_UNPAIRED = (
    "Only ids differ, and they can't be paired: the recorded one is data, or one of the two is paired with another."
)


class _Outline(NamedTuple):
    content: RequestContent
    """The content without what --mask and --ignore leave out."""
    pieces: frozenset[str]
    """Each setting, message and tool, without its ids."""


class MissExplainer:
    def __init__(
        self, recorded: Mapping[CassetteCall, RequestContent], ids: IdPairs, normalizer: RequestNormalizer
    ) -> None:
        self._recorded, self._ids, self._normalizer = recorded, ids, normalizer
        self._outlines: dict[CassetteCall, _Outline] = {}
        self._pieces: dict[str, str] = {}
        """Each distinct piece without its ids. A conversation repeats most of them in every request."""

    def explain(self, content: RequestContent) -> tuple[str, ...]:
        """Returns the details of a miss."""
        if not self._recorded:
            return ("Nothing like it was recorded. Record the cassette again, or use --on-miss record.",)
        method, address, body, query, headers = jsontext.parse(self._ids.to_recorded(content.text))
        live = self._outline(RequestContent(method, address, body, query, headers))
        compared = {call: self._differences(self._outlines[call].content, live.content) for call in self._nearest(live)}
        best = min(compared, key=lambda call: len(compared[call]))
        recorded, found = self._outlines[best].content, compared[best]
        lines = [f"The nearest recording is {best} (- recorded, + live):"]
        for difference in found[:_MAX_SHOWN]:
            path, *sides = difference.lines()
            role = _role_at(difference.path, live.content.body) or _role_at(difference.path, recorded.body)
            lines += [f"  {line}" for line in (f"{path} ({one_line(role, 20)})" if role else path, *sides)]
        if len(found) > _MAX_SHOWN:
            lines.append(f"  … and {pluralize(len(found) - _MAX_SHOWN, 'more difference')}")
        if any(BLANK_MARK in str(difference.old) for difference in found):
            lines.append("The recording has a secret there. If the live value is one too, name it with --secret-env.")
        if ID.sub("", recorded.text) == ID.sub("", live.content.text):
            lines.append(_UNPAIRED)
        flags = self._flags(recorded, live.content, found)
        return (*lines, f"{_RECORD_AGAIN} If it changes every time, add: {flags}" if flags else _RECORD_AGAIN)

    def _outline(self, content: RequestContent) -> _Outline:
        content = content.relaxed(self._normalizer)
        fields = content.body if isinstance(content.body, dict) else {"": content.body}
        pieces = [
            canonical([name, member])
            for name, value in [*fields.items(), *content.query.items()]
            for member in (value if isinstance(value, list) else [value])
        ]
        self._pieces.update({piece: ID.sub("", piece) for piece in pieces if piece not in self._pieces})
        return _Outline(content, frozenset([content.address, *map(self._pieces.__getitem__, pieces)]))

    def _nearest(self, live: _Outline) -> list[CassetteCall]:
        """Returns a few calls: those with the fewest pieces changed, and among them the most words in common."""
        for call in self._recorded.keys() - self._outlines.keys():
            self._outlines[call] = self._outline(self._recorded[call])

        def distance(call: CassetteCall) -> tuple[int, bool]:
            content, pieces = self._outlines[call]
            changed = max(len(pieces), len(live.pieces)) - len(pieces & live.pieces)
            return changed + (content.method != live.content.method), content.address != live.content.address

        def unlikeness(call: CassetteCall) -> tuple[float, bool]:
            pieces = self._outlines[call].pieces
            old, new = (
                set(re.findall(r"\w+", " ".join(each))) for each in (pieces - live.pieces, live.pieces - pieces)
            )
            return len(old ^ new) / (len(old | new) or 1), bool(call.uses)

        distances = {call: distance(call) for call in self._recorded}
        least = min(distances.values())
        return sorted((call for call in distances if distances[call] == least), key=unlikeness)[:_MAX_COMPARED]

    def _differences(self, recorded: RequestContent, live: RequestContent) -> list[Difference]:
        """Returns the differences, apart from ids that a match would have paired."""
        new_ids: dict[str, str] = {}
        paired: set[str] = set()
        found = []
        for difference in _differences(recorded, live):
            old, new = difference.old, difference.new
            if isinstance(old, str) and isinstance(new, str):
                for ours, theirs in side_by_side(old, new):
                    is_new = theirs not in new_ids and not self._ids.recorded_id(theirs)
                    if is_new and ours not in paired and self._ids.is_free(ours):
                        new_ids[theirs] = ours
                        paired.add(ours)
                if (new := ID.sub(lambda id_: new_ids.get(id_[0], id_[0]), new)) == old:
                    continue
            found.append(Difference(difference.path, old, new))
        return found

    def _flags(self, recorded: RequestContent, live: RequestContent, found: list[Difference]) -> str:
        """Returns the flags that would have made the two match, or "" if none would."""
        words = shlex.split(flags := flags_to_match(found))
        given = list(zip(words[::2], words[1::2], strict=True))
        ignore, masks = ([value for flag, value in given if flag == name] for name in ("--ignore", "--mask"))
        normalizer = RequestNormalizer(ignore, masks)
        return "" if self._differences(recorded.relaxed(normalizer), live.relaxed(normalizer)) else flags


def _differences(old: RequestContent, new: RequestContent) -> Iterator[Difference]:
    for name in ("method", "address", "headers"):
        yield from differences(getattr(old, name), getattr(new, name), name)
    yield from differences(old.query, new.query, f"$.{QUERY}")
    ours, theirs = old.body, new.body
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        yield from differences(ours, theirs)
        return
    for name in ours | theirs:
        one, other = ours.get(name), theirs.get(name)
        if isinstance(one, list) and isinstance(other, list) and len(one) != len(other):
            yield from _aligned_differences(one, other, child_path("$", name))
        else:
            before, after = ({name: side[name]} if name in side else {} for side in (ours, theirs))
            yield from differences(before, after)


def _aligned_differences(old: list[Json], new: list[Json], path: str) -> Iterator[Difference]:
    """Compares two lists of messages or tools, so that one more doesn't make all those after it differ."""
    ours, theirs = ([ID.sub("", canonical(each)) for each in side] for side in (old, new))
    for _, start, end, new_start, new_end in SequenceMatcher(None, ours, theirs).get_opcodes():
        common = min(end - start, new_end - new_start)
        for offset in range(common):
            yield from differences(old[start + offset], new[new_start + offset], f"{path}[{new_start + offset}]")
        for index in range(start + common, end):
            yield replace(next(differences([old[index]], [])), path=f"{path}[{index}]")
        for index in range(new_start + common, new_end):
            yield replace(next(differences([], [new[index]])), path=f"{path}[{index}]")


def _role_at(path: str, body: Json) -> str | None:
    """Returns the role of the message that `path` leads into."""
    if (found := _IN_A_LIST.match(path)) is None or found[0] == path or not isinstance(body, dict):
        return None
    members, index = body.get(found[1]), int(found[2])
    return string_at(members[index], "role") if isinstance(members, list) and index < len(members) else None
