"""A label moves no Pod."""

import json
from contextlib import contextmanager

import pytest

from tests.support.lab import assert_untouched, assert_warned
from tests.support.objects import deployment, make, owned_by, pod_spec, widget
from webhook.sandbox.processes import wait_for

PODS, SETS = "/api/v1/{}/pods", "/apis/apps/v1/{}/replicasets"
NO_TEAM = [{"key": "team", "operator": "DoesNotExist"}]
TEAM_A = {"matchLabels": {"team": "a"}}


def inheriting(lab, **keys):
    rule = {"name": "teams", "labels": ["team"], "parents": ["*", "namespaces"], "namespaces": [lab.namespace]}
    lab.policy(inherit=[rule | {"children": ["pods", "*.apps", "jobs.batch"]} | keys])


def label_namespace(lab, **labels):
    lab.thing(make("v1", "Namespace", lab.namespace)).patch({"metadata": {"labels": labels}}).ok()


def pod(name="pod", **labels):
    return make("v1", "Pod", name, labels or None, spec=pod_spec())


def workload(kind, selector, labels, name="picker", **spec):
    version = {"Job": "batch/v1", "ReplicationController": "v1"}.get(kind, "apps/v1")
    template = {"metadata": {"labels": labels}, "spec": pod_spec()}
    if kind == "Job":
        template["spec"]["restartPolicy"], spec["manualSelector"] = "Never", True
    return make(version, kind, name, spec={"selector": selector, "template": template, **spec})


def service(**selector):
    return make("v1", "Service", "picker", spec={"selector": selector, "clusterIP": "None"})


def network_policy(**spec):
    return make("networking.k8s.io/v1", "NetworkPolicy", "picker", spec={"podSelector": {}} | spec)


def budget(selector):
    return make("policy/v1", "PodDisruptionBudget", "picker", spec={"selector": selector, "minAvailable": 1})


def backfill(lab, *flags):
    return lab.cli("backfill", "pods", "-n", lab.namespace, *flags)


def sync(thing):
    return thing.patch({}, manager="fieldguard-mend-follow")


@contextmanager
def without_the_right_to_list(lab, plural):
    path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/fieldguard"
    shipped = lab.api.get(path)["rules"]
    fewer = [rule for rule in shipped if rule["verbs"] != ["list"] or plural not in rule["resources"]]
    lab.api.call("PATCH", path, {"rules": fewer}, patch="merge").ok()
    try:
        yield
    finally:
        lab.api.call("PATCH", path, {"rules": shipped}, patch="merge").ok()


def test_the_real_controllers_release_nothing(live):
    label_namespace(live, team="a", tier="core")
    inheriting(live, labels=["team", "tier"])
    selector = {"matchLabels": {"app": "web"}, "matchExpressions": NO_TEAM}
    live.created(workload("Deployment", selector, {"app": "web"}, replicas=2))
    live.created(workload("StatefulSet", selector | {"matchLabels": {"app": "db"}}, {"app": "db"}, "db"))
    wait_for("the Pods", lambda: len(live.listed(PODS)) >= 3)
    assert live.cli("backfill", "-n", live.namespace, "--apply").returncode == 0
    children = [*live.listed(PODS), *live.listed(SETS), *live.listed("/apis/apps/v1/{}/controllerrevisions")]
    assert len(children) == 5
    for child in (each["metadata"] for each in children):
        assert "team" not in child["labels"] and child["labels"]["tier"] == "core" and child["ownerReferences"]


@pytest.mark.parametrize("kind", ["ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job"])
def test_no_workload_adopts_a_bare_pod(lab, kind):
    label_namespace(lab, team="a", tier="core")
    inheriting(lab, labels=["team", "tier"], children=["pods"], reselect=True)
    lab.created(workload(kind, {"team": "a"} if kind == "ReplicationController" else TEAM_A, {"team": "a"}))
    reply = lab.thing(pod("picker-7")).create()
    assert_warned(reply, "left out the label team", f"{kind}/picker controls")
    assert reply.body["metadata"]["labels"] == {"tier": "core"}
    assert {each["outcome"]: each["fields"] for each in lab.findings(2)}["warned"] == [".metadata.labels.team"]


def test_no_deployment_adopts_a_bare_replica_set(lab):
    label_namespace(lab, team="a")
    inheriting(lab)
    lab.created(workload("Deployment", TEAM_A, {"team": "a"}))
    assert lab.created(workload("ReplicaSet", {"matchLabels": {"app": "x"}}, {"app": "x"})).labels() == {}


def test_leaving_out_one_key_does_not_let_another_move_the_pod(lab):
    label_namespace(lab, team="a", tier="core")
    inheriting(lab, labels=["team", "tier"], children=["pods"])
    lab.created(workload("ReplicaSet", TEAM_A, {"team": "a"}))
    selector = {"matchLabels": {"tier": "core"}, "matchExpressions": NO_TEAM}
    lab.created(workload("ReplicaSet", selector, {"tier": "core"}, "second"))
    assert lab.created(pod()).labels() == {}


def test_an_owned_pod_takes_one_read_for_each_ancestor(lab):
    inheriting(lab, children=["pods"])
    label_namespace(lab, team="namespace")
    top = lab.created(deployment(labels={"team": "a"})).get()
    owner = lab.created(owned_by(workload("ReplicaSet", {"matchLabels": {"app": "web"}}, {"app": "web"}), top)).get()
    reads = lab.replica.metric("fieldguard_lookups_total")
    assert lab.created(owned_by(pod(app="web"), owner)).labels()["team"] == "a"
    assert lab.replica.metric("fieldguard_lookups_total") == reads + 2


@pytest.mark.parametrize(
    "picker",
    [
        service(team="a"),
        network_policy(podSelector={"matchExpressions": NO_TEAM}),
        network_policy(ingress=[{"from": [{"podSelector": TEAM_A}]}]),
        budget(TEAM_A),
    ],
    ids=["service", "isolation", "peer", "budget"],
)
def test_only_a_new_pod_is_reselected_unless_the_rule_says_so(lab, picker):
    inheriting(lab, follow=True)
    running = lab.created(pod("running"))
    lab.created(picker)
    label_namespace(lab, team="a")
    for reply in (sync(running), running.annotate({"note": "1"})):
        assert_warned(reply, "left out the label team", f"{picker['kind']}/picker selects")
    assert running.labels() == {} and lab.created(pod("new")).labels() == {"team": "a"}
    inheriting(lab, follow=True, reselect=True)
    assert sync(running).ok()["metadata"]["labels"] == {"team": "a"}


def test_a_change_or_a_removal_takes_no_pod_out_of_a_service(lab):
    label_namespace(lab, team="a")
    inheriting(lab, follow=True)
    lab.created(service(team="a"))
    running = lab.created(pod())
    for team in ("a", "b"):
        label_namespace(lab, team=team)
        assert_warned(running.remove("/metadata/labels"), "put back the label team")
    for team in ("b", None):
        label_namespace(lab, team=team)
        assert_warned(sync(running), "Service/picker")
        assert "left label team as it is" in backfill(lab, "--prune", "--apply").stderr
        assert running.labels() == {"team": "a"}


def test_a_pod_that_is_taken_out_of_service_stays_out_and_the_commands_say_why(lab):
    label_namespace(lab, team="a", tier="core")
    inheriting(lab, follow=True)
    lab.created(service(team="a"))
    running = lab.created(pod(team="a"))
    assert_warned(running.remove("/metadata/labels/team"), "left out the label team")
    assert backfill(lab, "--apply").returncode == 0 and len(lab.findings(2)) == 2

    inheriting(lab, labels=["team", "tier"])
    done = backfill(lab, "--apply")
    said = " ".join(done.stderr.split())
    assert f'services/picker -n {lab.namespace} selects on the label team, which rule "teams" gives' in said
    assert "left out label team" in said and running.labels() == {"tier": "core"}
    scanned = lab.cli("scan", "-n", lab.namespace, "-o", "json")
    assert f"services/picker -n {lab.namespace} selects on the label team" in " ".join(scanned.stderr.split())
    [found] = json.loads(scanned.stdout)["objects"]
    assert "would not mend it" in (detail := found["problems"][0]["detail"]) and "Service/picker" in detail


def test_a_failed_list_changes_no_label(lab):
    inheriting(lab, follow=True)
    running = lab.created(pod("running"))
    label_namespace(lab, team="a")
    with without_the_right_to_list(lab, "networkpolicies"):
        wait_for("the role", lambda: running.patch({}, dryRun="All").warnings)
        assert_warned(sync(running), "may not list networkpolicies")
        assert running.labels() == {}
    wait_for("the role", lambda: sync(running).ok()["metadata"].get("labels"))


def test_a_glob_gives_a_pod_no_applications_name(lab):
    names = {"app": "shop", "app.kubernetes.io/name": "shop", "release": "1", "team": "a"}
    inheriting(lab, labels=["*", "release"], parents=["*"], children=["pods", "configmaps"])
    parent = lab.created(widget(labels=names)).get()
    assert lab.created(owned_by(pod(), parent)).labels() == {"release": "1", "team": "a"}
    assert lab.created(owned_by(make("v1", "ConfigMap", "other"), parent)).labels() == names


def job(name, template_labels):
    template = {"metadata": {"labels": template_labels}, "spec": pod_spec() | {"restartPolicy": "Never"}}
    return make("batch/v1", "Job", name, spec={"template": template})


@pytest.mark.parametrize("shown", [{}, {"app": "report"}])
def test_a_job_keeps_the_labels_that_it_would_have_shown(lab, shown):
    def names(name):
        return {"job-name": name, "batch.kubernetes.io/job-name": name}

    inheriting(lab, annotations=["contact"])
    older = lab.created(job("older", shown))
    before = older.labels()
    lab.thing(make("v1", "Namespace", lab.namespace)).annotate({"contact": "x"}).ok()
    assert lab.created(job("noted", shown)).labels().keys() == before.keys()
    label_namespace(lab, team="a")
    assert lab.created(job("created", shown)).labels() == shown | names("created") | {"team": "a"}
    assert lab.applied(job("applied", shown)).labels() == shown | names("applied") | {"team": "a"}
    assert_untouched(older.patch({}, manager="fieldguard-mend"))
    assert older.labels() == before | {"team": "a"}

    reply = lab.api.call("POST", older.collection, job("", shown) | {"metadata": {"generateName": "run-"}})
    if shown:
        assert lab.thing(reply.ok()).labels() == shown | {"team": "a"}
    else:
        assert_warned(reply, "would lose job-name")
        assert lab.thing(reply.body).labels().keys() == before.keys()
