"""Sends a live run's spans to an OTLP collector. It only reads the recording, so traffic never waits for it."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from a2atap.export.otlp.backlog import Backlog
from a2atap.export.otlp.endpoint import OtlpEndpoint
from a2atap.export.otlp.spans import Span, document
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS
from a2atap.store.read.recording import Recording
from a2atap.util.errors import TapError, name_fault
from a2atap.util.text import pluralize

PERIOD_SECONDS = 1.0
STALL_SECONDS = 5.0
"""How long the end of a run waits for a collector that is accepting nothing."""
_SHUTDOWN_SECONDS = 30
_LONGEST_PAUSE_SECONDS = 30


class Collector:
    def __init__(self, url: str, warn: Callable[[str], None], *, with_text: bool = False) -> None:
        self._endpoint = OtlpEndpoint(url)
        self._backlog = Backlog(with_text=with_text)
        self._warn = cache(warn)
        self._accepted = 0
        self._problem: str | None = None
        self._stopping, self._abandoned = threading.Event(), threading.Event()
        self._following: tuple[threading.Thread, Path, int] | None = None

    def follow(self, db: Path, run: int) -> None:
        thread = threading.Thread(target=self._send_loop, args=(db, run), name="a2atap-otlp", daemon=True)
        self._following = thread, db, run
        thread.start()

    def finish(self) -> None:
        """Send the remaining spans while the collector keeps up, and warn of any lost. Call once the run is saved."""
        if self._following is None:
            return
        thread, db, run = self._following
        self._stopping.set()
        deadline, accepted = time.monotonic() + _SHUTDOWN_SECONDS, -1
        while thread.is_alive() and self._accepted > accepted and time.monotonic() < deadline:
            accepted = self._accepted
            thread.join(STALL_SECONDS)
        self._abandoned.set()
        with suppress(TapError), Recording.open(db, run) as recording:  # the recorder reports a broken recording
            total = sum(map(recording.count, (CALLS, DELEGATIONS, *CAPTURED_SOURCES)))
            if lost := total - self._accepted:
                self._warn(
                    f"{lost:,} of {pluralize(total, 'span')} did not reach {self._endpoint.origin}: "
                    f"{self._problem or 'it is too slow'}.\n"
                    f"`a2atap export --format otlp --run {run} -o FILE` writes them all."
                )

    def _send_loop(self, db: Path, run: int) -> None:
        try:
            with closing(self._endpoint):
                while not self._abandoned.is_set():
                    is_over = self._stopping.wait(0 if self._backlog.is_behind else PERIOD_SECONDS)
                    with Recording.open(db, run) as recording:
                        spans = self._backlog.take(recording, is_over=is_over)
                    if (spans and not self._deliver(spans)) or (is_over and not self._backlog.is_behind):
                        return
        except Exception as error:
            self._problem = str(error) if isinstance(error, TapError) else f"a fault in a2atap, {name_fault(error)}"
            self._warn(f"no more spans go to {self._endpoint.origin}: {self._problem}")

    def _deliver(self, spans: list[Span]) -> bool:
        """Send one batch, retrying through an outage. Returns False if the outage outlasts the run."""
        body, pause = document(spans), PERIOD_SECONDS
        while not self._abandoned.is_set():
            is_last_try = self._stopping.is_set()
            result = self._endpoint.post(body, len(spans))
            self._accepted += result.accepted
            self._problem = result.problem or self._problem
            if result.problem and not self._stopping.is_set():
                fate = "will be sent again" if result.is_retryable else "are dropped"
                self._warn(f"spans for {self._endpoint.origin} {fate}: {result.problem}.")
            if not result.is_retryable:
                return True
            if result.retry_after is not None:
                if not self._wait_retry_after(max(result.retry_after, PERIOD_SECONDS)):
                    return False
            elif is_last_try:
                return False
            else:
                self._stopping.wait(pause)
                pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        return False

    def _wait_retry_after(self, seconds: float) -> bool:
        """Wait out a Retry-After, even if the run ends. Returns False if too much of the wait is left by then."""
        resume_at = time.monotonic() + seconds
        self._stopping.wait(seconds)
        remaining = resume_at - time.monotonic()
        return remaining < STALL_SECONDS and not self._abandoned.wait(remaining)
