"""The marks that stand where secrets were, and how a secret is recognised by its mark."""

import base64
import hmac
import json
import re
from dataclasses import dataclass
from urllib.parse import quote, quote_plus

MIN_SECRET_LENGTH = 8
"""A shorter credential is removed where it is sent as one, but not hunted elsewhere: it would match ordinary words."""

BLANK_MARK = "[redacted]"
MARK = re.compile(r"\[redacted(?::([0-9a-f]{12}))?\]")


def fingerprint(salt: bytes, secret: str) -> str:
    return hmac.digest(salt, secret.encode("utf-8", "surrogatepass"), "sha256")[:6].hex()


def mark(print_: str) -> str:
    return f"[redacted:{print_}]"


SUMMARY_PREFIX = "~"
ABSENT_PREFIX = "!"


@dataclass(frozen=True, slots=True)
class SecretFingerprint:
    """What is kept of a secret, or of a piece of one."""

    mark: str
    """The fingerprint in the mark that hides it. For a whole secret, its own."""
    fingerprint: str
    """Of the secret or the piece. Or `~` and the secret's summary, or `!` and the fingerprint of a `--secret-env`
    value that is not inside the secret: those two have the length 0."""
    length: int
    opaque: bool = False
    """The mark hides free text, which could have anything in it."""


def looks_generated(value: str) -> bool:
    """Unlike a word, which it would be rash to hunt on a mere guess that it is a secret."""
    return " " not in value and (len(value) >= 20 or any(character.isdigit() for character in value))


def is_distinctive(value: str) -> bool:
    """Wherever it stands in a text, it is there by no chance."""
    return len(value) >= MIN_SECRET_LENGTH and looks_generated(value)


def spellings(secret: str) -> set[str]:
    """As itself, inside a URL, and inside JSON that is itself inside a string."""
    raw = secret.encode("utf-8", "surrogatepass")
    in_urls = {quote(raw, safe=""), quote(raw), quote_plus(raw)}
    in_lower_case = {re.sub("%..", lambda escape: escape[0].lower(), spelling) for spelling in in_urls}
    return {secret, *in_urls, *in_lower_case, json.dumps(secret)[1:-1]}


def encodings(secret: str) -> set[str]:
    """Its spellings, and what base64 in either alphabet makes of it, wherever it stands in the encoded text."""
    found, raw = spellings(secret), secret.encode("utf-8", "surrogatepass")
    for shift in range(3) if len(raw) >= MIN_SECRET_LENGTH else ():
        # The characters at each end also have bits of the neighbouring bytes.
        first, last = -(-shift * 4 // 3), (shift + len(raw)) * 4 // 3
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            found.add(encode(bytes(shift) + raw)[first:last].decode())
    return found
