"""The marks that stand where secrets were, and how a secret is recognised by its mark."""

import hmac
import re
from dataclasses import dataclass

MIN_SECRET_LENGTH = 8
"""A shorter credential is removed where it is sent as one, but not hunted elsewhere: it would match ordinary words."""

BLANK_MARK = "[redacted]"
MARK = re.compile(r"\[redacted(?::([0-9a-f]{12}))?\]")


def fingerprint(salt: bytes, secret: str) -> str:
    return hmac.digest(salt, secret.encode("utf-8", "surrogatepass"), "sha256")[:6].hex()


def mark(print_: str) -> str:
    return f"[redacted:{print_}]"


@dataclass(frozen=True, slots=True)
class Trace:
    """What is kept of a secret, or of a piece of one."""

    mark: str
    """The fingerprint in the mark that hides it. For a whole secret, its own."""
    fingerprint: str
    length: int
    opaque: bool = False
    """The mark hides free text, which could have anything in it."""
