from pathlib import Path

import pytest

from support.cli import a2atap
from support.exports import HOSTILE, record_trip


@pytest.fixture
def export():
    """export(format, *flags) runs the command in this process, and is the file that it wrote."""

    def run(kind, *flags):
        output = Path(f"out.{kind}").resolve()
        done = a2atap("export", "--format", kind, "-o", output, *flags)
        assert done.returncode == 0, done.stderr
        return output

    return run


@pytest.fixture
def hostile():
    return HOSTILE


@pytest.fixture
def trip():
    record_trip()
