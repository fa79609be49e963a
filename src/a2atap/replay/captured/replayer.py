"""Answers live model, MCP and HTTP calls from a cassette."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from a2atap.http.headers import conditions_in
from a2atap.model.fingerprints import BLANK_MARK
from a2atap.model.response_stream import Response
from a2atap.model.traffic import CallKind, Request
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.mcp.messages import messages_in
from a2atap.protocol.mcp.recognize import is_mcp
from a2atap.protocol.models.framing import to_wire
from a2atap.replay.captured import responses
from a2atap.replay.captured.calls import CassetteCall
from a2atap.replay.captured.content import RequestContent, address_of, content_of
from a2atap.replay.captured.credentials import with_usable_credentials
from a2atap.replay.captured.invented_ids import ID
from a2atap.replay.captured.matcher import CapturedContext, RequestMatcher
from a2atap.replay.matching.misses import Miss
from a2atap.replay.mcp.matching import label_of_message
from a2atap.replay.mcp.replayer import McpReplayer


class HttpReplayer:
    """Replays a kind of call in which each request has a reply of its own: model calls, and plain HTTP."""

    def __init__(self, calls: Sequence[CassetteCall], context: CapturedContext) -> None:
        self._calls, self._context = calls, context
        self._matcher = RequestMatcher(context)
        for call in calls:
            is_not_modified = call.exchange.reply and call.exchange.reply.status == 304
            self._matcher.add(call, _conditional(call.content, call.request) if is_not_modified else call.content)

    def answer(self, peer: str, variants: Sequence[Request], sent: Request) -> Response | Miss:
        """`variants` are the request under each set of known secrets, and `sent` is the request before redaction."""
        label, ids = label_of(variants[0]), self._context.ids
        contents = [content_of(each) for each in variants]
        if BLANK_MARK.encode() in variants[0].body:  # a dummy key may be a word that the prompt has too
            contents.insert(0, content_of(replace(variants[0], body=sent.body)))
        if conditions_in(sent.headers):
            contents.insert(0, _conditional(contents[0], sent))
        call = self._matcher.match(peer, label, contents, variants[0].headers)
        if isinstance(call, Miss):
            return call
        exchange = call.exchange
        if exchange.request.truncated:
            return Miss(peer, label, f"may be {call}, whose request is not whole in the cassette.")
        if not responses.is_whole(exchange):
            return Miss(peer, label, f"is {call}, whose reply was past a limit, and is not whole in the cassette.")
        headers, frames = (exchange.reply.headers, exchange.reply.frames) if exchange.reply else ((), [])
        if ids.has_changes:
            headers = responses.renamed_headers(headers, ids.to_live)
            frames = responses.renamed_frames(exchange, ids.to_live)
        if exchange.kind is CallKind.MODEL:
            frames = [replace(frame, data=to_wire(exchange.request, headers, frame)) for frame in frames]
        else:
            frames = [with_usable_credentials(exchange.request, frame) for frame in frames]
        return responses.response_to(exchange, headers, frames, self._context.speed)

    def never_made(self) -> list[CassetteCall]:
        expected = (call for call in self._calls if not (call.is_onward or call.exchange.is_reaction))
        return [call for call in expected if not (call.uses or call.is_housekeeping)]


class CapturedReplayer:
    """Passes each captured call to the replayer of its kind."""

    def __init__(self, calls: Sequence[CassetteCall], kinds: Collection[CallKind], context: CapturedContext) -> None:
        self._kinds = {_route(call.request): call.exchange.kind for call in calls}
        # Where a replayed peer made the same call as the client, the client gets its own answer first.
        in_order = sorted(calls, key=lambda call: call.is_onward)
        self._replayers: dict[CallKind, HttpReplayer | McpReplayer] = {}
        for kind in sorted(kinds):
            own = [call for call in in_order if call.exchange.kind is kind]
            self._replayers[kind] = McpReplayer(own, context) if kind is CallKind.MCP else HttpReplayer(own, context)

    def recorded_kind(self, request: Request) -> CallKind | None:
        return self._kinds.get(_route(request))

    def answer(self, kind: CallKind, peer: str, variants: Sequence[Request], sent: Request) -> Response | Miss:
        if kind not in self._replayers:
            return Miss(peer, label_of(variants[0]), f"is of the kind {kind}, which is not replayed.")
        if sent.truncated:
            reason = "is too large to be matched, or is in an encoding that can't be read."
            return Miss(peer, label_of(variants[0]), reason)
        return self._replayers[kind].answer(peer, variants, sent)

    def never_made(self) -> list[CassetteCall]:
        return [call for replayer in self._replayers.values() for call in replayer.never_made()]


def label_of(request: Request) -> str:
    if is_mcp(request) and (asked := [each for each in messages_in(request.body) if each.is_request]):
        return ", ".join(map(label_of_message, asked))
    return f"{request.verb} {path_and_query(request.url)[0]}"


def _conditional(content: RequestContent, request: Request) -> RequestContent:
    """Adds the version that a client has cached, since a 304 answers only a client that has the same one."""
    return replace(content, headers=content.headers | dict(conditions_in(request.headers)))


def _route(request: Request) -> tuple[str, str]:
    return request.verb, ID.sub("", address_of(request))
