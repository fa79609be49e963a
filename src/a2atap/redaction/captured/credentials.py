"""Redacts the headers, URLs and forms of captured calls, so that they are the same whichever key signed them."""

import re
from collections.abc import Set
from urllib.parse import parse_qsl, quote, unquote, unquote_plus

from a2atap.model.fingerprints import BLANK_MARK, MARK, MIN_SECRET_LENGTH, is_distinctive
from a2atap.model.secret_values import looks_random
from a2atap.model.traffic import Request
from a2atap.redaction.captured import names
from a2atap.redaction.captured.scanner import CapturedScanner
from a2atap.redaction.credentials import Credentials, in_basic, without_scheme
from a2atap.redaction.rules import Certainty, RedactionRules, is_secret
from a2atap.redaction.secret_registry import SecretRegistry, SecretSpan
from a2atap.redaction.url_paths import KEY_IN_PATH

_PAIR = re.compile(r"(?<![^?&#;])([^=&#?;\s]++)=([^&#>\s]*+)")
_PATH_END = re.compile(r"[?#]|\Z")
_ENCODED_MARK = re.compile(r"%5Bredacted%5D", re.IGNORECASE)
_SIGV4 = re.compile(r"((?:AWS|GOOG)4-[\w-]+ ).*?Credential=([^/\s]*).*Signature=(\w*)")
_JSON_KEY = re.compile(r'(\\*)"\s*:\s*\Z')


class CapturedCredentials(Credentials):
    def __init__(self, rules: RedactionRules, registry: SecretRegistry) -> None:
        super().__init__(rules, registry)
        self.scanner = CapturedScanner(self._certainty, rules.may_have_credential_name)

    def in_header(self, name: str, value: str) -> str:
        lower = name.lower()
        if lower in names.SIGNING_HEADERS:
            return BLANK_MARK
        if lower in names.SECRET_HEADERS:
            return self._registry.hide(value, search=lower == "x-identity-header", opaque=True)
        if signed := _SIGV4.match(value):
            # Each request has a new signature. Searching for them all would push the real keys out of the registry.
            self.in_value(signed[2], search=not names.is_word(signed[2]))
            return signed[1] + BLANK_MARK
        if self._is_word_key(lower, value):
            return self.in_value(value, search=False)
        if value.startswith("{") and not self._rules.names_credential(lower):  # a gateway's settings, with their keys
            value = self.in_text(value)
        return super().in_header(name, value)

    def in_value(self, value: str, *, search: bool = True) -> str:
        secret = without_scheme(value)
        scheme, inside = value.removesuffix(secret), in_basic(secret)
        if any(map(names.is_dummy_key, (secret, *inside))) or (not search and not inside and names.is_word(secret)):
            return scheme + self._registry.hide(secret, search=False)
        return super().in_value(value, search=search)

    def in_url(self, url: str) -> str:
        url = self._in_userinfo(url)
        end = _PATH_END.search(url)
        assert end
        path, query = _ENCODED_MARK.sub(BLANK_MARK, url[: end.start()]), url[end.start() :]
        path = KEY_IN_PATH.sub(self._hide_in_path, path)
        return self.in_text(path, is_address=True) + self._in_pairs(query, url=path)

    def in_form(self, form: str) -> str:
        return self._in_pairs(form, url=None)

    def in_parameter(self, name: str, value: str, others: Set[str]) -> str:
        """Redacts one decoded field of a form. `others` has the plain names of all of its fields."""
        return self._hide_parameter(name, value, others, url=None)

    def spans(self, text: str, *, stored: int = 0, is_address: bool = False) -> list[SecretSpan]:
        spans = super().spans(text, stored=stored, is_address=is_address)
        return [_keeping_json_valid(text, span) for span in spans]

    def unsearched_in(self, request: Request) -> set[str]:
        """Returns a request's credentials that are not searched for everywhere, but that its error may quote."""
        found = {value for name, value in parse_qsl(request.url.partition("?")[2]) if self._names_key(name)}
        for name, value in request.headers:
            if signed := _SIGV4.match(value):
                found.add(signed[3])
            elif self._is_word_key(name.lower(), value):
                found.add(without_scheme(value))
        return {value for value in found if len(value) >= MIN_SECRET_LENGTH and not MARK.search(value)}

    def _hide_in_path(self, key: re.Match[str]) -> str:
        # A bot's token starts with its id, which is no secret elsewhere.
        secret = unquote(key[2]).rpartition(":")[2]
        return key[1] + self._registry.hide(key[2], search=looks_random(secret), opaque=True, inside=[secret])

    def _is_word_key(self, header: str, value: str) -> bool:
        secret = without_scheme(value)
        is_key = "cookie" not in header and self._rules.names_credential(header)
        return is_key and names.is_word(secret) and not in_basic(secret)

    def _certainty(self, name: str, value: str) -> Certainty:
        if names.is_cursor(name) and name.lower() not in self._rules.names:
            return Certainty.NONE
        return max(self._rules.parameter_certainty(name), names.certainty_of(name))

    def _hide_encoded(self, written: str, decoded: str, *other_decodings: str, search: bool = True) -> str:
        search = search and not names.is_dummy_key(decoded)
        return super()._hide_encoded(written, decoded, *other_decodings, search=search)

    def _in_pairs(self, pairs: str, url: str | None) -> str:
        """Redacts a query, or with no `url` a form. A value with a placeholder is always encoded in the same way."""
        others = {names.plain_name(unquote_plus(name)) for name, _ in _PAIR.findall(pairs)}

        def hide(pair: re.Match[str]) -> str:
            value = unquote_plus(pair[2], errors="surrogateescape")
            hidden = self._hide_parameter(unquote_plus(pair[1]), value, others, url, written=pair[2])
            if not MARK.search(hidden):
                return pair[0]
            return f"{pair[1]}={quote(hidden, safe='[]:', errors='surrogateescape')}"

        return _PAIR.sub(hide, pairs)

    def _hide_parameter(self, name: str, value: str, others: Set[str], url: str | None, written: str = "") -> str:
        plain, is_grant = names.plain_name(name), "granttype" in others
        if plain in names.signing_parameters(others) or (is_grant and plain in names.CLIENT_OF_A_GRANT):
            return BLANK_MARK
        is_hidden = is_secret(self._certainty(name, value), value) or (is_grant and plain in names.SECRETS_OF_A_GRANT)
        if is_hidden or (url is not None and (self._names_key(name) or _is_code(plain, value, others, url))):
            search = not names.is_word(value) or (is_grant and is_hidden) or plain.endswith("password")
            # A client may leave the + of a base64 key unencoded.
            return self._hide_encoded(written or value, unquote(written) or value, value, search=search)
        return self._registry.mask(self.in_text(value))

    def _names_key(self, parameter: str) -> bool:
        """Whether a query parameter is hidden whatever its value, since a replay may have a dummy there."""
        is_named = self._rules.names_credential(parameter) or parameter.lower() in ("appid", "user_code")
        return is_named and (parameter.lower() in self._rules.names or not names.is_cursor(parameter))


def _is_code(name: str, value: str, others: Set[str], url: str) -> bool:
    """Whether a parameter is an OAuth authorization code or an Azure Functions key, as against an airport's code."""
    return name == "code" and (("state" in others and is_distinctive(value)) or ".azurewebsites.net" in url)


def _keeping_json_valid(text: str, span: SecretSpan) -> SecretSpan:
    """Quotes the placeholder for a JSON number, since a client parses the tool arguments that it may be in."""
    key = _JSON_KEY.search(text, max(span.start - 32, 0), span.start)
    if key and text[span.start : span.end].isdigit():
        return span._replace(placeholder=f'{key[1]}"{span.placeholder}{key[1]}"')
    return span
