"""Redacts the frames of a captured call's reply, in order."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from a2atap.model.fingerprints import is_distinctive
from a2atap.model.secret_values import looks_random
from a2atap.model.traffic import CallKind, Frame, FrameKind, RecordedResponse, Request, header
from a2atap.protocol.models.deltas import text_deltas
from a2atap.protocol.models.registry import provider_of_model_call
from a2atap.redaction.bodies import ALL_ARTIFACTS, ParsedBody, TextStream, as_bytes, as_text
from a2atap.redaction.captured import archives
from a2atap.redaction.captured.bodies import CapturedBodyRedactor, is_json, likely_deltas
from a2atap.redaction.captured.credentials import CapturedCredentials
from a2atap.redaction.secret_registry import SecretRegistry
from a2atap.redaction.split_secrets import SplitSecretMatcher, by_stream
from a2atap.util import jsontext
from a2atap.util.values import Json, Object

# Events are searched in batches, which costs far less than one at a time. The store commits no more often than this.
_BATCH_SECONDS = 0.04
_MAX_HELD_FRAMES = 10_000
_ELISION = r"[*•…]++|\.{2,}+"
_QUOTED_KEY = re.compile(rf"(?:[\w+/-]++|{_ELISION})++")
_SHORTEST_PART = 4
_SHORTEST_UNMARKED_PART = 8
_LONGEST_ERROR = 2**16
_JSON_START = re.compile(r'\s*\{\s*("|\Z)')
_HAS_JSON = re.compile(r"\s*[{\[]|(?:.*\n){0,3}data: ?[{\[]")
_TOKEN_ENDPOINT = re.compile(r"[^?]*(token|identity)(\?.*)?", re.IGNORECASE)
_BARE_TOKEN = re.compile(rb"[\w.~+/=-]{16,8192}\s*")


class CapturedReplyRedactor:
    def __init__(
        self,
        registry: SecretRegistry,
        credentials: CapturedCredentials,
        bodies: CapturedBodyRedactor,
        kind: CallKind,
        request: Request,
        head: RecordedResponse,
    ) -> None:
        self._registry, self._credentials, self._bodies = registry, credentials, bodies
        self._kind, self._request = kind, replace(request, body=b"")
        self._is_error, self._content_type = head.status >= 400, header(head.headers, "content-type")
        self._unsearched = credentials.unsearched_in(request) if self._is_error else set()
        self._provider = provider_of_model_call(request)
        # The answers on an MCP stream don't continue each other.
        self._find_deltas = {CallKind.MODEL: self._model_deltas, CallKind.HTTP: likely_deltas}.get(kind)
        self._matcher = SplitSecretMatcher(registry, credentials, {})
        self._held: list[ParsedBody] = []
        self._batch_end = 0.0
        self._next_try = 0
        """How many frames to hold before trying to release them again. It grows, so the tries take linear time."""
        self.deadline: float | None = None
        """When to stop waiting for the next frame and `release`. None while the held frames may end inside a secret."""

    def feed(self, frame: Frame) -> list[Frame]:
        """Returns the redacted frames that are ready to store."""
        if self._is_error or b'"error"' in frame.data:
            text, hide = as_text(frame.data), self._without_quoted_keys
            # In JSON, an escape next to a key would look like a part of it.
            frame = replace(
                frame, data=as_bytes(jsontext.map_strings(text, hide) if _HAS_JSON.match(text) else hide(text))
            )
        is_event = frame.form not in (FrameKind.BODY, FrameKind.TRUNCATED)
        if not is_event and archives.is_archive(frame.data):
            return [*self.flush(), replace(frame, data=self._bodies.redact(frame.data))]
        if not is_event and _BARE_TOKEN.fullmatch(frame.data) and _TOKEN_ENDPOINT.fullmatch(self._request.url):
            frame = replace(frame, data=self._without_bare_token(frame.data))
        body = self._bodies.parse_frame(frame, self._content_type, self._find_deltas if is_event else None)
        if self._kind is CallKind.HTTP and is_event and body.text and not body.is_json:
            body.text_parts.append((ALL_ARTIFACTS, {"text": body.text}))
        if not (self._held or body.text_parts):
            return [self._bodies.finish(body)]
        if not self._held:
            self.deadline = self._batch_end = frame.at + _BATCH_SECONDS
        self._held.append(body)
        is_due = frame.at >= self._batch_end and len(self._held) >= self._next_try
        return self.release() if is_due or len(self._held) >= _MAX_HELD_FRAMES else []

    def release(self) -> list[Frame]:
        """Returns the held frames, unless they may end inside a secret.

        Storing the first characters of a secret would also make the replayed reply differ from the next recorded
        prompt. A match of the user's regex may begin anywhere, so with one the frames wait for the stream to end.
        """
        if len(self._held) < _MAX_HELD_FRAMES and (
            self._registry.has_patterns
            or self._matcher.pending_length(self._held)
            or any(not is_json(text) for text, _ in self._held_json())
        ):
            self.deadline, self._next_try = None, len(self._held) * 9 // 8
            return []
        return self.flush()

    def flush(self) -> list[Frame]:
        """Redacts and returns all held frames."""
        for text, parts in self._held_json():
            if (redacted := self._bodies.redact_json(text)) != text:
                for index, (body, part) in enumerate(parts):
                    part["text"], body.edited = "" if index else redacted, True
        held, self._held, self.deadline, self._next_try = self._held, [], None, 0
        self._matcher.redact(held)
        return [self._bodies.finish(body) for body in held]

    def _held_json(self) -> Iterator[tuple[str, list[tuple[ParsedBody, Object]]]]:
        """Yields each held text that starts like a JSON object, as a tool's arguments do, with its parts."""
        for stream, parts in by_stream(self._held).items():
            if stream.is_unbroken and _JSON_START.match(text := "".join([part["text"] for _, part in parts])):
                yield text, parts

    def _model_deltas(self, document: Json) -> list[tuple[TextStream, Object, str]]:
        # Asking the call's own provider first saves asking all of them.
        deltas = list(self._provider.deltas(document)) or text_deltas(self._request, document)
        return [(_unbroken_stream(channel), holder, key) for channel, holder, key in deltas]

    def _without_quoted_keys(self, error: str) -> str:
        """Hides what an error quotes of a key, as in `sk-ab***wxyz`, and the request's keys that look like words."""
        for secret in self._unsearched:
            if secret in error:
                error = error.replace(secret, self._registry.hide(secret, search=False, opaque=True))
        if self._registry.is_idle or len(error) > _LONGEST_ERROR:
            return error
        return _QUOTED_KEY.sub(self._hide_if_part_of_key, error)

    def _hide_if_part_of_key(self, word: re.Match[str]) -> str:
        pieces = re.split(_ELISION, word[0])
        if len(pieces) == 1:
            is_telling = len(word[0]) >= _SHORTEST_UNMARKED_PART and looks_random(word[0])
        else:
            is_telling = len("".join(pieces)) >= _SHORTEST_PART
        if not (is_telling and self._registry.has_secret_with(pieces)):
            return word[0]
        # The agent may pass the error on to its model.
        return self._registry.hide(word[0], search=is_distinctive(word[0]) or all(pieces), opaque=True)

    def _without_bare_token(self, body: bytes) -> bytes:
        """A cloud's metadata server answers with the token alone."""
        token = body.decode().strip()
        return self._registry.hide(token).encode() if looks_random(token) else body


@lru_cache(maxsize=256)
def _unbroken_stream(name: str) -> TextStream:
    return TextStream(name, is_unbroken=True)
