"""Keeps secrets out of what is printed or written to a report."""

import re
from collections.abc import Iterable, Iterator

from a2atap.client.discovery import AgentAddress
from a2atap.lint.fetched_card import FetchedCard
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import CallKind, Frame, Headers, Request, header
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules, secrets_in_environment
from a2atap.redaction.secret_registry import SecretSpan, cover
from a2atap.redaction.typed_secrets import can_be_searched_for, short_secrets
from a2atap.util import jsontext

_ORDINARY_HEADER = re.compile(
    r"accept(-.*)?|content-.*|user-agent|(x-)?a2a-.*|trace(parent|state)|host|origin|referer", re.I
)


def _unusual_headers(given: Headers) -> Headers:
    """Return the headers that are not part of HTTP or A2A. One that a user gives is most likely a credential."""
    return tuple(pair for pair in given if not _ORDINARY_HEADER.fullmatch(pair[0]))


def secret_headers(given: Headers) -> tuple[str, ...]:
    """Return a --redact rule for each unusual header."""
    return tuple(dict.fromkeys(f"header:{name.lower()}" for name, _ in _unusual_headers(given)))


def typed_secrets(given: Headers, others: Iterable[str] = ()) -> tuple[list[str], list[str]]:
    """Return the arguments of `add_secrets` for the headers, and any other credentials, that a user has typed."""
    unusual = _unusual_headers(given)
    cookies = (pair.partition("=")[2].strip(' "') for pair in header(unusual, "cookie").split(";"))
    return [name for name, _ in unusual], list(filter(None, (*others, *cookies, *(value for _, value in unusual))))


def short_value_warnings(given: Headers) -> Iterator[str]:
    """Yield a warning for each header whose value can't be hidden outside that header."""
    for name, value in _unusual_headers(given):
        secrets = [secret for each in typed_secrets(((name, value),))[1] for secret in short_secrets(each)]
        if not all(map(can_be_searched_for, secrets)):
            yield (
                f"The value of {name} is too short to tell from other text. "
                "If the peer repeats it, it is shown and stored there as it is."
            )


class OutputMasker:
    def __init__(self, setup: RunConfig) -> None:
        self._redactor = Redactor(RedactionRules.parse(setup.redact), None, secrets_in_environment(setup.secret_env))

    def learn(self, request: Request, kind: CallKind = CallKind.A2A) -> Request:
        return self._redactor.request(request, kind)

    def add_secrets(self, header_names: list[str], values: list[str]) -> None:
        self._redactor.add_secrets(header_names, values)

    def learn_address(self, address: AgentAddress) -> None:
        self.add_secrets(*typed_secrets(address.headers))
        self.learn(Request("GET", address.url, address.headers))

    def learn_card(self, card: FetchedCard, address: AgentAddress | None) -> None:
        self._redactor.learn_card(card.body)
        for interface in card.interfaces:
            self.learn(Request("GET", interface.url, address.headers if address else ()))

    def split(self, text: str, before: str = "") -> tuple[str, str]:
        """Split streamed text into a masked part to show, and a tail to hold back because it may start a secret.

        `before` is the end of the text that has been shown already.
        """
        secrets = self._redactor.secret_registry
        cut = len(text)
        if end := secrets.open_end(text):
            cut = max([end.start, *(span.end for span in secrets.spans(text))])
        if (start := self._redactor.credentials.scanner.open_start(before + text)) is not None:
            cut = min(cut, max(start - len(before), 0))
        return self.following(before, text[:cut]), text[cut:]

    def following(self, before: str, text: str) -> str:
        """Mask `text`, which continues `before`. A credential's name, or the start of its URL, may be in `before`."""
        offset = len(before)
        found = self._redactor.credentials.spans(before + text, stored=offset)
        also = [SecretSpan(max(start - offset, 0), end - offset, placeholder) for start, end, placeholder in found]
        return self(cover(text, self._redactor.secret_registry.spans(text, also=also)))

    def document(self, json_text: str) -> str:
        """Mask a JSON document of events, including secrets that are split across their parts."""
        body = Frame(0, json_text.encode("utf-8", "surrogatepass"))
        masked = self._redactor.body(body, lambda document: document).data.decode("utf-8", "surrogatepass")
        return jsontext.map_strings(masked, self)

    def __call__(self, text: str) -> str:
        """Mask `text`, including the start of a secret that an ellipsis cuts off."""
        secrets = self._redactor.secret_registry
        pieces = re.split("(…)", self._redactor.text(text))
        return "".join(cover(piece, secrets.spans(piece, unfinished_too=True)) for piece in pieces)
