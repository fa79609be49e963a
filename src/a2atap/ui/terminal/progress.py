"""Shows how far a long job has come."""

import threading
from typing import Self

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from a2atap.ui.terminal import style

_QUIET_SECONDS = 2


class StageProgress:
    """A bar on stderr for a job's current stage. It appears only on a terminal, and only once the job proves slow."""

    def __init__(self, first_stage: str) -> None:
        self._stage, self._stderr = first_stage, style.console(stderr=True)
        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
        self._bar = Progress(*columns, console=self._stderr, transient=True, disable=not self._stderr.is_terminal)
        self._task = self._bar.add_task(first_stage, total=None)
        self._timer = threading.Timer(_QUIET_SECONDS, self._bar.start)

    def __enter__(self) -> Self:
        self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._timer.join()
        if self._bar.live.is_started:
            self._bar.stop()

    def advance(self, stage: str, total: int) -> None:
        if stage != self._stage:
            self._stage = stage
            self._bar.reset(self._task, description=stage)
        self._bar.update(self._task, total=total, advance=1)

    def warn(self, message: str) -> None:
        self._stderr.print(style.plain(f"a2atap: {message}", style.WARNING), soft_wrap=True)
