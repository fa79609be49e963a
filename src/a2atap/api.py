"""The Python API: open a recording, query it, and assert on it. It is imported from `a2atap` itself."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent
from typing import Any, Literal

from a2atap.cassette.reader import read_cassette
from a2atap.model.checks import Check, CheckWarning, Status
from a2atap.query.eval.assertions import AssertionSource, evaluate
from a2atap.query.select import Query
from a2atap.store.read.cassettes import as_recording
from a2atap.store.read.recording import Recording
from a2atap.util.errors import BadInput
from a2atap.util.text import escape_controls

_PACKAGE = f"{Path(__file__).parent}{os.sep}"


@dataclass(frozen=True)
class Traffic:
    """Some runs of a recording. Each method reads the file afresh, so there is nothing to close."""

    path: Path
    run: int | Literal["all"]
    is_cassette: bool = False

    def query(self, selection: str) -> list[dict[str, Any]]:
        """The rows of `SOURCE [where CONDITION]`, as `query --json` has them."""
        with self._opened() as recording:
            query = Query(recording, selection)
            rows = [dict(row) for row in query]
        if query.doubt and query.doubt.is_mistake:
            raise BadInput(query.doubt.reason)
        return rows

    def check(self, *assertions: str, allow_empty: bool = False, peers: Iterable[str] = ()) -> list[Check]:
        """The outcome of each assertion, whatever it is."""
        with self._opened() as recording:
            return evaluate(
                recording, [AssertionSource(text) for text in assertions], allow_empty=allow_empty, peers=peers
            )

    def expect(self, *assertions: str, allow_empty: bool = False, peers: Iterable[str] = ()) -> None:
        """Raises AssertionError if any fails, or BadInput if any is in error. The message explains them all.

        A warning on one that passes is issued as a CheckWarning.
        """
        __tracebackhide__ = True
        checks = self.check(*assertions, allow_empty=allow_empty, peers=peers)
        for check in checks:
            for warning in check.warnings if check.passed else ():
                warnings.warn(
                    escape_controls(f"{check.name}\n    {warning}"), CheckWarning, skip_file_prefixes=(_PACKAGE,)
                )
        if unmet := [check for check in checks if not check.passed]:
            kind = BadInput if any(check.status is Status.ERROR for check in unmet) else AssertionError
            raise kind(
                escape_controls("\n".join(f"{check.name}\n{indent(check.explanation, '    ')}" for check in unmet))
            )

    def _opened(self) -> Recording:
        return as_recording(read_cassette(self.path)) if self.is_cassette else Recording.open(self.path, self.run)


def open_recording(path: str | os.PathLike[str] | None = None, run: int | Literal["all"] | None = None) -> Traffic:
    """By default the latest run of $A2ATAP_DB, or else of a2atap.db. Raises BadInput if there is none."""
    file = Path(path or os.environ.get("A2ATAP_DB") or "a2atap.db").absolute()
    with Recording.open(file, "latest" if run is None else run) as recording:
        return Traffic(file, recording.runs[0].number if run is None else run)


def open_cassette(path: str | os.PathLike[str]) -> Traffic:
    """Raises BadInput unless it is whole."""
    read_cassette(file := Path(path).absolute())
    return Traffic(file, 1, is_cassette=True)
