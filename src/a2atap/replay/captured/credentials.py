"""Makes the redacted credentials in a replayed reply usable, for clients that read them before they send them."""

import base64
import re
from dataclasses import replace

from a2atap.model.fingerprints import BLANK_MARK
from a2atap.model.traffic import Frame, Request

_EXPIRY_TIME, _EXPIRY_SECONDS = b"2099-01-01T00:00:00Z", b"4070908800"
_CLAIMS = b'{"iss":"a2atap","sub":"replay","aud":"replay","iat":0,"exp":%s}' % _EXPIRY_SECONDS
ID_TOKEN = b".".join(
    base64.urlsafe_b64encode(part).rstrip(b"=")
    for part in (b'{"alg":"RS256","typ":"JWT"}', _CLAIMS, b"Nobody signed this token.")
)
"""A JWT that decodes and doesn't verify. Redaction knows it by its format, so it matches wherever the real one was."""

_MARK = re.escape(BLANK_MARK).encode()
_ID_TOKEN_FIELD = re.compile(rb'("id_?token"\s*:\s*")' + _MARK, re.IGNORECASE)
_GOOGLE_ID_TOKEN_URL = re.compile(r":generateIdToken|/service-accounts/[^/]+/identity")
_ISSUED = re.compile(rb'(?:secretaccesskey|secretkey|access_?token)(?:"\s*:\s*"|>)' + _MARK, re.IGNORECASE)
# The names that AWS, Google and Azure use. OAuth's `expires_in` counts from the reply, and needs no change.
_EXPIRY = re.compile(rb'((?:<Expiration>|"(?:[Ee]xpiration|expireTime|expires_on)"\s*:\s*"?))(\d[\w:.+-]*)')
_DIGITS_OF_MILLISECONDS = 13


def with_usable_credentials(request: Request, frame: Frame) -> Frame:
    """Replaces a redacted ID token with one that decodes, and moves a cloud credential's expiry time to the future."""
    data = frame.data
    if BLANK_MARK.encode() not in data:
        return frame
    if _GOOGLE_ID_TOKEN_URL.search(request.url):
        data = data.replace(BLANK_MARK.encode(), ID_TOKEN)
    if _ISSUED.search(data):
        data = _EXPIRY.sub(_in_the_future, data)
    return replace(frame, data=_ID_TOKEN_FIELD.sub(rb"\g<1>" + ID_TOKEN, data))


def _in_the_future(expiry: re.Match[bytes]) -> bytes:
    start, recorded = expiry.groups()
    if b":" in recorded:
        return start + _EXPIRY_TIME
    is_milliseconds = recorded.isdigit() and len(recorded) == _DIGITS_OF_MILLISECONDS
    return start + _EXPIRY_SECONDS + (b"000" if is_milliseconds else b"")
