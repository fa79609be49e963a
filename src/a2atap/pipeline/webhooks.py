"""Swaps the webhooks that clients register for URLs on the tap, and back."""

import json
import re
import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from a2atap.http.framing import plain_body
from a2atap.http.headers import for_new_body
from a2atap.model.response_stream import Response
from a2atap.model.traffic import Headers
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.handler import Handler
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.grpc.framing import with_urls
from a2atap.protocol.grpc.protos import Codec
from a2atap.protocol.routing import webhooks
from a2atap.util import jsontext
from a2atap.util.urls import Origin

PUSH_PATH = "/.a2atap/push/"
UNKNOWN_PUSH_URL = "this port takes only pushes, at the URLs that it gave out."
_TOKEN = re.compile(re.escape(PUSH_PATH) + r"([\w-]+)")


class SwappedWebhook(NamedTuple):
    peer: str
    url: str


class WebhookSwapper:
    def __init__(
        self,
        local: Origin,
        public_url: str | None,
        warn_once: Callable[[str], None],
        learn_secrets: Callable[[Headers], None],
    ) -> None:
        """`learn_secrets` gets each token that is issued, so that it is redacted like a credential."""
        self._port, self._learn_secrets = local.port, learn_secrets
        self._base, self._is_public, self._warn_once = public_url or str(local), public_url is not None, warn_once
        self._tokens: dict[SwappedWebhook, str] = {}
        self._by_token: dict[str, SwappedWebhook] = {}
        self._issued_url = re.compile(re.escape(self._base) + _TOKEN.pattern)

    @property
    def are_in_use(self) -> bool:
        return bool(self._by_token)

    def at(self, path: str) -> SwappedWebhook | None:
        match = _TOKEN.search(path)
        return self._by_token.get(match[1]) if match else None

    def is_addressed(self, port: int, target: str) -> bool:
        """Whether a request is meant as a push: it came to the port for pushes, or to a webhook URL on another port."""
        return port == self._port or target.startswith(PUSH_PATH) or self.at(target) is not None

    async def swap(self, call: CallContext, next_handler: Handler) -> Response:
        """The middleware that replaces the client's webhook URL with one on the tap, in the request to the peer."""
        a2a_request, raw = call.a2a_request, call.raw
        tap_url = self._issue_url(call, a2a_request) if a2a_request and call.recorder.is_recording else None
        if not (a2a_request and tap_url):
            return await next_handler(call)
        if a2a_request.grpc:
            body = with_urls(Codec(a2a_request.grpc, is_request=True), raw.headers, raw.body, lambda _: tap_url)
        else:
            body = webhooks.with_webhook_at(call.request, tap_url)
        return await next_handler(call.with_request(replace(raw, headers=for_new_body(raw.headers, body), body=body)))

    def _issue_url(self, call: CallContext, a2a_request: A2ARequest) -> str | None:
        """Returns the tap's URL for the webhook that a request registers, if it registers one."""
        config = webhooks.webhook_in(a2a_request)
        if config is None or Origin.of(config["url"]) is None or self.at(config["url"]):
            return None
        if not (self._is_public or call.origin.is_local):
            self._warn_once(
                f"{call.peer} is not on this machine, so its pushes go around the tap. Give --public-url URL."
            )
            return None
        webhook = SwappedWebhook(call.peer, config["url"])
        token = self._tokens.setdefault(webhook, secrets.token_urlsafe(24))
        self._by_token[token] = webhook
        self._learn_secrets(((webhooks.TOKEN_HEADER, token),))
        return f"{self._base}{PUSH_PATH}{token}"

    def swapped_back(self, a2a_request: A2ARequest, headers: Headers, body: bytes) -> bytes | None:
        """Returns a whole reply, decompressed, with the client's webhook URLs restored. None if it has none of ours."""
        if a2a_request.grpc:
            plain, changed = (
                body,
                with_urls(Codec(a2a_request.grpc, is_request=False), headers, body, self._restore_urls),
            )
        else:
            plain, is_cut = plain_body(headers, body)
            changed = (
                jsontext.map_strings_in_bytes(plain, self._restore_urls)
                if b".a2atap" in plain and not is_cut
                else plain
            )
        return None if changed == plain else changed

    def swapped_back_in_stream(self, chunk: bytes) -> bytes:
        """Restores the client's webhook URLs in a chunk. One split between chunks is missed, as no chunk is delayed."""
        return re.sub(
            self._issued_url.pattern.encode(),
            lambda match: json.dumps(self._restore_urls(match[0].decode()))[1:-1].encode(),
            chunk,
        )

    def _restore_urls(self, text: str) -> str:
        return self._issued_url.sub(lambda match: (self.at(match[0]) or SwappedWebhook("", match[0])).url, text)
