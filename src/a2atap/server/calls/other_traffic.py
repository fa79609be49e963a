"""Learns credentials from traffic that is not A2A, so that they can be redacted. That traffic passes unchanged."""

from collections.abc import Callable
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

    def stream(self, headers: Headers) -> Callable[[bytes], bytes] | bool:
        """Returns a value for mitmproxy's `stream` that does the job of `body`. An empty chunk marks the end."""
        if not token_exchange.may_be_token_exchange(headers):
            return True
        copy = bytearray()

        def pass_on(chunk: bytes) -> bytes:
            copy.extend(chunk[: token_exchange.MOST_BYTES + 1 - len(copy)])
            if not chunk:
                self.body(headers, bytes(copy))
            return chunk

        return pass_on
