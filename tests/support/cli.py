"""Runs a2atap as its users do, but in a warm interpreter, unless the test asks for a new one with `fresh=True`."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from support.forking import warm_python
from support.waiting import wait_for

A2ATAP = str(Path(sys.executable).with_name("a2atap"))


def command_line(*words, fresh=False):
    return [*([] if fresh else [warm_python()]), A2ATAP, *map(str, words)]


def a2atap(*words, env=None, fresh=False, **options):
    command = command_line(*words, fresh=fresh)
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | (env or {}), **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def forward(**peers):
    return [word for name, url in peers.items() for word in ("--forward", f"{name}={url}")]


class Tap:
    """A command that listens, for the length of a with block. It writes a2atap.db in the current folder."""

    def __init__(self, *words, listen="0", env=None, expects_faults=False, fresh=False, **options):
        self._expects_faults = expects_faults
        home = Path(tempfile.mkdtemp(dir="."))
        self._ready, self._log, self._options = home / "ready.json", home / "log", options
        self._command = command_line(words[0], "--listen", listen, "--ready-file", self._ready, *words[1:], fresh=fresh)
        self._env = os.environ | {"PYTHONFAULTHANDLER": "1"} | (env or {})

    @property
    def log(self):
        return self._log.read_text()

    def __enter__(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._env, **self._options)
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
