"""What each release really stored opens whole in this one."""

import json
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.cluster.faults.releases import FIRST_RELEASE, SECOND_RELEASE, THIRD_RELEASE
from tests.released.files import RELEASES, captured
from tests.support.lab import assert_denied
from tests.support.objects import config_map, make, owned_by
from tests.support.reviews import post, published_trust, theft
from webhook.registration.stamp import STAMP, intact_stamp
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import wait_for
from webhook.state.registration import PATH as REGISTRATION
from webhook.state.registration import published_in

OWN = "fieldguard-system"
PEM = serialization.Encoding.PEM

each_release = pytest.mark.parametrize("release", RELEASES)


def holds(now, then):
    """Whether `now` has all that `then` has. A later release may add keys."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return isinstance(now, list) and all(any(holds(each, item) for each in now) for item in then)
    return now == then


def shown(lab, *command):
    return json.loads(lab.cli(*command, "-o", "json").stdout)


def authority_like(files):
    """The Secret as the release wrote it, but with a new key of the same kind, and so a certificate signed anew."""
    old, kind = x509.load_pem_x509_certificate(files["ca.crt"].encode()), files["ca.key"]
    key, now = ec.generate_private_key(getattr(ec, kind["curve"].upper())()), datetime.now(UTC) - timedelta(hours=1)
    until = now + (old.not_valid_after_utc - old.not_valid_before_utc)
    builder = x509.CertificateBuilder(old.issuer, old.subject, key.public_key(), old.serial_number, now, until)
    for extension in old.extensions:
        is_of_the_key = isinstance(extension.value, x509.SubjectKeyIdentifier)
        value = x509.SubjectKeyIdentifier.from_public_key(key.public_key()) if is_of_the_key else extension.value
        builder = builder.add_extension(value, extension.critical)
    certificate = builder.sign(key, hashes.SHA256())
    form = serialization.PrivateFormat.PKCS8 if kind["pkcs8"] else serialization.PrivateFormat.TraditionalOpenSSL
    pems = {
        "ca.crt": certificate.public_bytes(PEM),
        "ca.key": key.private_bytes(PEM, form, serialization.NoEncryption()),
    }
    data = files | {name: pem.decode() for name, pem in pems.items()}
    return make("v1", "Secret", "fieldguard-ca", stringData=data), certificate


def restored(lab, obj, *owners):
    """A create would give every field to its own manager, so the entries are put back afterwards."""
    metadata = {key: value for key, value in obj["metadata"].items() if key in ("name", "labels", "annotations")}
    thing = lab.created(owned_by(obj | {"metadata": metadata}, *owners))
    entries = json.dumps(obj["metadata"]["managedFields"])
    for then, now in zip(obj["metadata"].get("ownerReferences", []), owners, strict=True):
        entries = entries.replace(then["uid"], now["metadata"]["uid"])
    entries = json.loads(entries)
    thing.patch({"metadata": {"managedFields": entries}}).ok()
    assert all(thing.fields_of(entry["manager"]) == [entry["fieldsV1"]] for entry in entries)
    return thing


def test_every_release_has_its_files():
    assert sorted([FIRST_RELEASE, SECOND_RELEASE, THIRD_RELEASE]) == RELEASES


@each_release
def test_its_stamp(release):
    registration = captured(release, "registration")
    stamp = json.loads(registration["metadata"]["annotations"][STAMP])
    assert holds(msgspec.json.decode(msgspec.json.encode(intact_stamp(registration))), stamp)


@each_release
def test_the_entries_of_its_replicas_and_followers(bare, release):
    now, entries = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"), {}
    bare.installation.write_policy(captured(release, "fieldguard")["policy.yaml"]).ok()
    bare.api.call("PATCH", REGISTRATION, captured(release, "registration"), patch="merge").ok()
    for kind in ("replicas", "followers"):
        if data := captured(release, f"fieldguard-{kind}"):
            alive = {name: json.loads(text) | {"time": now} for name, text in data.items()}
            bare.created(config_map(f"fieldguard-{kind}", **{name: json.dumps(alive[name]) for name in alive}), OWN)
            entries[kind] = [entry | {"name": name} for name, entry in alive.items()]
    status = shown(bare, "status")
    assert entries and holds(status, entries), status


@each_release
def test_a_cluster_that_it_left_behind(bare, release):
    """Its CA, last good policy, registration and findings. Then its policy, and what `status` and /metrics showed."""
    secret, authority = authority_like(captured(release, "fieldguard-ca"))
    secret = bare.created(secret, OWN)
    as_created = secret.get()
    for name in ("fieldguard-last-good-policy", "fieldguard-findings"):
        bare.created(config_map(name, **captured(release, name)), OWN)
    bare.api.call("PATCH", REGISTRATION, captured(release, "registration"), patch="merge").ok()
    bare.installation.write_policy("not: valid").ok()
    report, reported = shown(bare, "report")["findings"], captured(release, "report")["findings"]
    assert len(report) == len(reported) > 0 and holds(report, reported), report

    replica = bare.start().wait_ready()
    policy = captured(release, "fieldguard")["policy.yaml"]
    bare.installation.wait_for_policy(policy)
    assert secret.get() == as_created and authority in published_in(bare.registration())
    for hook in captured(release, "registration")["webhooks"][:-1]:
        _, answer = post(replica, published_trust(bare), theft(), hook["clientConfig"]["service"]["path"])
        assert '"allowed":false' in answer
    assert_denied(bare.applied(config_map()).patch({"data": {"a": "x"}}))

    def stored():
        return json.loads(bare.api.get(f"{CONFIG_MAPS}/fieldguard-findings")["data"]["findings.json"])

    def total(findings):
        return sum(row["count"] for row in findings["rows"])

    then = json.loads(captured(release, "fieldguard-findings")["findings.json"])
    wait_for("one more finding", lambda: total(stored()) == total(then) + 1)
    # The new finding may have been added to the row for the same field, if the namespace has the same name.
    untouched = [row for row in then["rows"] if row["namespace"] != bare.namespace or row["field"] != ".data.a"]
    assert holds(stored(), {"since": then["since"], "dropped": then["dropped"], "rows": untouched})

    bare.installation.set_policy(policy)
    status, then = shown(bare, "status"), captured(release, "status")
    assert status["policy"] == then["policy"] and "gadgets.example.com" in str(status["warnings"])
    assert status.keys() >= then.keys() and status["replicas"][0].keys() >= then["replicas"][0].keys()
    families = {line.split()[2] for line in replica.fetch("/metrics")[1].splitlines() if line.startswith("# TYPE")}
    assert families >= set(captured(release, "metrics"))


@each_release
def test_the_record_of_what_it_let_children_inherit(lab, release):
    """The first release kept none. The second kept an entry, and the third an annotation on a custom resource."""
    lab.policy()
    parent, *children = captured(release, "objects")
    parent = restored(lab, parent)
    children = [restored(lab, child, parent.get()) for child in children]
    parent.patch({"metadata": {"labels": {"team": "b"}, "annotations": {"contact": "b"}}}).ok()
    lab.policy(inherit=[{"name": "teams", "labels": ["team"], "annotations": ["contact"]}])

    def after_backfill(*flags):
        done = lab.cli("backfill", "configmaps,widgets", "-n", lab.namespace, "--apply", *flags)
        assert done.returncode == 0, done.stderr
        return [(child.labels()["team"], child.get()["metadata"]["annotations"]["contact"]) for child in children]

    if release == FIRST_RELEASE:
        assert after_backfill() == [("a", "b")] * 2
        assert after_backfill("--adopt") == [("b", "b")] * 2
    else:
        assert after_backfill() == [("b", "b")] * 2
