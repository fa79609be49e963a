"""Runs a scenario, and reads its report."""

import json
import os
import textwrap
from pathlib import Path

from support.cli import a2atap
from support.forking import warm_python


def with_warm_python():
    """An environment in which an agent's `python` is a fork."""
    return {"PATH": f"{Path(warm_python()).parent}{os.pathsep}{os.environ['PATH']}"}


def written(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(textwrap.dedent(text), encoding="utf-8")
    return Path(name)


class Run:
    def __init__(self, scenario, *flags, env=None):
        """`scenario` is a path, or a file's text."""
        path = scenario if isinstance(scenario, Path) else written("scenario.yaml", scenario)
        done = a2atap("run", path, "--json", *flags, env=with_warm_python() | (env or {}))
        self.code, self.log = done.returncode, done.stderr
        self.checks = json.loads(done.stdout)["checks"] if done.stdout else []
        print(done.stdout, done.stderr)

    @property
    def statuses(self):
        return [check["status"] for check in self.checks]

    def message(self, name):
        (message,) = [check["message"] for check in self.checks if check["name"].startswith(name)]
        return message
