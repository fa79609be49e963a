"""Reads the base64 of an A2A file part as a text part, to be searched like one, and writes it back."""

import base64

from a2atap.redaction.credentials import Credentials
from a2atap.redaction.secret_registry import SecretRegistry
from a2atap.util.base64 import from_base64
from a2atap.util.values import Object

# Reading a binary file as UTF-8 is slow, and takes four times its size. ASCII is found just as well in this encoding.
_BYTEWISE = "latin-1"
_KEEP_BYTES = "surrogateescape"


class FileRedactor:
    def __init__(self, registry: SecretRegistry, credentials: Credentials) -> None:
        self._registry = registry
        self._credentials = credentials

    def read(self, encoded: str) -> Object | None:
        """Returns a part with the file's `text` and the `encoding` of that, or None if there is no content."""
        if not (content := from_base64(encoded)):
            return None
        encoding = _BYTEWISE if b"\0" in content and self._registry.seeks_only_ascii else "utf-8"
        return {"text": content.decode(encoding, _KEEP_BYTES), "encoding": encoding}

    def finish(self, sent: str, part: Object) -> str | None:
        """Returns the base64 of a part that has been searched, or None if its text is still the one that was sent."""
        text, encoding = part["text"], part["encoding"]
        if encoding == _BYTEWISE and not self._registry.seeks_only_ascii:  # another secret was learnt since
            sent, text = (each.encode(_BYTEWISE).decode("utf-8", _KEEP_BYTES) for each in (sent, text))
            text, encoding = self._registry.mask(text), "utf-8"
        text = self._mask_base64(text)
        return None if text == sent else _to_base64(text, encoding)

    def _mask_base64(self, text: str) -> str:
        """Redacts a file whose content is itself base64, as the Python SDKs encode a file twice on 0.3 REST."""
        content = (from_base64(text) or b"").decode("utf-8", _KEEP_BYTES)
        masked = self._registry.mask(content if "\0" in content else self._credentials.in_text(content))
        return text if masked == content else _to_base64(masked, "utf-8")


def _to_base64(text: str, encoding: str) -> str:
    return base64.b64encode(text.encode(encoding, _KEEP_BYTES)).decode()
