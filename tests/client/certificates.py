"""Cluster CAs as other tools have made them, with fewer extensions than ours."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from webhook.pki.identity import to_pem
from webhook.pki.issuing import key_to_pem

IS_CA = x509.BasicConstraints(ca=True, path_length=None)
SIGNS = x509.KeyUsage(True, False, False, False, False, True, False, False, False)


@dataclass
class Pair:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @property
    def pem(self):
        return to_pem([self.certificate]).decode()

    @property
    def key_pem(self):
        return key_to_pem(self.key).decode()


def issue(name, issuer=None, *extensions, critical=False, days=1):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(days=2),
        now + timedelta(days=days),
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical)
    return Pair(builder.sign(issuer.key if issuer else key, hashes.SHA256()), key)


def serving(name, issuer, **options):
    return issue(name, issuer, x509.SubjectAlternativeName([x509.DNSName(name)]), **options)


def chains():
    """For each server name, the certificate to trust and the one that the API server shows."""
    bare, eks = issue("bare", None, IS_CA), issue("eks", None, IS_CA, SIGNS, critical=True)
    intermediate = issue("middle", eks, IS_CA, SIGNS, critical=True)
    pinned = serving("pinned", bare)
    return {
        "no-key-identifiers": (eks, serving("no-key-identifiers", eks)),
        "no-key-usage": (bare, serving("no-key-usage", bare)),
        "intermediate": (intermediate, serving("intermediate", intermediate)),
        "pinned": (pinned, pinned),
        "other-ca": (eks, serving("other-ca", bare)),
        "other-name": (eks, serving("not-this-name", eks)),
        "only-common-name": (eks, issue("only-common-name", eks)),
        "expired": (eks, serving("expired", eks, days=-1)),
        "signed-by-a-leaf": (pinned, serving("signed-by-a-leaf", pinned)),
    }
