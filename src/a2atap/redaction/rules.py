"""What counts as a secret: by default, and by `--redact`."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import Self

from a2atap.model.fingerprints import BLANK_MARK, is_distinctive
from a2atap.model.secret_values import UUID, is_ordinary, looks_like_credential
from a2atap.protocol.jsonpath.path import JsonPath
from a2atap.util.errors import BadInput
from a2atap.util.user_regex import UserRegex

_CREDENTIAL_NAME = re.compile(
    r"(^|-)(jwt|assertion|bearer|sig)$|(auth|authorization|authentication|cookie|credentials?|signature)$"
    r"|(key|token|secret|password|passwd)(-id)?$"
)
# Named like credentials, but they steer the protocol, and their values are often its own ids.
_NOT_A_CREDENTIAL = re.compile(r"(page|idempotency|websocket|partition|routing|cache|surrogate)-?(key|token)$")
# In a message, these are ids, cursors and the like, however random they look.
_NOT_A_CREDENTIAL_IN_A_MESSAGE = re.compile(
    r"(sort|primary|foreign|row|range|hash|shard|group|object|s3|file|public|dedupe?|deduplication|correlation|evaluated"
    r"|start|issue|project)key$|(next|prev|previous|continuation|cursor|pagination|paging|sync|resume|progress)token$"
)
_SURE_NAMES = ("pwd", "passphrase", "accountkey", "sharedaccesskey", "sharedaccesssignature", "subscriptionkey")
_AMBIGUOUS_NAME = re.compile(r"(auth|authorization|access|device|pass)?code|token|auth|pw|.*(key|pass|pat)")
_LIKELY_NAME = re.compile(r".*(token|secret(id)?|jwt|credential|pwd)|bearer")
_NAME_WITH_SUFFIX = re.compile(r"(.+?)(s|value|string|json|pem|base|base64|b64|hash|\d{1,2})")
_STRUCTURAL_HEADERS = ("content-type", "content-length", "content-encoding", "host", "accept", "a2a-version")
_CREDENTIAL_FIELD = re.compile(
    r".*(apikey|(access|refresh|auth|bearer|session|api)token|(client|api)secret|(secret|private|secretaccess)key"
    r"|password|passwd|(db|sql|smtp|redis|admin)(pass|pwd))|(proxy)?authorization|(set)?cookie|idtoken|credentials"
)
# Each name that the patterns above accept has one of these in it.
_NAME_STEMS: tuple[str, ...] = ("key", "token", "secret", "pass", "pw", "pat", "code", "auth", "sig", "cred", "cookie")
_NAME_STEMS += ("jwt", "bearer", "assertion", "appid")
_HEADER_NAME = re.compile(r"[\w-]+", re.ASCII)
# A regex with none of these is taken for a literal secret, not for a pattern.
_WILDCARD = re.compile(r"\\[dwS]|\[.{1,500}\][*+{]|\.[*+{]")


class Certainty(IntEnum):
    """How strongly the name of a field or a parameter in a message suggests that its value is a secret."""

    NONE = 0
    AMBIGUOUS = 1
    """Names such as `code`, `key` and `token`: the value is a secret only if it looks like a credential."""
    LIKELY = 2
    """Names such as `github_token`: the value is a secret unless it is short or a word."""
    SURE = 3


def is_secret(certainty: Certainty, value: str) -> bool:
    if certainty is Certainty.LIKELY and is_distinctive(value) and not is_ordinary(value):
        return True
    return certainty is Certainty.SURE or (certainty is not Certainty.NONE and looks_like_credential(value))


def field_certainty(name: str) -> Certainty:
    """Rates the name of a field in a user's data or metadata."""
    return _field_certainty(name[-64:])


@lru_cache(maxsize=4096)
def _field_certainty(name: str) -> Certainty:
    if name in ("PWD", "OLDPWD"):  # the shell's working directory
        return Certainty.NONE
    plain = re.sub(r"[-_ \]]", "", re.split(r"[.\[]", name.lower())[-1])
    if certainty := _plain_name_certainty(plain):
        return certainty
    # A name with a suffix, such as `api_keys` or `secret_value`, is weaker evidence than the name without it.
    suffixed = _NAME_WITH_SUFFIX.fullmatch(plain)
    certainty = _plain_name_certainty(suffixed[1]) if suffixed else Certainty.NONE
    if certainty is Certainty.SURE:
        return Certainty.LIKELY
    is_token = suffixed is not None and suffixed[1] == "token"
    return Certainty.AMBIGUOUS if certainty is Certainty.LIKELY or is_token else Certainty.NONE


def _plain_name_certainty(plain: str) -> Certainty:
    if _NOT_A_CREDENTIAL.search(plain) or _NOT_A_CREDENTIAL_IN_A_MESSAGE.search(plain):
        return Certainty.NONE
    if _CREDENTIAL_FIELD.fullmatch(plain) or plain in _SURE_NAMES:
        return Certainty.SURE
    if _AMBIGUOUS_NAME.fullmatch(plain):
        return Certainty.AMBIGUOUS
    return Certainty.LIKELY if _LIKELY_NAME.fullmatch(plain) else Certainty.NONE


def holds_credentials(name: str) -> bool:
    """Whether everything in an object or a list of this name is a secret."""
    return name.lower().endswith(("credentials", "credential", "creds", "secrets"))


def is_secret_field(name: str, value: str) -> bool:
    certainty = field_certainty(name)
    is_id = certainty is Certainty.AMBIGUOUS and name.lower() != "token" and UUID.search(value)
    return is_secret(certainty, value) and not is_id


@lru_cache(maxsize=4096)
def _parameter_certainty(name: str) -> Certainty:
    certainty, lower = field_certainty(name), name.lower()
    if lower == "appid":  # some services use this name for their API key
        return Certainty.AMBIGUOUS
    if certainty or not is_credential_name(lower) or lower.endswith(("key", "token")):
        return certainty
    return Certainty.LIKELY


@lru_cache(maxsize=1024)
def is_credential_name(name: str) -> bool:
    name = name.replace("_", "-")
    return bool(_CREDENTIAL_NAME.search(name)) and not _NOT_A_CREDENTIAL.search(name)


@dataclass
class RedactionRules:
    storable: list[str] = field(default_factory=list)
    """The rules in a form that is safe to store. A regex that is a literal is itself a secret, and is hidden."""
    names: set[str] = field(default_factory=set)
    """The names of further headers and query parameters to hide, in lower case."""
    paths: list[JsonPath] = field(default_factory=list)
    patterns: list[UserRegex] = field(default_factory=list)
    _bare_words: set[str] = field(default_factory=set)

    @classmethod
    def parse(cls, sources: Iterable[str]) -> Self:
        rules = cls()
        for source in sources:
            if source != BLANK_MARK:
                rules._add(source)
        return rules

    def _add(self, source: str) -> None:
        if source.startswith("$"):
            self.paths.append(JsonPath(source))
        elif source.startswith("header:"):
            self.names.add(source.removeprefix("header:").strip().lower())
        else:
            # The rule could be a header name, a regex or a literal. Apply all three: hiding too much is safer.
            if _HEADER_NAME.fullmatch(source):
                self._bare_words.add(source.lower())
            pattern = source.removeprefix("regex:")
            self.patterns.append(_compile(pattern))
            if not _WILDCARD.search(pattern):
                self.patterns.append(UserRegex(re.escape(pattern)))
                source = BLANK_MARK
        self.storable.append(source)

    def add_names(self, names: Iterable[str]) -> bool:
        """Adds the names that a card gives its API keys. Returns True if any is new."""
        new = {name.lower() for name in names} - self.names - set(_STRUCTURAL_HEADERS)
        self.names |= new
        return bool(new)

    def names_credential(self, name: str) -> bool:
        """Whether a header or a query parameter with this name holds a credential."""
        name = name.lower()
        if name in self._bare_words:  # the rule turns out to be a name, so it is safe to store
            self._bare_words.remove(name)
            self.storable.remove(BLANK_MARK)
            self._add(f"header:{name}")
        return name in self.names or is_credential_name(name)

    def may_have_credential_name(self, text: str) -> bool:
        """A quick check that lets most texts skip the search for `name=value` pairs."""
        has = text.lower().__contains__
        return any(map(has, _NAME_STEMS)) or any(map(has, self.names))

    def parameter_certainty(self, name: str) -> Certainty:
        """Rates the name of a `name=value` pair in a message, where the names of query parameters count too."""
        if self.names and (lower := name.lower()) in self.names and lower not in ("code", "key", "token"):
            return Certainty.SURE
        return _parameter_certainty(name[-64:])


def _compile(pattern: str) -> UserRegex:
    try:
        compiled = UserRegex(pattern)
    except ValueError as error:
        raise BadInput(
            f"--redact {pattern} is not a valid regex: {error}.\n"
            "A rule is a header name, a JSONPath that starts with $, or a regex."
        ) from None
    if not pattern:
        raise BadInput("--redact was given an empty rule. Is a shell variable unset?")
    return compiled


def secrets_in_environment(names: Iterable[str]) -> list[str]:
    """Returns the values of the `--secret-env` variables. Raises BadInput if one is unset or empty."""
    values = [os.environ.get(name, "").strip() for name in names]
    if "" in values:
        # Don't print the name: if the user wrote $NAME by mistake, it is the secret itself.
        raise BadInput(
            f"--secret-env number {values.index('') + 1} names a variable that is unset or empty.\n"
            "Give the variable's name, without a $, and export it."
        )
    return values
