"""Runs a2atap with a terminal for its stderr, which is how it tells a person from a script."""

import contextlib
import os
import pty
import subprocess

from support.cli import command_line


@contextlib.contextmanager
def on_a_terminal(words, **env):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(command_line(*words), stderr=theirs, env=os.environ | env)
    os.close(theirs)
    try:
        with os.fdopen(ours) as output:
            yield process, output
    finally:
        process.kill()
        process.wait()
