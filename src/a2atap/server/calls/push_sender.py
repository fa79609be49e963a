"""Delivers a push notification, live or replayed, to the client's webhook, and records it."""

import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING

from mitmproxy import http

from a2atap.http.headers import without_wrong_digests
from a2atap.model.response_stream import ResponseHead, ResponsePart, ResponseStream
from a2atap.model.traffic import EndReason, Frame, FrameKind, Headers, RecordedResponse, Request, header
from a2atap.protocol.decode.requests import decode_request
from a2atap.server.mitm import flows, responses
from a2atap.server.mitm.patches import upstream
from a2atap.store.write.recorder import Recorder
from a2atap.util.urls import Origin, basic_credentials_in, split_login, target_of

if TYPE_CHECKING:
    from a2atap.rewrite.rewriter import Rewriter

_ACCEPTED: list[ResponsePart] = [ResponseHead(200, ()), EndReason.OK]


class PushSender:
    def __init__(self, recorder: Recorder, rewriter: "Rewriter | None", saved: Callable[[], Awaitable[None]]) -> None:
        self._recorder, self._rewriter, self._saved = recorder, rewriter, saved
        self.in_flight = 0

    async def deliver(
        self, peer: str, push: Request, *, as_sent: tuple[Headers, bytes] | None = None
    ) -> http.Response | None:
        """Returns the webhook's answer, if it gave one. `as_sent` is a live push's encoding and bytes."""
        if (login := basic_credentials_in(push.url)) and not header(push.headers, "authorization"):
            push = replace(push, headers=(*push.headers, ("Authorization", login)))
        push = replace(push, url=split_login(push.url)[1])
        self.in_flight += 1
        try:
            if push.verb not in ("POST", "PUT"):  # a peer's check that the webhook is there
                return _response([part async for part in _send(push, as_sent, [])])
            return _response(await self._notify(peer, push, as_sent))
        finally:
            self.in_flight -= 1

    async def _notify(self, peer: str, push: Request, as_sent: tuple[Headers, bytes] | None) -> list[ResponsePart]:
        began, is_replayed = time.time(), as_sent is None
        rule, body = await self._rewriter.push(peer, push, decode_request(push)) if self._rewriter else (None, None)
        delivered = replace(push, body=body or b"", truncated=False) if rule else push
        if is_replayed or delivered.body != push.body:
            delivered = replace(delivered, headers=without_wrong_digests(delivered.headers, delivered.body))
        writer = self._recorder.begin(peer, time.time(), delivered)
        writer.mark(replayed=is_replayed, rewritten=rule)
        if rule:
            writer.original(RecordedResponse(began, 200, push.headers, [Frame(began, push.body)]))
        if not self._recorder.is_stalled:
            await self._saved()  # the client may well end as soon as it has this
        errors: list[str] = []
        parts = _ACCEPTED
        if not (rule and body is None):
            async with aclosing(_send(delivered, None if rule else as_sent, errors)) as reply:
                parts = [part async for part in reply]
        for part in parts:
            if isinstance(part, ResponseHead):
                writer.http_versions("HTTP/1.1", part.http_version)
                writer.head(part.status, part.headers)
            elif isinstance(part, Frame):
                writer.data(part.data, part.form)
            else:
                writer.end(part, "".join(errors) or None)
        return parts


def _send(push: Request, as_sent: tuple[Headers, bytes] | None, errors: list[str]) -> ResponseStream:
    origin, (encoding, body) = Origin.of(push.url), as_sent or ((), push.body)
    assert origin
    headers = [("Host", origin.authority), *push.headers, *encoding, ("Content-Length", str(len(body)))]
    target = flows.quoted("/" + target_of(push.url).removeprefix("/")).encode()
    fields, now = flows.fields_of(tuple(headers)), time.time()
    request = http.Request("", 0, push.verb.encode(), b"http", b"", target, b"HTTP/1.1", fields, body, None, now, now)
    return upstream.call(origin, request, errors, is_direct=origin.is_local)


def _response(parts: list[ResponsePart]) -> http.Response | None:
    head = parts[0]
    if parts[-1] is not EndReason.OK or not isinstance(head, ResponseHead):
        return None
    response = responses.whole(
        [part for part in parts if not (isinstance(part, Frame) and part.form is FrameKind.TRAILERS)]
    )
    if encoding := header(head.headers, "content-encoding"):
        response.headers["Content-Encoding"] = encoding
    return response
