"""Runs a2atap as its users do.

For speed, the process is a fork of one that has done its imports. It is a new interpreter instead if the test asks for
that with `fresh=True`, passes an option of `subprocess`, or sets PYTHONPATH.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from support.forking import ForkedProcess, run_forked
from support.waiting import wait_for

A2ATAP = str(Path(sys.executable).with_name("a2atap"))


def _can_fork(fresh, env, options):
    return not (fresh or options or "PYTHONPATH" in (env or {}))


def a2atap(*words, env=None, input="", fresh=False, **options):
    command, variables = [A2ATAP, *map(str, words)], os.environ | (env or {})
    if _can_fork(fresh, env, options):
        done = run_forked(command, variables, input)
    else:
        done = subprocess.run(
            command, input=input, capture_output=True, text=True, timeout=120, env=variables, **options
        )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def forward(**peers):
    return [word for name, url in peers.items() for word in ("--forward", f"{name}={url}")]


class Tap:
    """A command that listens, for the length of a with block. It writes a2atap.db in the current folder."""

    def __init__(self, *words, listen="0", env=None, expects_faults=False, fresh=False, **options):
        self._expects_faults, self._is_forked = expects_faults, _can_fork(fresh, env, options)
        home = Path(tempfile.mkdtemp(dir="."))
        self._ready, self._log, self._options = home / "ready.json", home / "log", options
        self._command = [A2ATAP, words[0], "--listen", listen, "--ready-file", self._ready, *words[1:]]
        self._env = os.environ | {"PYTHONFAULTHANDLER": "1"} | (env or {})

    @property
    def log(self):
        return self._log.read_text()

    def __enter__(self):
        command = list(map(str, self._command))
        with self._log.open("a") as log:
            if self._is_forked:
                self.process = ForkedProcess(command, self._env, os.devnull, self._log, self._log)
            else:
                self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self._env, **self._options)
        try:
            wait_for(lambda: self._ready.exists() or self.process.poll() is not None, "the ready file")
            assert self._ready.exists(), self.log
        except AssertionError:
            self.process.kill()
            raise
        ready = json.loads(self._ready.read_text())
        self.urls, self.proxy, self.ca = ready["peers"], ready["proxy"], ready["ca"]
        self.url = next(iter(self.urls.values()), None)
        return self

    def __exit__(self, failure, *_):
        self.process.send_signal(signal.SIGTERM)
        try:
            self.code = self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.process.send_signal(signal.SIGABRT)  # which puts each thread's stack in the log
            self.process.wait(5)
            raise
        finally:
            self.process.kill()
            print(self.log, file=sys.stderr)
        assert failure or ("Traceback" not in self.log and self._expects_faults == ("a fault in" in self.log))
