"""Each operator's own work goes on untouched, and Strimzi's pause and the override let an edit through."""

import time
from contextlib import nullcontext

import pytest

from tests.support.forking import run_cli
from tests.tools.flows.deploys_check import ALL_GUARDS
from tests.tools.flows.stage import Write, container
from tests.tools.operators.families import children, families
from tests.tools.operators.parents import OPERATORS, PATIENCE, SHAPES, Parents
from tests.tools.rig.answers import answer_to
from tests.tools.rig.cluster import policy
from tests.tools.rig.objects import make
from tests.tools.twin.kubectl import PERSON
from webhook.sandbox.processes import wait_for

RBAC = "rbac.authorization.k8s.io"
PRESET = {"name": "operators", "preset": "operators"}
FOLLOWED_PLURALS = ["pods", "persistentvolumeclaims", "statefulsets", "jobs"]
SCALE = {"spec": {"replicas": 7}}
HAND_EDITS = {
    "strimzi": ("KafkaBridge", "Deployment/", SCALE, "denied"),
    "flink": ("FlinkDeployment", "Deployment/", SCALE, "warned"),
    "dask": ("DaskCluster", "Deployment/", SCALE, "warned"),
    "cert-manager": ("Ingress", "Certificate/", {"spec": {"dnsNames": ["other.example.com"]}}, "denied"),
    "rabbitmq": ("RabbitmqCluster", "StatefulSet/", SCALE, "denied"),
    "prometheus": ("Prometheus", "StatefulSet/", SCALE, "denied"),
    "cnpg": ("Cluster", "Service 3/", {"spec": {"selector": {"cnpg.io/instanceRole": "replica"}}}, "denied"),
    "kubernetes": ("Deployment", "ReplicaSet/", SCALE, "denied"),
}
"""One for each operator, to show that the policy is in force."""


def calls(rig):
    """How often the API server has asked fieldguard about a write. With no call, a write cannot have been changed."""
    lines = (line for line in rig.api.get("/metrics").splitlines() if "_webhook_request_total{" in line)
    return sum(int(line.split()[-1]) for line in lines if ".fieldguard.io" in line and "policy.fieldguard" not in line)


def has_children(parents):
    time.sleep(1)  # Each look lists a dozen kinds.
    return any("ownerReferences" in each["metadata"] for each in children(parents))


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("server", ["up", "down"])
def test_an_operators_life(stage, operator, server):
    stage.rig.set_policy(policy(protect=[PRESET | {"guards": ALL_GUARDS}], failurePolicy="Fail"))
    parents = Parents(stage.rig, operator, stage.namespace)
    with stage.server_down() if server == "down" else nullcontext():
        earlier = calls(stage.rig)
        made = {parent.kind: parent for parent in parents.create([parents.new(kind) for kind in OPERATORS[operator]])}
        assert calls(stage.rig) == earlier

        kind, role, edit, answer = HAND_EDITS[operator]
        url = stage.url(families(parents)[made[kind]][role])
        reply, record = stage.send("PATCH", url, edit, patch="merge", fieldManager="kubectl-patch", dryRun="All")
        if server == "up":
            stage.expect(Write(*answer_to(reply), record), answer, f"{kind}/{made[kind].name}")
        else:
            assert reply.code == 500 and "failed calling webhook" in reply.message
        assert calls(stage.rig) > earlier

        earlier = calls(stage.rig)
        for step in ("change", "upgrade", "scale", "pause", "resume"):
            parents.take(step, [parent for kind, parent in made.items() if step in SHAPES[kind]["steps"]])
        for parent in made.values():
            stage.rig.api.call("DELETE", parents.url(parent)).ok()
        for parent in made.values():
            stage.rig.wait(parents.url(parent), "to be deleted", lambda obj: not obj)
        wait_for("the children to go", lambda: not has_children(parents), PATIENCE)
        assert calls(stage.rig) == earlier
    assert stage.tool_writes


@pytest.fixture(scope="module")
def follower(rig):
    groups = ["rabbitmq.com", "monitoring.coreos.com", "postgresql.cnpg.io"]
    rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    labels = {"labels": {"fieldguard.io/aggregate-to-follower": "true"}}
    rules.append(
        {"apiGroups": ["", "apps", "batch"], "resources": FOLLOWED_PLURALS, "verbs": ["get", "list", "watch", "patch"]}
    )
    rig.create(make(f"{RBAC}/v1", "ClusterRole", "follow-operators", metadata=labels, rules=rules))
    started = rig.installation.start_follower().wait_ready()
    yield started
    started.process.kill()


@pytest.mark.parametrize("operator", ["rabbitmq", "prometheus", "cnpg"])
def test_an_operators_life_with_the_follower(stage, follower, operator):
    rig, parents = stage.rig, Parents(stage.rig, operator, stage.namespace)
    inherit = {"name": "teams", "labels": ["team-name"], "namespaces": [stage.namespace], "follow": True}
    inherit["children"] = ["pods", "persistentvolumeclaims", "statefulsets.apps"]
    rig.set_policy(policy(protect=[PRESET | {"guards": ALL_GUARDS}], inherit=[inherit], failurePolicy="Fail"))
    [parent] = parents.create([parents.new(OPERATORS[operator][0])])

    def relabel(team):
        rig.patch(parents.url(parent), {"metadata": {"labels": {"team-name": team}}})

    def has_followed(team):
        time.sleep(1)
        pods = stage.listed("api/v1", "pods")
        return {pod["metadata"]["labels"].get("team-name") for pod in pods} == {team}

    def assert_only_labels_were_inherited():
        findings = rig.replica.logged(message="finding")
        assert {each["rule"] for each in findings if stage.namespace in each["object"].values()} <= {"teams"}

    relabel("a")
    wait_for("the Pods to follow", lambda: has_followed("a"), PATIENCE)
    parents.take("change", [parent])
    assert_only_labels_were_inherited()
    with stage.server_down():
        parents.take("upgrade", [parent])
    for step in ("scale", "pause", "resume"):
        parents.take(step, [parent])
    relabel("b")
    wait_for("the Pods to follow", lambda: has_followed("b"), PATIENCE)
    rig.api.call("DELETE", parents.url(parent)).ok()
    wait_for("the children to go", lambda: not has_children(parents), PATIENCE)
    assert_only_labels_were_inherited()
    assert follower.logged(level="error") == follower.logged(message="backed off") == []


@pytest.fixture
def bridge(stage):
    stage.rig.set_policy(policy(protect=[PRESET]))
    parents = Parents(stage.rig, "strimzi", stage.namespace)
    [parent] = parents.create([parents.new("KafkaBridge")])
    yield parents, parent, families(parents)[parent]["Deployment/"]
    for each in parents.created:
        stage.rig.api.call("DELETE", parents.url(each)).ok()


def is_edited(stage, deployment):
    return container(stage.get(deployment))["image"].endswith(":by-hand")


def test_an_edit_lasts_while_strimzi_is_paused(stage, bridge):
    parents, parent, deployment = bridge
    stage.expect(stage.set_image(deployment, "by-hand"), "denied", f"KafkaBridge/{parent.name}")
    parents.take("pause", [parent])
    stage.expect(stage.set_image(deployment, "by-hand"), "warned", "pause")
    parents.start("reconcile", [parent])
    parents.create([parents.new("KafkaBridge")])  # A paused parent reports no progress, and this one comes after it.
    assert is_edited(stage, deployment)
    parents.take("resume", [parent])
    assert not is_edited(stage, deployment)


def test_an_override_outlasts_strimzi_wiping_the_childs_annotations(stage, bridge):
    parents, parent, deployment = bridge
    role = {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["override"]}
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "on-call"},
        "subjects": [{"kind": "User", "name": PERSON}],
    }
    stage.rig.create(make(f"{RBAC}/v1", "Role", "on-call", stage.namespace, rules=[role]))
    stage.rig.create(make(f"{RBAC}/v1", "RoleBinding", "on-call", stage.namespace, **binding))
    name = f"deploy/{deployment['metadata']['name']}"
    done = run_cli("override", name, "-n", stage.namespace, "--reason", "incident", env=stage.rig.plane.environment)
    assert done.returncode == 0 and "strimzi.io/pause-reconciliation" in done.stdout, done.stderr
    parents.take("change", [parent])
    stage.wait(deployment, "to lose the override", lambda obj: "override" not in str(obj["metadata"]["annotations"]))
    assert stage.set_image(deployment, "by-hand").answer == "warned"
