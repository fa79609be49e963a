"""The proxy's interface to a recording.

The proxy's thread only adds steps to a queue. A background thread redacts, analyses and commits them, so neither a slow
disk nor a bug in that work can hold up traffic. If the queue grows too large, calls are dropped and the run is marked
incomplete.
"""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Container
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from a2atap.analysis.records import Call, Changes
from a2atap.model.findings import PolicyDecision
from a2atap.model.response_stream import ResponseHead, ResponsePart
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import (
    CallKind,
    ClientConnection,
    EndReason,
    Frame,
    FrameKind,
    Headers,
    RecordedResponse,
    Request,
)
from a2atap.redaction.redactor import Redactor
from a2atap.store.write.ingest import IngestPipeline
from a2atap.util.errors import name_fault

BACKLOG_BYTES = 256 * 2**20
"""How many bytes may be queued for a slow or locked disk before calls are dropped."""

_TICK_SECONDS = 0.04
_RETRY_SECONDS = 0.25
_BYTES_PER_STEP = 500
_BYTES_PER_COMMIT = 8 * 2**20

type _Step = tuple["CallWriter", Callable[..., None], tuple[Any, ...], int]


class CommitListener(Protocol):
    """Receives each commit's changes and any warnings, on the recorder's thread."""

    def saved(self, changes: Changes) -> None: ...

    def idle(self) -> None:
        """Called about 25 times a second while no call is waiting for a commit."""

    def warn(self, message: str) -> None: ...


class ResponseListener(Protocol):
    """Receives each part of a reply as it passes, on the proxy's thread."""

    def take(self, part: ResponsePart) -> None: ...


class CallWriter:
    """Records one call. It takes the bytes as they were sent, and they are redacted later."""

    def __init__(self, recorder: "Recorder", ingest: IngestPipeline) -> None:
        self._queue = recorder.queue
        self._ingest = ingest
        self._call: Call | None = None
        self.is_incomplete = False
        """Set once part of the call has been dropped. The rest of it is then dropped too."""
        self.follower: ResponseListener | None = None

    def head(self, status: int, headers: Headers) -> None:
        self._queue(self, self._ingest.head, (time.time(), status, headers))
        if self.follower:
            self.follower.take(ResponseHead(status, headers))

    def data(self, chunk: bytes, form: FrameKind = FrameKind.BODY) -> None:
        """Records a raw chunk of the reply's body, or its trailers."""
        self._queue(self, self._ingest.data, (time.time(), chunk, form), len(chunk))
        if self.follower:
            self.follower.take(Frame(0, chunk, form))

    def original(self, reply: RecordedResponse) -> None:
        """Records the peer's reply when the client gets a different one. For a card, call this before `data`."""
        self._queue(self, self._ingest.original, (reply,), sum(len(frame.data) for frame in reply.frames))

    def http_versions(self, request: str, reply: str | None = None) -> None:
        self._queue(self, self._ingest.http_versions, (request, reply))

    def mark(self, *, replayed: bool, rewritten: str | None) -> None:
        self._queue(self, self._ingest.mark, (replayed, rewritten))

    def expect_number(self) -> None:
        """Call this before `end`, so that `number` is set."""
        self._queue(self, CallWriter._keep_call, ())

    @property
    def number(self) -> int | None:
        """The number of an A2A call, once it has been stored."""
        return self._call.id if self._call else None

    def held(self, until: float) -> None:
        self._queue(self, self._ingest.held, (until,))

    def expect_policy_decisions(self) -> None:
        """Call this before `end`, so that policy decisions can be recorded even after the call has ended."""
        self._queue(self, CallWriter._keep_call, ())

    def rule(self, decision: PolicyDecision) -> None:
        self._queue(self, CallWriter._add_policy_decision, (decision,))

    def end(self, ended: EndReason, reason: str | None = None) -> None:
        self._queue(self, self._ingest.end, (time.time(), ended, reason))
        if self.follower:
            self.follower.take(ended)

    def _keep_call(self) -> None:
        self._call = self._ingest.call_of(self)

    def _add_policy_decision(self, decision: PolicyDecision) -> None:
        if self._call:
            self._ingest.add_policy_decision(self._call, decision)


class Recorder:
    def __init__(self, path: Path | None, setup: RunConfig, listener: CommitListener) -> None:
        self.path = path or "a temporary file"
        self._ingest = IngestPipeline(path, setup, self._warn)
        self.run, self.setup = self._ingest.run, self._ingest.setup
        self.is_stalled = False
        """True while writes are failing, so that there is no point in waiting for a commit."""
        self.is_whole = False
        """Set by `close`: every call was stored, and the run was marked as ended."""
        self._listener = listener
        self._steps: deque[_Step] = deque()
        self._ended: list[CallWriter] = []
        self._callbacks: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._warned: set[str] = set()
        # Each counter is written by one thread only.
        self._bytes_queued = self._bytes_processed = self._calls_begun = self._calls_saved = 0
        self._calls_dropped = self._calls_failed = 0
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="a2atap-recorder", daemon=True)
        self._thread.start()

    def begin(
        self,
        peer: str,
        at: float,
        request: Request,
        tenants: Container[str] = (),
        client: ClientConnection | None = None,
        kind: CallKind = CallKind.A2A,
        original_request: Request | None = None,
    ) -> CallWriter:
        call = CallWriter(self, self._ingest)
        self._calls_begun += 1
        self.queue(
            call, self._ingest.begin, (peer, at, request, tenants, client, kind, original_request), len(request.body)
        )
        return call

    def learn_secrets(self, headers: Headers, url: str = "") -> None:
        """Learns the credentials in a request that is not A2A, since they may also turn up in one that is."""
        self._queue_if_room(self._ingest.learn_secrets, (headers, url), len(url))

    def learn_secrets_in_body(self, headers: Headers, body: bytes) -> None:
        """Learns the secrets in the body of a non-A2A request or reply, in case it is an OAuth token exchange."""
        self._queue_if_room(self._ingest.learn_secrets_in_body, (headers, body), len(body))

    def add_secrets(self, header_names: list[str], values: list[str]) -> None:
        """Hides these headers and values from now on. It is never dropped, however long the queue is."""
        self._steps.append((CallWriter(self, self._ingest), self._ingest.add_secrets, (header_names, values), 0))

    def _queue_if_room(self, action: Callable[..., None], arguments: tuple[Any, ...], size: int) -> None:
        if self._bytes_queued - self._bytes_processed < BACKLOG_BYTES // 2:  # the other half is kept for A2A calls
            self.queue(CallWriter(self, self._ingest), action, arguments, size)

    def when_saved(self, on_saved: Callable[[], object]) -> None:
        """Calls `on_saved` on the recorder's thread, after the attempt to commit everything queued so far."""
        self._callbacks.put(on_saved)

    def with_redactor[T](self, work: Callable[[Redactor], T]) -> Future[T]:
        """Runs `work` on the recorder's thread, whose redactor knows the secrets of everything queued so far."""
        future: Future[T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work(self._ingest.redactor))
                except Exception as error:
                    future.set_exception(error)

        self.when_saved(run)
        return future

    def queue(self, call: CallWriter, action: Callable[..., None], arguments: tuple[Any, ...], size: int = 0) -> None:
        if call.is_incomplete:
            return
        if self._bytes_queued - self._bytes_processed > BACKLOG_BYTES:
            call.is_incomplete = True
            if action is not CallWriter._add_policy_decision:
                self._calls_dropped += 1
            if action == self._ingest.begin:
                return
            action, size = self._ingest.end, 0
            arguments = (time.time(), EndReason.INTERRUPTED, "the recorder fell behind")
        self._bytes_queued += size + _BYTES_PER_STEP
        self._steps.append((call, action, arguments, size + _BYTES_PER_STEP))

    def close(self) -> int:
        """Writes what is left and ends the run. Returns the number of calls that were not stored in full."""
        self._closing = True
        self.when_saved(lambda: None)  # wakes the thread
        self._thread.join()
        self._ingest.prepare_to_close()
        while (self._steps or self.is_stalled) and self._catch_up():
            pass
        if not self.is_stalled:
            interrupted = self._ingest.end_all("a2atap was stopped")
            self._ended += [call for call in interrupted if isinstance(call, CallWriter)]
            self._commit()
        if self._ingest.file_is_gone:
            self._calls_saved = 0
            self._warn(f"{self.path} was removed or replaced while it was being written.")
        lost = self._calls_begun - self._calls_saved
        try:
            self._ingest.close(lost)
            self.is_whole = not lost
        except sqlite3.Error as error:
            self._warn(f"cannot finish the run in {self.path}: {error}.")
        return lost

    def _run(self) -> None:
        while not self._closing:
            callbacks = []
            with suppress(Empty):
                callbacks.append(self._callbacks.get(timeout=_RETRY_SECONDS if self.is_stalled else _TICK_SECONDS))
            callbacks += [self._callbacks.get() for _ in range(self._callbacks.qsize())]
            has_written = self._catch_up()
            for on_saved in callbacks:
                on_saved()
            if not callbacks:
                self._notify(self._listener.idle)
            self._report_lost()
            if has_written:
                try:
                    self._ingest.scrub()
                except Exception as error:
                    self._warn(f"cannot take a secret out of earlier calls in {self.path} yet: {_describe(error)}.")

    def _catch_up(self) -> bool:
        """Processes and commits the queued steps. Returns False if the commit failed."""
        # While nothing can be written, steps stay in the queue, where their size is bounded.
        if self.is_stalled and not self._commit():
            return False
        now = time.time()
        for _ in range(len(self._steps)):
            self._process(*self._steps.popleft())
            # Commit in batches, because a compressed backlog could be too large to unpack at once.
            if self._ingest.unsaved_bytes > _BYTES_PER_COMMIT:
                if not self._commit():
                    return False
                self._report_lost()
        self._ingest.release_held(now)
        return self._commit()

    def _report_lost(self) -> None:
        """Publishes the number of missing calls, so that no check passes on the run even while it is live."""
        if self._calls_dropped:
            self._warn(f"writing to {self.path} has fallen too far behind: calls pass without being stored.")
        if self.is_stalled:
            self._ingest.report_lost(self._calls_begun - self._calls_saved)
        else:
            self._ingest.report_lost(self._calls_dropped + self._calls_failed)

    def _process(self, call: CallWriter, action: Callable[..., None], arguments: tuple[Any, ...], size: int) -> None:
        self._bytes_processed += size
        try:
            action(call, *arguments)
        except Exception as error:
            if not call.is_incomplete:
                self._calls_failed += 1
                self._warn(f"a call passed but could not be recorded, through a fault in a2atap: {_describe(error)}.")
            call.is_incomplete = True
            with suppress(Exception):
                self._ingest.end(call, time.time(), EndReason.INTERRUPTED, "a fault in a2atap")
        if action == self._ingest.end:
            self._ended.append(call)

    def _commit(self) -> bool:
        try:
            changes = self._ingest.commit()
        except Exception as error:
            self.is_stalled = True
            self._warn(
                f"cannot write to {self.path}: {_describe(error)}. Traffic still passes, and is kept for a retry."
            )
            return False
        self.is_stalled = False
        self._calls_saved += sum(not call.is_incomplete for call in self._ended)
        self._ended.clear()
        if changes:
            self._notify(self._listener.saved, changes)
        return True

    def _notify[*Arguments](self, listen: Callable[[*Arguments], None], *arguments: *Arguments) -> None:
        try:
            listen(*arguments)
        except Exception as error:  # which must not stop the recording
            self._warn(f"a call was recorded but not shown, through a fault in a2atap: {name_fault(error)}.")

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            with suppress(OSError):
                self._listener.warn(message)


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, sqlite3.Error) else name_fault(error)
