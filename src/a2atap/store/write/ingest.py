"""Redacts and analyses the calls that the proxy sees, and writes them to one run. Not thread-safe."""

import os
import time
from collections.abc import Callable, Container, Hashable
from dataclasses import replace
from pathlib import Path

from a2atap.analysis.captured import CapturedTracker
from a2atap.analysis.links import Linker
from a2atap.analysis.processes import Processes
from a2atap.analysis.records import Call, CapturedCall, Changes
from a2atap.analysis.tracker import Tracker
from a2atap.model.findings import PolicyDecision
from a2atap.model.fingerprints import SecretFingerprint
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import (
    CallKind,
    ClientConnection,
    EndReason,
    Frame,
    FrameKind,
    Headers,
    Peer,
    RecordedResponse,
    Request,
)
from a2atap.redaction.capture import Capture
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules, secrets_in_environment
from a2atap.store import database, liveness, runs
from a2atap.store.write.scrubber import Scrubber
from a2atap.store.write.writer import Writer

_LOCK_WAIT_MILLISECONDS = 250
_LAST_LOCK_WAIT_MILLISECONDS = 3000
_SLOW_REGEX = (
    "a --redact regex took too long on some strings, so they are hidden whole. Avoid nested repeats such as (a+)+."
)


class IngestPipeline:
    def __init__(
        self, path: Path | None, setup: RunConfig, warn: Callable[[str], None], *, began: float | None = None
    ) -> None:
        """Begins a run, now or at `began`. With no path it goes to a temporary database, and is discarded."""
        rules, secrets = RedactionRules.parse(setup.redact), secrets_in_environment(setup.secret_env)
        self._db = database.open_to_write(path) if path else database.open_scratch()
        with database.translating_errors(path or "a temporary file"), database.transaction(self._db):
            salt = runs.salt_of(self._db)
            self.redactor = Redactor(rules, salt, secrets)
            self.setup = replace(
                setup,
                peers=tuple(Peer(peer.name, self.redactor.url(peer.url)) for peer in setup.peers),
                redact=tuple(rules.storable),
            )
            self.run = runs.begin_run(self._db, self.setup, salt, began or time.time())
            self._run_lock = liveness.RunLock(path, self.run, earlier=runs.unfinished_runs(self._db)) if path else None
        self._db.execute(f"PRAGMA busy_timeout = {_LOCK_WAIT_MILLISECONDS}")
        self._path, self._warn = path, warn
        self._original_stat = path.stat() if path else None
        self._writer = Writer(self._db, self.run)
        linker = Linker(Processes(), self.setup.peers)
        self._tracker = Tracker(self._writer.load_task, linker)
        self._captured_tracker = CapturedTracker(linker)
        self._scrubber = Scrubber(self._db, self.run, self.redactor)
        self._open_calls: dict[Hashable, tuple[Capture, Call | CapturedCall]] = {}
        self._with_held_frames: set[Hashable] = set()
        self._fingerprints: set[SecretFingerprint] = set()
        self.unsaved_bytes = 0
        """The size of the requests and decompressed frames that have not been committed yet."""

    def begin(
        self,
        key: Hashable,
        peer: str,
        at: float,
        request: Request,
        tenants: Container[str],
        client: ClientConnection | None = None,
        kind: CallKind = CallKind.A2A,
        original_request: Request | None = None,
    ) -> None:
        # The original comes first, since the edit may have moved a secret away from the place that shows it to be one.
        original_request = original_request and self.redactor.request(original_request, kind)
        capture = Capture(self.redactor, peer, at, request, tenants, kind)
        capture.exchange.client, capture.exchange.original_request = client, original_request
        self.unsaved_bytes += len(request.body)
        self._apply_learnt_secrets()
        if kind is CallKind.A2A:
            self._open_calls[key] = capture, self._tracker.begin(capture.exchange, capture.a2a_request)
        else:
            self._open_calls[key] = capture, self._captured_tracker.begin(self._tracker.changes, capture.exchange)
        self._scrubber.note_begun(self._open_calls[key][1])

    def learn_secrets(self, _key: Hashable, headers: Headers, url: str) -> None:
        self.redactor.learn_secrets(headers, url)
        self._apply_learnt_secrets()

    def learn_secrets_in_body(self, _key: Hashable, headers: Headers, body: bytes) -> None:
        self.redactor.learn_secrets_in_body(headers, body)
        self._apply_learnt_secrets()

    def add_secrets(self, _key: Hashable, header_names: list[str], values: list[str]) -> None:
        self.redactor.add_secrets(header_names, values)
        self._apply_learnt_secrets()

    def head(self, key: Hashable, at: float, status: int, headers: Headers) -> None:
        capture, call = self._open_calls[key]
        capture.head(at, status, headers)
        if isinstance(call, Call):
            self._tracker.answered(call)
        else:
            self._captured_tracker.answered(self._tracker.changes, call)

    def original(self, key: Hashable, reply: RecordedResponse) -> None:
        self._open_calls[key][0].original(reply)

    def http_versions(self, key: Hashable, request: str, reply: str | None) -> None:
        exchange = self._open_calls[key][0].exchange
        exchange.request_http_version, exchange.reply_http_version = request, reply

    def mark(self, key: Hashable, replayed: bool, rewritten: str | None) -> None:
        exchange = self._open_calls[key][0].exchange
        exchange.replayed |= replayed
        exchange.rewritten = self.redactor.text(rewritten) if rewritten else exchange.rewritten

    def held(self, key: Hashable, until: float) -> None:
        self._open_calls[key][0].exchange.held_until = until

    def add_policy_decision(self, call: Call, decision: PolicyDecision) -> None:
        """Records a policy decision, even after the call has ended. It is redacted, as Rego can quote the traffic."""
        redact = self.redactor.text
        redacted = replace(decision, rule=redact(decision.rule), reason=redact(decision.reason))
        self._tracker.changes.policy_decisions.append((call, redacted))

    def call_of(self, key: Hashable) -> Call | None:
        """Returns an open call, if it is A2A."""
        call = self._open_calls[key][1]
        return call if isinstance(call, Call) else None

    def data(self, key: Hashable, at: float, chunk: bytes, form: FrameKind = FrameKind.BODY) -> None:
        capture, call = self._open_calls[key]
        self._track(call, capture.data(Frame(at, chunk, form)))
        if capture.deadline:
            self._with_held_frames.add(key)

    def end(self, key: Hashable, at: float, ended: EndReason, reason: str | None) -> None:
        if key in self._open_calls:
            capture, call = self._open_calls.pop(key)
            self._track(call, capture.end(at, ended, reason))
            if isinstance(call, Call):
                self._tracker.end(call)
            else:
                self._captured_tracker.end(self._tracker.changes, call)

    def end_all(self, reason: str, *, at: float | None = None) -> list[Hashable]:
        keys, at = list(self._open_calls), at or time.time()
        for key in keys:
            self.end(key, at, EndReason.INTERRUPTED, reason)
        self._captured_tracker.finish(self._tracker.changes, at)
        return keys

    def release_held(self, now: float) -> None:
        """Releases the frames that were held back for the rest of a split secret, if their deadline has passed."""
        for key in list(self._with_held_frames):
            capture, call = self._open_calls.get(key, (None, None))
            if capture and call and capture.deadline:
                if capture.deadline > now:
                    continue
                self._track(call, capture.flush())
            self._with_held_frames.discard(key)

    def commit(self) -> Changes:
        """Writes the pending changes and returns them. After an error, the next commit retries them."""
        changes = self._tracker.changes
        self._fingerprints |= self.redactor.secret_registry.take_traces()
        if changes or self._fingerprints:
            self._redact_errors(changes)
            self._writer.write(changes, self._fingerprints)
            self._fingerprints = set()
            self._tracker.saved()
            self._scrubber.note_saved()
        self.unsaved_bytes = 0
        if self.redactor.secret_registry.has_timed_out:
            self._warn(_SLOW_REGEX)
        return changes

    def report_lost(self, missing: int) -> None:
        """Tells readers how many calls are missing. This works even if the recording can't be written."""
        if self._run_lock:
            self._run_lock.report_lost(missing)

    @property
    def file_is_gone(self) -> bool:
        """Whether the file was removed or replaced, so that nobody can read what is being written."""
        try:
            return bool(
                self._path and self._original_stat and not os.path.samestat(self._original_stat, self._path.stat())
            )
        except OSError:
            return True

    def scrub(self) -> None:
        self._scrubber.step()

    def prepare_to_close(self) -> None:
        self._db.execute(f"PRAGMA busy_timeout = {_LAST_LOCK_WAIT_MILLISECONDS}")

    def close(self, lost: int, *, ended: float | None = None) -> None:
        """Ends the run. Raises sqlite3.Error if that can't be recorded, in which case no check can pass on it."""
        self.report_lost(lost)
        has_ended = False
        try:
            try:
                if not self._scrubber.finish():
                    self._warn(f"a secret that was learnt late stays in {self._path} until its readers have closed it.")
            finally:
                setup = replace(self.setup, redact=tuple(self.redactor.rules.storable))
                runs.end_run(self._db, self.run, setup, lost, ended or time.time())
                has_ended = True
        finally:
            self._db.close()
            if self._run_lock:
                self._run_lock.release(has_ended=has_ended)

    def _apply_learnt_secrets(self) -> None:
        self._tracker.rename(self.redactor.secret_registry.take_learnt())

    def _redact_errors(self, changes: Changes) -> None:
        """Redacts the errors of captured calls again, or an update could restore a secret that the scrubber removed."""
        for call in changes.captured_updates:
            call.error = call.error and self.redactor.text(call.error)
            for tool_call in call.tool_calls:
                tool_call.error = tool_call.error and self.redactor.text(tool_call.error)

    def _track(self, call: Call | CapturedCall, frames: list[Frame]) -> None:
        self._apply_learnt_secrets()
        for frame in frames:
            self.unsaved_bytes += len(frame.data)
            if isinstance(call, Call):
                self._tracker.frame(call, frame)
            else:
                self._captured_tracker.frame(self._tracker.changes, call, frame)
