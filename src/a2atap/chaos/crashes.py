"""Detects an unhandled exception in a command's output."""

import re
from collections.abc import Iterable

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_TRACEBACK = re.compile(
    r"Traceback \(most recent call last\)"  # Python
    r"|^\s+at .+(:\d+(:\d+)?\)?|:line \d+)( \{)?$"  # JavaScript, Java and .NET
    r"|^(# )?Node\.js v\d+\.\d+\.\d+$"  # ends whatever Node didn't catch, with a stack or without
    r"|^goroutine \d+ \[|^thread '.*'.* panicked at"  # Go and Rust
)
_NAME = r"([A-Za-z_](?:[\w<>]|\.(?!\.))*)"
_PYTEST_EXPLANATION = re.compile(rf"E +{_NAME}(?::|$)")
_PYTEST_SUMMARY = re.compile(rf"(?:FAILED|ERROR) [^\s\[]+(?:\[.*?\])? - {_NAME}(?::|$|(\.\.\.)$)")
_PYTEST_CHAIN = ("During handling of the above exception", "The above exception was the direct cause")
_NODE_TEST = re.compile(r" +name: '(\w+)'$")
# A test that fails with one of these has reported the fault, and not crashed.
_DELIBERATE = ("AssertionError", "assert", "Failed", "SystemExit")


def shows_a_crash(lines: Iterable[str]) -> bool:
    unhandled, latest, previous = False, False, ""
    for line in (COLOUR.sub("", each).rstrip() for each in lines):
        if _TRACEBACK.search(line) or _names_unexpected_exception(_PYTEST_SUMMARY.match(line)):
            return True
        if previous.lstrip().startswith("code: ") and _names_unexpected_exception(_NODE_TEST.match(line)):
            return True
        if _is_explanation(line) and not _is_explanation(previous):
            unhandled, latest = unhandled or latest, _names_unexpected_exception(_PYTEST_EXPLANATION.match(line))
        elif line.startswith(_PYTEST_CHAIN):
            latest = False
        previous = line
    return unhandled or latest


def _is_explanation(line: str) -> bool:
    return line == "E" or line.startswith("E ")


def _names_unexpected_exception(found: re.Match[str] | None) -> bool:
    """Whether a match names an exception that is not deliberate. pytest may cut the name at the terminal's width."""
    if found is None:
        return False
    name, is_cut = found[1].rpartition(".")[2], found.lastindex == 2
    return not any(each.startswith(name) if is_cut else each == name for each in _DELIBERATE)
