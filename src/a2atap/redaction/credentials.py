"""Redacts the credentials in HTTP headers and URLs, and those that the text of a message quotes."""

import base64
import re
from urllib.parse import unquote, unquote_plus

from a2atap.model.fingerprints import BLANK_MARK, MARK
from a2atap.model.secret_values import looks_like_credential
from a2atap.redaction import url_paths
from a2atap.redaction.rules import Certainty, RedactionRules, is_secret
from a2atap.redaction.scanner import Found, Scanner
from a2atap.redaction.secret_registry import SecretRegistry, SecretSpan, cover

_SCHEME = re.compile(r"(bearer|basic|digest|token|dpop|negotiate|ntlm|api-?key|aws4-[\w-]+) +(?=\S)", re.IGNORECASE)
_COOKIE = re.compile(r"((?:^|;)\s*(?:[^=;]*=)?)([^;]*)")
# After its first pair Set-Cookie has only attributes, unless a gateway has joined several with commas.
_SET_COOKIE = re.compile(r"(^[^=;]*=|^|,\s*[^=;,\s]+=)([^;]*)")
_PARAMETER = re.compile(r"([?&#;])([^=&#?;\s]+)=([^&#>\s]*)")
_USERINFO = re.compile(r"(://)([^/?#\s]*)@")
_MAX_PARAMETERS = 1000


class Credentials:
    def __init__(self, rules: RedactionRules, registry: SecretRegistry) -> None:
        self._rules = rules
        self._registry = registry
        self._parameters: dict[str, str] = {}
        """Maps the value of each parameter hidden in a call's URL to its name, since an error may quote that URL."""
        self.scanner = Scanner(self._certainty, rules.may_have_credential_name)

    def in_header(self, name: str, value: str) -> str:
        lower = name.lower()
        if lower in ("cookie", "set-cookie"):
            return (_COOKIE if lower == "cookie" else _SET_COOKIE).sub(self._cookie, value)
        if self._rules.names_credential(lower) or (lower.endswith("-bin") and self._rules.names_credential(lower[:-4])):
            # A header such as X-Sort-Key is hidden, but its value is not searched for in messages.
            is_id = lower.endswith(("key", "token")) and not self._rules.parameter_certainty(lower)
            return self.in_value(value, search=not is_id)
        if lower == "content-type":
            return value
        if "?" in value or "://" in value:
            value = self.in_url(value)
        return self.in_text(value, is_address=True) if "=" in value or "@" in value else value

    def in_value(self, value: str, *, search: bool = True) -> str:
        """Hides a credential, but keeps a well-known scheme such as Bearer, which helps in debugging."""
        secret = without_scheme(value)
        scheme = value.removesuffix(secret)
        inside = () if scheme.lower() == "bearer " else in_basic(secret)
        return scheme + self._registry.hide(secret, search=search or bool(scheme), inside=inside)

    def in_url(self, url: str) -> str:
        """Redacts a URL that is called. Unlike in a message, a parameter's name is enough to hide its value."""
        url = self._in_userinfo(url)
        return _PARAMETER.sub(self._parameter, url) if "=" in url else url

    def in_webhook(self, url: str) -> str:
        """Redacts a URL that is known to be a webhook's, including whatever in its path looks like a key."""
        url = self.in_url(url)
        if keys := url_paths.keys_of_webhook(url):
            # The key may be a task's id as well, so only the whole address is searched for, as an error may quote it.
            self._registry.hide(url_paths.host_and_path(url), opaque=True)
            hidden = [SecretSpan(start, end, self.in_value(url[start:end], search=False)) for start, end in keys]
            url = cover(url, hidden)
        return self.in_text(url)

    def in_text(self, text: str, *, is_address: bool = False) -> str:
        """Redacts the credentials that a text quotes, such as the password in a connection string.

        `is_address` means that a replay needs the path of this URL, so only a well-known service's key is hidden there.
        """
        spans = self.spans(text, is_address=is_address)
        return cover(text, self._registry.spans(text, also=spans)) if spans else text

    def spans(self, text: str, *, stored: int = 0, is_address: bool = False) -> list[SecretSpan]:
        """Finds and learns the credentials that a text quotes. Its first `stored` characters are already stored."""
        spans = []
        for found in self.scanner.find(text):
            if MARK.fullmatch(text, found.start, found.end) or (is_address and found.may_be_address):
                continue
            # In `user:password@tcp(`, only the suffix reveals the password, which may be stored by then.
            if found.end < stored and found.suffix_end <= stored:
                continue
            if found.start < stored:
                self._registry.note_stored(text[found.start : found.end])
            # No fingerprint while the secret is still arriving: those of its prefixes would reveal it bit by bit.
            is_growing = found.start < stored and found.end == len(text)
            placeholder = BLANK_MARK if is_growing else self._hide_found(text, found)
            if found.end > stored:
                spans.append(SecretSpan(found.start, found.end, placeholder))
        return spans

    def _hide_found(self, text: str, found: Found) -> str:
        written = text[found.start : found.end]
        if found.is_in_url:
            decoded = unquote(written)
            search = not found.is_common_word and decoded not in self._parameters
            return self._hide_encoded(written, decoded, unquote_plus(written), search=search)
        return self.in_value(written, search=not found.is_common_word)

    def _certainty(self, name: str, value: str) -> Certainty:
        return Certainty.SURE if self._parameters.get(value) == name else self._rules.parameter_certainty(name)

    def _cookie(self, pair: re.Match[str]) -> str:
        value = pair[2].strip()
        quote = '"' if len(value) > 1 and value[0] == value[-1] == '"' else ""
        value = value.removeprefix(quote).removesuffix(quote)
        search = any(map(looks_like_credential, unquote(value).split()))
        return f"{pair[1]}{quote}{self._hide_encoded(value, unquote(value), search=search)}{quote}"

    def _in_userinfo(self, url: str) -> str:
        return _USERINFO.sub(self._userinfo, url) if "@" in url else url

    def _userinfo(self, match: re.Match[str]) -> str:
        if match[2].endswith("]"):
            return match[0]
        user, colon, password = match[2].rpartition(":")
        if looks_like_credential(user):  # some services take the key as the user name
            user = self._hide_encoded(user, unquote(user))
        return f"{match[1]}{user}{colon}{self._hide_encoded(password, unquote(password))}@"

    def _parameter(self, match: re.Match[str]) -> str:
        separator, name, value = match.groups()
        decoded, certainty = unquote(value), self._rules.parameter_certainty(unquote_plus(name))
        # "code" is how Azure Functions and OAuth pass a secret.
        if name == "code" or self._rules.names_credential(unquote_plus(name)) or is_secret(certainty, decoded):
            if decoded and not self._registry.is_in_other_traffic:
                self._parameters[decoded] = name
                if len(self._parameters) > _MAX_PARAMETERS:
                    del self._parameters[next(iter(self._parameters))]
            # Search for an A2A call's key even if it is a plain word, but not for a `code` or a key in other traffic.
            is_call_key = bool(certainty) and name != "code" and not self._registry.is_in_other_traffic
            search = is_call_key or is_secret(certainty, decoded)
            value = self._hide_encoded(value, decoded, unquote_plus(value), search=search)
        return f"{separator}{name}={value}"

    def _hide_encoded(self, written: str, decoded: str, *other_decodings: str, search: bool = True) -> str:
        """Hides a percent-encoded value, and learns it both as written and as decoded."""
        return self._registry.hide(
            decoded.strip(), search=search, inside={written, *other_decodings} - {decoded.strip()}
        )


def without_scheme(value: str) -> str:
    """Returns a credential without its scheme, such as `Bearer` or `Basic`."""
    return value[match.end() :] if (match := _SCHEME.match(value)) else value


def without_credentials(text: str) -> str:
    """Hides the credentials that a text quotes, for code that has no `Redactor`."""
    return Credentials(RedactionRules(), SecretRegistry(None)).in_text(text)


def in_basic(credentials: str) -> list[str]:
    """Returns the secrets inside Basic credentials: the decoded pair, and the password."""
    try:
        pair = base64.b64decode(credentials, validate=True).decode()
    except ValueError:
        return []
    user, colon, password = pair.partition(":")
    return [pair, password or user] if colon else []  # some services take the key as the user name
