"""A certificate to serve, with what the API server must trust for it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

_BLOCK = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


class BadCertificate(ValueError):
    pass


@dataclass(frozen=True)
class ServingIdentity:
    leaf: x509.Certificate
    pem: bytes = field(repr=False)
    """The chain and its private key."""
    anchors: tuple[x509.Certificate, ...]


def certificates_in(pem: bytes) -> list[x509.Certificate]:
    """The ones that can be read."""
    certificates = []
    for block in _BLOCK.findall(pem):
        with suppress(ValueError, x509.InvalidVersion):
            certificates.append(x509.load_pem_x509_certificate(block))
    return certificates


def to_pem(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in certificates)


def read_identity(chain_pem: bytes, key_pem: bytes, ca_pem: bytes) -> ServingIdentity:
    """Files that someone else issued. With no CA, the last certificate of the chain is what gets trusted."""
    chain, anchors = certificates_in(chain_pem), certificates_in(ca_pem)
    if not chain or len(chain) != chain_pem.count(b"-----BEGIN CERT"):
        raise BadCertificate("tls.crt is not a whole PEM certificate chain")
    if ca_pem.strip() and (not anchors or len(anchors) != ca_pem.count(b"-----BEGIN CERT")):
        raise BadCertificate("ca.crt is not a whole PEM certificate")
    try:
        key = serialization.load_pem_private_key(key_pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise BadCertificate("tls.key is not a whole, unencrypted PEM key") from None
    if key.public_key() != chain[0].public_key():
        raise BadCertificate("tls.key does not belong to tls.crt")
    if anchors and not any(_vouches(anchor, link) for anchor in anchors for link in chain):
        raise BadCertificate("ca.crt did not sign tls.crt")
    return ServingIdentity(chain[0], to_pem(chain) + key_pem, tuple(anchors or chain[-1:]))


def _vouches(anchor: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(anchor)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return anchor == certificate
    return True
