import base64
import json
import ssl
import time
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from tests.support.lab import rule
from tests.support.network import repeating, service
from tests.support.objects import config_map
from tests.support.reviews import SERVER_NAME, dial, post, published_trust, theft
from webhook.pki.identity import to_pem
from webhook.pki.issuing import new_authority, new_identity
from webhook.registration.paths import hide_secrets
from webhook.sandbox.installation import MANIFESTS
from webhook.sandbox.processes import wait_for
from webhook.state.registration import PATH as REGISTRATION
from webhook.state.registration import published_in

SECRET = "/api/v1/namespaces/fieldguard-system/secrets/fieldguard-ca"
DAY = timedelta(days=1)


def served(replica, trust):
    with dial(replica, trust) as connection:
        return x509.load_der_x509_certificate(connection.getpeercert(binary_form=True))


def issue(authority=None):
    authority = authority or new_authority(datetime.now(UTC), DAY)
    identity = new_identity(authority, x509.DNSName(SERVER_NAME), datetime.now(UTC), DAY)
    chain = to_pem([identity.leaf])
    files = {"tls.crt": chain, "tls.key": identity.pem.removeprefix(chain), "ca.crt": to_pem(identity.anchors)}
    return authority, identity.leaf, files


def write(directory, files):
    for name, content in files.items():
        (directory / name).write_bytes(content)


def test_no_handshake_fails_through_a_full_rotation(bare):
    flags = ("--ca-lifetime", "36s", "--certificate-lifetime", "24s")
    replicas = [bare.start(*flags, behind_service=True) for _ in range(2)]
    for replica in replicas:
        replica.wait_ready()
    [first_ca] = published_in(bare.registration())

    def handshakes():
        # An API server hears of a new bundle late, so this one goes on with what it read a moment ago.
        trust = published_trust(bare)
        time.sleep(0.3)
        return [served(replica, trust) for replica in replicas]

    with service(bare.installation.address, replicas):
        bare.policy(rule(), failurePolicy="Fail")
        thing = bare.applied(config_map())
        with (
            repeating(handshakes, threads=3) as seen,
            repeating(lambda: thing.patch({"data": {"a": "x"}}).code) as codes,
        ):
            wait_for("the first CA to go", lambda: first_ca not in published_in(bare.registration()), 60)
    assert [result for result in seen if isinstance(result, Exception)] == []
    assert set(codes) == {403}
    leaves = {leaf for pair in seen for leaf in pair}
    assert len(leaves) >= 6 and len({leaf.issuer for leaf in leaves}) == 2


@pytest.mark.parametrize("damage", ["deleted", "corrupt"])
def test_a_damaged_ca_secret_is_replaced_without_a_failed_handshake(bare, damage):
    replicas = [bare.start(behind_service=True) for _ in range(2)]
    for replica in replicas:
        replica.wait_ready()
    [old] = published_in(bare.registration())
    with repeating(lambda: [served(replica, published_trust(bare)).issuer for replica in replicas]) as seen:
        if damage == "deleted":
            bare.api.call("DELETE", SECRET).ok()
        else:
            bare.api.call("PATCH", SECRET, {"stringData": {"ca.key": "junk"}}, patch="merge").ok()
        wait_for("the new CA", lambda: seen and isinstance(seen[-1], list) and old.subject not in seen[-1])
    assert [result for result in seen if isinstance(result, Exception)] == []
    stored = x509.load_pem_x509_certificate(base64.b64decode(bare.api.get(SECRET)["data"]["ca.crt"]))
    assert seen[-1] == [stored.subject] * 2


def test_a_damaged_registration_is_repaired(bare):
    bare.start().wait_ready()
    bare.policy(rule())

    def webhooks():
        """Where the stamp is lost too, the secret is a new one."""
        return hide_secrets(json.dumps(bare.registration().get("webhooks")))

    whole = webhooks()

    def patching(*operation):
        keys = dict(zip(("op", "path", "value"), operation, strict=False))
        return lambda: bare.api.call("PATCH", REGISTRATION, [keys], patch="json").ok()

    def recreate():
        bare.api.call("DELETE", REGISTRATION).ok()
        bare.plane.kubectl("apply", "-k", MANIFESTS)

    for damage in (
        patching("remove", "/webhooks/0/clientConfig/caBundle"),
        patching("replace", "/webhooks/1/clientConfig/caBundle", "anVuaw=="),
        patching("remove", "/webhooks/0/matchConditions"),
        patching("replace", "/webhooks/0/failurePolicy", "Fail"),
        lambda: bare.plane.kubectl("replace", "-f", MANIFESTS / "base/webhook.yaml"),
        recreate,
    ):
        damage()
        wait_for("the repair", lambda: webhooks() == whole)
    thing = bare.applied(config_map())
    wait_for("protection", lambda: thing.patch({"data": {"a": "x"}}, dryRun="All").code == 403)


def test_new_files_are_served_without_a_restart_and_half_written_ones_never(bare, tmp_path):
    authority, first, files = issue()
    write(tmp_path, files)
    replica = bare.start("--tls-dir", tmp_path).wait_ready()
    bare.policy(rule())
    assert bare.api.call("GET", SECRET).code == 404

    _, renewed, renewed_files = issue(authority)
    _, foreign, foreign_files = issue()
    with repeating(lambda: served(replica, published_trust(bare))) as seen:
        for half in (
            {"tls.crt": renewed_files["tls.crt"]},
            renewed_files | {"tls.key": renewed_files["tls.key"][:80]},
            renewed_files | {"tls.crt": renewed_files["tls.crt"] + files["ca.crt"][:200]},
            foreign_files | {"ca.crt": files["ca.crt"]},
        ):
            ignored = len(replica.logged(message="TLS files ignored"))
            write(tmp_path, half)
            wait_for("it to notice", lambda ignored=ignored: len(replica.logged(message="TLS files ignored")) > ignored)
        assert set(seen) == {first}
        for leaf, whole in ((renewed, renewed_files), (foreign, foreign_files)):
            write(tmp_path, whole)
            wait_for("the new certificate", lambda leaf=leaf: seen[-1] == leaf)
    assert set(seen) == {first, renewed, foreign}


def test_with_no_ca_file_the_certificate_itself_is_trusted(bare, tmp_path):
    write(tmp_path, {name: content for name, content in issue()[2].items() if name != "ca.crt"})
    bare.start("--tls-dir", tmp_path).wait_ready()
    bare.policy(rule())
    assert bare.applied(config_map()).patch({"data": {"a": "x"}}).code == 403


def test_a_client_ca_admits_only_its_own(bare, tmp_path):
    callers = {}
    for name in ("ours", "stranger"):
        (tmp_path / name).mkdir()
        write(tmp_path / name, issue()[2])
    replica = bare.start("--client-ca", tmp_path / "ours/ca.crt").wait_ready()
    for name in ("ours", "stranger"):
        callers[name] = published_trust(bare)
        callers[name].load_cert_chain(tmp_path / name / "tls.crt", tmp_path / name / "tls.key")
    assert json.loads(post(replica, callers["ours"], theft())[1])["response"]["allowed"]
    for trust in (callers["stranger"], published_trust(bare)):
        with pytest.raises((ssl.SSLError, ConnectionError)):
            post(replica, trust, theft())
