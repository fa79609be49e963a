"""Takes a push to the client's webhook, and records it: one that a peer sent, or one from a cassette."""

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
        self.under_way = 0

    async def deliver(
        self, peer: str, push: Request, *, as_sent: tuple[Headers, bytes] | None = None
    ) -> http.Response | None:
        """Returns the webhook's answer, if it gave one. `as_sent` is a live push's encoding and bytes."""
        if (login := basic_credentials_in(push.url)) and not header(push.headers, "authorization"):
            push = replace(push, headers=(*push.headers, ("Authorization", login)))
        push = replace(push, url=split_login(push.url)[1])
        self.under_way += 1
        try:
            if push.verb not in ("POST", "PUT"):  # a peer's check that the webhook is there
                return _response([part async for part in _send(push, as_sent, [])])
            return _response(await self._notify(peer, push, as_sent))
        finally:
            self.under_way -= 1

    async def _notify(self, peer: str, push: Request, as_sent: tuple[Headers, bytes] | None) -> list[ResponsePart]:
        began, is_replayed = time.time(), as_sent is None
        rule, body = await self._rewriter.push(peer, push, decode_request(push)) if self._rewriter else (None, None)
        given = replace(push, body=body or b"", truncated=False) if rule else push
        if is_replayed or given.body != push.body:
            given = replace(given, headers=without_wrong_digests(given.headers, given.body))
        call_writer = self._recorder.begin(peer, time.time(), given)
        call_writer.mark(replayed=is_replayed, rewritten=rule)
        if rule:
            call_writer.original(RecordedResponse(began, 200, push.headers, [Frame(began, push.body)]))
        if not self._recorder.is_stalled:
            await self._saved()  # the client may well end as soon as it has this
        why_not: list[str] = []
        response_stream = _ACCEPTED
        if not (rule and body is None):
            async with aclosing(_send(given, None if rule else as_sent, why_not)) as reply:
                response_stream = [part async for part in reply]
        for part in response_stream:
            if isinstance(part, ResponseHead):
                call_writer.http_versions("HTTP/1.1", part.http_version)
                call_writer.head(part.status, part.headers)
            elif isinstance(part, Frame):
                call_writer.data(part.data, part.form)
            else:
                call_writer.end(part, "".join(why_not) or None)
        return response_stream


def _send(push: Request, as_sent: tuple[Headers, bytes] | None, why_not: list[str]) -> ResponseStream:
    origin, (encoding, body) = Origin.of(push.url), as_sent or ((), push.body)
    assert origin
    headers = [("Host", origin.authority), *push.headers, *encoding, ("Content-Length", str(len(body)))]
    target = flows.quoted("/" + target_of(push.url).removeprefix("/")).encode()
    fields, now = flows.fields_of(tuple(headers)), time.time()
    request = http.Request("", 0, push.verb.encode(), b"http", b"", target, b"HTTP/1.1", fields, body, None, now, now)
    return upstream.call(origin, request, why_not, is_direct=origin.is_local)


def _response(response_stream: list[ResponsePart]) -> http.Response | None:
    head = response_stream[0]
    if response_stream[-1] is not EndReason.OK or not isinstance(head, ResponseHead):
        return None
    response = responses.whole(
        [part for part in response_stream if not (isinstance(part, Frame) and part.form is FrameKind.TRAILERS)]
    )
    if encoding := header(head.headers, "content-encoding"):
        response.headers["Content-Encoding"] = encoding
    return response
