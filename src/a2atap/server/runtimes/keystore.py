"""Reads the certificates in a Java key store, and builds a trust store. Certificates are given and returned as DER."""

import re
from collections.abc import Iterable
from contextlib import suppress

_SEQUENCE, _SET, _OCTETS, _EXPLICIT = 0x30, 0x31, 0x04, 0xA0

# Encoded object identifiers. Java ignores a certificate that lacks the attribute "trusted key usage".
_DATA = bytes.fromhex("06092a864886f70d010701")
_CERTIFICATE_BAG = bytes.fromhex("060b2a864886f70d010c0a0103")
_X509 = bytes.fromhex("060a2a864886f70d01091601")
_TRUSTED_KEY_USAGE = bytes.fromhex("060c6086480186f966adca7b0101")
_ANY_USAGE = bytes.fromhex("0604551d2500")
_VERSION_3 = bytes.fromhex("020103")

# What precedes an unencrypted certificate, in JKS and in PKCS #12. The group is its length.
_BEFORE_CERTIFICATE = re.compile(rb"(?:\0\x05X\.509\0\0|%b\xa0\x82..\x04\x82)(..)" % re.escape(_X509), re.DOTALL)


def certificates_in(store: bytes, password: str | None) -> list[bytes]:
    """Returns the certificates of a JKS or PKCS #12 store, or none if it can't be read."""
    spans = [(at.end(), at.end() + int.from_bytes(at[1])) for at in _BEFORE_CERTIFICATE.finditer(store)]
    found = [store[start:end] for start, end in spans if end <= len(store)]  # half a certificate would spoil all roots
    if found or not password:
        return found
    from cryptography.hazmat.primitives.serialization import Encoding, pkcs12

    with suppress(ValueError):
        _, own, others = pkcs12.load_key_and_certificates(store, password.encode())
        found = [certificate.public_bytes(Encoding.DER) for certificate in (own, *others) if certificate]
    return found


def trust_store(certificates: Iterable[bytes]) -> bytes:
    """Returns a PKCS #12 store that opens with any password or none.

    `cryptography` can't write one: it always adds a MAC, which fails in a program that sets a password of its own.
    """
    trusted = _der(_SET, _der(_SEQUENCE, _TRUSTED_KEY_USAGE, _der(_SET, _ANY_USAGE)))
    bags = (_der(_SEQUENCE, _CERTIFICATE_BAG, _der(_EXPLICIT, _typed(_X509, each)), trusted) for each in certificates)
    contents = _typed(_DATA, _der(_SEQUENCE, *bags))
    return _der(_SEQUENCE, _VERSION_3, _typed(_DATA, _der(_SEQUENCE, contents)))


def _typed(identifier: bytes, content: bytes) -> bytes:
    return _der(_SEQUENCE, identifier, _der(_EXPLICIT, _der(_OCTETS, content)))


def _der(tag: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    if len(content) < 0x80:
        return bytes([tag, len(content)]) + content
    width = (len(content).bit_length() + 7) // 8
    return bytes([tag, 0x80 | width]) + len(content).to_bytes(width) + content
