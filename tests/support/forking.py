"""Starts Python scripts as forks of a server that has already imported a2atap and its libraries.

A new interpreter spends about a second on those imports, and the tests start hundreds. A fork is still a process of its
own, with its own environment, files, signals and exit code.
"""

import faulthandler
import gc
import multiprocessing
import os
import pkgutil
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import a2atap

_MODULES = [module.name for module in pkgutil.walk_packages(a2atap.__path__, "a2atap.") if "__" not in module.name]
_CONTEXT = multiprocessing.get_context("forkserver")
# multiprocessing has each child load the script that started the tests, and that script imports pytest.
_CONTEXT.set_forkserver_preload(["pytest", "a2a.client", "grpc", *_MODULES])


class ForkedProcess:
    """The part of `subprocess.Popen` that the tests use. The standard streams are the paths of files."""

    def __init__(self, command, env, stdin=os.devnull, stdout=os.devnull, stderr=os.devnull):
        self.args = command
        self._process = _CONTEXT.Process(target=_run_script, args=(command, env, stdin, stdout, stderr))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


def run_forked(command, env, input="", timeout=120):
    """Like `subprocess.run` with `capture_output` and `text`."""
    with tempfile.TemporaryDirectory() as folder:
        stdin, stdout, stderr = (Path(folder, name) for name in ("stdin", "stdout", "stderr"))
        stdin.write_text(input)
        process = ForkedProcess(command, env, stdin, stdout, stderr)
        try:
            return subprocess.CompletedProcess(command, process.wait(timeout), stdout.read_text(), stderr.read_text())
        finally:
            process.kill()


def _run_script(command, env, stdin, stdout, stderr):
    gc.freeze()  # or the garbage collector walks, and so copies, all of the server's memory
    os.environ.clear()
    os.environ.update(env)
    with Path(stdin).open() as source, Path(stdout).open("a") as out, Path(stderr).open("a") as errors:
        for number, file in enumerate((source, out, errors)):
            os.dup2(file.fileno(), number)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115  multiprocessing has closed the original
    if encoding := env.get("PYTHONIOENCODING"):
        sys.stdout.reconfigure(encoding=encoding)
    faulthandler.enable()
    sys.argv = command
    runpy.run_path(command[0], run_name="__main__")
