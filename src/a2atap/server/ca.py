"""The user's certificate authority (CA). Only programs that are told to trust it do so."""

import ipaddress
import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from a2atap.util.errors import BadInput, Unavailable
from a2atap.util.files import write_atomically

_PEM = serialization.Encoding.PEM
_LIFETIME = timedelta(days=3650)
_HOST_LIFETIME = timedelta(days=90)
_CLOCK_SKEW = timedelta(days=2)
_USAGES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment", "key_agreement"),
    *("key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)

type Key = ec.EllipticCurvePrivateKey


def home() -> Path:
    if chosen := os.environ.get("A2ATAP_HOME"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute() / "a2atap"


def new_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


class CertificateAuthority:
    def __init__(self, key: Key, certificate: x509.Certificate, path: Path) -> None:
        self._key, self._certificate = key, certificate
        self.path = path
        """The file with the CA's public certificate."""

    @classmethod
    def open(cls) -> Self:
        """Loads the CA, and creates it on first use. Raises Unavailable or BadInput if its files can't be used."""
        key_file = home() / "ca-key.pem"
        try:
            if not key_file.exists():
                _create(key_file)
            if key_file.stat().st_mode & 0o077:
                key_file.chmod(0o600)
            key, certificate = _read(key_file)
            path, pem = key_file.with_name("ca.pem"), certificate.public_bytes(_PEM).decode()
            if not path.exists() or path.read_text("latin-1") != pem:
                write_atomically(path, [pem])
        except OSError as error:
            raise Unavailable(
                f"cannot keep a certificate authority in {home()}: {error.strerror}.\n"
                "Name another folder in $A2ATAP_HOME."
            ) from None
        return cls(key, certificate, path)

    def certify(self, key: Key, host: str) -> x509.Certificate:
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (
            _builder(_name("a2atap"), self._certificate.subject, key, _HOST_LIFETIME)
            .add_extension(x509.SubjectAlternativeName([_host_name(host)]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(issuer, critical=False)
            .sign(self._key, hashes.SHA256())
        )


def _create(key_file: Path) -> None:
    """Creates the CA. Its key and certificate share a file, linked into place so that concurrent taps get one CA."""
    key = new_key()
    name = _name(f"a2atap {os.urandom(4).hex()}")
    usage = x509.KeyUsage(**{usage: usage in ("key_cert_sign", "crl_sign") for usage in _USAGES})
    certificate = (
        _builder(name, name, key, _LIFETIME)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    key_file.parent.mkdir(0o700, parents=True, exist_ok=True)
    temporary = key_file.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        write_atomically(temporary, [private.decode(), certificate.public_bytes(_PEM).decode()], 0o600)
        with suppress(FileExistsError):
            key_file.hardlink_to(temporary)
    finally:
        temporary.unlink(missing_ok=True)


def _read(key_file: Path) -> tuple[Key, x509.Certificate]:
    pem = key_file.read_bytes()
    with suppress(ValueError, TypeError):
        key, certificate = serialization.load_pem_private_key(pem, None), x509.load_pem_x509_certificate(pem)
        if isinstance(key, ec.EllipticCurvePrivateKey) and certificate.not_valid_after_utc > datetime.now(UTC):
            return key, certificate
    raise BadInput(f"{key_file} is damaged or has expired.\nDelete it, and a2atap makes a new authority.")


def _builder(subject: x509.Name, issuer: x509.Name, key: Key, lifetime: timedelta) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - _CLOCK_SKEW, now + lifetime
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode().removesuffix("."))
