"""`backfill` changes only what fieldguard set."""

import json
import signal
import subprocess
import time

import pytest

from tests.cli.printed import run_printed
from tests.cluster.faults.releases import first_release
from tests.support.lab import OPERATOR, assert_untouched, assert_warned, policy_text, rule
from tests.support.mutator import EARLIER, mutating
from tests.support.objects import config_map, crd, make, owned_by, pod_spec, widget
from tests.support.storage import claim, stateful_set
from webhook.sandbox.installation import FIELDGUARD
from webhook.sandbox.processes import wait_for

TEAMS = {"name": "teams", "labels": ["team"]}
CONTACT = "example.com/contact"
NO_TELLING = "left label team as it is: there is no telling whether fieldguard set it"


def backfill(lab, *flags, types=("cm",)):
    done = lab.cli("backfill", *types, "-n", lab.namespace, "--apply", *flags)
    assert done.returncode == 0, done.stderr
    return done


def relabel(thing, **labels):
    thing.patch({"metadata": {"labels": labels}}).ok()


def inherited_paths(lab, name):
    [shown] = json.loads(lab.cli("owners", name, "-n", lab.namespace, "-o", "json").stdout)["objects"]
    return [field["path"] for field in shown["fields"] if field["inherited"]]


def test_a_released_label_and_another_webhooks_stay(lab):
    lab.policy(inherit=[TEAMS])
    parent = lab.created(widget(labels={"team": "a"}))
    released = lab.applied(owned_by(config_map("released", {"team": "b"}), parent.get()))
    taken_over = lab.applied(owned_by(config_map("taken-over"), parent.get()))
    taken_over.apply(owned_by(config_map("taken-over", {"team": "b"}), parent.get())).ok()
    assert lab.cli("release", "cm", "--manager", "operator", "-n", lab.namespace, "--apply").returncode == 0
    with mutating(lab, EARLIER, labels={"team": "b"}):
        foreign = lab.created(owned_by(config_map("foreign"), parent.get()))
    ours = lab.created(owned_by(config_map("ours"), parent.get()))

    for team, flags in (("c", []), (None, ["--prune"])):
        relabel(parent, team=team)
        said = backfill(lab, *flags).stderr
        assert [each.labels().get("team") for each in (released, taken_over, foreign, ours)] == ["b", "b", "b", team]
        assert said.count(NO_TELLING) == 2 and "taken-over" not in said
    assert inherited_paths(lab, "cm/foreign") == []


def test_the_record_outlasts_the_operators_writes(lab):
    lab.policy(rule(managers=["*"]), inherit=[TEAMS], failurePolicy="Fail")
    parent = lab.created(widget(labels={"team": "a"}), user=OPERATOR)
    child = lab.applied(owned_by(config_map(), parent.get()))
    child.put(child.manifest | {"data": {"c": "3"}}, user=OPERATOR, manager="operator").ok()
    for number in range(12):
        child.patch({"data": {f"k{number}": "1"}}, user=OPERATOR, manager=f"updater-{number}").ok()
    child.apply(force=True).ok()
    parent.patch({"metadata": {"labels": {"team": "b"}}}, user=OPERATOR).ok()
    assert_warned(child.remove("/metadata/labels"), "put back the label team")

    parent.patch({"metadata": {"labels": {"team": "c"}}}, user=OPERATOR).ok()
    assert "update label team" in backfill(lab).stdout and child.labels() == {"team": "c"}


def test_prune_removes_what_no_ancestor_supplies_and_only_when_asked(lab):
    wide = TEAMS | {"labels": ["team", "tier"], "annotations": [CONTACT]}
    lab.policy(inherit=[wide])
    parent = lab.created(widget(labels={"team": "a", "tier": "core"}))
    parent.annotate({CONTACT: "a@example.com"}).ok()
    child = lab.created(owned_by(config_map(labels={"own": "1"}), parent.get()))
    parent.patch({"metadata": {"labels": {"tier": None}, "annotations": None}}).ok()
    assert "Nothing to change" in backfill(lab).stdout

    [row] = json.loads(backfill(lab, "--prune", "-o", "json").stdout)["objects"]
    assert (row["labels"], row["annotations"]) == (["tier"], [CONTACT])
    assert child.labels() == {"own": "1", "team": "a"} and "annotations" not in child.get()["metadata"]

    lab.policy(inherit=[wide], mode="audit")
    assert "Nothing to change" in backfill(lab, "--prune").stdout
    lab.policy(inherit=[wide | {"exceptChildren": ["configmaps"]}])
    assert "remove label team" in backfill(lab, "--prune", types=()).stdout
    assert child.labels() == {"own": "1"}
    assert [entry["manager"] for entry in child.get()["metadata"]["managedFields"]] == ["creator"]


def test_namespaces_claims_and_annotations(lab):
    lab.policy()
    lab.created(stateful_set(labels={"team": "data"}))
    things = [lab.created(each) for each in (claim("data-db-0", {"app": "db"}), claim("data-db-1"))]
    things.append(lab.thing(make("v1", "ServiceAccount", "default")))
    children = ["persistentvolumeclaims", "serviceaccounts"]
    lab.policy(inherit=[TEAMS | {"annotations": [CONTACT], "parents": ["*", "namespaces"], "children": children}])
    for team in ("shop", "renamed"):
        metadata = {"labels": {"team": team}, "annotations": {CONTACT: f"{team}@example.com"}}
        lab.api.call("PATCH", f"/api/v1/namespaces/{lab.namespace}", {"metadata": metadata}, patch="merge").ok()
        done = backfill(lab, types=())
        assert "Changed 3 objects" in done.stdout and "@" not in done.stdout + done.stderr
        assert [each.labels()["team"] for each in things] == ["data", team, team]
        assert all(each.get()["metadata"]["annotations"] == metadata["annotations"] for each in things)
    assert set(inherited_paths(lab, "pvc/data-db-0")) == {
        f'.metadata.annotations["{CONTACT}"]',
        ".metadata.labels.team",
    }


@pytest.mark.slow
def test_what_the_first_release_labelled_keeps_working(bare, tmp_path):
    command = first_release(tmp_path)
    old = bare.start("--shutdown-delay", "0", command=command).wait_ready()
    bare.policy()
    top = bare.created(widget("top", labels={"team": "a"}))
    backfilled = bare.created(owned_by(config_map("backfilled"), top.get()))
    bare.policy(inherit=[TEAMS])
    middle = bare.created(owned_by(widget("middle"), top.get()))
    born = bare.applied(owned_by(config_map("born"), middle.get()))
    subprocess.run(
        [*command, "backfill", "cm", "-n", bare.namespace, "--apply"], env=bare.plane.environment, check=True
    )
    assert middle.labels() == born.labels() == backfilled.labels() == {"team": "a"}
    old.process.send(signal.SIGTERM)
    old.process.wait()

    bare.start().wait_ready()
    bare.policy(inherit=[TEAMS | {"name": "upgraded"}])
    before = born.get()
    assert_warned(born.remove("/metadata/labels"), "put back the label team")
    assert born.get() == before and inherited_paths(bare, "cm/born") == [".metadata.labels.team"]
    done = backfill(bare)
    assert "Nothing to change" in done.stdout and done.stderr == ""
    assert "adopt label team" in backfill(bare, "--adopt", types=["cm/backfilled"]).stdout

    relabel(top, team="b")
    assert bare.created(owned_by(config_map("later"), middle.get())).labels() == {"team": "b"}
    assert NO_TELLING in backfill(bare).stderr
    assert (born.labels(), backfilled.labels()) == ({"team": "a"}, {"team": "b"})
    backfill(bare, "--adopt")
    assert born.labels() == {"team": "b"}
    assert_untouched(born.apply(owned_by(config_map("born", {"team": "own"}), middle.get())))


def test_the_record_does_not_tie_a_custom_resource_to_an_api_version(lab):
    """An entry in a version that is gone would make every apply fail."""
    lab.namespace, group = lab.new_namespace(labels={"team": "a"}), f"{lab.namespace}.example.com"
    definition = lab.created(crd(group, "Relic", ("v2", "v1")), user=None)
    lab.policy(inherit=[TEAMS | {"parents": ["namespaces"], "children": [f"relics.{group}"]}])
    old, new = (
        lab.thing(make(f"{group}/{version}", "Relic", "relic", spec={"in": version})) for version in ("v1", "v2")
    )
    wait_for("the definition", lambda: old.apply().code < 300)
    new.apply().ok()
    definition.remove("/spec/versions/1", user=None).ok()
    wait_for("the version to go", lambda: lab.api.call("GET", old.path).code == 404)
    assert_untouched(new.apply(new.manifest | {"spec": {"in": "v2, alone"}}))

    before = new.get()
    assert_warned(new.patch({"metadata": {"labels": None, "annotations": None}}), "put back the label team")
    assert new.get() == before
    created = lab.created(make(f"{group}/v2", "Relic", "created", spec={"in": "v2"}))
    assert [entry["manager"] for entry in created.get()["metadata"]["managedFields"]] == ["creator"]
    namespace = lab.thing(make("v1", "Namespace", lab.namespace))
    for team, flags in (("b", []), ("c", []), (None, ["--prune"])):
        relabel(namespace, team=team)
        assert "Changed 2 objects" in backfill(lab, *flags, types=[f"relics.{group}"]).stdout
        assert new.labels().get("team") == created.labels().get("team") == team
        assert [entry["manager"] for entry in new.get()["metadata"]["managedFields"]] == ["operator"]
    assert "annotations" not in new.get()["metadata"]


def patches_of(lab, resource):
    lines = lab.api.get("/metrics").splitlines()
    wanted = ("apiserver_request_total{", f'resource="{resource}"', 'verb="PATCH"')
    return sum(float(line.split()[-1]) for line in lines if all(word in line for word in wanted))


def test_each_child_takes_one_write_while_the_webhook_answers(lab):
    lab.policy(inherit=[TEAMS | {"labels": ["team", "tier", "cost"]}])
    parent = lab.created(widget(labels={"team": "a", "tier": "core"}))
    child = lab.created(owned_by(make("example.com/v1", "Gadget", "child"), parent.get()))
    relabel(parent, team="b", tier=None, cost="7")
    before = patches_of(lab, "gadgets")
    backfill(lab, "--prune", types=["gadgets"])
    assert child.labels() == {"team": "b", "cost": "7"} and patches_of(lab, "gadgets") == before + 1
    assert [entry["manager"] for entry in child.get()["metadata"]["managedFields"]] == ["creator"]


def test_with_no_webhook_a_signal_leaves_no_object_between_its_two_writes(bare):
    bare.installation.write_policy(policy_text(inherit=[TEAMS])).ok()
    parent = bare.created(widget(labels={"team": "a"})).get()
    for number in range(150):
        bare.created(owned_by(config_map(f"c{number:03}"), parent))

    def labelled():
        return len(bare.listed("/api/v1/{}/configmaps", labelSelector="team"))

    for number in (signal.SIGINT, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        before, command = labelled(), [*FIELDGUARD, "backfill", "cm", "-n", bare.namespace, "--apply"]
        # A test run in the background would pass on that it ignores signals.
        command = ["env", "--default-signal", *command]
        with subprocess.Popen(command, env=bare.plane.environment, stdout=subprocess.DEVNULL) as running:
            while labelled() == before and running.poll() is None:
                time.sleep(0.005)
            running.send_signal(number)
        assert running.returncode != 0 and before < labelled() < 150
        assert "fieldguard-backfill" not in str(bare.listed("/api/v1/{}/configmaps"))


def test_a_value_that_a_client_side_apply_declares_is_the_objects_own(lab):
    lab.namespace = lab.new_namespace(labels={"team": "a"})
    lab.policy(inherit=[TEAMS | {"parents": ["namespaces"], "children": ["configmaps"]}])
    for name, labels in (("declared", None), ("declared", {"team": "a"}), ("silent", None)):
        assert lab.kubectl("apply", "-f", "-", stdin=json.dumps(config_map(name, labels))).returncode == 0
    declared = lab.thing(config_map("declared"))
    # An operator's child, with a copy of its parent's annotations.
    copy = owned_by(config_map("copy"), declared.get())
    copy["metadata"]["annotations"] = declared.get()["metadata"]["annotations"]
    lab.created(copy)
    for team, flags in (("b", []), (None, ["--prune", "--adopt"])):
        relabel(lab.thing(make("v1", "Namespace", lab.namespace)), team=team)
        backfill(lab, *flags)
        teams = [lab.thing(config_map(name)).labels().get("team") for name in ("declared", "silent", "copy")]
        assert teams == ["a", team, team]


def test_the_labels_that_a_pod_has_from_its_node_are_never_ours(lab):
    zone = "topology.kubernetes.io/zone"
    lab.policy(inherit=[TEAMS | {"labels": ["*"]}])
    parent = lab.created(widget(labels={zone: "parent"}))
    assert lab.created(owned_by(make("v1", "Pod", "unbound", spec=pod_spec()), parent.get())).labels() == {}
    with mutating(lab, EARLIER, labels={zone: "node"}):
        bound = lab.created(owned_by(config_map(), parent.get()))
    for labels, value in ((["*"], "parent"), ([zone], "parent"), ([zone], None)):
        lab.policy(inherit=[TEAMS | {"labels": labels}])
        relabel(parent, **{zone: value})
        done = backfill(lab, "--adopt", "--prune")
        assert bound.labels() == {zone: "node"} and done.stderr == ""


def test_scan_calls_stale_what_backfill_would_change(lab):
    lab.policy(inherit=[TEAMS | {"labels": ["team", "tier"], "children": ["configmaps"]}])
    parent = lab.created(widget(labels={"team": "a", "tier": "core"}))
    lab.created(owned_by(config_map(), parent.get()))
    lab.created(owned_by(config_map("own", {"team": "own", "tier": "own"}), parent.get()))
    assert lab.cli("scan", "-n", lab.namespace).returncode == 0
    relabel(parent, team="b", tier=None)
    done = lab.cli("scan", "-n", lab.namespace, "-o", "json")
    [found] = json.loads(done.stdout)["objects"]
    assert done.returncode == 1 and [(each["type"], each["fields"]) for each in found["problems"]] == [
        ("stale", [".metadata.labels.team"]),
        ("stale", [".metadata.labels.tier"]),
    ]
    run_printed(lab, lab.cli("scan", "-n", lab.namespace).stdout)
    assert lab.thing(config_map()).labels() == {"team": "b"}
    assert '"stale"' not in lab.cli("scan", "-n", lab.namespace, "-o", "json").stdout
