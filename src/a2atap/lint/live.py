"""Lints a run while it is being recorded."""

from collections.abc import Callable, Iterable

from a2atap.analysis.records import Call, Renaming, Step
from a2atap.analysis.tracker import TASKS_IN_MEMORY, Tracker
from a2atap.lint.linter import Linter
from a2atap.model.findings import Finding
from a2atap.model.traffic import Frame
from a2atap.util.errors import name_fault


class LiveLinter:
    """Follows a recorder's commits. It has a tracker of its own, so it may lag behind and no commit waits for it."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._linter = Linter(self._report_fault, TASKS_IN_MEMORY)
        self._tracker = Tracker(recall=lambda peer, task_id: None, observer=self._linter)
        self._open_calls: dict[Call, Call] = {}
        """This tracker's call for each of the recorder's."""

    def follow(self, steps: Iterable[Step]) -> list[Finding]:
        """Returns the findings for a commit's steps. It must be given every commit of the run, in order."""
        for step in steps:
            try:
                match step:
                    case Renaming():
                        self._tracker.rename({step.task_id: step.placeholder})
                    case recorded, Frame() as frame:
                        self._tracker.frame(self._open_calls[recorded], frame)
                    case recorded, "began":
                        self._begin(recorded)
                    case recorded, "ended":
                        self._tracker.end(self._open_calls.pop(recorded))
            except Exception as error:
                self._report_fault(name_fault(error))
        self._tracker.saved()
        return self._linter.take()

    def finish(self) -> list[Finding]:
        """Returns the findings that need the whole run."""
        return self._linter.finish()

    def _begin(self, recorded: Call) -> None:
        self._open_calls[recorded] = call = self._tracker.begin(recorded.exchange, recorded.a2a_request)
        call.id = recorded.id
        if call.delegation:
            call.delegation.call = None  # otherwise the request would stay in memory with its task

    def _report_fault(self, fault: str) -> None:
        self._warn(f"a call was not linted, through a fault in a2atap: {fault}.")
