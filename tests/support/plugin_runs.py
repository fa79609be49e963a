"""Runs pytest, with the plugin, on the files in the current folder."""

import os
import sys
from pathlib import Path

from support.forking import run, warm_python

PYTEST = [str(Path(sys.executable).with_name("pytest")), "-q", "-p", "no:cacheprovider", "-p", "no:hypothesispytest"]


def pytest(*flags, ci=""):
    # pytest would warn that it can't rewrite the assertions of modules that the fork server has imported.
    quiet = "-Wignore::pytest.PytestAssertRewriteWarning"
    command = [warm_python(), *PYTEST, *flags, quiet]
    return run(command, env=os.environ | {"CI": ci}).stdout
