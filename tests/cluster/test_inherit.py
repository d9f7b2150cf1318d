from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.lab import OPERATOR, assert_denied, assert_untouched, assert_warned, rule
from tests.support.objects import config_map, deployment, make, owned_by, pod_spec, widget
from webhook.sandbox.installation import MANIFESTS
from webhook.sandbox.processes import wait_for

PODS = "/api/v1/{}/pods"


def inheriting(lab, *protect, mode="enforce", **keys):
    lab.policy(*protect, mode=mode, inherit=[{"name": "attribution", "labels": ["team"], **keys}])


def parent(lab, name="parent", above=None, **labels):
    manifest = widget(name, labels=labels or None)
    return lab.created(owned_by(manifest, above) if above else manifest).get()


def child_of(lab, *owners, name="child", labels=None, **options):
    return lab.thing(owned_by(config_map(name, labels), *owners, **options))


def labels_at_birth(lab, *owners, **options):
    return child_of(lab, *owners, **options).create().ok()["metadata"].get("labels", {})


def test_deployment_to_replica_set_to_pod(live):
    inheriting(live)
    web = live.applied(deployment(replicas=1, labels={"team": "a", "other": "x"}))
    [first] = wait_for("a Pod", lambda: live.listed(PODS))
    [replica_set] = live.listed("/apis/apps/v1/{}/replicasets")
    for child in (replica_set, first):
        assert child["metadata"]["labels"].keys() == {"app", "pod-template-hash", "team"}
        assert "f:team" not in str(child["metadata"]["managedFields"])
    assert "team" not in str(replica_set["spec"])

    web.apply(deployment(replicas=2, labels={"team": "b"})).ok()
    wait_for("a second Pod", lambda: len(live.listed(PODS)) == 2)
    assert sorted(pod["metadata"]["labels"]["team"] for pod in live.listed(PODS)) == ["a", "b"]
    assert [each["metadata"]["labels"]["team"] for each in live.listed("/apis/apps/v1/{}/replicasets")] == ["a"]


def test_cron_job_to_job_to_pod(live):
    inheriting(live)
    job = {"spec": {"template": {"spec": pod_spec() | {"restartPolicy": "Never"}}}}
    cron = live.applied(
        make("batch/v1", "CronJob", "c", {"team": "a"}, spec={"schedule": "* * * * *", "jobTemplate": job})
    )
    # Backdated, so that a run is due at once.
    cron.patch(
        {"status": {"lastScheduleTime": cron.get()["metadata"]["creationTimestamp"][:11] + "00:00:00Z"}},
        subresource="/status",
    )
    pod = wait_for("the CronJob's Pod", lambda: live.listed(PODS), 90)[0]
    assert pod["metadata"]["labels"]["team"] == "a"
    assert live.listed("/apis/batch/v1/{}/jobs")[0]["metadata"]["labels"]["team"] == "a"


def test_a_blue_green_child_gets_the_team_and_not_the_canary_marker(live):
    inheriting(live, labels=["*"])
    flink = "flink.apache.org/v1beta1"
    marked = make(flink, "FlinkBlueGreenDeployment", "job", {"team": "a", "flink.apache.org/canary": "true"})
    own = {"flink/blue-green-deployment-type": "BLUE"}
    child = live.thing(owned_by(make(flink, "FlinkDeployment", "job-blue", own), live.created(marked).get()))
    assert_warned(child.create(dryRun="All"), "may not get flinkbluegreendeployments.flink.apache.org", "aggregate")

    live.plane.kubectl("apply", "-f", MANIFESTS / "components/flink/rbac.yaml")
    wait_for("the role to be aggregated", lambda: not child.create(dryRun="All").warnings)
    assert child.create().ok()["metadata"]["labels"] == own | {"team": "a"}


def test_the_childs_value_wins_then_the_nearest_ancestors_own(lab):
    inheriting(lab, labels=["a", "b", "c"])
    top = parent(lab, "top", a="top", b="top", c="top")
    middle = parent(lab, "middle", top, a="middle", b="middle")
    assert middle["metadata"]["labels"]["c"] == "top"
    lab.thing(top).patch({"metadata": {"labels": {"c": "newer"}}}).ok()
    assert labels_at_birth(lab, middle, labels={"a": "own"}) == {"a": "own", "b": "middle", "c": "newer"}
    lab.thing(top).remove("/metadata/labels/c").ok()
    assert "c" not in labels_at_birth(lab, middle, name="later")


def test_the_controller_counts_alone_else_each_owner_in_order(lab):
    inheriting(lab, labels=["a", "b"])
    first, second = parent(lab, "first", a="1"), parent(lab, "second", a="2", b="2")
    assert labels_at_birth(lab, first, second) == {"a": "1"}
    assert labels_at_birth(lab, first, second, name="shared", controller=False) == {"a": "1", "b": "2"}


def test_markers_pass_only_by_their_exact_name(lab):
    markers = ["canary", "x.io/canary", "app.kubernetes.io/instance", "kustomize.toolkit.fluxcd.io/name", "job-name"]
    inheriting(lab, labels=["*", "job-name"], exceptLabels=["example.com/st*"])
    labels = dict.fromkeys([*markers, "example.com/stage", "example.com/a.b"], "x")
    assert labels_at_birth(lab, parent(lab, **labels)).keys() == {"job-name", "example.com/a.b"}


def test_parents_children_and_namespaces(lab):
    selector = {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}}
    inheriting(lab, parents=["gizmos.example.com"], children=["configmaps"], namespaceSelector=selector)
    top = lab.created(make("example.com/v1", "Gizmo", lab.namespace, {"team": "top"})).get()
    middle = parent(lab, "middle", top, team="middle")
    assert labels_at_birth(lab, middle) == {"team": "top"}
    with lab.no_calls():
        assert "labels" not in parent(lab, "other-kind", top)["metadata"]
        assert lab.created(owned_by(config_map(), top), lab.new_namespace()).labels() == {}


def test_an_owner_that_is_gone_or_replaced_gives_and_blocks_nothing(lab):
    inheriting(lab, required=True)
    gone = parent(lab, team="a")
    lab.api.call("DELETE", lab.thing(gone).path).ok()
    assert labels_at_birth(lab, gone) == {}
    parent(lab, team="impostor")
    assert labels_at_birth(lab, gone, name="second") == {}
    assert labels_at_birth(lab, gone | {"apiVersion": "nowhere.example.com/v1"}, name="third") == {}


def test_an_owner_in_a_version_that_is_no_longer_served_is_still_found(lab):
    inheriting(lab)
    assert labels_at_birth(lab, parent(lab, team="a") | {"apiVersion": "example.com/v1alpha1"}) == {"team": "a"}


def test_a_cycle_of_owners_ends(lab):
    inheriting(lab, labels=["*"])
    first = parent(lab, "first", team="a")
    second = parent(lab, "second", first)
    lab.thing(first).patch(
        {"metadata": {"ownerReferences": owned_by(first, second)["metadata"]["ownerReferences"]}}
    ).ok()
    assert labels_at_birth(lab, second) == {"team": "a"}


@pytest.mark.parametrize("name", ["../widgets/parent", "parent?x=", "parent#", "parent/status", "%70arent", ".."])
def test_an_owners_name_stays_a_name(lab, name):
    inheriting(lab, required=True)
    real = parent(lab, team="a")
    assert labels_at_birth(lab, real | {"metadata": real["metadata"] | {"name": name}}) == {}


def test_an_unreadable_owner_blocks_only_under_required(lab):
    unreadable = lab.created(make("example.com/v1", "Gadget", "gadget", {"team": "a"})).get()
    fix = ("may not get gadgets.example.com", "fieldguard.io/aggregate-to-fieldguard")
    inheriting(lab)
    assert_warned(child_of(lab, unreadable).create(), *fix)
    [finding] = lab.findings()
    assert (finding["outcome"], finding["owner"]) == ("unreadable", "Gadget/gadget") and fix[1] in finding["detail"]

    inheriting(lab, required=True)
    assert_denied(child_of(lab, unreadable, name="second").create(), *fix)
    with lab.no_calls():
        assert_untouched(child_of(lab, unreadable, name="complete", labels={"team": "own"}).create())
    inheriting(lab, required=True, mode="audit")
    assert_untouched(child_of(lab, unreadable, name="second").create())


def test_a_label_survives_the_operators_writes_and_never_conflicts(lab):
    inheriting(lab)
    top = parent(lab, team="a")
    child = child_of(lab, top)
    child.apply().ok()
    with lab.no_calls():
        assert child.apply().ok()["metadata"]["labels"] == {"team": "a"}
    before = child.get()
    assert_untouched(child.edit(lambda obj: obj["metadata"].pop("labels"), user=OPERATOR, manager="operator"))
    assert child.get() == before
    by_kubectl = child.remove("/metadata/labels", user=OPERATOR, manager="kubectl-label")
    assert_warned(by_kubectl, "put back the label team", 'fieldguard.io/inherit="false"')

    assert_untouched(child.apply(owned_by(config_map("child", {"team": "own"}), top)))
    with lab.no_calls():
        assert "labels" not in child.apply().ok()["metadata"]


def test_a_dropped_label_stays_dropped_after_an_opt_out_or_with_no_supplier(lab):
    inheriting(lab)
    top = parent(lab, team="a")
    opted_out, orphaned = child_of(lab, top, name="out"), child_of(lab, top, name="orphaned")
    opted_out.create().ok(), orphaned.create().ok()
    leaving = {"metadata": {"annotations": {"fieldguard.io/inherit": "false"}, "labels": None}}
    assert_untouched(opted_out.patch(leaving))
    lab.thing(top).remove("/metadata/labels").ok()
    assert_untouched(orphaned.remove("/metadata/labels"))
    assert opted_out.labels() == orphaned.labels() == {}


def test_a_revert_and_a_restored_label_fit_in_one_patch(lab):
    inheriting(lab, rule(action="revert"))
    child = child_of(lab, parent(lab, team="a"), labels={"own": "1"})
    child.apply().ok()
    before = child.get()
    assert_warned(child.remove("/metadata/labels"), "reverted .metadata.labels.own", "put back the label team")
    assert child.get() == before


def test_what_is_left_alone(lab):
    inheriting(lab)
    top = lab.created(make("example.com/v1", "Gizmo", lab.namespace, {"team": "a"})).get()
    opted_out = config_map("out")
    opted_out["metadata"]["annotations"] = {"fieldguard.io/inherit": "false"}
    mirror = make("v1", "Pod", "mirror", spec=pod_spec() | {"nodeName": "n"})
    mirror["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "x"}
    with lab.no_calls():
        for manifest in (opted_out, mirror, make("coordination.k8s.io/v1", "Lease", "l"), make("v1", "Endpoints", "e")):
            assert lab.created(owned_by(manifest, top)).labels() == {}
        for namespace in ("kube-system", "fieldguard-system"):
            assert lab.created(owned_by(config_map(lab.namespace), top), namespace).labels() == {}
    assert labels_at_birth(lab, top) == {"team": "a"}


@pytest.mark.parametrize(("mode", "warnings"), [("audit", 0), ("warn", 1)])
def test_audit_and_warn_store_the_child_as_sent(lab, mode, warnings):
    inheriting(lab, mode=mode)
    reply = child_of(lab, parent(lab, team="a")).create()
    assert "labels" not in reply.ok()["metadata"] and len(reply.warnings) == warnings
    [finding] = lab.findings()
    assert (finding["outcome"], finding["fields"]) == ("would-inherit", [".metadata.labels.team"])


def test_children_created_at_once_never_get_a_value_older_than_their_request(lab):
    inheriting(lab)
    top = lab.thing(parent(lab, team="0"))
    owner, written = top.get(), [0]

    def relabel():
        for number in range(1, 60):
            top.patch({"metadata": {"labels": {"team": str(number)}}}).ok()
            written.append(number)

    def create(index):
        known = written[-1]
        return int(labels_at_birth(lab, owner, name=f"child-{index}")["team"]) >= known

    reads = lab.replica.metric("fieldguard_lookups_total")
    with ThreadPoolExecutor(33) as pool:
        relabelling = pool.submit(relabel)
        assert all(pool.map(create, range(300)))
        relabelling.result()
    assert lab.replica.metric("fieldguard_lookups_total") - reads < 300


def test_what_an_operator_drops_at_every_reconcile_is_counted_and_makes_no_event(lab):
    inheriting(lab)
    child = lab.applied(owned_by(config_map(), parent(lab, team="a")))
    for _ in range(3):
        assert_untouched(child.put(child.manifest, user=OPERATOR, manager="operator"))
    child.remove("/metadata/labels").ok()
    assert [finding["outcome"] for finding in lab.findings(5)] == ["inherited", *["restored"] * 4]
    # Events are written in order, so once alice's is there, the operator's would be.
    events = wait_for("the Events", lambda: "alice" in str(found := lab.listed("/api/v1/{}/events")) and found)
    assert [event["reason"] for event in events] == ["Inherited", "Restored"]


def test_a_required_rule_lets_another_operators_children_by(lab):
    flink = "flink.apache.org"
    inheriting(lab, required=True, parents=[f"flinkbluegreendeployments.{flink}"], children=["configmaps"])
    bystander = lab.created(make("example.com/v1", "Gadget", "gadget")).get()
    assert_warned(child_of(lab, bystander).create(), "did not look above Gadget/gadget")
    on_the_way = lab.created(make(f"{flink}/v1beta1", "FlinkDeployment", "blue")).get()
    assert_denied(child_of(lab, on_the_way, name="second").create(), f"may not get flinkdeployments.{flink}")


@pytest.mark.parametrize("pattern", ["key-{}", "key-{}*"])
def test_a_replace_that_drops_250_labels_under_300_rules(lab, pattern):
    """The fixture `lab` also checks that the condition raised no error."""
    lab.policy(inherit=[{"name": f"r{n}", "labels": [pattern.format(f"{n:03}")]} for n in range(300)])
    for count in (250, 5):
        own = {f"own-{number}-{'x' * 50}": "1" for number in range(count)}
        child = child_of(lab, parent(lab, f"p{count}", **{"key-299": "a"}), name=f"c{count}", labels=own)
        child.create().ok()
        assert child.remove("/metadata/labels").ok()["metadata"]["labels"] == {"key-299": "a"}
