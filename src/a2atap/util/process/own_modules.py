"""Runs a module of a2atap as a child process, and talks to it over its standard streams."""

import asyncio
import os
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

from a2atap.util.limits import BODY_BYTES


def module_command(module: str, *words: str) -> list[str]:
    """Without -P, a file or package in the user's current folder could take the place of one that we import."""
    return [sys.executable, "-P", "-m", module, *words]


async def start_module(module: str) -> Process:
    """Starts a module with pipes, in a session of its own, so that Ctrl-C reaches only its parent."""
    return await asyncio.create_subprocess_exec(
        *module_command(module), stdin=PIPE, stdout=PIPE, limit=BODY_BYTES, start_new_session=True
    )


class ParentChannel:
    """The child's end of those pipes. It moves them off the standard streams, which a hook or a browser may use."""

    def __init__(self) -> None:
        self.lines, self._to_parent = os.fdopen(os.dup(sys.stdin.fileno()), "rb"), os.dup(sys.stdout.fileno())
        os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(self, line: str) -> None:
        """Does nothing if the parent has gone."""
        with suppress(BrokenPipeError), open(self._to_parent, "w", closefd=False) as pipe:
            print(line, file=pipe)
