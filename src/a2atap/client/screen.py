"""Keeps secrets out of what is printed or written to a report."""

import re

from a2atap.client.discovery import Address
from a2atap.lint.notes import Published
from a2atap.model.runs import Setup
from a2atap.model.traffic import Headers, Request
from a2atap.wire.redaction.redactor import Redactor
from a2atap.wire.redaction.rules import Rules, secrets_in_environment
from a2atap.wire.redaction.vault import cover

_ORDINARY = re.compile(r"accept(-.*)?|content-.*|user-agent|(x-)?a2a-.*|trace(parent|state)|host|origin|referer", re.I)


def secret_headers(given: Headers) -> tuple[str, ...]:
    """As --redact rules. A header that has to be given by hand is most likely a credential, whatever its name."""
    return tuple(dict.fromkeys(f"header:{name.lower()}" for name, _ in given if not _ORDINARY.fullmatch(name)))


class Screen:
    def __init__(self, setup: Setup) -> None:
        self._redactor = Redactor(Rules.parse(setup.redact), None, secrets_in_environment(setup.secret_env))

    def learn(self, request: Request) -> Request:
        return self._redactor.request(request)

    def learn_address(self, address: Address) -> None:
        self.learn(Request("GET", address.url, address.headers))

    def learn_card(self, card: Published, address: Address | None) -> None:
        self._redactor.learn_card(card.body)
        for interface in card.interfaces:
            self.learn(Request("GET", interface.url, address.headers if address else ()))

    def split(self, text: str) -> tuple[str, str]:
        """What can be shown of a running text, and its end, if that may be the start of a secret."""
        vault = self._redactor.vault
        cut = (
            max([end.start, *(span.end for span in vault.spans(text))]) if (end := vault.open_end(text)) else len(text)
        )
        return self(text[:cut]), text[cut:]

    def __call__(self, text: str) -> str:
        """An excerpt may have been cut off in the middle of a secret."""
        vault = self._redactor.vault
        pieces = re.split("(…)", self._redactor.text(text))
        return "".join(cover(piece, vault.spans(piece, unfinished_too=True)) for piece in pieces)
