"""Finds credentials inside a longer text: in URLs, DSNs, connection strings and `name=value` pairs.

Every pattern is anchored or bounded, so that a scan takes time in proportion to the text.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from a2atap.model.fingerprints import MARK, is_distinctive, looks_generated
from a2atap.model.secret_values import UUID, looks_like_credential, looks_random
from a2atap.redaction import url_paths
from a2atap.redaction.rules import Certainty, holds_credentials, is_secret, is_secret_field

LONGEST_OPEN = 8192
"""The maximum length of a credential that is followed across the chunks of a stream."""

_LONGEST_WITH_SPACES = 200

_USER = rf"""(?:{MARK.pattern}|[^\s/?#:"<>\[\]\\]){{0,256}}+"""
_NOT_A_PORT = r"(?!\d{1,5}[/?#,)'])"
_PASSWORD = r"""[^\s"<>@:]*+(?::(?!//)[^\s"<>@:]*+){0,16}+(?:@[^\s"<>@/?#,]{0,256}+(?=@)){0,8}+"""
_USER_AND_PASSWORD = re.compile(rf":\\?/\\?/(?P<user>{_USER}):{_NOT_A_PORT}(?P<password>{_PASSWORD})@(?!sha256:)")
# Azure's storage URLs have a container's name in the user's place.
_USER_ALONE = re.compile(r"""://(?P<user>[^\s/?#:@"<>\[\]\\]{8,2048}+)@(?![\w-]{1,24}\.(?:dfs|blob)\.core\.)""")
_BARE_USER = r"""(?<![^\s"'=`(\[])(?P<user>[\w.-]{1,64}+)(?<!\[redacted)"""
_GO_DSN = re.compile(rf"{_BARE_USER}:(?P<password>\S{{1,128}}?)@(?:tcp|unix)\(")
# A login with no scheme, as in `app:pw@db:5432`. An address such as `mailto:ann@host` has the same shape.
_BARE_LOGIN = re.compile(
    rf"""{_BARE_USER}:(?!//)(?P<password>[^\s"<>@]{{1,128}}+)@(?!sha256:)"""
    r"(?:[\w.-]{1,253}+(?P<port>:\d)|[\w-]{1,63}+\.[A-Za-z])"
)
_ADDRESS_LABEL = re.compile(r"mailto|sips?|xmpp|acct|[cm]id|uid|message-id|e?mail|from|to|b?cc|ssh|npm", re.IGNORECASE)
_ORACLE_LOGIN = re.compile(r"jdbc:oracle:\w{1,8}:(?P<user>[\w.$#-]{1,64}+)/(?P<password>[^\s@]{1,128}+)")
_CURL_LOGIN = re.compile(
    r"""curl [^\n]{0,256}?(?<= )(?:-u|--user) ?["']?[\w.@-]{1,64}+:(?P<password>[^\s"']{1,256}+)"""
)
_COOKIE_HEADER = re.compile(r"""[Cc]ookie\\?["']?: ?\\?["']?((?:[\w.-]{1,64}+=[^\s;"'\\]{0,4096}+(?:; ?)?){1,32}+)""")
_COOKIE_VALUE = re.compile(r"=([^\s;]*+)")
_SESSION_IN_A_PATH = re.compile(r";jsessionid=([\w.!-]*+)", re.IGNORECASE)
_OPEN_USERINFO = re.compile(rf"""://{_USER}(?P<password>:{_NOT_A_PORT}[^\s"<>@]{{0,2048}}+)?\Z""")

_NAME = re.compile(
    r"""(?<![\w%.-])(?P<name>[\w%.-]{1,64}+(?:\[[\w-]{1,32}+\](?==))?+)"""
    r"""(?P<sign>=(?!=)|\\?+["']?+[ \t]{0,16}+[:=](?![=/])[ \t]{0,16}+)""",
    re.ASCII,
)
# `_NAME` for a reversed text. It starts at the sign, so a search skips prose quickly and doesn't try every word.
_NAME_BACKWARDS = re.compile(r"""[:=][ \t]{0,16}+["']?+\\?+(?:\][\w-]{1,32}+\[)?+[\w%.-]{1,64}+""", re.ASCII)
# A bracket, or a quoted key or value, in JSON or in Python's notation. The text may break off inside a value.
_NESTED_TOKEN = re.compile(r"""[{}\[\]]|(?:"((?:[^"\\]|\\.)*+)"?|'([^']*+)'?)(?P<colon>\s*:)?""")
_QUOTED = re.compile(r"""\\?"((?:[^"\\\n]|\\[^"]){0,8192}+)|'([^'\n]{0,8192}+)|\{([^{}\n]{0,256}+)(?=\};)""")
_SCHEME = re.compile(r"(?:bearer|basic|token) +", re.IGNORECASE)
_BEARER = re.compile(r"\b[Bb]earer +([\w.~+/-]*+=*+)")
_PARAMETER_VALUE = re.compile(r"""[^\s&#"'<>`\\]*+""")
_SETTING_VALUE = re.compile(r"""(?:[^;=\r\n"]{1,128}+(?=;)|[^\s;"]*+)""")
# This stops at any further name, which is then looked at by itself.
_TOKEN_VALUE = re.compile(r"""(?::?+[^\s&#"'<>`\\?;,=(){}:]++){0,3}+=*+""")
_NEXT_SETTING = re.compile(r"""[^\s,()"']++ (?:host|port|user|dbname|sslmode)=""")
# A credential that comes without a credential's name has one of these near it.
_NAMELESS_HINTS = ("@", "://", "%", ";", "earer ", "curl ", "jdbc:", "ookie")
_SWITCH_VALUES = ("true", "false", "yes", "no", "0", "1")
_SENTENCE_END = ".,;:)"
_DUMMY_VALUE = re.compile(r"\$?\{[^{}]*\}?|\$[A-Z_]+|%s|%\(\w+\)s|<[^<>]*>|\*+|\.+|…")


class Found(NamedTuple):
    """The position of a credential in a text."""

    start: int
    end: int
    is_in_url: bool
    """True if the value is percent-encoded."""
    is_common_word: bool = False
    """True if the value is too common to search for elsewhere, like the password in `postgres:postgres@`."""
    suffix_end: int = 0
    """Where the text ends that shows the value to be a password, if that follows the value, as `@tcp(` does."""
    may_be_address: bool = False
    """True for a likely key in a URL's path. It may as well be what tells one agent or resource from another."""


def has_sign(text: str) -> bool:
    """A quick check for what comes next to every credential that a `Scanner` finds."""
    return ":" in text or "=" in text or "@" in text or "earer " in text


class Scanner:
    def __init__(self, certainty: Callable[[str, str], Certainty], may_have_name: Callable[[str], bool]) -> None:
        """`certainty` rates a name and its value. `may_have_name` is a quick check for any credential's name."""
        self._certainty = certainty
        self._may_have_name = may_have_name

    def may_find(self, text: str) -> bool:
        """False if neither `find` nor `open_start` finds anything, as in prose that only has a time of day."""
        return has_sign(text) and (any(map(text.__contains__, _NAMELESS_HINTS)) or self._may_have_name(text))

    def find(self, text: str) -> list[Found]:
        """Returns the credentials in a text, in no order. They may overlap."""
        if not has_sign(text):
            return []
        found = list(_in_userinfo(text)) if "@" in text else []
        if "earer " in text:
            found += [_trimmed(text, *match.span(1), False) for match in _BEARER.finditer(text)]
            found = [each for each in found if each.is_in_url or looks_like_credential(text[each.start : each.end])]
        found += _in_logins(text)
        if "://" in text:
            found += [Found(*key, False) for key in url_paths.known_keys(text)]
            found += [Found(*key, False, True, may_be_address=True) for key in url_paths.likely_keys(text)]
        found += [cookie for cookie in _cookies(text) if looks_like_credential(text[cookie.start : cookie.end])]
        if "=" in text or ":" in text:
            found += [place for place, is_credential in self._pairs(text) if is_credential]
        return [each for each in found if not _is_dummy_value(text[each.start : each.end])]

    def open_start(self, text: str) -> int | None:
        """Returns the start of an unfinished URL or value at the end of the text that may be a credential, or None."""
        earliest = max(len(text) - LONGEST_OPEN, 0)
        offset = max(text.rfind(" ", earliest, max(len(text) - _LONGEST_WITH_SPACES, 0)), earliest)
        if not has_sign(tail := text[offset:]):
            return None
        if (scheme := tail.rfind("://")) >= 0 and _OPEN_USERINFO.match(tail, scheme):
            return offset + scheme
        places = [match.span(1) for match in _BEARER.finditer(tail)] if "earer " in tail else []
        places += [(each.start, each.end) for each in (*_in_logins(tail), *_cookies(tail))]
        places += url_paths.places_of_keys(tail) if "://" in tail else ()
        if "=" in tail or ":" in tail:
            places += [(place.start, place.end) for place, _ in self._pairs(tail)]
        return next((offset + start for start, end in places if not tail[end : end + 4].strip(_SENTENCE_END)), None)

    def _pairs(self, text: str) -> Iterator[tuple[Found, bool]]:
        """Yields the value of each pair whose name could be a credential's, and whether it is a credential."""
        position = 0
        for start in self._name_starts(text):
            if start < position or not (match := _NAME.match(text, start)):
                continue
            position, name = match.end(), unquote(match["name"])
            if text.startswith(("{", "["), position) and self._opens_credentials(text, match):
                for place in _nested_values(text, position):
                    yield place, True
                    position = place.end
            elif certainty := self._certainty(name, ""):
                place, is_credential = self._value_after(text, match, name, certainty)
                yield place, is_credential
                position = place.end if is_credential else position
            elif match["sign"] == "=" and _is_parameter(text, match) and (url := _encoded_value(text, position)):
                has_credential = bool(self.find(unquote(text[url.start : url.end])))
                yield url, has_credential
                position = url.end if has_credential else position

    def _name_starts(self, text: str) -> list[int]:
        """Returns where the names of the pairs in a text start, or nothing if none can be a credential's."""
        if "%" not in text and not self._may_have_name(text):
            return []
        names = list(_NAME_BACKWARDS.finditer(text[::-1]))
        if not names or ("%" not in text and not self._may_have_name(" ".join([name[0] for name in names])[::-1])):
            return []
        return [len(text) - name.end() for name in reversed(names)]

    def _opens_credentials(self, text: str, name: re.Match[str]) -> bool:
        """Whether the name is a quoted key such as `credentials`. A card's `clientCredentials` is an OAuth flow."""
        is_flow = name["name"] != "credentials" and "tokenUrl" in text[name.end() : name.end() + 512]
        return name["sign"][0] in "\"'" and holds_credentials(name["name"]) and not is_flow

    def _value_after(self, text: str, match: re.Match[str], name: str, certainty: Certainty) -> tuple[Found, bool]:
        """Returns the position of the value after a matched name, and whether that value is a credential."""
        start, is_assignment = match.end(), "=" in match["sign"]
        is_parameter = match["sign"] == "=" and _is_parameter(text, match)
        is_setting = match["sign"] == "=" and not is_parameter and _is_setting(text, match)
        if not is_parameter and (quoted := _QUOTED.match(text, start)):
            start, end = quoted.span(quoted.lastindex or 0)
            scheme = _SCHEME.match(text, start, end)
            place = Found(scheme.end() if scheme else start, end, False)
        else:
            scheme = None if is_parameter else _SCHEME.match(text, start)
            pattern = _TOKEN_VALUE
            if certainty is Certainty.SURE and (is_parameter or is_setting):
                pattern = _PARAMETER_VALUE if is_parameter else _SETTING_VALUE
            value = pattern.match(text, scheme.end() if scheme else start)
            assert value
            place = _trimmed(text, *value.span(), is_parameter)
        written = text[place.start : place.end]
        if is_parameter or is_setting:
            decoded = unquote(written) if is_parameter else written
            if is_secret(self._certainty(name, decoded), decoded):
                return place, True
            is_plain_secret = name.lower().endswith("secret") and decoded.lower() not in _SWITCH_VALUES
            return place._replace(is_common_word=True), is_plain_secret
        if match["sign"][0] in "\"'\\" and text.endswith(("'", '"'), 0, start) and is_secret_field(name, written):
            # A field of JSON that the text quotes. Under a name such as `key`, the value may be an id elsewhere.
            is_strong_name = certainty > Certainty.AMBIGUOUS or name.lower() == "token"
            return place._replace(is_common_word=not (is_strong_name and looks_generated(written))), True
        # Prose and source code use these names too, so here the value itself must look like a secret.
        if certainty is Certainty.SURE:
            return place, is_distinctive(written) and not _is_code(text, place)
        return place, (is_assignment or certainty is Certainty.LIKELY) and _is_generated_key(written)


def _encoded_value(text: str, start: int) -> Found | None:
    """Finds a parameter's value at `start`, if it is percent-encoded. It may be a URL with a credential of its own."""
    value = _TOKEN_VALUE.match(text, start)
    if value and "%" in value[0] and len(value[0]) < LONGEST_OPEN and "%252525" not in value[0]:
        return Found(*value.span(), True)
    return None


def _nested_values(text: str, start: int) -> Iterator[Found]:
    """Yields the string values in the object or the list that opens at `start`."""
    depth = 0
    for token in _NESTED_TOKEN.finditer(text, start, start + LONGEST_OPEN):
        if token[0] in ("{", "["):
            depth += 1
        elif token[0] in ("}", "]"):
            depth -= 1
        elif not token["colon"]:
            group = 1 if token[1] is not None else 2
            yield Found(*token.span(group), False, not looks_like_credential(token[group]))
        if not depth:
            return


def _in_logins(text: str) -> Iterator[Found]:
    for hint, pattern in (("curl ", _CURL_LOGIN), ("jdbc:oracle:", _ORACLE_LOGIN)):
        if hint in text:
            for login in pattern.finditer(text):
                yield Found(*login.span("password"), False, not looks_generated(login["password"]))


def _cookies(text: str) -> Iterator[Found]:
    """Yields the values in a quoted Cookie or Set-Cookie header, and a servlet's session id in a URL."""
    if "ookie" in text:
        for header in _COOKIE_HEADER.finditer(text):
            yield from (Found(*value.span(1), False) for value in _COOKIE_VALUE.finditer(text, *header.span(1)))
    if ";" in text:
        for session in _SESSION_IN_A_PATH.finditer(text):
            yield Found(*session.span(1), True)


def _in_userinfo(text: str) -> Iterator[Found]:
    go_dsn = [_GO_DSN] if "@tcp(" in text or "@unix(" in text else []
    for pattern in (_USER_AND_PASSWORD, *go_dsn):
        for match in pattern.finditer(text):
            is_common_word = match["password"] in (match["user"], "password")
            yield Found(*match.span("password"), True, is_common_word, match.end() if pattern is _GO_DSN else 0)
            if looks_like_credential(match["user"]):  # some services take the key as the user name
                yield Found(*match.span("user"), True)
    for match in _BARE_LOGIN.finditer(text):
        is_generated = looks_like_credential(match["password"]) and not UUID.search(match["password"])
        if (is_generated or match["port"]) and not _ADDRESS_LABEL.fullmatch(match["user"]):
            yield Found(*match.span("password"), True, not is_generated, match.end())
    for match in _USER_ALONE.finditer(text):
        if is_distinctive(match["user"]):
            yield Found(*match.span("user"), True)


def _is_parameter(text: str, name: re.Match[str]) -> bool:
    return text.endswith(("?", "&", "#", "&amp;"), 0, name.start())


def _is_setting(text: str, name: re.Match[str]) -> bool:
    """Whether the name is in a connection string, as in `Server=h;Password=p` or `host=h password=p`."""
    before, after = text[max(name.start() - 128, 0) : name.start()], text[name.end() : name.end() + 128]
    word_before = before[:-1].rpartition(" ")[2] if before.endswith(" ") else ""
    if before.endswith((";", "; ")) or ("=" in word_before and not word_before.endswith(",")):
        return True
    if _NEXT_SETTING.match(after):
        return True
    value, semicolon, _ = after.partition(";")
    return bool(semicolon) and not re.search(r"[\s(\[]", value)


def _is_code(text: str, value: Found) -> bool:
    """Whether the value is source code, as in `api_key=settings.openai_api_key` or `password=read_secret()`."""
    written = text[value.start : value.end]
    is_name = all(word.isidentifier() for word in written.split("."))
    return (
        "[" in written
        or text.startswith("(", value.end)
        or (is_name and not re.search(r"\d", written) and not _is_generated_key(written))
    )


def _is_generated_key(value: str) -> bool:
    return looks_like_credential(value) and (looks_random(value) or not value.replace(".", "").isidentifier())


def _trimmed(text: str, start: int, end: int, is_in_url: bool) -> Found:
    return Found(start, start + len(text[start:end].rstrip(_SENTENCE_END)), is_in_url)


def _is_dummy_value(value: str) -> bool:
    """Whether a value is empty or stands in for a secret, like `${PASSWORD}` or `***`."""
    return not value or _DUMMY_VALUE.fullmatch(value) is not None
