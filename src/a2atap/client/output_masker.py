"""Keeps secrets out of what is printed or written to a report."""

import re

from a2atap.client.discovery import AgentAddress
from a2atap.lint.state import FetchedCard
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import Frame, Headers, Request
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules, secrets_in_environment
from a2atap.redaction.secret_registry import SecretSpan, cover
from a2atap.util import jsontext

_ORDINARY = re.compile(r"accept(-.*)?|content-.*|user-agent|(x-)?a2a-.*|trace(parent|state)|host|origin|referer", re.I)


def secret_headers(given: Headers) -> tuple[str, ...]:
    """As --redact rules. A header that has to be given by hand is most likely a credential, whatever its name."""
    return tuple(dict.fromkeys(f"header:{name.lower()}" for name, _ in given if not _ORDINARY.fullmatch(name)))


class OutputMasker:
    def __init__(self, setup: RunConfig) -> None:
        self._redactor = Redactor(RedactionRules.parse(setup.redact), None, secrets_in_environment(setup.secret_env))

    def learn(self, request: Request) -> Request:
        return self._redactor.request(request)

    def learn_address(self, address: AgentAddress) -> None:
        self.learn(Request("GET", address.url, address.headers))

    def learn_card(self, card: FetchedCard, address: AgentAddress | None) -> None:
        self._redactor.learn_card(card.body)
        for interface in card.interfaces:
            self.learn(Request("GET", interface.url, address.headers if address else ()))

    def split(self, text: str, before: str = "") -> tuple[str, str]:
        """What can be shown of a running text, and its end, if that may be the start of a secret.

        `before` is the end of what has been shown already.
        """
        secret_registry = self._redactor.secret_registry
        cut = (
            max([end.start, *(span.end for span in secret_registry.spans(text))])
            if (end := secret_registry.open_end(text))
            else len(text)
        )
        if (start := self._redactor.credentials.scanner.open_start(before + text)) is not None:
            cut = min(cut, max(start - len(before), 0))
        return self.following(before, text[:cut]), text[cut:]

    def following(self, before: str, text: str) -> str:
        """Masks a text whose credential may have its name or the start of its URL in `before`."""
        offset = len(before)
        found = self._redactor.credentials.spans(before + text, stored=offset)
        also = [SecretSpan(max(start - offset, 0), end - offset, mark) for start, end, mark in found]
        return self(cover(text, self._redactor.secret_registry.spans(text, also=also)))

    def document(self, json_text: str) -> str:
        """Masks JSON that holds events, over whose parts a secret may be split."""
        body = Frame(0, json_text.encode("utf-8", "surrogatepass"))
        masked = self._redactor.body(body, lambda document: document).data.decode("utf-8", "surrogatepass")
        return jsontext.map_strings(masked, self)

    def __call__(self, text: str) -> str:
        """An excerpt may have been cut off in the middle of a secret."""
        secret_registry = self._redactor.secret_registry
        pieces = re.split("(…)", self._redactor.text(text))
        return "".join(cover(piece, secret_registry.spans(piece, unfinished_too=True)) for piece in pieces)
