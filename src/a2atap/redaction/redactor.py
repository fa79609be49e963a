"""Redacts requests and replies. Redacting twice changes nothing, unless a secret was learnt in between."""

import base64
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from a2atap.http import trailers
from a2atap.model.traffic import CallKind, Exchange, Frame, FrameKind, Headers, RecordedResponse, Request, header
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import api_key_names
from a2atap.protocol.decode.replies import event_in
from a2atap.protocol.decode.requests import A2ARequest, decode_document, decode_request
from a2atap.protocol.grpc.status import without_status
from a2atap.protocol.models.registry import provider_for
from a2atap.redaction import token_exchange
from a2atap.redaction.bodies import BodyRedactor, Normalise, ParsedBody
from a2atap.redaction.captured.bodies import CapturedBodyRedactor
from a2atap.redaction.captured.credentials import CapturedCredentials
from a2atap.redaction.captured.replies import CapturedReplyRedactor
from a2atap.redaction.credentials import Credentials
from a2atap.redaction.late.news import ANYTHING
from a2atap.redaction.rules import RedactionRules
from a2atap.redaction.secret_registry import SecretRegistry
from a2atap.redaction.split_secrets import PartialMatches, SplitSecretMatcher
from a2atap.redaction.typed_secrets import can_be_searched_for, short_secrets
from a2atap.util.base64 import from_base64
from a2atap.util.values import Json

# A frame that ends with the start of a secret is held back from storage (not from the client) until the next one. A
# match of a few characters is usually chance, so it is held only briefly.
_SHORT_HOLD_SECONDS = 0.04
_LONG_HOLD_SECONDS = 2.0
_LONG_HOLD_MIN_MATCH = 4
_MAX_HELD_FRAMES = 500


class Redactor:
    """Redacts the traffic of one run, and remembers the secrets that it finds there."""

    def __init__(self, rules: RedactionRules, salt: bytes | None, secrets: Iterable[str] = ()) -> None:
        self.rules = rules
        self.secret_registry = SecretRegistry(salt, rules.patterns, secrets)
        self.credentials = Credentials(rules, self.secret_registry)
        self.bodies = BodyRedactor(rules, self.secret_registry, self.credentials)
        self.partial_matches: PartialMatches = {}
        self.captured_credentials = CapturedCredentials(rules, self.secret_registry)
        self.captured_bodies = CapturedBodyRedactor(rules, self.secret_registry, self.captured_credentials)
        self.news_in_last_request = 0
        """How much of the registry's news the whole of the last request was searched for."""

    def request(self, request: Request, kind: CallKind = CallKind.A2A) -> Request:
        """Redacts a request, in the same way for storing it and for matching it."""
        if kind is not CallKind.A2A:
            return self._captured_request(request, kind)
        # The URL, headers and body may repeat each other's secrets, so learn from all before searching any.
        url = (self.credentials.in_webhook if request.is_push else self.credentials.in_url)(request.url)
        if "%" in url:  # a parameter may be another URL
            url = self.credentials.in_text(url, is_address=True)
        headers = _hide_headers(self.credentials, request.headers)
        self.news_in_last_request = self.secret_registry.news.count
        body = Frame(0, request.body)
        if request.body and not self.bodies.is_plainly_clean(body, is_continued=False):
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
        """Redacts a complete body, which no later frame continues."""
        parsed = self.bodies.parse(frame, normalise)
        SplitSecretMatcher(self.secret_registry, self.credentials, {}).redact([parsed])
        return self.bodies.finish(parsed)

    def headers(self, headers: Headers, kind: CallKind = CallKind.A2A) -> Headers:
        """Redacts a reply's headers. An A2A gRPC status is left out: it becomes an event, and is redacted as one."""
        if kind is not CallKind.A2A:
            return self._mask_headers(_hide_headers(self.captured_credentials, headers))
        return self._mask_headers(_hide_headers(self.credentials, without_status(headers)))

    def url(self, url: str) -> str:
        return self.secret_registry.mask(self.credentials.in_url(url))

    def text(self, text: str) -> str:
        """Redacts text that may quote a URL or a connection string, such as an error message."""
        return self.secret_registry.mask(self.credentials.in_text(text))

    def exchange(self, exchange: Exchange) -> Exchange:
        """Redacts a complete exchange."""
        if exchange.kind is CallKind.A2A:
            redact_reply = partial(self.reply, decode_request(exchange.request))
        else:
            redact_reply = partial(self.whole_captured_reply, exchange.kind, exchange.request)
        return replace(
            exchange,
            request=self.request(exchange.request, exchange.kind),
            original_request=exchange.original_request and self.request(exchange.original_request, exchange.kind),
            reply=exchange.reply and redact_reply(exchange.reply),
            original=exchange.original and redact_reply(exchange.original),
            reason=exchange.reason and self.text(exchange.reason),
        )

    def reply(self, a2a_request: A2ARequest, reply: RecordedResponse) -> RecordedResponse:
        headers = self.headers(reply.headers)
        stream = StreamRedactor(self, a2a_request, reply.status, is_live=False)
        return replace(reply, headers=headers, frames=_through(stream, reply.frames))

    def whole_captured_reply(self, kind: CallKind, request: Request, reply: RecordedResponse) -> RecordedResponse:
        headers = self.headers(reply.headers, kind)
        return replace(reply, headers=headers, frames=_through(self.captured_reply(kind, request, reply), reply.frames))

    def captured_reply(self, kind: CallKind, request: Request, head: RecordedResponse) -> CapturedReplyRedactor:
        """Returns the redactor for the frames of a captured call's reply. `request` is as the client sent it."""
        return CapturedReplyRedactor(
            self.secret_registry, self.captured_credentials, self.captured_bodies, kind, request, head
        )

    def learn_secrets(self, headers: Headers, url: str = "") -> None:
        """Learns the credentials of a request that isn't stored, such as a model's API key."""
        # A model's key may be a dummy, such as `placeholder`, which must not be hidden in messages.
        credentials = self.captured_credentials if provider_for(Request("POST", url, headers)) else self.credentials
        with self.secret_registry.in_other_traffic():
            _hide_headers(credentials, tuple((name, value) for name, value in headers if name.lower() != "cookie"))
            credentials.in_url(url)

    def learn_secrets_in_body(self, headers: Headers, body: bytes) -> None:
        """Learns the secrets of an OAuth token request or reply that isn't stored."""
        with self.secret_registry.in_other_traffic():
            for secret in token_exchange.secrets_in(headers, body):
                self.secret_registry.hide(secret)

    def add_secrets(self, header_names: Iterable[str], values: Iterable[str]) -> None:
        """Learns credentials that the user gave after the run began, and the names of the headers that carry them."""
        self._add_names(header_names)
        with self.secret_registry.in_other_traffic():
            for value in values:
                self.credentials.in_value(value)
                for secret in filter(can_be_searched_for, short_secrets(value)):
                    self.secret_registry.search_for_short(secret)

    def learn_card(self, card: Json) -> None:
        """Learns the header and parameter names that an agent card declares for its API keys."""
        self._add_names(api_key_names(card))

    def _add_names(self, names: Iterable[str]) -> None:
        if self.rules.add_names(names):
            self.secret_registry.news.add(ANYTHING)

    def _captured_request(self, request: Request, kind: CallKind) -> Request:
        credentials = self.captured_credentials
        url, headers = credentials.in_url(request.url), _hide_headers(credentials, request.headers)
        if kind is CallKind.HTTP and request.verb == "POST":  # other methods name a webhook by its id, to manage it
            address, separator, query = url.partition("?")
            url = credentials.in_text(address) + separator + query
        self.news_in_last_request = self.secret_registry.news.count
        body = self.captured_bodies.redact(request.body, header(request.headers, "content-type"))
        if "?" in url:  # again, for what the headers and the body have shown to be secret
            url = credentials.in_url(url)
        return replace(request, url=self.secret_registry.mask(url), headers=self._mask_headers(headers), body=body)

    def _mask_headers(self, headers: Headers) -> Headers:
        is_binary = any(name.endswith("-bin") for name, _ in headers)
        if not (is_binary or self.secret_registry.might_be_in("\n".join([value for _, value in headers]))):
            return headers
        return tuple([(name, self._mask(name, value)) for name, value in headers])

    def _mask(self, name: str, value: str) -> str:
        if name.endswith("-bin") and (content := from_base64(value)):  # gRPC's binary metadata
            text = content.decode("utf-8", "surrogateescape")
            if (masked := self.secret_registry.mask(text)) != text:
                return base64.b64encode(masked.encode("utf-8", "surrogateescape")).decode()
        return self.secret_registry.mask(value)


def _hide_headers(credentials: Credentials, headers: Headers) -> Headers:
    return tuple([(name, credentials.in_header(name, value)) for name, value in headers])


class StreamRedactor:
    """Redacts the frames of one A2A reply, in order."""

    def __init__(self, redactor: Redactor, a2a_request: A2ARequest, status: int, *, is_live: bool = True) -> None:
        """If `is_live` is false, no reader is waiting for the frames, so they are held for any partial match."""
        self._is_live = is_live
        self._redactor = redactor
        self._a2a_request = a2a_request
        self._status = status
        self._matcher = SplitSecretMatcher(redactor.secret_registry, redactor.credentials, redactor.partial_matches)
        self._held: list[ParsedBody] = []
        self.deadline: float | None = None
        """When to stop waiting for the next frame and `release`. None unless frames are held."""

    def feed(self, frame: Frame) -> list[Frame]:
        """Returns the redacted frames that are ready to store. It holds back those that may end inside a secret."""
        if frame.form is FrameKind.TRAILERS:
            return [*self.flush(), trailers.as_frame(self._redactor.headers(trailers.read(frame)), frame.at)]
        bodies, is_card = self._redactor.bodies, self._a2a_request.method in op.CARDS
        # The text of a whole reply can be continued only by a later reply about the same task.
        is_continued = frame.form is not FrameKind.BODY or b'"taskId"' in frame.data
        is_clean = not (self._held or is_card) and bodies.is_plainly_clean(frame, is_continued=is_continued)
        if is_clean and self._matcher.skip(frame.data):
            return [frame]
        parsed = bodies.parse(frame, self._normal_form)
        if is_card and parsed.is_json:
            self._redactor.learn_card(self._normal_form(parsed.document))
        self._held.append(parsed)
        pending = self._matcher.pending_length(self._held) if frame.form in (FrameKind.SSE, FrameKind.MESSAGE) else 0
        if not pending or len(self._held) >= _MAX_HELD_FRAMES:
            return self.flush()
        if pending >= _LONG_HOLD_MIN_MATCH or not self._is_live:
            self.deadline = frame.at + _LONG_HOLD_SECONDS
            return []
        self.deadline = self._held[0].frame.at + _SHORT_HOLD_SECONDS
        return self.flush() if frame.at > self.deadline else []

    def release(self) -> list[Frame]:
        """Returns the frames whose deadline has passed, which are all of them."""
        return self.flush()

    def flush(self) -> list[Frame]:
        """Redacts and returns all held frames."""
        if not self._held:
            return []
        held, self._held, self.deadline = self._held, [], None
        self._matcher.redact(held)
        return [self._redactor.bodies.finish(parsed) for parsed in held]

    def _normal_form(self, document: Json) -> Json:
        return event_in(self._a2a_request, self._status, document).body


def _through(stream: StreamRedactor | CapturedReplyRedactor, frames: list[Frame]) -> list[Frame]:
    return [redacted for frame in frames for redacted in stream.feed(frame)] + stream.flush()
