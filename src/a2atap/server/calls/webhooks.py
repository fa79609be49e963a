"""Swaps the webhooks that clients register for URLs on the tap, and back."""

import json
import re
import secrets
from collections.abc import Callable
from typing import NamedTuple

from mitmproxy import http

from a2atap.http.framing import plain_body
from a2atap.model.traffic import Headers, Request
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.grpc.framing import with_urls
from a2atap.protocol.grpc.protos import Codec
from a2atap.protocol.routing import webhooks
from a2atap.server.mitm import flows
from a2atap.util import jsontext
from a2atap.util.urls import Origin

PUSH_PATH = "/.a2atap/push/"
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
        self._learn_secrets = learn_secrets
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

    def swap(self, sent: http.Request, peer: str, request: Request, a2a_request: A2ARequest) -> None:
        """Replaces the client's webhook URL with one on the tap in `sent`, the request that goes to the peer."""
        config, origin = webhooks.webhook_in(a2a_request), Origin.of(request.url)
        if config is None or origin is None or Origin.of(config["url"]) is None or self.at(config["url"]):
            return
        if not (self._is_public or origin.is_local):
            self._warn_once(f"{peer} is not on this machine, so its pushes go around the tap. Give --public-url URL.")
            return
        webhook = SwappedWebhook(peer, config["url"])
        token = self._tokens.setdefault(webhook, secrets.token_urlsafe(24))
        self._by_token[token] = webhook
        tap_url = f"{self._base}{PUSH_PATH}{token}"
        self._learn_secrets(((webhooks.TOKEN_HEADER, token),))
        if a2a_request.grpc:
            codec = Codec(a2a_request.grpc, is_request=True)
            replace_body(sent, with_urls(codec, flows.headers_of(sent), sent.raw_content or b"", lambda _: tap_url))
        else:
            replace_body(sent, webhooks.with_webhook_at(request, tap_url))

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


def replace_body(message: http.Message, plain: bytes) -> None:
    message.headers.pop("content-encoding", None)
    message.raw_content = plain
    if "content-length" in message.headers:
        message.headers["content-length"] = str(len(plain))
