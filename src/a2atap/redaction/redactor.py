"""Redacts requests and replies. Doing so twice changes nothing, unless more has been learnt in between."""

import base64
from collections.abc import Iterable
from dataclasses import replace

from a2atap.http import trailers
from a2atap.model.traffic import Exchange, Frame, FrameKind, Headers, RecordedResponse, Request
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import api_key_names
from a2atap.protocol.decode.replies import event_in
from a2atap.protocol.decode.requests import A2ARequest, decode_document, decode_request
from a2atap.protocol.grpc.status import without_status
from a2atap.redaction import token_exchange
from a2atap.redaction.bodies import BodyRedactor, Normalise, ParsedBody
from a2atap.redaction.credentials import Credentials
from a2atap.redaction.rules import RedactionRules
from a2atap.redaction.secret_registry import SecretRegistry
from a2atap.redaction.split_secrets import PartialMatches, SplitSecretMatcher
from a2atap.util.base64 import from_base64
from a2atap.util.values import Json

# A frame that ends the way a secret begins waits for the next. Its client does not.
_GLANCE_SECONDS = 0.04
_PATIENCE_SECONDS = 2.0
_TELLING_LENGTH = 4
_MOST_HELD = 500


class Redactor:
    def __init__(self, rules: RedactionRules, salt: bytes | None, secrets: Iterable[str] = ()) -> None:
        self.rules = rules
        self.secret_registry = SecretRegistry(salt, rules.patterns, secrets)
        self.credentials = Credentials(rules, self.secret_registry)
        self.bodies = BodyRedactor(rules, self.secret_registry, self.credentials)
        self.loose_ends: PartialMatches = {}

    def request(self, request: Request) -> Request:
        # Each place may repeat a secret of another, so all are learnt before any is searched.
        url = self.credentials.in_url(request.url)
        if "%" in url:  # a parameter may be another URL
            url = self.credentials.in_text(url)
        headers = self._hide_headers(request.headers)
        body = Frame(0, request.body)
        if request.body and not self.bodies.is_plainly_clean(body):
            body = self.body(body, lambda document: decode_document(request, document, None).params)
        return Request(
            request.verb,
            self.secret_registry.mask(url),
            self._mask_headers(headers),
            body.data,
            request.truncated,
            request.is_push,
        )

    def body(self, frame: Frame, normalise: Normalise) -> Frame:
        """A whole document, which no later frame continues."""
        draft = self.bodies.draft(frame, normalise)
        SplitSecretMatcher(self.secret_registry, self.credentials, {}).mend([draft])
        return self.bodies.finish(draft)

    def headers(self, headers: Headers) -> Headers:
        """A reply's. A gRPC status is left out: it becomes an event, where its details can be read and redacted."""
        return self._mask_headers(self._hide_headers(without_status(headers)))

    def url(self, url: str) -> str:
        return self.secret_registry.mask(self.credentials.in_url(url))

    def text(self, text: str) -> str:
        """Any text that may quote a URL or a connection string, such as an error message."""
        return self.secret_registry.mask(self.credentials.in_text(text))

    def exchange(self, exchange: Exchange) -> Exchange:
        """A whole exchange at once."""
        a2a_request = decode_request(exchange.request)
        return replace(
            exchange,
            request=self.request(exchange.request),
            reply=exchange.reply and self.reply(a2a_request, exchange.reply),
            original=exchange.original and self.reply(a2a_request, exchange.original),
            reason=exchange.reason and self.text(exchange.reason),
        )

    def reply(self, a2a_request: A2ARequest, reply: RecordedResponse) -> RecordedResponse:
        headers = self.headers(reply.headers)
        sieve = StreamRedactor(self, a2a_request, reply.status, is_live=False)
        frames = [passed for frame in reply.frames for passed in sieve.feed(frame)]
        return replace(reply, headers=headers, frames=frames + sieve.flush())

    def learn_secrets(self, headers: Headers, url: str = "") -> None:
        """Learns the credentials of a request that isn't stored, such as a model's API key."""
        with self.secret_registry.in_other_traffic():
            self._hide_headers(tuple((name, value) for name, value in headers if name.lower() != "cookie"))
            self.credentials.in_url(url)

    def learn_secrets_in_body(self, headers: Headers, body: bytes) -> None:
        """Learns the secrets of an OAuth token request or reply that isn't stored."""
        with self.secret_registry.in_other_traffic():
            for secret in token_exchange.secrets_in(headers, body):
                self.secret_registry.hide(secret)

    def learn_card(self, card: Json) -> None:
        if self.rules.add_names(api_key_names(card)):
            self.secret_registry.has_news = True

    def _hide_headers(self, headers: Headers) -> Headers:
        return tuple([(name, self.credentials.in_header(name, value)) for name, value in headers])

    def _mask_headers(self, headers: Headers) -> Headers:
        return (
            headers
            if self.secret_registry.is_idle
            else tuple([(name, self._mask(name, value)) for name, value in headers])
        )

    def _mask(self, name: str, value: str) -> str:
        if name.endswith("-bin") and (content := from_base64(value)):  # gRPC's binary metadata
            text = content.decode("utf-8", "surrogateescape")
            if (masked := self.secret_registry.mask(text)) != text:
                return base64.b64encode(masked.encode("utf-8", "surrogateescape")).decode()
        return self.secret_registry.mask(value)


class StreamRedactor:
    """Redacts the frames of one reply, in order."""

    def __init__(self, redactor: Redactor, a2a_request: A2ARequest, status: int, *, is_live: bool = True) -> None:
        """Unless it `is_live`, nobody is waiting for the frames, and they can be held for as long as it takes."""
        self._is_live = is_live
        self._redactor = redactor
        self._a2a_request = a2a_request
        self._status = status
        self._seams = SplitSecretMatcher(redactor.secret_registry, redactor.credentials, redactor.loose_ends)
        self._held: list[ParsedBody] = []
        self.deadline: float | None = None
        """When to stop waiting for the next frame and `flush`. None unless frames are held."""

    def feed(self, frame: Frame) -> list[Frame]:
        if frame.form is FrameKind.TRAILERS:
            return [*self.flush(), trailers.as_frame(self._redactor.headers(trailers.read(frame)), frame.at)]
        bodies, is_card = self._redactor.bodies, self._a2a_request.method in op.CARDS
        if not (self._held or is_card) and bodies.is_plainly_clean(frame) and self._seams.skip(frame.data):
            return [frame]
        draft = bodies.draft(frame, self._normal_form)
        if is_card and draft.is_json:
            self._redactor.learn_card(self._normal_form(draft.document))
        self._held.append(draft)
        suspense = self._seams.suspense(self._held) if frame.form in (FrameKind.SSE, FrameKind.MESSAGE) else 0
        if not suspense or len(self._held) >= _MOST_HELD:
            return self.flush()
        if suspense >= _TELLING_LENGTH or not self._is_live:
            self.deadline = frame.at + _PATIENCE_SECONDS
            return []
        self.deadline = self._held[0].frame.at + _GLANCE_SECONDS
        return self.flush() if frame.at > self.deadline else []

    def flush(self) -> list[Frame]:
        drafts, self._held, self.deadline = self._held, [], None
        self._seams.mend(drafts)
        return [self._redactor.bodies.finish(draft) for draft in drafts]

    def _normal_form(self, document: Json) -> Json:
        return event_in(self._a2a_request, self._status, document).body
