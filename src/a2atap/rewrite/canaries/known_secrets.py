"""Finds the secrets in a message, by the same rules that redact a recording."""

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
        self._discard_pending()

    def in_message(self, request: Request) -> set[str]:
        """Returns the fingerprints of the secrets in the request's message. Credentials in headers don't count."""
        redacted = self._redactor.request(request)
        self._discard_pending()
        return _fingerprints(redacted) - _fingerprints(request)

    def _discard_pending(self) -> None:
        """Empties the registry's queues for the store, which nothing reads here and which would grow for ever."""
        self._redactor.secret_registry.take_learnt()
        self._redactor.secret_registry.take_traces()


def _fingerprints(request: Request) -> set[str]:
    message = get_in(decode_request(request).params, "message")
    parts = list_at(message, "parts")
    files = (from_base64(string_at(part, "raw") or "") or b"" for part in parts)
    texts = [jsontext.dump([parts, get_in(message, "metadata")]), *(file.decode("latin-1") for file in files)]
    return set(MARK.findall(" ".join(texts)))
