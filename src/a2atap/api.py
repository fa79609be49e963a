"""The Python API: open a recording or a cassette, query it, and assert on it. Import these from `a2atap`."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import indent
from typing import Any, Literal

from a2atap.cassette.reader import read_cassette
from a2atap.model.checks import Check, CheckWarning, Status
from a2atap.query.eval.assertions import AssertionSource, evaluate
from a2atap.query.select import Query
from a2atap.store.read.cassettes import CassetteSnapshot
from a2atap.store.read.recording import Recording
from a2atap.util.errors import BadInput
from a2atap.util.text import escape_controls

_PACKAGE = f"{Path(__file__).parent}{os.sep}"


@dataclass(frozen=True)
class Traffic:
    """The traffic in a recording or a cassette. It can be shared between threads, and needs no closing.

    A recording is opened again for each query, so calls recorded in the meantime are included. A cassette is read once,
    when this object is created.
    """

    path: Path
    run: int | Literal["all"]
    is_cassette: bool = False
    _snapshot: CassetteSnapshot | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.is_cassette:
            object.__setattr__(self, "_snapshot", CassetteSnapshot(read_cassette(self.path)))

    def query(self, selection: str) -> list[dict[str, Any]]:
        """Returns the rows of `SOURCE [where CONDITION]` as `query --json` does. Raises BadInput for a bad query."""
        with self._open() as recording:
            query = Query(recording, selection)
            rows = [dict(row) for row in query]
        if query.doubt and query.doubt.is_mistake:
            raise BadInput(query.doubt.reason)
        if query.not_captured:
            warnings.warn(query.not_captured, CheckWarning, skip_file_prefixes=(_PACKAGE,))
        return rows

    def check(self, *assertions: str, allow_empty: bool = False, peers: Iterable[str] = ()) -> list[Check]:
        """Returns a Check for each assertion. A failed or invalid assertion raises nothing."""
        with self._open() as recording:
            return evaluate(
                recording, [AssertionSource(text) for text in assertions], allow_empty=allow_empty, peers=peers
            )

    def expect(self, *assertions: str, allow_empty: bool = False, peers: Iterable[str] = ()) -> None:
        """Checks the assertions, and raises an error that explains each one that did not pass.

        The error is BadInput if any assertion is invalid, and otherwise AssertionError. Warnings about assertions that
        passed are issued as CheckWarning.
        """
        __tracebackhide__ = True
        checks = self.check(*assertions, allow_empty=allow_empty, peers=peers)
        for check in checks:
            if not check.passed:
                continue
            for warning in check.warnings:
                warnings.warn(
                    escape_controls(f"{check.name}\n    {warning}"), CheckWarning, skip_file_prefixes=(_PACKAGE,)
                )
        if unmet := [check for check in checks if not check.passed]:
            error_type = BadInput if any(check.status is Status.ERROR for check in unmet) else AssertionError
            raise error_type(
                escape_controls("\n".join(f"{check.name}\n{indent(check.explanation, '    ')}" for check in unmet))
            )

    def _open(self) -> Recording:
        return self._snapshot.open() if self._snapshot else Recording.open(self.path, self.run)


def open_recording(path: str | os.PathLike[str] | None = None, run: int | Literal["all"] | None = None) -> Traffic:
    """Opens a run of a recording. Raises BadInput if the file or the run doesn't exist.

    `path` defaults to $A2ATAP_DB, or else a2atap.db. `run` defaults to the latest run.
    """
    file = Path(path or os.environ.get("A2ATAP_DB") or "a2atap.db").absolute()
    with Recording.open(file, "latest" if run is None else run) as recording:
        return Traffic(file, recording.runs[0].number if run is None else run)


def open_cassette(path: str | os.PathLike[str]) -> Traffic:
    """Reads a cassette. Raises BadInput if the file is missing, invalid or cut short."""
    return Traffic(Path(path).absolute(), 1, is_cassette=True)
