"""The placeholders that replace secrets, and the fingerprints by which a secret can be matched to its placeholder."""

import base64
import hmac
import json
import math
import re
from dataclasses import dataclass
from urllib.parse import quote, quote_plus

MIN_SECRET_LENGTH = 8
"""A shorter credential is hidden where it is sent, but not searched for elsewhere: it would match ordinary words."""

BLANK_MARK = "[redacted]"
MARK = re.compile(r"\[redacted(?::([0-9a-f]{12}))?\]")
_NEVER_ESCAPED = re.compile(r"[\w.~-]*", re.ASCII)


def fingerprint(salt: bytes, secret: str) -> str:
    return hmac.digest(salt, secret.encode("utf-8", "surrogatepass"), "sha256")[:6].hex()


def placeholder(digest: str) -> str:
    return f"[redacted:{digest}]"


SUMMARY_PREFIX = "~"
ABSENT_PREFIX = "!"


@dataclass(frozen=True, slots=True)
class SecretFingerprint:
    """What a recording keeps about a secret, or about a piece of one."""

    mark: str
    """The fingerprint in the placeholder that hides the secret. For a whole secret, it equals `fingerprint`."""
    fingerprint: str
    """The fingerprint of the secret or the piece.

    Two other forms have the length 0: `~` followed by the secret's summary, and `!` followed by the fingerprint of a
    `--secret-env` value that is not inside the secret.
    """
    length: int
    opaque: bool = False
    """True if the placeholder hides free text, which could contain anything."""


def looks_generated(value: str) -> bool:
    """Whether a value looks machine-made and not like a word: it has no space, and is long or has a digit."""
    return " " not in value and (len(value) >= 20 or any(character.isdigit() for character in value))


def is_distinctive(value: str) -> bool:
    """Whether a value is unusual enough that it would not appear in a text by chance."""
    return len(value) >= MIN_SECRET_LENGTH and looks_generated(value)


def spellings(secret: str) -> set[str]:
    """Returns the ways to write a secret: as it is, percent-encoded, and JSON-escaped."""
    if _NEVER_ESCAPED.fullmatch(secret):
        return {secret}
    raw = secret.encode("utf-8", "surrogatepass")
    in_urls = {quote(raw, safe=""), quote(raw), quote_plus(raw)}
    in_lower_case = {re.sub("%..", lambda escape: escape[0].lower(), spelling) for spelling in in_urls}
    return {secret, *in_urls, *in_lower_case, json.dumps(secret)[1:-1]}


def encodings(secret: str) -> set[str]:
    """Returns a secret's `spellings`, plus its base64 in both alphabets at each of the three byte alignments."""
    found, raw = spellings(secret), secret.encode("utf-8", "surrogatepass")
    if len(raw) < MIN_SECRET_LENGTH:
        return found
    for shift in range(3):
        # The characters at each end also have bits of the neighbouring bytes.
        first, last = math.ceil(shift * 4 / 3), (shift + len(raw)) * 4 // 3
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            found.add(encode(bytes(shift) + raw)[first:last].decode())
    return found
