"""Runs a2atap's command line in the cheapest way that suits the command.

The commands in `_IN_PROCESS` run in this process, and any other runs in a fork of a warm interpreter.
`fresh=True` asks for a new interpreter.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from a2atap.cli import main
from support import forking
from support.forking import warm_python
from support.waiting import wait_for

A2ATAP = str(Path(sys.executable).with_name("a2atap"))
_IN_PROCESS = {"assert", "coverage", "diff", "explain", "export", "faults", "import", "lint", "query", "runs", "show"}
_IN_PROCESS |= {"compat", "send", "task"}


def command_line(*words, fresh=False, prelude=None):
    """`prelude` is Python that runs first. Unless `fresh` is set, every module has been imported by then."""
    program = ["-c", f"{prelude}\nfrom a2atap.cli import main; main()"] if prelude else [A2ATAP]
    return [sys.executable if fresh else warm_python(), *program, *map(str, words)]


def a2atap(*words, env=None, fresh=False, **options):
    is_main_thread = threading.current_thread() is threading.main_thread()
    if words and words[0] in _IN_PROCESS and is_main_thread and not (fresh or options):
        return in_process(*words, env=env)
    done = forking.run(command_line(*words, fresh=fresh), env=os.environ | (env or {}), **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def in_process(*words, env=None):
    """Suits any command that starts no tap and no other process, and does not read stdin."""
    command, code = [A2ATAP, *map(str, words)], 0
    with (
        tempfile.TemporaryFile("w+") as stdout,
        tempfile.TemporaryFile("w+") as stderr,
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(sys, "argv", command)
        for tuning in ("gc.freeze", "gc.set_threshold"):  # which would keep other tests' garbage from being freed
            patch.setattr(tuning, lambda *_: None)
        for name, value in (env or {}).items():
            patch.setenv(name, value)
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, code, stdout.read(), stderr.read())


def forward(**peers):
    return [word for name, url in peers.items() for word in ("--forward", f"{name}={url}")]


class Tap:
    """A command that listens, for the length of a with block. It writes a2atap.db in the current folder."""

    def __init__(self, *words, listen="0", env=None, expects_faults=False, fresh=False, prelude=None, **options):
        self._expects_faults = expects_faults
        home = Path(tempfile.mkdtemp(dir="."))
        self._ready, self._log, self._options = home / "ready.json", home / "log", options
        words = words[0], "--listen", listen, "--ready-file", self._ready, *words[1:]
        self._command = command_line(*words, fresh=fresh, prelude=prelude)
        self._env = os.environ | {"PYTHONFAULTHANDLER": "1"} | (env or {})

    @property
    def log(self):
        return self._log.read_text()

    def __enter__(self):
        with self._log.open("w") as log:
            self.process = forking.start(self._command, stdout=log, stderr=log, env=self._env, **self._options)
        try:
            wait_for(lambda: self._ready.exists() or self.process.poll() is not None, "the ready file")
            assert self._ready.exists(), self.log
        except AssertionError:
            self.process.kill()
            raise
        ready = json.loads(self._ready.read_text())
        self.urls, self.proxy, self.ca = ready.get("peers", {}), ready.get("proxy"), ready.get("ca")
        self.web = ready.get("web")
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
