"""Hides what version 1 of the redaction rules hid in a request and later versions leave, so that its cassettes match.

The result is only compared with a cassette, and never stored. These patterns describe released files: don't tune them.
"""

import re
from urllib.parse import unquote, unquote_plus

from a2atap.model.fingerprints import BLANK_MARK, looks_generated
from a2atap.model.traffic import Request
from a2atap.model.values import Json
from a2atap.wire.redaction.rules import Rules
from a2atap.wire.redaction.vault import Vault

_URL = re.compile(r"\w{1,20}://\S+")
_URL_IN_JSON = re.compile(r"""(["'][\w-]{1,40}["']\s*:\s*["'])(\w{1,20}://[^\s"']+)""")
_PARAMETER = re.compile(r"([?&#;])([^=&#?;\s]+)=([^&#>\s]*)")


class LegacyRedaction:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._vault = Vault(None)

    def learn(self, request: Request) -> None:
        """From a request that is not redacted yet: every cookie, and every parameter with a credential's name."""
        self._in_url(request.url)
        for name, value in request.headers:
            if name.lower() != "cookie":
                self._in_url(value)
                continue
            for cookie in value.split(";"):
                written = cookie.split("=", 1)[-1].strip().strip('"')
                self._vault.hide(unquote(written), inside=[written])

    def hide(self, params: Json) -> Json:
        hidden = self._mask(self._by_place(params))
        self._vault.take_learnt()
        return hidden

    def _by_place(self, value: Json, key: str = "", *, is_beside_url: bool = False) -> Json:
        if isinstance(value, dict):
            return {name: self._by_place(each, name, is_beside_url="url" in value) for name, each in value.items()}
        if isinstance(value, list):
            return [self._by_place(member) for member in value]
        if not isinstance(value, str) or key == "text":
            return value
        if key == "token" and is_beside_url and BLANK_MARK not in value:
            return self._vault.hide(value, hunt=looks_generated(value))
        if value.startswith("{"):
            return _URL_IN_JSON.sub(lambda found: found[1] + self._in_url(found[2]), value)
        return self._in_url(value) if key == "url" or _URL.fullmatch(value) else value

    def _in_url(self, url: str) -> str:
        def hide(parameter: re.Match[str]) -> str:
            separator, name, value = parameter.groups()
            if name == "code" or self._rules.names_credential(unquote_plus(name)):
                value = self._vault.hide(unquote(value).strip(), inside=[value, unquote_plus(value)])
            return f"{separator}{name}={value}"

        return _PARAMETER.sub(hide, url)

    def _mask(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self._vault.mask(name): self._mask(member) for name, member in value.items()}
        if isinstance(value, list):
            return [self._mask(member) for member in value]
        return self._vault.mask(value) if isinstance(value, str) else value
