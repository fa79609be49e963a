"""Regular expressions that users write: Python's syntax, with a time limit on every search."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

_RESERVE_SECONDS = 0.25
_REFILL_SHARE = 0.05
_SECONDS_PER_SEARCH = 0.0005
_SECONDS_PER_CHARACTER = 0.5e-6
_MAX_SECONDS = 5.0
_SECONDS_WITH_THE_GIL = 0.02
_MAX_REPEATS = 100_000
# An escape, a set, a counted repeat, or a brace that begins none.
_TOKEN = re.compile(r"\\N\{[^{}]*+\}|\\.|(?P<set>\[\^?+\]?+(?:\\.|[^\]\\])*+\])|\{(?P<least>\d*+),?\d*+\}|\{", re.S)


class UserRegex:
    """A compiled pattern whose searches raise TimeoutError if they take too long.

    Each search has a little time of its own, which grows with the text. Beyond that it draws on a reserve that all
    searches with this pattern share and that refills slowly, so a thousand bad texts cost little more than one.
    Only the thread's own CPU time counts, so a busy machine can't make a search fail.
    """

    def __init__(self, pattern: str) -> None:
        """Raises ValueError, with the reason, if the pattern is not valid."""
        import regex

        self.pattern = pattern
        try:
            re.compile(pattern)
            _check_repeats(pattern)
            self._compiled = regex.compile(_TOKEN.sub(_escape_extensions, pattern), regex.VERSION0)
        except (re.error, regex.error, OverflowError, RecursionError) as error:
            raise ValueError(str(getattr(error, "msg", error))) from None
        self._reserve, self._refilled_at = _RESERVE_SECONDS, time.monotonic()

    def search(self, text: str) -> bool:
        return self._with_timeout(partial(self._compiled.search, text), len(text)) is not None

    def could_match_from(self, beginning: str) -> bool:
        """Whether the pattern could match at the start of some text that begins in this way."""
        return self._with_timeout(partial(self._compiled.match, beginning, partial=True), len(beginning)) is not None

    def spans(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each match."""
        return self._with_timeout(
            lambda **options: [match.span() for match in self._compiled.finditer(text, **options)], len(text)
        )

    def _with_timeout[T](self, search: Callable[..., T], length: int) -> T:
        self._reserve = min(self._reserve + (time.monotonic() - self._refilled_at) * _REFILL_SHARE, _RESERVE_SECONDS)
        allowance = min(_SECONDS_PER_SEARCH + length * _SECONDS_PER_CHARACTER, _MAX_SECONDS)
        limit, began = allowance + self._reserve, time.thread_time()
        try:
            # Getting the GIL back from a busy thread takes longer than most searches, so only long ones release it.
            return search(timeout=min(limit, _SECONDS_WITH_THE_GIL), concurrent=False)
        except TimeoutError:
            while time.thread_time() - began < limit:  # `regex` counts the time of the other threads too
                with suppress(TimeoutError):
                    return search(timeout=limit, concurrent=limit > _SECONDS_WITH_THE_GIL)
            raise
        finally:
            self._refilled_at = time.monotonic()
            overrun = max(time.thread_time() - began - allowance, 0)
            self._reserve = max(self._reserve - overrun, 0)


def _check_repeats(pattern: str) -> None:
    """Refuses large repeats, which the `regex` package writes out in memory. Those inside one another multiply."""
    most_in_group, last = [1], 1
    for token in re.finditer(rf"{_TOKEN.pattern}|\S", pattern, re.S):
        if token[0] == "(":
            most_in_group.append(1)
        elif token[0] == ")" and len(most_in_group) > 1:
            last = most_in_group.pop()
        else:
            last = last * max(int(token["least"]), 1) if token["least"] else 1
        if last > _MAX_REPEATS:
            raise ValueError(f"a repeat may be {_MAX_REPEATS:,} at most, counting those inside it")
        most_in_group[-1] = max(most_in_group[-1], last if token[0] != "(" else 1)


def _escape_extensions(token: re.Match[str]) -> str:
    """Escapes what is plain text to `re`, but a POSIX class or a fuzzy match to the `regex` package."""
    if token["set"]:
        return "[" + re.sub(r"(\\.)|\[", lambda inner: inner[1] or r"\[", token[0][1:], flags=re.S)
    return r"\{" if token[0] == "{" else token[0]
