"""The first release and this one can run side by side."""

import json
import signal
import subprocess

from tests.cluster.faults.releases import FIRST_RELEASE, first_release
from tests.cluster.faults.waiting import assert_registration_at_rest, stamp_of
from tests.released.files import captured
from tests.support.lab import rule
from tests.support.reviews import dial, post, published_trust, theft
from webhook.registration.stamp import REVISION
from webhook.sandbox.processes import wait_for
from webhook.state.registration import published_in

OWN = "fieldguard-system"
SECRET = f"/api/v1/namespaces/{OWN}/secrets/fieldguard-ca"


def findings_of(lab):
    """With the keys that the first release had."""
    keys = captured(FIRST_RELEASE, "report")["findings"][0]
    return [{key: row[key] for key in keys} for row in json.loads(lab.cli("report", "-o", "json").stdout)["findings"]]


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
        post(replica, trust, review, "/mutate/advise/enforce")
        wait_for("the sum", lambda count=count: [row["count"] for row in findings_of(bare)] == [count])

    def old_cli(*arguments):
        done = subprocess.run([*command, *arguments, "-o", "json"], env=bare.plane.environment, capture_output=True)
        return json.loads(done.stdout)

    assert old_cli("report")["findings"] == findings_of(bare)
    for status in (old_cli("status", "--wait"), json.loads(bare.cli("status", "--wait", "-o", "json").stdout)):
        assert status["ready"] and len(status["replicas"]) == 2
    old.process.send(signal.SIGTERM)
    assert old.process.wait() == 0
