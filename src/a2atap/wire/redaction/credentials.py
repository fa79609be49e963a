"""Credentials in the places that HTTP has for them: headers and URLs."""

import base64
import re
from urllib.parse import unquote, unquote_plus

from a2atap.wire.redaction.rules import Rules
from a2atap.wire.redaction.vault import Vault

_SCHEME = re.compile(r"(bearer|basic|digest|token|dpop|negotiate|ntlm|api-?key|aws4-[\w-]+) +(?=\S)", re.IGNORECASE)
_COOKIE = re.compile(r'((?:^|;)\s*(?:[^=;]*=)?"?)([^;"]*)')
_PARAMETER = re.compile(r"([?&#;])([^=&#?;]+)=([^&#]*)")
_USERINFO = re.compile(r"^(\w+://)([^/?#]*)@")
_URL_HEADERS = ("location", "content-location", "referer")


class Credentials:
    def __init__(self, rules: Rules, vault: Vault) -> None:
        self._rules = rules
        self._vault = vault

    def in_header(self, name: str, value: str) -> str:
        lower = name.lower()
        if lower in ("cookie", "set-cookie"):
            # After its first pair, Set-Cookie has only attributes.
            pairs = 1 if lower == "set-cookie" else 0
            return _COOKIE.sub(lambda pair: pair[1] + self._encoded(pair[2].strip(), unquote(pair[2])), value, pairs)
        if self._rules.names_credential(lower):
            return self.in_value(value)
        return self.in_url(value) if lower in _URL_HEADERS else value

    def in_value(self, value: str, *, hunt: bool = True) -> str:
        """Keeps a well-known scheme such as Bearer, which is no secret and helps in debugging."""
        scheme = _SCHEME.match(value)
        if not scheme:
            return self._vault.hide(value, hunt=hunt)
        secret = value[scheme.end() :]
        return scheme[0] + self._vault.hide(secret, inside=_in_basic(secret) if scheme[1].lower() == "basic" else ())

    def in_url(self, url: str) -> str:
        if "@" in url:
            url = _USERINFO.sub(self._userinfo, url)
        return _PARAMETER.sub(self._parameter, url) if "=" in url else url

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
    user, _, password = pair.partition(":")
    return [pair, password or user]  # some services take the key as the user name
