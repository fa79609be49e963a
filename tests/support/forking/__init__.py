"""A stand-in for `python` that starts in milliseconds, because its imports are already done.

A new interpreter spends about a second importing a2atap or an SDK, and the tests start thousands. So a server does
those imports once, and a small launcher asks it for a fork. The fork takes over the launcher's arguments, environment,
folder and standard streams, and the launcher passes signals and the exit code on. In the fork, `sys.executable` is the
launcher, so the taps that chaos, the demo and the pytest plugin start are forks too.

`start` and `run` do the launcher's work themselves. A fork is the server's child, and leads a session of its own. A
test that needs a controlling terminal, or looks at the Python processes that a2atap starts, needs a new interpreter.
"""

import atexit
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from subprocess import PIPE

from support.forking.fork import Fork

_HERE = Path(__file__).parent
_PRELOAD = "import warm_up"  # it is beside the server

_launchers = {}
"""By interpreter and preload. Workers don't share them, since a tap must be a descendant of the test's process."""


def warm_python(interpreter=sys.executable, preload=_PRELOAD):
    """Returns the path of a launcher. Its server runs the code in `preload`, and ends with this process."""
    if (interpreter, preload) not in _launchers:
        _launchers[interpreter, preload] = _start_server(interpreter, preload)
    return _launchers[interpreter, preload]


def start(command, *, env=None, **options):
    """Does what `subprocess.Popen` does."""
    is_warm = command[0] in _launchers.values() and "PYTHONPATH" not in (env or os.environ)
    return (Fork if is_warm else subprocess.Popen)(command, env=env, **options)


def run(command, *, input=None, timeout=120, **options):
    """Does what `subprocess.run` does, and captures the output as text."""
    stdin = None if input is None else PIPE
    with start(command, stdin=stdin, stdout=PIPE, stderr=PIPE, text=True, **options) as process:
        try:
            stdout, stderr = process.communicate(input, timeout)
        finally:
            process.kill()
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def _start_server(interpreter, preload):
    folder = Path(tempfile.mkdtemp())
    launcher = folder / "python"
    launcher.write_text(f"#!{interpreter} -IS\n{(_HERE / 'launcher.py').read_text()}")
    launcher.chmod(0o755)
    with socket.create_server(f"{launcher}.socket", family=socket.AF_UNIX) as listener:
        command = [interpreter, _HERE / "server.py", str(listener.fileno()), preload]
        # Ctrl-C must not reach the server, which ends its forks when its stdin is closed.
        server = subprocess.Popen(command, stdin=PIPE, pass_fds=[listener.fileno()], start_new_session=True)
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.communicate)
    return str(launcher)
