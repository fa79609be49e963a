"""Credentials in the places that HTTP has for them: headers and URLs."""

import base64
import re
from urllib.parse import unquote, unquote_plus

from a2atap.wire.redaction.rules import Rules
from a2atap.wire.redaction.vault import Vault

_SCHEME = re.compile(r"(bearer|basic|digest|token|dpop|negotiate|ntlm|api-?key|aws4-[\w-]+) +(?=\S)", re.IGNORECASE)
_COOKIE = re.compile(r"((?:^|;)\s*(?:[^=;]*=)?)([^;]*)")
# After its first pair Set-Cookie has only attributes, unless a gateway has joined several with commas.
_SET_COOKIE = re.compile(r"(^[^=;]*=|^|,\s*[^=;,\s]+=)([^;]*)")
_PARAMETER = re.compile(r"([?&#;])([^=&#?;\s]+)=([^&#>\s]*)")
_USERINFO = re.compile(r"(://)([^/?#\s]*)@")


class Credentials:
    def __init__(self, rules: Rules, vault: Vault) -> None:
        self._rules = rules
        self._vault = vault

    def in_header(self, name: str, value: str) -> str:
        lower = name.lower()
        if lower in ("cookie", "set-cookie"):
            return (_COOKIE if lower == "cookie" else _SET_COOKIE).sub(self._cookie, value)
        if self._rules.names_credential(lower) or (lower.endswith("-bin") and self._rules.names_credential(lower[:-4])):
            return self.in_value(value)
        return self.in_url(value) if "?" in value or "://" in value else value

    def in_value(self, value: str, *, hunt: bool = True) -> str:
        """Keeps a well-known scheme such as Bearer, which is no secret and helps in debugging."""
        scheme = match[0] if (match := _SCHEME.match(value)) else ""
        secret = value.removeprefix(scheme)
        inside = () if scheme.lower() == "bearer " else _in_basic(secret)
        return scheme + self._vault.hide(secret, hunt=hunt or bool(scheme), inside=inside)

    def in_url(self, url: str) -> str:
        if "@" in url:
            url = _USERINFO.sub(self._userinfo, url)
        return _PARAMETER.sub(self._parameter, url) if "=" in url else url

    def _cookie(self, pair: re.Match[str]) -> str:
        value = pair[2].strip()
        quote = '"' if len(value) > 1 and value[0] == value[-1] == '"' else ""
        value = value.removeprefix(quote).removesuffix(quote)
        return f"{pair[1]}{quote}{self._encoded(value, unquote(value))}{quote}"

    def _userinfo(self, match: re.Match[str]) -> str:
        if match[2].endswith("]"):
            return match[0]
        user, colon, password = match[2].rpartition(":")
        return f"{match[1]}{user}{colon}{self._encoded(password, unquote(password))}@"

    def _parameter(self, match: re.Match[str]) -> str:
        separator, name, value = match.groups()
        # "code" is how Azure Functions and OAuth pass a secret.
        if name == "code" or self._rules.names_credential(unquote_plus(name)):
            value = self._encoded(value, unquote(value), unquote_plus(value))
        return f"{separator}{name}={value}"

    def _encoded(self, written: str, meant: str, *or_meant: str) -> str:
        return self._vault.hide(meant.strip(), inside={written, *or_meant} - {meant.strip()})


def _in_basic(credentials: str) -> list[str]:
    try:
        pair = base64.b64decode(credentials, validate=True).decode()
    except ValueError:
        return []
    user, colon, password = pair.partition(":")
    return [pair, password or user] if colon else []  # some services take the key as the user name
