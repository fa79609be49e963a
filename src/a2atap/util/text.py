"""Formats text for display, and escapes the control characters in text that comes from traffic."""

import difflib
import re
from collections.abc import Iterable
from datetime import UTC, datetime

# C0 and C1 controls but for tab and newline, bidi controls, line separators, and surrogates.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_ESCAPES = {"\r": r"\r"}


def escape_controls(text: str) -> str:
    """Escapes the characters that a terminal would act on, or that cannot be encoded."""
    if text.isprintable():
        return text
    return _CONTROLS.sub(lambda match: _ESCAPES.get(match[0]) or rf"\u{ord(match[0]):04x}", text)


def one_line(text: str, width: int = 60) -> str:
    """Returns a one-line excerpt of at most `width` characters, with control characters escaped."""
    if len(text) <= width and text.isprintable() and "  " not in text:
        return text.strip(" ")
    head = text[: width * 4]
    line = escape_controls(re.sub(r"[ \t\r\n]+", " ", head).strip(" "))
    return line if len(line) <= width and head == text else line[: width - 1] + "…"


def encodable(text: str) -> str:
    """Replaces the lone surrogates that JSON allows and UTF-8 does not."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def pluralize(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def elapsed(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 60:
        return f"{seconds:.2f}s"
    return "{}m{:02}s".format(*divmod(round(seconds), 60))


def seconds_in(duration: str) -> float | None:
    """Parses a duration such as 250ms, 2s, 1.5m, 1h or 7d. Returns None for anything else."""
    match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?)(ms|s|m|h|d)", duration)
    return float(match[1]) * _MILLISECONDS[match[2]] / 1000 if match else None


def clock(at: float) -> str:
    """Formats a timestamp as the local time of day."""
    return datetime.fromtimestamp(at).time().isoformat(timespec="milliseconds")


def iso_time(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence that suggests the nearest choice, or else lists all the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[nearest[0]]}?"
    return f"Choose from: {', '.join(by_lower.values())}." if by_lower else ""
