"""Push notifications, live, replayed or a mock's. Each is a call to the client's webhook, through a chain of its own:

rewrite -> record -> upstream
"""

import time
from contextlib import aclosing
from dataclasses import replace

from a2atap.http import hop_by_hop, responses
from a2atap.http.headers import with_header, without, without_wrong_digests
from a2atap.http.raw_request import RawRequest, quoted
from a2atap.http.trailers import is_trailers
from a2atap.model.response_stream import Response, ResponseHead, ResponsePart, as_stream, without_framing
from a2atap.model.traffic import CallKind, EndReason, Frame, Headers, RecordedResponse, Request, header
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.handler import Handler, chain
from a2atap.pipeline.record.call_recorder import CallRecorder, RunRecorder
from a2atap.pipeline.record.middleware import record
from a2atap.pipeline.webhooks import WebhookSwapper
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.routing.classifier import Endpoints
from a2atap.util.urls import Origin, basic_credentials_in, split_login, target_of

_FOR_THIS_HOP = ("host", "proxy-authorization", "proxy-connection", "te", "upgrade")


class PushSender:
    def __init__(self, run: RunRecorder, webhooks: WebhookSwapper | None, upstream: Handler) -> None:
        self._webhooks = webhooks
        self._run, self._rewriter, self._upstream = run, run.results.options.rewriter, upstream
        self._deliver = chain([self._begin, record, self._keep_isolated], upstream)
        self._drop = chain([self._begin, record], _accept)

    async def receive(self, call: CallContext, next_handler: Handler) -> Response:
        """The middleware that takes a live push at one of the tap's webhook URLs, and passes it on."""
        raw, webhooks = call.raw, self._webhooks
        if (webhook := webhooks.at(raw.target) if webhooks else None) is None:
            return await next_handler(call)
        url, query = webhook.url.partition("#")[0], raw.target.partition("?")[2]  # a peer may add a challenge
        if query:
            url += ("&" if "?" in url else "?") + query
        headers = without(without_framing(hop_by_hop.strip_request(raw.headers, allow_upgrade=False)), _FOR_THIS_HOP)
        push = self._context(webhook.peer, replace(call.request, url=url, headers=headers, is_push=True))
        if encoding := header(raw.headers, "content-encoding"):
            push = _sending(push, raw.body, (("Content-Encoding", encoding),))
        elif push.request.truncated:
            push = _sending(push, raw.body)
        parts = await self._send(push)
        if parts[-1] is not EndReason.OK or push.recorder.network_error:
            return responses.text(502, "a2atap: the push could not be passed on.")
        return responses.whole([each for each in parts if not is_trailers(each)])

    async def replay(self, peer: str, push: Request) -> None:
        """Sends a push from a cassette."""
        call = self._context(peer, replace(push, headers=without_wrong_digests(push.headers, push.body)))
        call.recorder.when_recording(lambda _: call.recorder.mark(replayed=True))
        await self._send(call)

    async def send(self, peer: str, push: Request) -> None:
        """Sends a mock's push."""
        await self._send(self._context(peer, push))

    def _context(self, peer: str, push: Request) -> CallContext:
        if (login := basic_credentials_in(push.url)) and not header(push.headers, "authorization"):
            push = replace(push, headers=with_header(push.headers, "Authorization", login))
        push = replace(push, url=split_login(push.url)[1])
        origin = Origin.of(push.url)
        assert origin
        raw = RawRequest(push.verb, quoted("/" + target_of(push.url).removeprefix("/")), ())
        recorder = CallRecorder(self._run)
        call = CallContext(
            peer,
            origin,
            Endpoints(),
            time.time(),
            raw,
            push,
            recorder,
            a2a_request=decode_request(push),
            kind=CallKind.A2A,
        )
        recorder.open(call)
        return _sending(call, push.body)

    async def _send(self, call: CallContext) -> list[ResponsePart]:
        """Returns the webhook's answer. A request other than POST or PUT only checks that the webhook is there."""
        handler = self._rewrite if call.raw.method in ("POST", "PUT") else self._upstream
        try:
            async with aclosing(as_stream(await handler(call))) as parts:
                return [part async for part in parts]
        finally:
            call.recorder.close(EndReason.INTERRUPTED)

    async def _rewrite(self, call: CallContext) -> Response:
        push, recorder = call.request, call.recorder
        assert call.a2a_request
        rule, body = await self._rewriter.push(call.peer, push, call.a2a_request) if self._rewriter else (None, None)
        if rule is None:
            return await self._deliver(call)
        original = RecordedResponse(call.at, 200, push.headers, [Frame(call.at, push.body)])
        recorder.when_recording(lambda writer: writer.original(original))
        recorder.when_recording(lambda _: recorder.mark(rewritten=rule))
        changed = replace(push, body=body or b"", truncated=False)
        if changed.body != push.body:
            changed = replace(changed, headers=without_wrong_digests(changed.headers, changed.body))
        call = _sending(replace(call, at=time.time(), request=changed), changed.body)
        return await (self._drop if body is None else self._deliver)(call)

    async def _keep_isolated(self, call: CallContext, next_handler: Handler) -> Response:
        """In an isolated replay, a push may go only to a webhook that the command serves itself."""
        options = self._run.results.options
        if options.isolation and options.refuses_others_at(call.origin):
            call.recorder.network_error = "--isolate: the command itself does not listen there"
            return [EndReason.UNREACHABLE]
        return await next_handler(call)

    async def _begin(self, call: CallContext, next_handler: Handler) -> Response:
        call.recorder.begin(call)
        await self._run.until_saved()  # the client may well exit as soon as it has the push
        return await next_handler(call)


def _sending(call: CallContext, body: bytes, encoding: Headers = ()) -> CallContext:
    """Returns the call with the headers and the body that go on the wire."""
    headers = (("Host", call.origin.authority), *call.request.headers, *encoding, ("Content-Length", str(len(body))))
    return replace(call, raw=replace(call.raw, headers=headers, body=body))


async def _accept(call: CallContext) -> Response:
    return [ResponseHead(200, ()), EndReason.OK]
