"""Learns credentials from traffic that is not A2A, so that they can be redacted. That traffic passes unchanged."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from a2atap.model.traffic import Headers
from a2atap.redaction import token_exchange


class SecretLearner(Protocol):
    def learn_secrets(self, headers: Headers, url: str) -> None: ...

    def learn_secrets_in_body(self, headers: Headers, body: bytes) -> None: ...


class OtherTraffic:
    """Feeds non-A2A traffic to the learners: a model's API key or an OAuth token may turn up in an A2A message."""

    def __init__(self, *learners: SecretLearner) -> None:
        self._learners = learners

    def request_head(self, headers: Headers, url: str) -> None:
        for learner in self._learners:
            learner.learn_secrets(headers, url)

    def body(self, headers: Headers, body: bytes) -> None:
        """Learns the secrets in a raw request or reply body, if it may be an OAuth token exchange."""
        if 0 < len(body) <= token_exchange.MOST_BYTES and token_exchange.may_be_token_exchange(headers):
            for learner in self._learners:
                learner.learn_secrets_in_body(headers, body)

    def watch(self, headers: Headers) -> "BodyWatcher | None":
        """Returns what does the job of `body` for a streamed body, or None if that body is of no interest."""
        return BodyWatcher(partial(self.body, headers)) if token_exchange.may_be_token_exchange(headers) else None


class BodyWatcher:
    """Keeps a copy of a small body as it passes, and hands it over at its end."""

    def __init__(self, on_end: Callable[[bytes], None]) -> None:
        self._on_end, self._copy = on_end, bytearray()

    def feed(self, chunk: bytes) -> None:
        self._copy += chunk[: token_exchange.MOST_BYTES + 1 - len(self._copy)]

    def close(self) -> None:
        self._on_end(bytes(self._copy))
