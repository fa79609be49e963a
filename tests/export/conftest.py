from pathlib import Path

import pytest
from typer.testing import CliRunner

from a2atap.cli.app import app
from support.exports import HOSTILE, record_trip


@pytest.fixture
def export():
    """export(format, *flags) runs the command in this process, and is the file that it wrote."""

    def run(kind, *flags):
        output = Path(f"out.{kind}").resolve()
        CliRunner().invoke(app, ["export", "--format", kind, "-o", str(output), *flags], catch_exceptions=False)
        return output

    return run


@pytest.fixture
def hostile():
    return HOSTILE


@pytest.fixture
def trip():
    record_trip()
