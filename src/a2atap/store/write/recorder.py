"""The proxy's handle on a recording. It only ever queues: the work, and any fault in it, stays on another thread."""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from a2atap.analysis.records import Call, Changes
from a2atap.model.findings import PolicyDecision
from a2atap.model.response_stream import ResponseHead, ResponsePart
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import ClientConnection, EndReason, Frame, FrameKind, Headers, RecordedResponse, Request
from a2atap.store.write.ingest import IngestPipeline
from a2atap.util.errors import name_fault

BACKLOG_BYTES = 256 * 2**20
"""How much may wait for a slow or locked disk before calls are given up."""

_TICK_SECONDS = 0.04
_RETRY_SECONDS = 0.25
_BYTES_PER_STEP = 500
_BYTES_PER_COMMIT = 8 * 2**20

type _Step = tuple["CallWriter", Callable[..., None], tuple[Any, ...], int]


class CommitListener(Protocol):
    """Told of the run as it goes, on the recorder's thread."""

    def saved(self, changes: Changes) -> None: ...

    def warn(self, message: str) -> None: ...


class ResponseListener(Protocol):
    """Is shown a reply as it passes, on the proxy's thread."""

    def take(self, part: ResponsePart) -> None: ...


class CallWriter:
    """One exchange being recorded. It takes raw bytes, secrets and all."""

    def __init__(self, recorder: "Recorder", ingest: IngestPipeline) -> None:
        self._queue = recorder.queue
        self._ingest = ingest
        self._call: Call | None = None
        self.is_incomplete = False
        """Some of it was dropped, and so is the rest."""
        self.follower: ResponseListener | None = None

    def head(self, status: int, headers: Headers) -> None:
        self._queue(self, self._ingest.head, (time.time(), status, headers))
        if self.follower:
            self.follower.take(ResponseHead(status, headers))

    def data(self, chunk: bytes, form: FrameKind = FrameKind.BODY) -> None:
        """Raw bytes, or the trailers."""
        self._queue(self, self._ingest.data, (time.time(), chunk, form), len(chunk))
        if self.follower:
            self.follower.take(Frame(0, chunk, form))

    def original(self, reply: RecordedResponse) -> None:
        """What the peer sent, if the client is getting something else. For a card, it must come before `data`."""
        self._queue(self, self._ingest.original, (reply,), sum(len(frame.data) for frame in reply.frames))

    def http_versions(self, request: str, reply: str | None = None) -> None:
        self._queue(self, self._ingest.http_versions, (request, reply))

    def mark(self, *, replayed: bool, rewritten: str | None) -> None:
        self._queue(self, self._ingest.mark, (replayed, rewritten))

    def expect_policy_decisions(self) -> None:
        """Before the end. They may then come at any time."""
        self._queue(self, CallWriter._keep_call, ())

    def rule(self, policy_decision: PolicyDecision) -> None:
        self._queue(self, CallWriter._rule, (policy_decision,))

    def end(self, ended: EndReason, reason: str | None = None) -> None:
        self._queue(self, self._ingest.end, (time.time(), ended, reason))
        if self.follower:
            self.follower.take(ended)

    def _keep_call(self) -> None:
        self._call = self._ingest.call_of(self)

    def _rule(self, policy_decision: PolicyDecision) -> None:
        if self._call:
            self._ingest.rule(self._call, policy_decision)


class Recorder:
    def __init__(self, path: Path | None, setup: RunConfig, watcher: CommitListener) -> None:
        self.path = path or "a temporary file"
        self._ingest = IngestPipeline(path, setup, self._warn)
        self.run, self.setup = self._ingest.run, self._ingest.setup
        self.is_stalled = False
        """The last write failed, so there is no point in waiting for one."""
        self.is_whole = False
        """Set by `close`: every call was stored, and the run was marked as ended."""
        self._watcher = watcher
        self._steps: deque[_Step] = deque()
        self._ended: list[CallWriter] = []
        self._waiting: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._warned: set[str] = set()
        # Each counter is written by one thread only.
        self._bytes_queued = self._bytes_digested = self._calls_begun = self._calls_saved = 0
        self._calls_dropped = self._calls_spoilt = 0
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="a2atap-recorder", daemon=True)
        self._thread.start()

    def begin(
        self,
        peer: str,
        at: float,
        request: Request,
        tenants: Container[str] = (),
        client: ClientConnection | None = None,
    ) -> CallWriter:
        call_writer = CallWriter(self, self._ingest)
        self._calls_begun += 1
        self.queue(call_writer, self._ingest.begin, (peer, at, request, tenants, client), len(request.body))
        return call_writer

    def learn_secrets(self, headers: Headers, url: str = "") -> None:
        """The head of a request that is not A2A, whose credentials may turn up in one that is."""
        self._queue_if_room(self._ingest.learn_secrets, (headers, url), len(url))

    def learn_secrets_in_body(self, headers: Headers, body: bytes) -> None:
        """The raw body of such a request or of its reply, in case it is an OAuth token exchange."""
        self._queue_if_room(self._ingest.learn_secrets_in_body, (headers, body), len(body))

    def _queue_if_room(self, action: Callable[..., None], arguments: tuple[Any, ...], size: int) -> None:
        if self._bytes_queued - self._bytes_digested < BACKLOG_BYTES // 2:  # the rest of the room is for calls
            self.queue(CallWriter(self, self._ingest), action, arguments, size)

    def when_saved(self, on_saved: Callable[[], object]) -> None:
        """Calls back, from the recorder's thread, once all that was queued before has been written."""
        self._waiting.put(on_saved)

    def queue(
        self, call_writer: CallWriter, action: Callable[..., None], arguments: tuple[Any, ...], size: int = 0
    ) -> None:
        if call_writer.is_incomplete:
            return
        if self._bytes_queued - self._bytes_digested > BACKLOG_BYTES:
            call_writer.is_incomplete = True
            self._calls_dropped += action is not CallWriter._rule
            if action == self._ingest.begin:
                return
            action, arguments, size = (
                self._ingest.end,
                (time.time(), EndReason.INTERRUPTED, "the recorder fell behind"),
                0,
            )
        self._bytes_queued += size + _BYTES_PER_STEP
        self._steps.append((call_writer, action, arguments, size + _BYTES_PER_STEP))

    def close(self) -> int:
        """Saves what is left. Returns how many calls passed without being stored whole."""
        self._closing = True
        self.when_saved(lambda: None)  # which wakes the thread
        self._thread.join()
        self._ingest.prepare_to_close()
        while (self._steps or self.is_stalled) and self._catch_up():
            pass
        if not self.is_stalled:
            self._ended += [
                call_writer
                for call_writer in self._ingest.end_all("a2atap was stopped")
                if isinstance(call_writer, CallWriter)
            ]
            self._commit()
            self._tell(Changes(findings=self._ingest.linter.finish()))
        if self._ingest.is_gone:
            self._calls_saved = 0
            self._warn(f"{self.path} was removed or replaced while it was being written.")
        lost = self._calls_begun - self._calls_saved
        try:
            self._ingest.close(lost)
            self.is_whole = not lost
        except sqlite3.Error as error:
            self._warn(f"cannot finish the run in {self.path}: {error}.")
        return lost

    def _work(self) -> None:
        while not self._closing:
            waiting = []
            with suppress(Empty):
                waiting.append(self._waiting.get(timeout=_RETRY_SECONDS if self.is_stalled else _TICK_SECONDS))
            waiting += [self._waiting.get() for _ in range(self._waiting.qsize())]
            has_written = self._catch_up()
            for on_saved in waiting:
                on_saved()
            self._report_lost()
            if has_written:
                try:
                    self._ingest.scrub()
                except Exception as error:
                    self._warn(f"cannot take a secret out of earlier calls in {self.path} yet: {_name(error)}.")

    def _catch_up(self) -> bool:
        # While nothing can be written, steps stay in the queue, where their size is bounded.
        if self.is_stalled and not self._commit():
            return False
        now = time.time()
        for _ in range(len(self._steps)):
            self._digest(*self._steps.popleft())
            # A backlog, which may be compressed too, is unpacked only a part at a time.
            if self._ingest.unsaved_bytes > _BYTES_PER_COMMIT:
                if not self._commit():
                    return False
                self._report_lost()
        self._ingest.release_held(now)
        return self._commit()

    def _report_lost(self) -> None:
        """So that no check passes on a run that lacks calls, even while it goes on."""
        if self._calls_dropped:
            self._warn(f"writing to {self.path} has fallen too far behind: calls pass without being stored.")
        torn = self._calls_dropped + self._calls_spoilt
        self._ingest.report_lost(self._calls_begun - self._calls_saved if self.is_stalled else torn)

    def _digest(
        self, call_writer: CallWriter, action: Callable[..., None], arguments: tuple[Any, ...], size: int
    ) -> None:
        self._bytes_digested += size
        try:
            action(call_writer, *arguments)
        except Exception as error:
            if not call_writer.is_incomplete:
                self._calls_spoilt += 1
                self._warn(f"a call passed but could not be recorded, through a fault in a2atap: {_name(error)}.")
            call_writer.is_incomplete = True
            with suppress(Exception):
                self._ingest.end(call_writer, time.time(), EndReason.INTERRUPTED, "a fault in a2atap")
        if action == self._ingest.end:
            self._ended.append(call_writer)

    def _commit(self) -> bool:
        try:
            changes = self._ingest.commit()
        except Exception as error:
            self.is_stalled = True
            self._warn(f"cannot write to {self.path}: {_name(error)}. Traffic still passes, and is kept for a retry.")
            return False
        self.is_stalled = False
        self._calls_saved += sum(not call_writer.is_incomplete for call_writer in self._ended)
        self._ended.clear()
        self._tell(changes)
        return True

    def _tell(self, changes: Changes) -> None:
        if changes or changes.findings:
            with suppress(OSError):  # nobody is reading our output any more
                self._watcher.saved(changes)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            with suppress(OSError):
                self._watcher.warn(message)


def _name(error: Exception) -> str:
    return str(error) if isinstance(error, sqlite3.Error) else name_fault(error)
