"""Runs a scenario, and reads its report."""

import json
import os
import sys
import textwrap
from pathlib import Path

from support.cli import a2atap
from support.forking import warm_python


def first_on_path(program):
    return {"PATH": f"{Path(program).parent}{os.pathsep}{os.environ['PATH']}"}


WITH_OUR_PYTHON = first_on_path(sys.executable)


def written(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(textwrap.dedent(text), encoding="utf-8")
    return Path(name)


class Run:
    def __init__(self, scenario, *flags, env=None):
        """`scenario` is a path, or a file's text."""
        path = scenario if isinstance(scenario, Path) else written("scenario.yaml", scenario)
        done = a2atap("run", path, "--json", *flags, env=first_on_path(warm_python()) | (env or {}))
        self.code, self.log = done.returncode, done.stderr
        self.checks = json.loads(done.stdout)["checks"] if done.stdout else []
        print(done.stdout, done.stderr)

    @property
    def statuses(self):
        return [check["status"] for check in self.checks]

    def message(self, name):
        (message,) = [check["message"] for check in self.checks if check["name"].startswith(name)]
        return message
