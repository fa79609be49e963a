"""Converts a recorded run to a cassette, and a cassette to a recording that can be queried."""

import sqlite3
from contextlib import closing
from dataclasses import replace

from a2atap.analysis.batch import analyse
from a2atap.http.framing import says_event_stream
from a2atap.model.cassettes import Cassette
from a2atap.model.traffic import NO_PARENT, NO_PEER, EndReason, Exchange, ParentLink, Peer, RecordedResponse
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.grpc.methods import says_grpc
from a2atap.protocol.routing.peer_resolver import home_of
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS
from a2atap.redaction.blanking import blank, without_fingerprints
from a2atap.store import database, runs
from a2atap.store.read.recording import Recording
from a2atap.store.write.writer import Writer
from a2atap.util.errors import BadInput


class CassetteSnapshot:
    """A cassette that is analysed once, and can then be opened any number of times, from any thread."""

    def __init__(self, cassette: Cassette) -> None:
        self._name = cassette.name
        with closing(_to_database(cassette)) as db:
            self._data = db.serialize()

    def open(self) -> Recording:
        """Returns a recording with its own copy of the data. The caller closes it."""
        return Recording(database.open_serialized(self._data), self._name, "latest")


def as_recording(cassette: Cassette) -> Recording:
    return Recording(_to_database(cassette), cassette.name, "latest")


def _to_database(cassette: Cassette) -> sqlite3.Connection:
    # The model's reactions to faults come from other runs, so counts and tokens leave them out.
    cassette = replace(cassette, captured=[each for each in cassette.captured if not each.is_reaction])
    db = database.open_scratch()
    run = runs.begin_run(db, cassette.setup, b"", cassette.at)
    Writer(db, run).write(analyse(cassette.exchanges, cassette.captured))
    db.execute("UPDATE runs SET ended_at = ?", (cassette.ended_at if cassette.is_whole else None,))
    return db


def as_cassette(recording: Recording) -> Cassette:
    if len(recording.runs) != 1:
        raise BadInput("a cassette holds one run.\nChoose it with --run N.")
    [run] = recording.runs
    kept, edited = {}, []
    for call in recording.rows(CALLS):
        if _reached_peer(exchange := recording.exchange(call)):
            kept[call["id"]] = _for_cassette(exchange)
            if exchange.original_request:
                edited.append(call["id"])
    numbers = {handle: number for number, handle in enumerate(kept, start=1)}
    first_calls = {}
    for row in recording.rows(DELEGATIONS):
        first_calls[row["id"]] = numbers.get(row["call"])
        if row["call"] in kept:
            kept[row["call"]].cause = _parent_link(recording, row, first_calls.get(row["parent"]))
    exchanges = list(kept.values())
    first_requests = {each.peer: each.request for each in reversed(exchanges) if not each.request.is_push}
    urls = {name: home_of(request, decode_request(request)) for name, request in reversed(first_requests.items())}
    named = {peer.name: blank(peer.url) for peer in run.setup.peers}
    setup = replace(run.setup, peers=tuple(Peer(name, named.get(name) or urls[name]) for name in named | urls))
    is_whole = run.status in ("finished", "recording")
    captured = _captured(recording, first_calls)
    return Cassette(recording.name, setup, run.at, exchanges, is_whole, captured, tuple(edited))


def _captured(recording: Recording, first_calls: dict[str, int | None]) -> list[Exchange]:
    """`first_calls` has, for each delegation's id, the number in the cassette of the call that began it."""
    # The tool calls of a JSON-RPC batch share an exchange.
    rows = {row.columns["_call"]: row for source in CAPTURED_SOURCES for row in recording.rows(source)}
    kept = []
    for _, row in sorted(rows.items(), key=lambda pair: (pair[1].began, pair[0])):
        exchange = recording.exchange(row)
        is_upgrade = exchange.reply and exchange.reply.status < 200  # what followed it was not HTTP
        if _reached_peer(exchange) and not is_upgrade:
            cause = _parent_link(recording, row, first_calls.get(row["parent"]))
            kept.append(replace(_for_cassette(exchange), cause=cause))
    return kept


def _parent_link(recording: Recording, row: Row, parent_call: int | None) -> ParentLink | None:
    """Returns the link to store with a call, or None if a reader can infer as much from the calls' times."""
    caller = row["caller"]
    if caller is None and not row.content("caller").alternatives and recording.busy_peers(row):
        caller = NO_PEER
    if parent_call:
        return ParentLink(parent_call, row.columns["_link"], caller)
    return None if caller is None else ParentLink(NO_PARENT, row.columns["_link"] or "process", caller)


def _reached_peer(exchange: Exchange) -> bool:
    return not exchange.rewritten or exchange.original is not None


def _for_cassette(exchange: Exchange) -> Exchange:
    """Returns the exchange with the peer's own reply.

    Rerouted URLs are valid only for one run's ports, and a replay applies rewrite rules again, so neither is kept.
    An edited request stays as it was edited, since that is what the peer answered.
    """
    ended = EndReason.INTERRUPTED if exchange.ended is EndReason.OPEN else exchange.ended
    reply = exchange.original or exchange.reply
    if exchange.request.is_push and exchange.original:
        request = replace(exchange.request, body=b"".join(frame.data for frame in exchange.original.frames))
        exchange, reply, ended = replace(exchange, request=request), RecordedResponse(exchange.at, 200), EndReason.OK
    elif reply and exchange.rewritten:  # a rule closes a stream as soon as it has what it needs
        is_grpc_stream = says_grpc(reply.headers) and decode_request(exchange.request).method in op.STREAMS
        was_cut_short = says_event_stream(reply.headers) or is_grpc_stream or not reply.frames
        ended = EndReason.CLIENT_CLOSED if was_cut_short else EndReason.OK
    reason = None if exchange.rewritten else exchange.reason
    exchange = replace(exchange, original_request=None, held_until=None)
    return without_fingerprints(
        replace(exchange, reply=reply, original=None, ended=ended, reason=reason, rewritten=None)
    )
