"""Conditional requests in a replay. A 304 is of use only to a client that has the body in its cache."""

from collections import defaultdict
from dataclasses import replace

from a2atap.http.headers import DIGESTS, conditions_in, has_current_copy, without
from a2atap.model.cassettes import Cassette
from a2atap.model.response_stream import ResponseHead, ResponsePart
from a2atap.model.traffic import EndReason, Exchange, Headers, RecordedResponse, header
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import decode_request


def with_cached_bodies(cassette: Cassette) -> Cassette:
    """Replaces each 304 with the matching 200, if the cassette has one. The 304 is kept as the `original`."""
    full_replies: defaultdict[tuple[str, ...], list[RecordedResponse]] = defaultdict(list)
    for exchange in cassette.exchanges:
        reply = exchange.reply
        if exchange.request.verb == "GET" and reply and reply.status == 200 and exchange.ended is EndReason.OK:
            full_replies[_resource(exchange)].append(reply)
    exchanges = [
        _with_body(each, each.reply, full_replies[_resource(each)]) if each.reply and each.reply.status == 304 else each
        for each in cassette.exchanges
    ]
    return replace(cassette, exchanges=exchanges)


def answer_conditionally(
    reply: list[ResponsePart], request_headers: Headers, *, needs_body: bool
) -> list[ResponsePart] | None:
    """Returns a 304 if the client has the body cached, and otherwise the full reply.

    Returns None if only a 304 was recorded and the client lacks the body. With `needs_body`, a full reply is preferred
    even if the client has it cached.
    """
    head = reply[0]
    if not isinstance(head, ResponseHead) or not head.not_modified_if:
        return reply
    is_cached = conditions_in(request_headers) == head.not_modified_if or has_current_copy(
        request_headers, head.headers
    )
    if head.status == 304:
        return reply if is_cached else None
    if is_cached and not needs_body:
        return [ResponseHead(304, without(head.headers, ("content-type", *DIGESTS))), EndReason.OK]
    return reply


def _resource(exchange: Exchange) -> tuple[str, ...]:
    """Identifies what a GET fetched. The version counts, since a peer may have a different card for each."""
    return exchange.peer, exchange.request.url, header(exchange.request.headers, "a2a-version")


def _with_body(exchange: Exchange, not_modified: RecordedResponse, full_replies: list[RecordedResponse]) -> Exchange:
    candidates = [each for each in full_replies if has_current_copy(exchange.request.headers, each.headers)]
    if not candidates and decode_request(exchange.request).method in op.CARDS:
        candidates = full_replies  # any recorded card answers a fetch, but a task's snapshots have an order
    if not candidates:
        return exchange
    full = min(candidates, key=lambda each: (each.at > not_modified.at, abs(each.at - not_modified.at)))
    frames = [replace(frame, at=not_modified.at) for frame in full.frames]
    return replace(exchange, reply=replace(full, at=not_modified.at, frames=frames), original=not_modified)
