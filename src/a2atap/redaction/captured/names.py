"""The names under which OAuth and the cloud providers send secrets, and how to tell a key from a dummy."""

import re
from collections.abc import Set
from functools import lru_cache

from a2atap.model.fingerprints import is_distinctive
from a2atap.model.secret_values import looks_like_credential
from a2atap.redaction.rules import Certainty, field_certainty

SECRET_HEADERS = ("dpop", "x-identity-header", "x-error-json")  # the last repeats OpenAI's error in base64
SIGNING_HEADERS = ("x-amz-date", "x-goog-date", "x-ms-date")
SECRETS_OF_A_GRANT = ("code", "assertion", "password", "token")
CLIENT_OF_A_GRANT = ("clientid", "username")
"""Not secrets, but a replay has dummies for them too."""

_VERDICTS = {
    *("yes", "no", "true", "false", "required", "optional", "missing", "valid", "invalid", "expired", "revoked"),
    *("approved", "granted", "accepted", "pending", "declined", "denied", "rejected", "failed"),
}
_SURE_NAMES = {
    *("devicecode", "codeverifier", "clientassertion", "subjecttoken", "actortoken"),
    *("accesskeyid", "awsaccesskeyid", "securitytoken", "webidentitytoken", "samlassertion", "tokencode"),
    *("secretstring", "secretbinary", "authorizationtoken"),
}
_CURSOR = re.compile(r".*(skip|delta|scroll|forward|backward|after|before)token")
# By the parameter that shows a request to be signed, the others that change with the key or the time.
_SIGNING_PARAMETERS = {
    "xamzsignature": ("xamzdate", "xamzcredential"),
    "xgoogsignature": ("xgoogdate", "xgoogcredential"),
    "signature": ("expires", "googleaccessid", "keypairid"),
    "sig": ("st", "se", "skt", "ske", "skoid", "sktid"),
    "oauthsignature": ("oauthnonce", "oauthtimestamp"),
    "rolearn": ("rolesessionname",),
}
_DUMMY_KEY = re.compile(
    r"(?:(?:sk|ant|proj|api|key|token|password|test(?:ing)?|dummy|fake|mock|placeholder|example|your|my|here|not?|needed"
    r"|required|none|empty|unused|changeme|replay|offline|x++|0++|1234?5?6?7?8?9?0?)[-_. ]?){1,8}+",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Returns one spelling for `client_id`, `clientId` and `Client-Id`."""
    return re.sub(r"[-_$]", "", name[-64:].lower())


@lru_cache(maxsize=4096)
def certainty_of(name: str) -> Certainty:
    """Rates the name of a field, an XML element or a form's parameter."""
    plain = plain_name(name)
    if plain in _SURE_NAMES:
        return Certainty.SURE
    return Certainty.NONE if _CURSOR.fullmatch(plain) else field_certainty(name)


def is_cursor(name: str) -> bool:
    """Whether a name such as `next_token` or `sort_key` only ends like a credential's."""
    return name.lower().endswith(("key", "token")) and not certainty_of(name)


def signing_parameters(names: Set[str]) -> set[str]:
    """Returns the parameters that belong to the signature of a request with these plain names."""
    return {name for sign in names & _SIGNING_PARAMETERS.keys() for name in _SIGNING_PARAMETERS[sign]}


def is_dummy_key(value: str) -> bool:
    """Whether a value is what people type when any key will do, such as `sk-no-key-required`."""
    return _DUMMY_KEY.fullmatch(value) is not None


def is_verdict(value: str) -> bool:
    """Whether a value speaks about a credential and is not one, as in `"authorization": "declined"`."""
    return value.lower() in _VERDICTS


def is_word(value: str) -> bool:
    """Whether an API key could just as well be a word in a prompt, such as `lm-studio`."""
    return not (is_distinctive(value) or looks_like_credential(value))
