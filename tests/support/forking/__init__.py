"""A stand-in for `python` that starts in milliseconds, because its imports are already done.

A new interpreter spends about a second importing a2atap or an SDK, and the tests start hundreds. So a server does
those imports once, and a small launcher asks it for a fork. The fork takes over the launcher's arguments, environment,
folder and standard streams, and the launcher passes signals and the exit code on. In the fork, `sys.executable` is the
launcher, so the taps that chaos, the demo and the pytest plugin start are forks too.

The fork is not the launcher's child, and has another process id. Tests of signals and limits need a new interpreter.
"""

import atexit
import functools
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

_HERE = Path(__file__).parent
_PRELOAD = "import warm_up"  # it is beside the server


@functools.cache
def warm_python(interpreter=sys.executable, preload=_PRELOAD):
    """Returns the path of a launcher. Its server runs the code in `preload`, and ends with this process."""
    folder = Path(tempfile.mkdtemp())
    launcher = folder / "python"
    launcher.write_text(f"#!{interpreter} -IS\n{(_HERE / 'launcher.py').read_text()}")
    launcher.chmod(0o755)
    with socket.create_server(f"{launcher}.socket", family=socket.AF_UNIX) as listener:
        command = [interpreter, _HERE / "server.py", str(listener.fileno()), preload]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.communicate)
    return str(launcher)
