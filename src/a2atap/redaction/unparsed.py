"""What can be told about a frame of JSON without parsing it. Most frames hold no secret, and need no more than this."""

import re

from a2atap.redaction import url_paths
from a2atap.util.base64 import BYTES_KEYS

_HINTS: tuple[str, ...] = ("=", "@", "\\u", "\0", "token", "cred", "passw", "passp", "pwd", "secret", "key", "authoriz")
_HINTS += ("cookie", "bearer", "jwt", "curl", 'code"', 'auth"', 'pass"', 'pat"', 'pw"', '"url"')
_FILE_KEYS = tuple(f'"{key}"' for key in BYTES_KEYS)
_TEXT = re.compile(r'"text"\s*:\s*"([^"]*)')


def may_have_credential(text: str) -> bool:
    """False if a frame has no credential field, no URL with a credential in it, and no escape that spells either."""
    has = text.lower().__contains__
    return any(map(has, _HINTS)) or ("/" in text and any(map(has, url_paths.HINTS)))


def may_have_file(text: str) -> bool:
    return any(map(text.__contains__, _FILE_KEYS))


def text_parts(text: str) -> list[str] | None:
    """Returns the text parts of a frame that has no escapes, or None unless the frame is one object on one line."""
    line = text.rstrip("\r\n")
    return _TEXT.findall(line) if line.endswith("}") and "\n" not in line and "\r" not in line else None
