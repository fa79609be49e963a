"""The few changes that the tap makes to a response which it otherwise only observes.

Each keeps a client on the tap, or hides that the tap is there: the URLs in redirects, agent cards and MCP's `endpoint`
event are pointed at the tap, and the tap's webhook URLs are swapped back for the client's own.
"""

from collections.abc import Callable
from dataclasses import replace

from a2atap.http.framing import says_event_stream
from a2atap.http.headers import for_new_body, has_header
from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import CallKind, Frame, FrameKind, RecordedResponse
from a2atap.pipeline.card_urls import CardUrlRewriter, is_redirect
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.webhooks import WebhookSwapper
from a2atap.protocol import operations as op
from a2atap.protocol.mcp.recognize import may_open_mcp_stream
from a2atap.protocol.mcp.sse_transport import EndpointRewriter


class ResponseEditor:
    def __init__(self, card_urls: CardUrlRewriter, webhooks: WebhookSwapper | None) -> None:
        self._card_urls, self._webhooks = card_urls, webhooks

    async def edit_head(self, call: CallContext, head: ResponseHead, *, is_recorded: bool) -> ResponseHead:
        if not is_redirect(head):
            return head
        return await self._card_urls.redirect(call, head, is_recorded=is_recorded and call.kind is CallKind.A2A)

    def needs_whole_body(self, call: CallContext, head: ResponseHead) -> bool:
        """Whether a response that is not an event stream has to be buffered, because a URL in it may change."""
        if is_redirect(head) or call.asks_for(op.CARDS):
            return True
        return self._swapper_for(call) is not None and not call.asks_for(op.STREAMS)

    def stream_editor(
        self, call: CallContext, head: ResponseHead, *, is_deferred: bool
    ) -> Callable[[bytes], bytes] | None:
        """Returns what edits each chunk of an event stream, or None if the chunks pass as they are."""
        if not says_event_stream(head.headers) or has_header(head.headers, "content-length"):
            return None
        if call.listener and (is_deferred or call.kind is CallKind.MCP) and may_open_mcp_stream(call.request):
            return None if has_header(head.headers, "content-encoding") else EndpointRewriter(call.origin).feed
        swapper = self._swapper_for(call)
        return swapper.swapped_back_in_stream if swapper else None

    async def edit_body(self, call: CallContext, head: ResponseHead, body: bytes) -> tuple[ResponseHead, bytes]:
        """Returns a card with its URLs pointing at the tap, and any other response as it is."""
        if call.asks_for(op.CARDS) and head.status < 300:
            return await self._card_urls.card(call, head, body)
        return head, body

    def restore_webhooks(self, call: CallContext, head: ResponseHead | RecordedResponse, body: bytes) -> bytes | None:
        """Returns a whole body with the client's own webhook URLs, or None if it has none of the tap's."""
        swapper = self._swapper_for(call)
        return swapper.swapped_back(call.a2a_request, head.headers, body) if swapper and call.a2a_request else None

    def restore_webhooks_in_original(self, call: CallContext, original: RecordedResponse) -> RecordedResponse:
        """Returns a copy of the peer's unchanged response, as if the peer had been given the client's own webhook."""
        frames, headers = list(original.frames), original.headers
        if self._swapper_for(call) and not call.asks_for(op.STREAMS):
            body = b"".join(frame.data for frame in frames if frame.form is FrameKind.BODY)
            if restored := self.restore_webhooks(call, original, body):
                frames = [Frame(original.at, restored), *(each for each in frames if each.form is not FrameKind.BODY)]
                headers = for_new_body(headers, restored)
        return replace(original, headers=headers, frames=frames)

    def _swapper_for(self, call: CallContext) -> WebhookSwapper | None:
        """Returns the swapper if the response to `call` may contain a URL that it has issued."""
        return self._webhooks if self._webhooks and self._webhooks.are_in_use and call.a2a_request else None
