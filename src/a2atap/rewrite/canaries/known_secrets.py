"""Finds in a message whatever a recording would redact."""

import secrets
from collections.abc import Iterable

from a2atap.model.fingerprints import MARK
from a2atap.model.traffic import Request
from a2atap.protocol.decode.requests import decode_request
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules, secrets_in_environment
from a2atap.util import jsontext
from a2atap.util.base64 import from_base64
from a2atap.util.values import get_in, list_at, string_at


class KnownSecrets:
    def __init__(self, redact: Iterable[str], secret_env: Iterable[str]) -> None:
        # The recorder's own redactor belongs to another thread, and may lag behind.
        self._redactor = Redactor(
            RedactionRules.parse(redact), secrets.token_bytes(16), secrets_in_environment(secret_env)
        )

    def learn_secrets(self, request: Request) -> None:
        self._redactor.headers(request.headers)
        self._redactor.url(request.url)
        self._forget_news()

    def in_message(self, request: Request) -> set[str]:
        """Their fingerprints. Headers don't count: that is where a credential belongs."""
        redacted = self._redactor.request(request)
        self._forget_news()
        return _fingerprints(redacted) - _fingerprints(request)

    def _forget_news(self) -> None:
        self._redactor.secret_registry.take_learnt()
        self._redactor.secret_registry.take_traces()


def _fingerprints(request: Request) -> set[str]:
    message = get_in(decode_request(request).params, "message")
    parts = list_at(message, "parts")
    files = (from_base64(string_at(part, "raw") or "") or b"" for part in parts)
    said = [jsontext.dump([parts, get_in(message, "metadata")]), *(file.decode("latin-1") for file in files)]
    return set(MARK.findall(" ".join(said)))
