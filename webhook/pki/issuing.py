"""Our own certificate authority, and the serving certificates that it signs."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from webhook.pki.identity import BadCertificate, ServingIdentity, certificates_in, to_pem

CLOCK_SKEW = timedelta(minutes=5)

SigningKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


@dataclass(frozen=True)
class Authority:
    certificate: x509.Certificate
    key: SigningKey


def key_to_pem(key: SigningKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )


def is_due(certificate: x509.Certificate, now: datetime) -> bool:
    """Whether two thirds of its lifetime have passed."""
    issued = certificate.not_valid_before_utc + CLOCK_SKEW
    return now >= issued + (certificate.not_valid_after_utc - issued) * 2 / 3


def new_authority(now: datetime, lifetime: timedelta) -> Authority:
    key = ec.generate_private_key(ec.SECP256R1())
    # Two authorities share a bundle during a rotation, so their names differ.
    name = _name(f"fieldguard-ca-{x509.random_serial_number() % 16**8:08x}")
    certificate = (
        _builder(name, name, key, now, now + lifetime)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_key_usage(signs_certificates=True), critical=True)
        .sign(key, hashes.SHA256())
    )
    return Authority(certificate, key)


def read_authority(certificate_pem: bytes, key_pem: bytes) -> Authority:
    certificates = certificates_in(certificate_pem)
    try:
        key = serialization.load_pem_private_key(key_pem, password=None)
        is_ca = certificates[0].extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    except (ValueError, TypeError, IndexError, UnsupportedAlgorithm, x509.ExtensionNotFound):
        raise BadCertificate("it holds no readable CA certificate and key") from None
    if not is_ca or not isinstance(key, SigningKey) or key.public_key() != certificates[0].public_key():
        raise BadCertificate("its key does not belong to a CA certificate")
    return Authority(certificates[0], key)


def new_identity(authority: Authority, host: x509.GeneralName, now: datetime, lifetime: timedelta) -> ServingIdentity:
    key = ec.generate_private_key(ec.SECP256R1())
    expiry = min(now + lifetime, authority.certificate.not_valid_after_utc)
    leaf = (
        _builder(_name("fieldguard"), authority.certificate.subject, key, now, max(expiry, now))
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_key_usage(signs_certificates=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]), False)
        .add_extension(x509.SubjectAlternativeName([host]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key()), critical=False)
        .sign(authority.key, hashes.SHA256())
    )
    return ServingIdentity(leaf, to_pem([leaf]) + key_to_pem(key), (authority.certificate,))


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _builder(
    subject: x509.Name, issuer: x509.Name, key: SigningKey, now: datetime, expiry: datetime
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder(
            issuer_name=issuer,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
        )
        .not_valid_before(now - CLOCK_SKEW)
        .not_valid_after(expiry)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _key_usage(signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=signs_certificates,
        crl_sign=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
