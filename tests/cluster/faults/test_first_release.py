"""What the first release stored opens whole in this one, and the two can run side by side."""

import json
import signal
import subprocess
from datetime import datetime
from pathlib import Path

import msgspec
import pytest

from tests.cluster.faults.releases import first_release
from tests.cluster.faults.waiting import assert_registration_at_rest, stamp_of
from tests.support.lab import assert_denied, rule
from tests.support.objects import config_map
from tests.support.reviews import dial, post, published_trust, theft
from webhook.registration.stamp import REVISION, STAMP, intact_stamp
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import wait_for
from webhook.server.metrics import Metrics
from webhook.state.findings import encode_findings, read_findings
from webhook.state.registration import PATH as REGISTRATION
from webhook.state.registration import published_in
from webhook.state.replicas import running_replicas

OWN = "fieldguard-system"
SECRET = f"/api/v1/namespaces/{OWN}/secrets/fieldguard-ca"
STEAL = {"data": {"a": "x"}}


def captured(name):
    return json.loads(Path(__file__).with_name("e980407").joinpath(f"{name}.json").read_text())


def findings_of(lab):
    """With the keys that the first release had."""
    rows = json.loads(lab.cli("report", "-o", "json").stdout)["findings"]
    return [{key: row[key] for key in captured("report")["findings"][0]} for row in rows]


def test_its_findings_are_read_and_written_back_whole():
    stored = captured("fieldguard-findings")
    before, after = json.loads(stored["findings.json"]), json.loads(encode_findings(read_findings({"data": stored})))
    for document in (before, after):
        document["rows"].sort(key=str)
    assert after == before and len(before["rows"]) == 4


def test_its_replica_entry_and_its_stamp_are_read_whole():
    [(name, text)] = captured("fieldguard-replicas").items()
    entry = json.loads(text)
    report = running_replicas({"data": {name: text}}, datetime.fromisoformat(entry["time"]))[name]
    assert json.loads(msgspec.json.encode(report)).items() >= entry.items()

    registration = captured("registration")
    stamp = json.loads(registration["metadata"]["annotations"][STAMP])
    assert msgspec.to_builtins(intact_stamp(registration)).items() >= stamp.items()


def test_its_metrics_are_still_exported():
    exported = {each.name + ("_total" if each.type == "counter" else "") for each in Metrics().registry.collect()}
    assert exported >= set(captured("metrics"))


@pytest.mark.smoke
def test_a_cluster_that_it_left_behind(bare):
    for name in ("fieldguard-last-good-policy", "fieldguard-findings", "fieldguard-replicas"):
        bare.created(config_map(name, **captured(name)), OWN)
    bare.api.call("PATCH", REGISTRATION, captured("registration"), patch="merge").ok()
    bare.installation.write_policy("not: valid").ok()
    assert findings_of(bare) == captured("report")["findings"]

    replica = bare.start().wait_ready()
    policy = captured("fieldguard")["policy.yaml"]
    bare.installation.wait_for_policy(policy)
    for hook in captured("registration")["webhooks"][:-1]:
        assert (
            '"allowed":false'
            in post(replica, published_trust(bare), theft(), hook["clientConfig"]["service"]["path"])[1]
        )

    assert_denied(bare.applied(config_map()).patch(STEAL))
    total = sum(row["count"] for row in captured("report")["findings"])
    wait_for("one more finding", lambda: sum(row["count"] for row in findings_of(bare)) == total + 1)

    bare.api.call("PATCH", f"{CONFIG_MAPS}/fieldguard-replicas", {"data": None}, patch="merge").ok()
    bare.installation.set_policy(policy)
    status, then = json.loads(bare.cli("status", "--wait", "-o", "json").stdout), captured("status")
    assert status["ready"] and status["policy"] == then["policy"] and "gadgets.example.com" in str(status["warnings"])
    assert status.keys() >= then.keys() and status["replicas"][0].keys() >= then["replicas"][0].keys()


def test_an_upgrade_keeps_its_ca_and_the_two_share_their_state(bare, tmp_path):
    command = first_release(tmp_path)
    old = bare.start("--shutdown-delay", "0", command=command).wait_ready()
    bare.policy(rule())
    secret, [authority], trust = bare.api.get(SECRET), published_in(bare.registration()), published_trust(bare)

    new = bare.start(behind_service=True).wait_ready()
    dial(new, trust).close()
    wait_for("this release's revision", lambda: stamp_of(bare)["revision"] == REVISION)
    assert_registration_at_rest(bare)
    assert bare.api.get(SECRET) == secret and published_in(bare.registration()) == [authority]

    review = theft()
    review["request"]["dryRun"] = False
    for count, replica in enumerate((new, old, new), 1):
        post(replica, trust, review)
        wait_for("the sum", lambda count=count: [row["count"] for row in findings_of(bare)] == [count])

    def old_cli(*arguments):
        done = subprocess.run([*command, *arguments, "-o", "json"], env=bare.plane.environment, capture_output=True)
        return json.loads(done.stdout)

    assert old_cli("report")["findings"] == findings_of(bare)
    for status in (old_cli("status", "--wait"), json.loads(bare.cli("status", "--wait", "-o", "json").stdout)):
        assert status["ready"] and len(status["replicas"]) == 2
    old.process.send(signal.SIGTERM)
    assert old.process.wait() == 0
