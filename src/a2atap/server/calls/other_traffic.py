"""Shows traffic that is not A2A to those who must know its credentials. The traffic itself passes unchanged."""

from collections.abc import Callable
from typing import Protocol

from a2atap.model.traffic import Headers
from a2atap.redaction import token_exchange


class SecretLearner(Protocol):
    def learn_secrets(self, headers: Headers, url: str) -> None: ...

    def learn_secrets_in_body(self, headers: Headers, body: bytes) -> None: ...


class OtherTraffic:
    """A model's API key or an OAuth token may later turn up in an A2A message, where it has to be redacted."""

    def __init__(self, *learners: SecretLearner) -> None:
        self._learners = learners

    def request_head(self, headers: Headers, url: str) -> None:
        for learner in self._learners:
            learner.learn_secrets(headers, url)

    def body(self, headers: Headers, body: bytes) -> None:
        """Takes the raw body of a request or a reply, in case it is an OAuth token exchange."""
        if 0 < len(body) <= token_exchange.MOST_BYTES and token_exchange.may_be_token_exchange(headers):
            for learner in self._learners:
                learner.learn_secrets_in_body(headers, body)

    def stream(self, headers: Headers) -> Callable[[bytes], bytes] | bool:
        """Like `body`, as a value for mitmproxy's `stream`. Its last chunk is empty."""
        if not token_exchange.may_be_token_exchange(headers):
            return True
        copy = bytearray()

        def pass_on(chunk: bytes) -> bytes:
            copy.extend(chunk[: token_exchange.MOST_BYTES + 1 - len(copy)])
            if not chunk:
                self.body(headers, bytes(copy))
            return chunk

        return pass_on
