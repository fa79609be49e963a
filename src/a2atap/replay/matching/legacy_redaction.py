"""Redacts a live request by version 1 of the rules, so that it matches a cassette that was written under them.

The result is only compared, and never stored. The patterns describe files that exist, so they must not be improved.
"""

import re
from dataclasses import replace
from urllib.parse import unquote, unquote_plus

from a2atap.model.fingerprints import BLANK_MARK, MIN_SECRET_LENGTH, looks_generated
from a2atap.model.traffic import Request
from a2atap.redaction.redactor import Redactor
from a2atap.util import jsontext
from a2atap.util.base64 import from_base64
from a2atap.util.values import Json

_FIELD = re.compile(
    r".*(apikey|(access|refresh|auth|bearer|session|api)token|(client|api)secret|(secret|private|secretaccess)key"
    r"|password|passwd)|(proxy)?authorization|(set)?cookie|idtoken|credentials"
)
_SCHEME = re.compile(r"(bearer|basic|digest|token|dpop|negotiate|ntlm|api-?key|aws4-[\w-]+) +(?=\S)", re.IGNORECASE)
_PIECE = re.compile(r"""[^\s,;:=&"']{8,}""")
_URL = re.compile(r"\w{1,20}://\S+")
_USERINFO = re.compile(r"(://)([^/?#\s]*)@")
_PARAMETER = re.compile(r"([?&#;])([^=&#?;\s]+)=([^&#>\s]*)")
_FIELD_IN_A_STRING = re.compile(r"""(["']([\w-]{1,40})["']\s*:\s*["'])((?:[^"'\\]++|\\.)*+)""")


class LegacyRedaction:
    def __init__(self, redactor: Redactor, *, has_redactions: bool) -> None:
        """`redactor` must have seen the cassette's requests, and must get live requests only through this class."""
        self._redactor, self._has_redactions = redactor, has_redactions

    def request(self, sent: Request, redacted: Request) -> Request:
        """Redacts the body by the old rules and then the current ones, as happened to the cassette's requests.

        The URL and the headers are taken from `redacted`.
        """
        if not self._has_redactions:  # the cassette may show a secret that current rules learn from a live header
            return redacted if redacted.body == sent.body else self._by_current_rules(redacted, sent.body)
        self._in_url(sent.url)
        for name, value in sent.headers:
            self._learn_header(name.lower(), value)
        try:
            body = jsontext.dump(self._in_value(jsontext.parse(sent.body), is_free_form=False)).encode()
        except ValueError:
            return redacted
        return self._by_current_rules(redacted, body)

    def _by_current_rules(self, redacted: Request, body: bytes) -> Request:
        hidden = self._redactor.request(replace(redacted, body=body))
        self._redactor.secret_registry.take_learnt()
        return hidden

    def _learn_header(self, name: str, value: str) -> None:
        if name == "cookie":
            for cookie in value.split(";"):
                written = cookie.split("=", 1)[-1].strip().strip('"')
                self._hide(unquote(written), written)
        elif self._redactor.rules.names_credential(name.removesuffix("-bin")):
            self._in_credential(value, always_search=True)
        else:
            self._in_url(value)

    def _in_value(self, value: Json, *, is_free_form: bool) -> Json:
        if isinstance(value, list):
            return [self._in_value(member, is_free_form=is_free_form) for member in value]
        if not isinstance(value, dict):
            return value
        hidden = {}
        for key, member in value.items():
            is_push = key in ("token", "credentials") and (not is_free_form or "url" in value)
            if is_push or (_is_credential_field(key) and not isinstance(member, dict)):
                hidden[key] = self._in_credential(member, always_search=is_push and not is_free_form)
            elif isinstance(member, str):
                hidden[key] = self._in_string(key, member)
            else:
                hidden[key] = self._in_value(member, is_free_form=is_free_form or key in ("data", "metadata"))
        return hidden

    def _in_string(self, key: str, value: str) -> str:
        def hide(field: re.Match[str]) -> str:
            if _is_credential_field(field[2]):
                return f"{field[1]}{self._in_credential(field[3], always_search=False)}"
            return field[1] + self._in_url(field[3]) if _URL.fullmatch(field[3]) else field[0]

        if key == "text":
            return value
        if value.startswith("{"):
            return _FIELD_IN_A_STRING.sub(hide, value)
        return self._in_url(value) if key == "url" or _URL.fullmatch(value) else value

    def _in_credential(self, value: Json, *, always_search: bool) -> Json:
        """Redacts a credential. It is also searched for elsewhere if it looks generated, or with `always_search`."""
        if isinstance(value, dict):
            return {key: self._in_credential(member, always_search=always_search) for key, member in value.items()}
        if isinstance(value, list):
            return [self._in_credential(member, always_search=always_search) for member in value]
        if not (value and isinstance(value, str)):
            return value
        scheme = found[0] if (found := _SCHEME.match(value)) else ""
        secret = value.removeprefix(scheme)
        if always_search or scheme or looks_generated(value):
            login = (from_base64(secret) or b"").decode("utf-8", "replace")
            user, colon, password = login.partition(":")
            self._hide(secret, *([login, password or user] if colon else []))
        return scheme + BLANK_MARK

    def _in_url(self, url: str) -> str:
        def hide_password(userinfo: re.Match[str]) -> str:
            user, colon, password = userinfo[2].rpartition(":")
            return f"{userinfo[1]}{user}{colon}{self._hide(unquote(password), password)}@"

        def hide_parameter(parameter: re.Match[str]) -> str:
            separator, name, value = parameter.groups()
            if name == "code" or self._redactor.rules.names_credential(unquote_plus(name)):
                value = self._hide(unquote(value).strip(), value, unquote_plus(value))
            return f"{separator}{name}={value}"

        return _PARAMETER.sub(hide_parameter, _USERINFO.sub(hide_password, url))

    def _hide(self, secret: str, *inside: str) -> str:
        """Registers a secret with the pieces that version 1 found in it. `opaque` stops the registry finding more."""
        pieces = filter(looks_generated, _PIECE.findall(secret))
        return self._redactor.secret_registry.hide(secret, opaque=True, inside=[*pieces, *inside])


def could_have_hidden(before: str, value: str) -> bool:
    """Whether the old rules may have hidden `value` after the text `before`, as a URL parameter or a known secret."""
    is_parameter = before.endswith("=")
    is_one_value = re.fullmatch(r"[^\s&#]+" if is_parameter else r"\S+", value) is not None
    return is_one_value and (is_parameter or len(value) >= MIN_SECRET_LENGTH)


def _is_credential_field(key: str) -> bool:
    return len(key) < 40 and bool(_FIELD.fullmatch(key.lower().replace("_", "").replace("-", "")))
