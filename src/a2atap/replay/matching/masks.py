"""Masks leave a stretch of a string out of matching. A miss suggests the narrowest ones that would have matched."""

import re
from collections.abc import Iterable, Iterator
from itertools import combinations

from a2atap.util.errors import BadInput
from a2atap.util.text import one_line
from a2atap.util.user_regex import UserRegex

_MONTH, _DAY = r"(?:0?[1-9]|1[0-2])", r"(?:0?[1-9]|[12]\d|3[01])"
_ISO_DATE = r"\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
_MONTH_NAME = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t(?:ember)?)?|Oct(?:ober)?|(?:Nov|Dec)(?:ember)?)"
)
_WEEKDAY = r"(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? )?"
_ORDINAL = rf"{_DAY}(?:st|nd|rd|th)?"
_HOUR, _SECONDS = r"(?:[01]?\d|2[0-4])", r":(?:[0-5]\d|60)(?:[.,]\d+)?"
_ZONE = r"(?:Z|[+-](?:0\d|1[0-4])(?::?[0-5]\d)?)"
_AM_OR_PM = r" ?(?:[AP]M|[ap]m)\b"

BUILT_IN = {
    "uuid": re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE),
    "date": re.compile(
        rf"(?<!\d)(?:{_ISO_DATE}|\d{{4}}/{_MONTH}/{_DAY}|{_DAY}(?:/{_DAY}/|\.{_MONTH}\.)\d{{4}})(?!\d)"
        rf"|\b{_WEEKDAY}(?:{_ORDINAL} {_MONTH_NAME}|{_MONTH_NAME} {_ORDINAL}),? \d{{4}}\b"
    ),
    "time": re.compile(
        r"(?=\d)(?<!\d)(?<!\d[.:])(?:"
        rf"{_ISO_DATE}[Tt ]{_HOUR}:[0-5]\d(?:{_SECONDS})?(?:{_AM_OR_PM}|{_ZONE})?"
        rf"|\d{{8}}T\d{{6}}(?:[.,]\d+)?{_ZONE}?"
        # Without seconds there is no offset, since 10:00-11:00 is two times.
        rf"|{_HOUR}:[0-5]\d(?:{_SECONDS}{_ZONE}?|Z)?(?:{_AM_OR_PM})?"
        rf"|\b{_MONTH}{_AM_OR_PM}"
        r")(?!:?\d)"
    ),
}

_OPEN, _CLOSE = "⟨", "⟩"
_TOKEN = re.compile(r"(\d+\.\d+|[A-Za-z\d]+)", re.ASCII)
_MAX_GENERATED = 3
_MAX_PREFIX = 24


class MaskTimeout(BadInput):
    """A user's pattern took too long on some text."""


class Masks:
    """The values of `--mask`: each is the name of a built-in mask, or a regular expression."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        """Raises BadInput if a pattern is not valid, or matches the empty string."""
        given = list(dict.fromkeys(values))
        self._built_in = [name for name in given if name in BUILT_IN]
        self._patterns = [_compile(value) for value in given if value not in BUILT_IN]

    def __bool__(self) -> bool:
        return bool(self._built_in or self._patterns)

    def apply(self, text: str) -> str:
        """Returns `text` with a label such as ⟨date⟩ in place of each masked stretch. Raises `MaskTimeout`.

        All masks search the original text, so their order doesn't matter. Stretches that overlap become one.
        """
        if not self:
            return text
        pieces, done = [], 0
        for start, end, name in sorted(self._stretches(text), key=lambda found: (found[0], -found[1])):
            if start >= done:
                pieces += [_escaped(text[done:start]), f"{_OPEN}{name}{_CLOSE}"]
            done = max(done, end)
        return "".join([*pieces, _escaped(text[done:])])

    @staticmethod
    def numbered(masked: str, number: int) -> str:
        """Tells apart the keys of one object that are equal once they are masked."""
        return f"{masked}{_OPEN}{number}{_CLOSE}"

    def _stretches(self, text: str) -> Iterator[tuple[int, int, str]]:
        for name in self._built_in:
            yield from ((*found.span(), name) for found in BUILT_IN[name].finditer(text))
        for number, pattern in enumerate(self._patterns, start=1):
            try:
                yield from ((start, end, f"mask {number}") for start, end in pattern.spans(text) if start < end)
            except TimeoutError:
                raise MaskTimeout(
                    f"--mask {one_line(pattern.pattern, 200)} took too long on a text of {len(text):,} characters. "
                    "Simplify the pattern: a repeat inside a repeat is the usual cause."
                ) from None


def _escaped(text: str) -> str:
    """Keeps a text that spells out a label from being equal to one that has the stretch."""
    return text.replace(_OPEN, _OPEN * 2)


def _compile(value: str) -> UserRegex:
    shown = one_line(value, 200) or "''"
    try:
        pattern = UserRegex(value)
        matches_nothing = any(start == end for sample in ("", "a 1") for start, end in pattern.spans(sample))
    except (ValueError, TimeoutError) as error:
        raise BadInput(f"--mask {shown} is not uuid, date, time or a valid regular expression: {error}.") from None
    if matches_nothing:
        raise BadInput(f"--mask {shown} matches the empty string. Make it match one character or more, as + does.")
    return pattern


def narrowest_mask(pairs: Iterable[tuple[str, str]]) -> list[str] | None:
    """Returns the fewest values of `--mask` that make each pair of strings equal, or None if it finds none.

    Built-in masks come first. A number or a hex id that they leave gets a pattern that includes the word before it.
    """
    pairs = list(pairs)
    choices = [names for count in range(len(BUILT_IN) + 1) for names in combinations(BUILT_IN, count)]
    found = []
    for names in choices:
        masks = Masks(names)
        patterns = _patterns_for((masks.apply(one), masks.apply(other)) for one, other in pairs)
        if patterns == []:
            return list(names) or None
        if patterns and len(patterns) <= _MAX_GENERATED and _makes_equal([*names, *patterns], pairs):
            found.append((len(patterns), [*names, *patterns]))
    return min(found, key=lambda each: each[0])[1] if found else None


def _makes_equal(values: list[str], pairs: list[tuple[str, str]]) -> bool:
    masks = Masks(values)
    return all(masks.apply(one) == masks.apply(other) for one, other in pairs)


def _patterns_for(pairs: Iterable[tuple[str, str]]) -> list[str] | None:
    """Returns a pattern for each number or hex id that differs, or None if anything else does."""
    patterns = []
    for one, other in (pair for pair in pairs if pair[0] != pair[1]):
        ours, theirs = _TOKEN.split(one), _TOKEN.split(other)  # words are at the odd positions
        if len(ours) != len(theirs) or ours[::2] != theirs[::2]:
            return None
        for index in (index for index in range(1, len(ours), 2) if ours[index] != theirs[index]):
            if (shape := _shape_of(ours[index], theirs[index])) is None:
                return None
            word = ours[index - 2] if index > 1 and ours[index - 2] == theirs[index - 2] else ""
            before = (word + ours[index - 1]).rpartition(_CLOSE)[2].rpartition("\n")[2][-_MAX_PREFIX:]
            prefix = re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", before) if before.isprintable() else ""
            # A value that begins with a hyphen would be read as a flag.
            patterns.append((re.sub("^-", "[-]", prefix) or ("^" if index == 1 and not ours[0] else r"\b")) + shape)
    return list(dict.fromkeys(patterns))


def _shape_of(one: str, other: str) -> str | None:
    """Returns a pattern that matches two words, if both are numbers or both are hex ids."""
    shapes = [r"\d+", r"\d+\.\d+"]
    if len(one) >= 6 and any(map(str.isdigit, one + other)):
        shapes += [f"[0-9a-f]{{{len(one)}}}", f"[0-9A-F]{{{len(one)}}}"]
    return next((shape for shape in shapes if re.fullmatch(shape, one) and re.fullmatch(shape, other)), None)
