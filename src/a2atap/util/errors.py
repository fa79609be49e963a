"""Failures that end a command with a plain message and an exit code."""

import traceback
from enum import IntEnum
from pathlib import Path


class Exit(IntEnum):
    OK = 0
    CHECK_FAILED = 1
    BAD_INPUT = 2
    UNAVAILABLE = 3


class TapError(Exception):
    """An error that the user can fix. The message names the cause and the fix."""

    code: Exit


class CheckFailed(TapError):
    """A check that had to pass before the command could continue has failed."""

    code = Exit.CHECK_FAILED


class BadInput(TapError):
    """A flag, a file or an expression is wrong."""

    code = Exit.BAD_INPUT


class Unavailable(TapError):
    """a2atap could not listen, reach or write."""

    code = Exit.UNAVAILABLE


def name_fault(error: BaseException) -> str:
    """Returns an exception's type, file and line. Its message is left out, since it might quote unredacted traffic."""
    places = traceback.extract_tb(error.__traceback__)[-1:]
    return type(error).__name__ + "".join(f" at {Path(place.filename).name}:{place.lineno}" for place in places)
