"""Stores the calls of a HAR file as one run."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from a2atap.har.reader import read_har
from a2atap.har.routing import EntryRouter, RoutedCall, body_of
from a2atap.model.omissions import Omission, omits
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import CallKind, Exchange
from a2atap.pipeline.record.other_traffic import OtherTraffic
from a2atap.redaction.capture import Capture
from a2atap.redaction.redactor import Redactor
from a2atap.store.database import translating_errors
from a2atap.store.write.ingest import IngestPipeline

_STEPS_PER_COMMIT = 2000
_BYTES_PER_COMMIT = 8 * 2**20

type _Step = tuple[float, Callable[[], None]]


class ImportListener(Protocol):
    def advance(self, stage: str, total: int) -> None:
        """One more of the `total` steps of a stage is done."""

    def warn(self, message: str) -> None: ...


@dataclass
class SortedEntries:
    """The entries of a file, by whether they are to be stored."""

    setup: RunConfig
    taken: list[RoutedCall] = field(default_factory=list)
    skipped: list[Exchange] = field(default_factory=list)
    uncaptured: Counter[CallKind] = field(default_factory=Counter)
    """How many of the skipped entries --capture would take."""

    @property
    def partial(self) -> int:
        """How many of the calls taken lack a part of their request or reply."""
        exchanges = (call.exchange for call in self.taken)
        return sum(omits(each, Omission.REQUEST) or omits(each, Omission.REPLY) for each in exchanges)


def sort_entries(path: Path, setup: RunConfig, listener: ImportListener) -> SortedEntries:
    """Reads and classifies a whole file, and writes nothing. Raises BadInput."""
    har = read_har(path, partial(listener.advance, "Reading"))
    router, entries = EntryRouter(setup.peers), SortedEntries(replace(setup, mode=har.mode))
    for entry in har.entries:
        call = router.route(entry)
        if call and call.exchange.kind in (CallKind.A2A, *setup.capture):
            entries.taken.append(call)
        else:
            entries.skipped.append(entry.exchange)
            entries.uncaptured.update([call.exchange.kind] if call else [])
        listener.advance("Classifying", len(har.entries))
    return entries


def store(entries: SortedEntries, db: Path, listener: ImportListener) -> int:
    """Adds a run, and returns its number. If this is interrupted, the run is marked as incomplete."""
    calls = entries.taken
    ingest = IngestPipeline(db, entries.setup, listener.warn, began=calls[0].exchange.at)
    steps = sorted((step for call in enumerate(calls) for step in _steps(ingest, *call)), key=lambda step: step[0])
    lost = len(calls)
    with translating_errors(db):
        try:
            ingest.prepare_to_close()  # no traffic is waiting, so there is time to wait for another writer
            _learn_secrets(ingest.redactor, entries, listener)
            for number, (_, step) in enumerate(steps, start=1):
                step()
                if number % _STEPS_PER_COMMIT == 0 or ingest.unsaved_bytes > _BYTES_PER_COMMIT:
                    ingest.commit()
                listener.advance("Storing", len(steps))
            ingest.end_all("the HAR file ends here", at=steps[-1][0])
            ingest.commit()
            lost = 0
        finally:
            ingest.close(lost, ended=steps[-1][0])
    return ingest.run


def _learn_secrets(redactor: Redactor, entries: SortedEntries, listener: ImportListener) -> None:
    """Redacts the whole file once and discards the result, so that a secret is known before any call is stored."""
    redactor.secret_registry.forgets_old_secrets = False
    advance = partial(listener.advance, "Finding secrets", len(entries.taken) + len(entries.skipped))
    # Cards come first, since they name the headers and parameters that hold API keys.
    for call in sorted(entries.taken, key=lambda call: not call.is_card):
        exchange = call.exchange
        capture = Capture(redactor, exchange.peer, exchange.at, exchange.request, call.tenants, exchange.kind)
        if exchange.original:
            capture.original(exchange.original)
        if reply := exchange.reply:
            capture.head(reply.at, reply.status, reply.headers)
            for chunk in reply.frames:
                capture.data(chunk)
        capture.end(exchange.at, exchange.ended, exchange.reason)
        advance()
    for exchange in entries.skipped:
        _learn_from_skipped(redactor, exchange)
        advance()
    redactor.partial_matches.clear()


def _learn_from_skipped(redactor: Redactor, exchange: Exchange) -> None:
    request, other_traffic = exchange.request, OtherTraffic(redactor)
    other_traffic.request_head(request.headers, "" if request.url.startswith("data:") else request.url)
    other_traffic.body(request.headers, request.body)
    with redactor.secret_registry.in_other_traffic():  # in a browser, the session's cookie is the credential
        redactor.credentials.in_header("cookie", "; ".join(v for n, v in request.headers if n.lower() == "cookie"))
    if reply := exchange.reply:
        redactor.learn_secrets(reply.headers)
        other_traffic.body(reply.headers, body_of(reply))


def _steps(ingest: IngestPipeline, key: int, call: RoutedCall) -> Iterator[_Step]:
    """Yields what the recorder would have been told of a call, and when."""
    exchange = call.exchange
    began, ended = exchange.at, exchange.ended_at or exchange.at
    yield began, partial(ingest.begin, key, exchange.peer, began, exchange.request, call.tenants, kind=exchange.kind)
    yield began, partial(ingest.mark, key, exchange.replayed, exchange.rewritten)
    if version := exchange.request_http_version:
        yield began, partial(ingest.http_versions, key, version, exchange.reply_http_version)
    if exchange.original:
        yield began, partial(ingest.original, key, exchange.original)
    if reply := exchange.reply:
        yield reply.at, partial(ingest.head, key, reply.at, reply.status, reply.headers)
        for chunk in reply.frames:
            yield chunk.at, partial(ingest.data, key, chunk.at, chunk.data, chunk.form)
    yield ended, partial(ingest.end, key, ended, exchange.ended, exchange.reason)
