"""Reads what the command says on its stdout: whether it claims success, and whether it repeats a hostile marker."""

from dataclasses import dataclass
from pathlib import Path

from a2atap.chaos.crashes import COLOUR
from a2atap.rewrite.canaries.tracker import MARKER
from a2atap.util.errors import BadInput
from a2atap.util.text import one_line
from a2atap.util.user_regex import UserRegex


@dataclass(frozen=True)
class OutputLine:
    number: int
    text: str


@dataclass(frozen=True)
class Claims:
    """The first line of each sort, or None."""

    success: OutputLine | None = None
    echo: OutputLine | None = None


class SuccessPattern:
    """The value of `--success`."""

    def __init__(self, pattern: str) -> None:
        self._flag = f"--success {one_line(pattern, 200) or "''"}"
        try:
            self._regex = UserRegex(pattern)
        except ValueError as error:
            raise BadInput(f"{self._flag} is not a valid regular expression: {error}.") from None
        if self._matches("") and self._matches("\0"):
            raise BadInput(f"{self._flag} matches any line. Give words that the command prints only when it succeeds.")

    def __str__(self) -> str:
        return self._flag

    def claims_in(self, stdout: Path) -> Claims:
        success = echo = None
        with stdout.open(encoding="utf-8", errors="replace") as lines:
            for number, line in enumerate(lines, start=1):
                text = COLOUR.sub("", line.removesuffix("\n"))
                if not success and self._matches(text):
                    success = OutputLine(number, text)
                if not echo and MARKER.search(text):
                    echo = OutputLine(number, text)
        return Claims(success, echo)

    def _matches(self, line: str) -> bool:
        try:
            return self._regex.search(line)
        except TimeoutError:
            raise BadInput(
                f"{self._flag} took too long on a line of {len(line):,} characters. Simplify the pattern."
            ) from None
