"""The reasons why a body could not be decoded. Each is the text to show, and its type is what code tests for."""

from a2atap.util.jsontext import NestingError


class Malformed(str):
    """The body is not the JSON that it should be, which is the sender's fault."""


class TooDeep(str):
    """The body may be valid, but it is nested past a2atap's limit."""


def problem_of(error: ValueError) -> Malformed | TooDeep:
    """Returns the reason for an error of `jsontext.parse`."""
    text = f"not JSON: {error}"
    return TooDeep(text) if isinstance(error, NestingError) else Malformed(text)
