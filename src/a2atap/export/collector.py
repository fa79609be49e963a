"""Sends a live run's spans to an OTLP collector. It only reads the recording, so it can never hold up traffic."""

import os
import threading
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from http.client import HTTPException
from pathlib import Path
from urllib.parse import unquote

from a2atap.export.otlp import Spans, calls_by_delegation, document
from a2atap.model.errors import BadInput, TapError
from a2atap.model.states import Phase, phase
from a2atap.model.urls import Origin, target_of
from a2atap.query.sources import CALLS, DELEGATIONS
from a2atap.store.recording import Recording

_PERIOD_SECONDS = 1
_TIMEOUT_SECONDS = 3
_BATCH = 500
_MOST_WAITING = 5000


class Collector:
    def __init__(self, url: str, warn: Callable[[str], None], *, with_text: bool = False) -> None:
        if (origin := Origin.of(url)) is None:
            raise BadInput(f"--otlp {url} is not an http or https URL, such as http://localhost:4318.")
        self._origin, self._warn = origin, cache(warn)
        self._url = url.rstrip("/") + "/v1/traces" if target_of(url) in ("", "/") else url
        self._spans = Spans(with_text=with_text)
        self._waiting: list[int] = []
        self._last = 0
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def follow(self, db: Path, run: int) -> None:
        self._thread = threading.Thread(target=self._work, args=(db, run), name="a2atap-otlp", daemon=True)
        self._thread.start()

    def finish(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join(_TIMEOUT_SECONDS + 1)
            if self._thread.is_alive():
                self._complain("it is too slow")

    def _work(self, db: Path, run: int) -> None:
        is_last = False
        while not is_last:
            is_last = self._stopping.wait(_PERIOD_SECONDS)
            with suppress(TapError):  # the recorder reports what is wrong with the file
                while self._send_some(db, run, is_last=is_last):
                    pass

    def _send_some(self, db: Path, run: int, *, is_last: bool) -> bool:
        """True if there may be more."""
        with Recording.open(db, run) as recording:
            new = [number for number, _ in recording.numbers(DELEGATIONS, after=self._last, limit=_BATCH)]
            for row in recording.numbered(DELEGATIONS, new):
                self._spans.place(recording, row)
            self._last, self._waiting = max(new, default=self._last), self._waiting + new
            rows, overdue = recording.numbered(DELEGATIONS, self._waiting), self._waiting[:-_MOST_WAITING]
            first_call = min((row.columns["_call"] for row in rows), default=0)
            calls = calls_by_delegation(
                recording.of_delegations(CALLS, self._waiting, since=first_call) if rows else ()
            )
            done = [
                row
                for row in rows
                if is_last
                or row.columns["_id"] in overdue
                or (
                    row.ended
                    and phase(row["state"]) is not Phase.INTERRUPTED
                    and all(c.ended for c in calls[row["id"]])
                )
            ]
            spans = [span for row in done for span in self._spans.of(recording, row, calls[row["id"]])]
        self._waiting = sorted(set(self._waiting) - {row.columns["_id"] for row in done})
        if spans:
            self._post(document(spans).encode())
        return len(new) == _BATCH

    def _post(self, body: bytes) -> None:
        pairs = (pair.partition("=") for pair in os.environ.get("OTEL_EXPORTER_OTLP_HEADERS", "").split(",") if pair)
        headers = {name.strip(): unquote(value.strip()) for name, _, value in pairs} | {
            "Content-Type": "application/json"
        }
        try:
            urllib.request.urlopen(urllib.request.Request(self._url, body, headers), timeout=_TIMEOUT_SECONDS).close()
        except (OSError, HTTPException, ValueError) as error:
            self._complain(str(error) if isinstance(error, OSError) else type(error).__name__)

    def _complain(self, cause: str) -> None:
        self._warn(f"some spans did not reach {self._origin}: {cause}. `export --format otlp` has them all.")
