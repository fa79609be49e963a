"""Shows that a slow job is still going, and how far it has come."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from a2atap.util.text import one_line

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text

QUIET_SECONDS = 2.0


class StageProgress:
    """A line on stderr with a job's current stage. It appears only on a terminal, and only once the job proves slow.

    The line is erased at the end of the `with` block, so print results after that, or while it is `paused`. rich is
    imported only to draw it.
    """

    def __init__(self, first_stage: str) -> None:
        self._stage, self._done, self._total = first_stage, 0, 0
        self._began = time.monotonic()
        self._is_wanted = sys.stderr.isatty()
        self._timer: threading.Timer | None = None
        self._live: Live | None = None

    def __enter__(self) -> Self:
        self.resume()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Erase the line for good."""
        self._is_wanted = False
        self.pause()

    def pause(self) -> None:
        """Erase the line until `resume` is called."""
        if self._timer and self._timer.is_alive():
            self._timer.cancel()
            self._timer.join()
        if self._live:
            self._live.stop()
        self._timer = self._live = None

    def resume(self) -> None:
        """Show the line once the job has been quiet for long enough."""
        if self._is_wanted and not self._timer:
            self._timer = threading.Timer(QUIET_SECONDS, self._show)
            self._timer.start()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Make way for whole lines that the job prints before it is done."""
        self.pause()
        yield
        self.resume()

    def update(self, stage: str, done: int = 0, total: int = 0) -> None:
        self._stage, self._done, self._total = stage, done, total

    def advance(self, stage: str, total: int) -> None:
        """One more of the `total` steps of a stage is done."""
        self.update(stage, self._done + 1 if stage == self._stage else 1, total)

    def until_end_of[T](self, items: Iterable[T]) -> Iterator[T]:
        """Yield the items and then stop, for a caller that prints once it has them all."""
        yield from items
        self.stop()

    def until_first_of[T](self, items: Iterable[T]) -> Iterator[T]:
        """For a caller that prints each item as it comes. Stop before the first item, unless stdout is a file."""
        prints_to_a_file = sys.stdout.seekable() and not sys.stdout.isatty()  # a pipe may lead to the terminal too
        for item in self.until_end_of(items):
            if not prints_to_a_file:
                self.stop()
            yield item

    def warn(self, message: str) -> None:
        """Print a warning, above the line if that is showing."""
        from a2atap.ui.terminal import style

        stderr = self._live.console if self._live else style.console(stderr=True)
        stderr.print(style.plain(f"a2atap: {message}", style.WARNING), soft_wrap=True)

    def _show(self) -> None:
        from rich.live import Live

        from a2atap.ui.terminal import style

        stderr = style.console(stderr=True)
        if stderr.is_interactive:  # a dumb terminal can't erase
            # By default rich would send what is printed to stdout through this console, and so to stderr.
            self._live = Live(console=stderr, get_renderable=self._line, transient=True, redirect_stdout=False)
            self._live.start(refresh=True)
            stderr.show_cursor()  # or a command that is killed would leave it hidden

    def _line(self) -> "Text":
        from rich.text import Text

        steps = f"  {self._done:,} of {self._total:,}" if self._total else ""
        return Text(f"{one_line(self._stage, 60)}…{steps}  {time.monotonic() - self._began:.0f}s", "dim")
