"""Reduces a cassette's captured calls to the facts that `a2atap diff` compares."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from a2atap.model.cassettes import Cassette
from a2atap.model.traffic import CallKind, EndReason, Exchange, header
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.mcp.messages import DISCOVER, INITIALIZE, PING
from a2atap.protocol.models.registry import decode_model_reply, decode_model_request
from a2atap.replay.captured.calls import CassetteCall, captured_calls
from a2atap.replay.captured.cassette_ids import read_ids
from a2atap.replay.captured.content import QUERY, as_values, body_of
from a2atap.replay.captured.invented_ids import ID, RecordedIds
from a2atap.replay.matching.normalize import RequestNormalizer, canonical
from a2atap.replay.mcp.recorded import RecordedMcpTraffic
from a2atap.replay.tasks.recorded_tasks import CassetteIndex
from a2atap.util.urls import Origin
from a2atap.util.values import Json, Object, members, object_at

MODEL_CALL, TOOL_CALL, MCP_CALL, HTTP_CALL = "model call", "tool call", "MCP call", "HTTP call"

# A UUID, or an id in a provider's own format. Another value that a server sends, such as a checksum, is compared.
_SERVERS_ID = re.compile(r"[0-9a-fA-F]{8}-.*|(?:call|toolu|tooluse|msg)_.*")
_PROVIDERS_ID = re.compile(r"\b(chatcmpl-|(?:resp|fc|rs|srvtoolu)_)[A-Za-z0-9]{8,}")
_SIGNED_REASONING = ("signature", "thoughtSignature", "thought_signature", "encrypted_content")
_ABOUT_A_REPLY = ("id", "created", "created_at", "usage", "usageMetadata", "system_fingerprint")


class CallFacts(NamedTuple):
    kind: str
    server: str
    text: str
    facts: Object
    at: float


def facts_of_captured(
    cassette: Cassette, index: CassetteIndex, kinds: Collection[CallKind], normalizer: RequestNormalizer
) -> Iterator[CallFacts]:
    """Yields the facts of each call of `kinds`. Housekeeping, reactions and repeats of MCP's listings are left out."""
    calls = captured_calls(cassette, index, lambda exchange: exchange.request)
    ids, seen = read_ids(index.calls, calls) if calls else RecordedIds(), set()
    own = (call for call in calls if not call.exchange.is_reaction)
    compared = [call for call in own if call.exchange.kind in kinds and not call.is_housekeeping]
    found = [_of_exchange(call, normalizer) for call in compared if call.exchange.kind is not CallKind.MCP]
    found += _of_mcp([call for call in compared if call.exchange.kind is CallKind.MCP], normalizer)
    for each in found:
        facts = normalizer.masked(normalizer.without_ignored(each.facts), is_free=True)
        key = each.server, _without_ids(canonical(facts), ids)
        if each.kind != MCP_CALL or key not in seen:
            seen.add(key)
            yield each._replace(facts=json.loads(key[1]))


def _of_exchange(call: CassetteCall, normalizer: RequestNormalizer) -> CallFacts:
    exchange, content = call.exchange, call.content.without_ignored(normalizer)
    route = f"{content.method} {path_and_query(exchange.request.url)[0]}"
    facts = {"route": route, QUERY: content.query, "headers": content.headers, "request": content.body}
    facts["status"] = exchange.reply and exchange.reply.status
    facts["error"] = exchange.ended if exchange.ended in (EndReason.PEER_CLOSED, EndReason.UNREACHABLE) else None
    if exchange.kind is CallKind.HTTP:
        return CallFacts(HTTP_CALL, _server(exchange), route, facts | {"reply": _reply_body(exchange)}, exchange.at)
    facts["request"] = as_values(content.body)  # a copy
    for holder, key, _ in list(members(facts["request"])):
        if key in _SIGNED_REASONING:
            holder[key] = None
    text = decode_model_request(exchange.request).text or route
    return CallFacts(MODEL_CALL, _server(exchange), text, facts | {"reply": _model_reply(exchange)}, exchange.at)


def _reply_body(exchange: Exchange) -> Json:
    reply = exchange.reply
    return reply and body_of(header(reply.headers, "content-type"), b"".join(frame.data for frame in reply.frames))


def _model_reply(exchange: Exchange) -> Json:
    """Returns what the model said, however it was cut into events. Any other reply is compared as it is."""
    reply = exchange.reply and decode_model_reply(exchange.request, exchange.reply)
    if reply and (reply.text or reply.tool_calls or reply.error):
        tools = [{"name": call.name, "arguments": as_values(call.arguments)} for call in reply.tool_calls]
        return {"text": reply.text, "tools": tools, "error": reply.error}
    if reply and reply.documents:
        return [{key: each[key] for key in each if key not in _ABOUT_A_REPLY} for each in reply.documents]
    return _reply_body(exchange)


def _of_mcp(calls: Sequence[CassetteCall], normalizer: RequestNormalizer) -> Iterator[CallFacts]:
    for recorded in RecordedMcpTraffic({call.number: call.exchange for call in calls}).calls:
        call, method = recorded.call, recorded.call.request.method
        if method in (INITIALIZE, DISCOVER, PING):
            continue
        params = {key: value for key, value in call.request.params.items() if key != "_meta"}
        request = normalizer.without_ignored({"method": method, "params": params})
        result = {key: value for key, value in object_at(call.result).items() if key != "_meta"}
        facts = as_values({"request": request, "reply": result, "error": None if result else call.error})
        kind, text = (TOOL_CALL, call.tool) if call.is_tool_call else (MCP_CALL, method)
        yield CallFacts(kind, _server(recorded.exchange), text or "", facts, recorded.exchange.at)


def _server(exchange: Exchange) -> str:
    """Returns the listener's name or the host. A port may differ between runs."""
    origin = Origin.of(exchange.request.url)
    return origin.host if origin and ":" in exchange.peer else exchange.peer


def _without_ids(text: str, ids: RecordedIds) -> str:
    def replace(found: re.Match[str]) -> str:
        varies = found[0] in ids.invented or (found[0] in ids.issued and _SERVERS_ID.fullmatch(found[0]))
        return "<id>" if varies else found[0]

    return ID.sub(replace, _PROVIDERS_ID.sub(r"\1<id>", text))
