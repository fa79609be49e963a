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
    """Something that the user can put right. The message names the cause and the cure."""

    code: Exit


class CheckFailed(TapError):
    """What a command needed to hold before it could go on does not."""

    code = Exit.CHECK_FAILED


class BadInput(TapError):
    """A flag, a file or an expression is wrong."""

    code = Exit.BAD_INPUT


class Unavailable(TapError):
    """a2atap could not listen, reach or write."""

    code = Exit.UNAVAILABLE


def name_fault(error: BaseException) -> str:
    """An unexpected exception's type and place. Not its message, which might quote unredacted traffic."""
    places = traceback.extract_tb(error.__traceback__)[-1:]
    return type(error).__name__ + "".join(f" at {Path(place.filename).name}:{place.lineno}" for place in places)
