"""The flags with which `lint`, `card` and `probe` decide what fails: a threshold and a baseline."""

import sys
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli.options import DEFAULT_DB
from a2atap.util.files import check_target
from a2atap.util.text import escape_controls

if TYPE_CHECKING:
    from a2atap.lint.baseline import Baseline


class Threshold(StrEnum):
    ERROR = "error"
    WARNING = "warning"


FailOn = Annotated[Threshold, typer.Option("--fail-on", help="Exit 1 if a finding is at least this severe.")]


@dataclass(frozen=True)
class BaselineFlags:
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Accept the known findings that this YAML file lists.")
    ] = None
    write_baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Add this run's failures to this baseline. They still fail this run."),
    ] = None

    def read(self, command: str) -> "Baseline":
        """Read --baseline. A mistake in either flag's file is raised now, before any work is done."""
        from a2atap.lint.baseline import Baseline

        if self.write_baseline:
            check_target(self.write_baseline, unless=DEFAULT_DB)
            _existing(self.write_baseline, command)
        return Baseline(self.baseline, date.today(), command)

    def write(self, used: "Baseline", command: str, *, by_peer: bool = False) -> None:
        """Add the failures that `used` has seen to the file of --write-baseline, if there is one."""
        if path := self.write_baseline:
            added = used.write(_existing(path, command), path, by_peer=by_peer)
            print(escape_controls(f"Wrote {path}. New entries: {added:,}."), file=sys.stderr)


def _existing(path: Path, command: str) -> "Baseline":
    from a2atap.lint.baseline import Baseline

    return Baseline(path if path.is_file() else None, date.today(), command)
