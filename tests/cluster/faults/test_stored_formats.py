"""What one release stored, another finds. The findings' format is in tests/cli/test_report.py."""

import json
from datetime import UTC, datetime, timedelta

from tests.cluster.faults.waiting import assert_registration_at_rest, entries_of, stamp_of
from tests.support.lab import assert_denied, policy_text, rule
from tests.support.objects import config_map, make
from webhook.pki.identity import to_pem
from webhook.pki.issuing import key_to_pem, new_authority
from webhook.registration.stamp import STAMP
from webhook.sandbox.processes import wait_for
from webhook.state.registration import PATH as REGISTRATION
from webhook.state.registration import published_in

OWN = "fieldguard-system"
GOOD = policy_text(rule())


def ca_secret(**files):
    return make("v1", "Secret", "fieldguard-ca", stringData=files)


def last_good(**data):
    return config_map("fieldguard-last-good-policy", readAt="7", **{"policy.yaml": GOOD}, **data)


def test_format_1_of_the_ca_and_the_last_good_policy(bare):
    authority = new_authority(datetime.now(UTC), timedelta(days=1))
    files = {"ca.crt": to_pem([authority.certificate]).decode(), "ca.key": key_to_pem(authority.key).decode()}
    bare.created(ca_secret(version="1", **files), OWN), bare.created(last_good(version="1"), OWN)
    bare.installation.write_policy("not: valid").ok()
    bare.start().wait_ready()
    bare.installation.wait_for_policy(GOOD)
    assert_denied(bare.applied(config_map()).patch({"data": {"a": "x"}}))
    assert published_in(bare.registration()) == [authority.certificate]


def test_a_later_format_is_never_overwritten(bare):
    stored = [bare.created(manifest, OWN) for manifest in (ca_secret(version="2"), last_good(version="2"))]
    before = [thing.get() for thing in stored]
    bare.installation.write_policy(policy_text(rule(name="other"))).ok()
    replica = bare.start()
    wait_for("the policy", lambda: replica.logged(message="policy in force"))
    assert "newer release" in wait_for("the reason", lambda: replica.logged(message="certificates failed"))[0]["error"]
    wait_for("more rounds", lambda: replica.metric("fieldguard_cluster_errors_total", task="certificates") >= 8)
    assert [thing.get() for thing in stored] == before


def test_a_later_stamp_is_never_overwritten_and_certificates_still_rotate(bare):
    replica = bare.start().wait_ready()
    bare.policy(rule())
    later = {"version": 2, "shape": "unknown"}
    edits = [
        {"op": "replace", "path": f"/metadata/annotations/{STAMP.replace('/', '~1')}", "value": json.dumps(later)},
        {"op": "replace", "path": "/webhooks/0/timeoutSeconds", "value": 7},
    ]
    bare.api.call("PATCH", REGISTRATION, edits, patch="json").ok()
    bare.api.call("DELETE", f"/api/v1/namespaces/{OWN}/secrets/fieldguard-ca").ok()
    wait_for("the new CA", lambda: len(published_in(bare.registration())) == 2)
    changed = policy_text(rule(name="changed"))
    bare.installation.write_policy(changed).ok()
    assert_registration_at_rest(bare)
    assert stamp_of(bare) == later and bare.registration()["webhooks"][0]["timeoutSeconds"] == 7
    assert replica.fetch("/readyz")[0] == 200

    [advice] = json.loads(bare.cli("status", "-o", "json").stdout)["warnings"]
    bare.plane.kubectl(*advice.partition("kubectl ")[2].split())
    bare.installation.wait_for_policy(changed)


def test_a_later_replica_entry_and_later_findings_are_never_overwritten(bare):
    entries = {"later": '{"version": 2}', "damaged": "{}"}
    bare.created(config_map("fieldguard-replicas", **entries), OWN)
    findings = bare.created(config_map("fieldguard-findings", **{"findings.json": '{"version": 2}'}), OWN)
    before = findings.get()
    bare.start().wait_ready()
    wait_for("the clean-up", lambda: "damaged" not in entries_of(bare))
    assert entries_of(bare)["later"] == {"version": 2}
    assert "replica later is of a newer release" in bare.cli("status").stdout
    assert "from a newer fieldguard" in bare.cli("report", "--reset").stderr
    assert findings.get() == before
