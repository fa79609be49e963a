"""What text that was pasted into the web page can't do: name a file, or read the environment."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from a2atap.util.errors import BadInput

_variables: ContextVar[Mapping[str, str] | None] = ContextVar("variables", default=os.environ)


def not_when_pasted(what: str) -> BadInput:
    """Returns the error for something that only a file may do. `what` is a verb and its object."""
    return BadInput(
        f"text that is pasted or typed here can't {what}.\n"
        "For a scenario, name the file on the command line: a2atap web SCENARIO. "
        "For a rule, use its flag, and for a filter, a2atap query."
    )


def readable_variables() -> Mapping[str, str] | None:
    """Returns the environment variables that an expression may read. None inside `without_variables`."""
    return _variables.get()


@contextmanager
def without_variables() -> Iterator[None]:
    """Hides the environment from the expressions that this thread, and the tasks that it starts, evaluate."""
    token = _variables.set(None)
    try:
        yield
    finally:
        _variables.reset(token)
