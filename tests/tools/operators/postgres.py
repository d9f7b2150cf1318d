"""A stand-in for the program in CloudNativePG's Pods. A cluster's first instance is its primary, and stays so."""

import json
import ssl
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache, partial

from cryptography import x509

from tests.tools.rig.objects import make, url_of
from tests.tools.rig.serving import repeating, serving
from webhook.pki.identity import to_pem
from webhook.pki.issuing import new_authority, new_identity

_PRIMARY, _REPLICA = "127.0.0.2", "127.0.0.3"
_STATUS_PORT = 8000
_LIFETIME = timedelta(days=90)


@cache
def _authority():
    return new_authority(datetime.now(UTC), _LIFETIME)


@cache
def identity():
    return new_identity(_authority(), x509.DNSName("localhost"), datetime.now(UTC), _LIFETIME)


def secret():
    files = {"ca.crt": to_pem([_authority().certificate]), "tls.crt": to_pem([identity().leaf])}
    files["tls.key"] = identity().pem
    return make("v1", "Secret", "postgres", stringData={name: pem.decode() for name, pem in files.items()})


def address_of(pod):
    """None for a Pod that is no instance."""
    serial = pod["metadata"].get("annotations", {}).get("cnpg.io/nodeSerial")
    return serial and (_PRIMARY if serial == "1" else _REPLICA)


def _status(is_primary, *_):
    status = {"isPrimary": is_primary, "isWalReceiverActive": not is_primary, "systemID": "1", "timeLineID": 1}
    status |= {"executableHash": "1", "instanceArch": "amd64", "loadedConfigurationHash": "1"}
    return 200, {"Content-Type": "application/json"}, json.dumps(status).encode()


@contextmanager
def instances(api, pem_file):
    def report_primaries():
        for cluster in api.get("/apis/postgresql.cnpg.io/v1/clusters")["items"]:
            status = cluster.get("status", {})
            if status.get("targetPrimary") and not status.get("currentPrimary"):
                patch = {"status": {"currentPrimary": status["targetPrimary"]}}
                api.call("PATCH", f"{url_of(cluster)}/status", patch, patch="merge", user="system:node:stand-in")

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem_file)
    with (
        serving(partial(_status, True), tls, (_PRIMARY, _STATUS_PORT)),
        serving(partial(_status, False), tls, (_REPLICA, _STATUS_PORT)),
        repeating(report_primaries, 3),
    ):
        yield
