"""Credentials in the places that HTTP has for them, headers and URLs, and where a message quotes those."""

import base64
import re
from urllib.parse import unquote, unquote_plus

from a2atap.model.fingerprints import BLANK_MARK, MARK
from a2atap.model.secret_values import looks_like_credential
from a2atap.redaction.rules import Certainty, RedactionRules, is_secret
from a2atap.redaction.scanner import Found, Scanner
from a2atap.redaction.secret_registry import SecretRegistry, SecretSpan, cover

_SCHEME = re.compile(r"(bearer|basic|digest|token|dpop|negotiate|ntlm|api-?key|aws4-[\w-]+) +(?=\S)", re.IGNORECASE)
_COOKIE = re.compile(r"((?:^|;)\s*(?:[^=;]*=)?)([^;]*)")
# After its first pair Set-Cookie has only attributes, unless a gateway has joined several with commas.
_SET_COOKIE = re.compile(r"(^[^=;]*=|^|,\s*[^=;,\s]+=)([^;]*)")
_PARAMETER = re.compile(r"([?&#;])([^=&#?;\s]+)=([^&#>\s]*)")
_USERINFO = re.compile(r"(://)([^/?#\s]*)@")
_MOST_PARAMETERS = 1000


class Credentials:
    def __init__(self, rules: RedactionRules, secret_registry: SecretRegistry) -> None:
        self._rules = rules
        self._secret_registry = secret_registry
        self._parameters: dict[str, str] = {}
        """By value, the names of those that were hidden in the URL of a call. An error may quote that URL."""
        self.scanner = Scanner(self._certainty, rules.may_have_credential_name)

    def in_header(self, name: str, value: str) -> str:
        lower = name.lower()
        if lower in ("cookie", "set-cookie"):
            return (_COOKIE if lower == "cookie" else _SET_COOKIE).sub(self._cookie, value)
        if self._rules.names_credential(lower) or (lower.endswith("-bin") and self._rules.names_credential(lower[:-4])):
            # As X-Sort-Key: hidden here, but no reason to hide the same word in messages.
            is_id = lower.endswith(("key", "token")) and not self._rules.parameter_certainty(lower)
            return self.in_value(value, hunt=not is_id)
        if lower == "content-type":
            return value
        if "?" in value or "://" in value:
            value = self.in_url(value)
        return self.in_text(value) if "=" in value or "@" in value else value

    def in_value(self, value: str, *, hunt: bool = True) -> str:
        """Keeps a well-known scheme such as Bearer, which is no secret and helps in debugging."""
        secret = without_scheme(value)
        scheme = value.removesuffix(secret)
        inside = () if scheme.lower() == "bearer " else _in_basic(secret)
        return scheme + self._secret_registry.hide(secret, hunt=hunt or bool(scheme), inside=inside)

    def in_url(self, url: str) -> str:
        """For a URL that is called. Unlike in a message, a parameter's name is enough to hide its value."""
        if "@" in url:
            url = _USERINFO.sub(self._userinfo, url)
        return _PARAMETER.sub(self._parameter, url) if "=" in url else url

    def in_text(self, text: str) -> str:
        """For any string in a message."""
        spans = self.spans(text)
        return cover(text, self._secret_registry.spans(text, also=spans)) if spans else text

    def spans(self, text: str, *, stored: int = 0) -> list[SecretSpan]:
        """The credentials that a text quotes. Its first `stored` characters have gone to storage already."""
        spans = []
        for found in self.scanner.find(text):
            if MARK.fullmatch(text, found.start, found.end):
                continue
            # What follows a password can be the first sign of it, as in `user:password@tcp(`.
            if found.end < stored and not (found.is_known_by_suffix and text.find("(", found.end) >= stored):
                continue
            if found.start < stored:
                self._secret_registry.note_stored(text[found.start : found.end])
            # The fingerprints of a secret's beginnings, one longer than the other, would spell it out.
            is_growing = found.start < stored and found.end == len(text)
            mark = BLANK_MARK if is_growing else self._hide_found(text, found)
            if found.end > stored:
                spans.append(SecretSpan(found.start, found.end, mark))
        return spans

    def _hide_found(self, text: str, found: Found) -> str:
        written = text[found.start : found.end]
        if found.is_in_url:
            meant = unquote(written)
            hunt = not found.is_common_word and meant not in self._parameters
            return self._encoded(written, meant, unquote_plus(written), hunt=hunt)
        return self.in_value(written, hunt=not found.is_common_word)

    def _certainty(self, name: str, value: str) -> Certainty:
        return Certainty.SURE if self._parameters.get(value) == name else self._rules.parameter_certainty(name)

    def _cookie(self, pair: re.Match[str]) -> str:
        value = pair[2].strip()
        quote = '"' if len(value) > 1 and value[0] == value[-1] == '"' else ""
        value = value.removeprefix(quote).removesuffix(quote)
        hunt = any(map(looks_like_credential, unquote(value).split()))
        return f"{pair[1]}{quote}{self._encoded(value, unquote(value), hunt=hunt)}{quote}"

    def _userinfo(self, match: re.Match[str]) -> str:
        if match[2].endswith("]"):
            return match[0]
        user, colon, password = match[2].rpartition(":")
        if looks_like_credential(user):  # some services take the key as the user name
            user = self._encoded(user, unquote(user))
        return f"{match[1]}{user}{colon}{self._encoded(password, unquote(password))}@"

    def _parameter(self, match: re.Match[str]) -> str:
        separator, name, value = match.groups()
        meant, certainty = unquote(value), self._rules.parameter_certainty(unquote_plus(name))
        # "code" is how Azure Functions and OAuth pass a secret.
        if name == "code" or self._rules.names_credential(unquote_plus(name)) or is_secret(certainty, meant):
            if meant and not self._secret_registry.is_in_other_traffic:
                self._parameters[meant] = name
                if len(self._parameters) > _MOST_PARAMETERS:
                    del self._parameters[next(iter(self._parameters))]
            # The key of a call may be any word. That can't be said of a code, nor of a key in other traffic.
            is_of_a_call = bool(certainty) and name != "code" and not self._secret_registry.is_in_other_traffic
            hunt = is_of_a_call or is_secret(certainty, meant)
            value = self._encoded(value, meant, unquote_plus(value), hunt=hunt)
        return f"{separator}{name}={value}"

    def _encoded(self, written: str, meant: str, *or_meant: str, hunt: bool = True) -> str:
        return self._secret_registry.hide(meant.strip(), hunt=hunt, inside={written, *or_meant} - {meant.strip()})


def without_scheme(value: str) -> str:
    """A credential without the `Bearer` or `Basic` in front of it."""
    return value[match.end() :] if (match := _SCHEME.match(value)) else value


def without_credentials(text: str) -> str:
    """A text with the credentials that it quotes hidden, for code that has no redactor."""
    return Credentials(RedactionRules(), SecretRegistry(None)).in_text(text)


def _in_basic(credentials: str) -> list[str]:
    try:
        pair = base64.b64decode(credentials, validate=True).decode()
    except ValueError:
        return []
    user, colon, password = pair.partition(":")
    return [pair, password or user] if colon else []  # some services take the key as the user name
