import pytest

from tests.cluster.faults.waiting import entries_of
from tests.support.lab import assert_denied, assert_untouched, assert_warned, policy_text, rule
from tests.support.objects import config_map
from webhook.policy.load import digest_of
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import wait_for

BAD = "mode: enforce\nprotect:\n  - name: a\n    manager: operator\n"
OWN = "fieldguard-system"
EVENTS = f"/api/v1/namespaces/{OWN}/events"
STEAL = {"data": {"a": "x"}}


def test_a_bad_edit_is_refused_at_kubectl_apply_with_the_reason(lab, tmp_path):
    lab.policy(rule())
    (tmp_path / "policy.yaml").write_text(BAD)
    (tmp_path / "policy.yml").write_text("mode: audit")
    assert "the policy is empty" in lab.installation.write_policy("").message
    for name, reason in (
        ("policy.yaml", "line 4: protect[0].manager: unknown key; did you mean 'managers'?"),
        ("policy.yml", "has no key 'policy.yaml'"),
    ):
        create = ("create", "configmap", "fieldguard", "-n", "fieldguard-system", "--dry-run=client", "-o", "yaml")
        manifest = lab.plane.kubectl(*create, f"--from-file={tmp_path / name}").stdout
        assert reason in lab.plane.kubectl("replace", "-f", "-", stdin=manifest, check=False).stderr


@pytest.mark.parametrize(
    ("resource", "warning"),
    [("widget.example.com", "did you mean 'widgets.example.com'?"), ("things.new.example.com", "is not installed")],
)
def test_a_custom_resource_that_is_not_installed_is_a_warning(lab, resource, warning):
    assert_warned(lab.installation.write_policy(policy_text(rule(resources=[resource]))), warning)
    assert_untouched(lab.installation.write_policy(policy_text(rule(resources=["widgets.example.com"]))))


def test_the_last_good_policy_holds_also_for_a_replica_that_starts_afterwards(bare):
    # Nothing listens on the Service's address, so the check fails open.
    running = bare.start(behind_service=True).wait_ready()
    good = policy_text(rule())
    for text in (policy_text(rule(name="earlier", mode="audit")), good, BAD):
        bare.installation.write_policy(text).ok()
    wait_for("the refusal", lambda: running.metric("fieldguard_policy_valid") == 0)
    assert running.metric("fieldguard_policy_info", digest=digest_of(good)) == 1
    last_good = f"{CONFIG_MAPS}/fieldguard-last-good-policy"
    wait_for("it to be stored", lambda: bare.api.call("GET", last_good).body.get("data", {}).get("policy.yaml") == good)
    event = wait_for("an Event", lambda: bare.api.get(EVENTS, fieldSelector="reason=InvalidPolicy")["items"])[0]
    assert "did you mean 'managers'" in event["message"] and event["involvedObject"]["name"] == "fieldguard"
    running.process.kill()

    later = bare.start().wait_ready()
    bare.installation.wait_for_policy(good)
    thing = bare.applied(config_map())
    assert_denied(thing.patch(STEAL))
    assert later.metric("fieldguard_policy_valid") == 0
    status = bare.cli("status")
    assert status.returncode == 1 and "did you mean 'managers'" in status.stdout

    bare.api.call("PATCH", f"{CONFIG_MAPS}/fieldguard", {"metadata": {"labels": {"a": "b"}}}, patch="merge").ok()
    bare.api.call("DELETE", f"{CONFIG_MAPS}/fieldguard").ok()
    bare.installation.wait_for_policy("")
    assert_untouched(thing.patch(STEAL))
    assert later.metric("fieldguard_policy_valid") == 1
    assert_deletion_is_told(bare)


def assert_deletion_is_told(bare):
    event = wait_for("an Event", lambda: bare.api.get(EVENTS, fieldSelector="reason=PolicyDeleted")["items"])[0]
    assert event["type"] == "Warning" and "no rule is in force" in event["message"]
    status = bare.cli("status")
    assert status.returncode == 1 and "the policy was deleted" in status.stdout
    bare.api.call("DELETE", EVENTS).ok()


def test_a_policy_that_is_deleted_during_an_outage_or_with_the_last_good_one_is_missed(bare):
    bare.created(config_map("fieldguard-last-good-policy", readAt="7", **{"policy.yaml": policy_text(rule())}), OWN)
    bare.start().wait_ready()
    assert_deletion_is_told(bare)

    bare.policy(rule())
    assert bare.cli("status", "--wait").returncode == 0
    bare.api.call("DELETE", CONFIG_MAPS).ok()
    assert_deletion_is_told(bare)


@pytest.mark.smoke
def test_a_replica_that_can_read_no_policy_stays_unready_and_leaves_the_registration_alone(bare):
    first = bare.start().wait_ready()
    bare.policy(rule(), failurePolicy="Fail")
    thing = bare.applied(config_map())
    first.process.kill()
    # As after a rollback from a release that knows this key.
    later = {"data": {"policy.yaml": policy_text(rule(), failurePolicy="Fail") + "future: true\n"}}
    for name in ("fieldguard", "fieldguard-last-good-policy"):
        bare.api.call("PATCH", f"{CONFIG_MAPS}/{name}", later, patch="merge").ok()
    bare.api.call("DELETE", f"/api/v1/namespaces/{OWN}/secrets/fieldguard-ca").ok()
    before = bare.registration()

    replica = bare.start()
    wait_for("the reason", lambda: "can read neither the policy nor" in replica.fetch("/readyz")[1])
    wait_for("its entry", lambda: "can read neither" in str(entries_of(bare)) and replica.logged(message="new CA made"))
    assert thing.patch(STEAL).code == 500
    status = bare.cli("status")
    assert status.returncode == 1 and "stay unready" in status.stdout and "holds" not in status.stdout
    assert replica.fetch("/readyz")[0] == 503 and bare.registration() == before
    assert "this replica is not ready" in replica.logged(level="error")[0]["message"]

    bare.policy(rule(name="mended"))
    assert_denied(thing.patch(STEAL))
    bare.api.call("DELETE", EVENTS).ok()
