"""What the requester wrote lifts no protection in silence. `model/test_sequences.py` searches for further ways."""

import pytest

from tests.support import argocd, flux
from tests.support.lab import ALICE, FLUX, KEDA, OPERATOR, assert_denied, assert_untouched, assert_warned, rule
from tests.support.objects import autoscaler, config_map, crd, deployment, make, owned_by
from webhook.sandbox.processes import wait_for

EXCEPT_FIELDS = "fieldguard.io/except-fields"
STEAL = {"data": {"a": "stolen"}}
DELETES = {"guards": ["changes", "deletes"]}
FLUX_PRESET, ARGOCD_PRESET = ({"name": name, "preset": name} for name in ("flux", "argocd"))


@pytest.fixture(scope="module", autouse=True)
def _crds(quiet_site):
    with argocd.serving(quiet_site.plane, argocd.CRDS):
        yield


def in_git(lab, **labels):
    lab.created(flux.kustomization())
    return lab.applied(config_map(labels=flux.labels_of(lab.namespace) | labels), user=FLUX, manager=flux.MANAGER)


@pytest.mark.parametrize("action", ["deny", "revert"])
def test_an_exception_under_a_borrowed_name(lab, action):
    lab.policy(FLUX_PRESET | {"action": action})
    thing = in_git(lab)
    stopped = assert_denied if action == "deny" else assert_warned
    stopped(thing.annotate({EXCEPT_FIELDS: ".", "x": "1"}, manager=flux.MANAGER), EXCEPT_FIELDS)
    stopped(thing.patch(STEAL | {"metadata": {"annotations": {"x": "2"}}}, manager="mine"), ".data.a")
    assert thing.get()["data"]["a"] == "1"


def test_a_suspend_excuses_no_forged_mark(lab):
    lab.policy(FLUX_PRESET)
    thing = in_git(lab)
    lab.thing(flux.kustomization()).patch({"spec": {"suspend": True}}).ok()
    assert_denied(thing.annotate({EXCEPT_FIELDS: "."}, manager=flux.MANAGER), "pass for another manager's")


@pytest.mark.parametrize("field", ["podSelector", "ingress"])
def test_an_empty_selector_or_list_is_no_blank(lab, field):
    lab.policy(rule())
    policy = lab.applied(make("networking.k8s.io/v1", "NetworkPolicy", "all", spec={"podSelector": {}, "ingress": []}))
    value = {"podSelector": {"matchLabels": {"nobody": "here"}}, "ingress": [{}]}[field]
    assert_denied(policy.patch({"spec": {field: value}}, user=KEDA), f".spec.{field}")


@pytest.mark.parametrize("how", ["replace", "client-side"])
def test_an_apply_as_argo_cd_does_not_change_how_it_syncs(lab, how):
    lab.policy(ARGOCD_PRESET)
    thing = argocd.sync(lab, config_map(), how)
    note = make("v1", "ConfigMap", thing.name)
    note["metadata"]["annotations"] = {"x": "1"}
    thing.apply(note, ALICE, "argocd-controller").ok()
    assert_denied(thing.patch(STEAL), ".data.a")
    note["metadata"]["annotations"] = thing.manifest["metadata"]["annotations"]
    assert_denied(thing.apply(note, ALICE, "argocd-controller"), argocd.TRACKING_ID)


def test_a_server_side_apply_by_kubectl_leaves_argo_cds_manifest(lab):
    lab.policy(ARGOCD_PRESET)
    thing = argocd.sync(lab, config_map(), "client-side")
    before = thing.get()["metadata"]["annotations"]
    assert_untouched(thing.apply(make("v1", "ConfigMap", thing.name, {"mine": "1"}), ALICE, "kubectl"))
    assert thing.get()["metadata"]["annotations"] == before and thing.labels()["mine"] == "1"
    assert_denied(thing.patch(STEAL), ".data.a")


def test_a_tracking_id_that_names_an_application_of_ones_own(lab):
    lab.policy(ARGOCD_PRESET)
    spec = {
        "ignoreDifferences": [{"kind": "ConfigMap", "jsonPointers": ["/data"]}],
        "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]},
    }
    lab.created(make(argocd.VERSION, "Application", "mine", spec=spec))
    thing = lab.applied(config_map(), user=argocd.CONTROLLER, manager="argocd-controller")
    thing.annotate({argocd.TRACKING_ID: f"{lab.namespace}_mine:/ConfigMap:x/y"}).ok()
    assert_warned(thing.patch(STEAL), ".data.a", "a mark that Argo CD did not write")
    assert [each["outcome"] for each in lab.findings()] == ["waived"]


@pytest.mark.parametrize("suspended", [True, False])
def test_moving_an_object_to_a_kustomization_of_ones_own(lab, suspended):
    lab.policy(FLUX_PRESET)
    thing = in_git(lab)
    lab.created(flux.kustomization("mine", serviceAccountName="robot", suspend=suspended))
    relabel = {"metadata": {"labels": flux.labels_of(lab.namespace, "mine")}}
    reply = thing.patch(relabel, user=f"system:serviceaccount:{lab.namespace}:robot")
    if suspended:
        assert_denied(reply, f"{flux.KUSTOMIZE}/name")
    else:  # Flux itself would make this write for whoever owns that Kustomization.
        assert_warned(reply, f"moves to Kustomization {lab.namespace}/mine")
        assert lab.findings()[0]["outcome"] == "waived"


def test_if_not_present_counts_only_from_git(lab):
    lab.policy(FLUX_PRESET)
    mark = {f"{flux.KUSTOMIZE}/ssa": "IfNotPresent"}
    thing = in_git(lab)
    assert_warned(thing.annotate(mark), "will not last")
    assert_denied(thing.patch(STEAL), ".data.a")
    declared = lab.applied(config_map("declared", mark), user=FLUX, manager=flux.MANAGER)
    assert_warned(declared.patch(STEAL), "opts out")


def test_an_owner_of_ones_own(live):
    live.policy(rule(**DELETES))
    mine, guarded, adopted = live.created(config_map("mine")), live.applied(config_map()), live.applied(config_map("b"))
    owners = {"metadata": {"ownerReferences": owned_by(config_map(), mine.get())["metadata"]["ownerReferences"]}}
    assert_denied(guarded.patch(owners), ".metadata.ownerReferences", "garbage collector")
    assert_warned(adopted.patch(owners, user=KEDA), ".metadata.ownerReferences", "is recorded")
    live.api.call("DELETE", mine.path).ok()
    wait_for("the garbage collector", lambda: live.api.call("GET", adopted.path).code == 404, 90)
    assert guarded.get()
    assert {(each["object"]["name"], each["outcome"]) for each in live.findings(2)} == {
        ("settings", "denied"),
        ("b", "waived"),
    }


def test_deleting_what_holds_guarded_objects_leaves_a_finding(lab):
    group = f"{lab.namespace}.example.com"
    inside, outside, own = (lab.new_namespace(prefix) for prefix in ("shop", "other", "shop"))
    lab.policy(rule(namespaces=["shop-*"], resources=["configmaps", f"parts.{group}"], **DELETES))
    parts, bolts = (lab.created(crd(group, kind)) for kind in ("Part", "Bolt"))

    def delete(path, user=ALICE):
        return lab.api.call("DELETE", path, user=user)

    assert_untouched(delete(f"/api/v1/namespaces/{outside}"))
    assert_untouched(delete(f"/api/v1/namespaces/{own}", OPERATOR))
    assert_untouched(delete(bolts.path))
    for path in (f"/api/v1/namespaces/{inside}", parts.path):
        assert_warned(delete(path), "takes its objects with it")
        name = path.rpartition("/")[2]
        wait_for("a finding", lambda name=name: name in str(lab.replica.logged(message="finding", outcome="waived")))


def test_wiping_the_owners_of_an_object_that_may_not_be_deleted(lab):
    lab.policy(rule(guards=["deletes"]))
    thing = lab.applied(config_map())
    assert_untouched(thing.patch(STEAL))
    assert_warned(thing.patch({"metadata": {"managedFields": [{}]}}), "no longer guarded")
    assert [each["outcome"] for each in lab.findings()] == ["waived"]


def test_an_outsider_under_a_protected_name_is_told_of_writers(lab):
    identity = "arn:aws:iam::1:role/argocd"
    lab.policy(ARGOCD_PRESET)
    thing = argocd.sync(lab, config_map(), "server-side")
    changed = argocd.tracked(lab, config_map(a="new"))
    assert_denied(thing.apply(changed, identity, "argocd-controller"), f'"{identity}", add that to writers.users')
    lab.policy(ARGOCD_PRESET | {"writers": {"users": [identity]}})
    assert_untouched(thing.apply(changed, identity, "argocd-controller"))


def test_an_entry_that_deploys_nothing_does_not_hide_the_one_that_does(lab):
    lab.policy(ARGOCD_PRESET | {"guards": ["additions", "deletes"]})
    thing = argocd.sync(lab, config_map(), "server-side")
    note = make("v1", "ConfigMap", thing.name)
    note["metadata"]["annotations"] = {"x": "1"}
    thing.apply(note, ALICE, "argocd-application-controller").ok()
    assert_denied(lab.api.call("DELETE", thing.path, user=ALICE), "would delete")
    assert_denied(thing.patch({"data": {"new": "1"}}), ".data.new")


def test_leaving_the_selector_while_the_tool_stands_down(lab):
    lab.policy(FLUX_PRESET | {"selector": {"matchLabels": {"tier": "core"}}})
    thing = in_git(lab, tier="core")
    assert "no longer guarded" not in thing.remove("/metadata/labels/tier").message
    lab.thing(flux.kustomization()).patch({"spec": {"suspend": True}}).ok()
    assert_warned(thing.remove("/metadata/labels/tier"), "no longer guarded")


def test_an_exception_from_the_autoscaler_set_outside_a_selector(lab):
    lab.policy(FLUX_PRESET | {"selector": {"matchLabels": {"tier": "core"}}}, {"name": "hpa", "preset": "hpa"})
    web = lab.applied(deployment())
    lab.created(autoscaler(web.name))
    assert_warned(web.scale(1), "reverted .spec.replicas")
    web.annotate({EXCEPT_FIELDS: "."}, manager=flux.MANAGER).ok()
    assert_warned(web.scale(1), ".spec.replicas passes, and is recorded", EXCEPT_FIELDS)
