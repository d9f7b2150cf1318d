import json

import pytest

from tests.support.flux import HELM, KUSTOMIZE, MANAGER, helm_release, kustomization, labels_of, reconcile
from tests.support.lab import ALICE, FLUX, assert_denied, assert_untouched, assert_warned
from tests.support.objects import IMAGE, container_of, deployment, in_container, make
from tests.support.waivers import waived_fields
from webhook.sandbox.processes import wait_for

PRESET = {"name": "flux", "preset": "flux"}
NEW_IMAGE = in_container(image="app:2")
SUCCEEDED = "ReconciliationSucceeded"
HELM_CONTROLLER = "system:serviceaccount:flux-system:helm-controller"


def in_git(lab, manifest, **options):
    thing = lab.thing(manifest)
    reconcile(thing, **options)
    return thing


def managed_web(lab, **spec):
    return lab.created(kustomization(**spec)), in_git(lab, deployment(labels=labels_of(lab.namespace)))


def suspend(lab, value):
    return lab.kubectl("patch", "kustomization/apps", "--type=merge", "-p", json.dumps({"spec": {"suspend": value}}))


def is_suspended_after_reconciling(thing):
    return reconcile(thing).body["spec"].get("suspend")


@pytest.mark.parametrize("failure_policy", ["Ignore", "Fail"])
@pytest.mark.parametrize("resumed", [False, None, "by flux"])
def test_with_the_preset_a_suspend_lasts_and_resuming_works(lab, failure_policy, resumed):
    lab.policy(PRESET, failurePolicy=failure_policy)
    apps = in_git(lab, kustomization())
    for _ in range(2):
        assert suspend(lab, True).stderr == ""
        assert is_suspended_after_reconciling(apps) is True
        assert apps.fields_of("flux-client-side-apply") == [{"f:spec": {"f:suspend": {}}}]
        if resumed == "by flux":
            assert_untouched(apps.patch({"spec": {"suspend": None}}, manager=None, agent="flux/v2"))
        else:
            assert suspend(lab, resumed).stderr == ""
        assert not is_suspended_after_reconciling(apps)
    assert lab.findings()[0]["outcome"] == "preserved"


def test_a_restart_lasts_instead_of_rolling_the_pods_twice(live):
    live.policy(PRESET)
    web = in_git(live, deployment(replicas=0))

    def revision():
        settled = wait_for(
            "the controller",
            lambda: (obj := web.get())["status"].get("observedGeneration") == obj["metadata"]["generation"] and obj,
        )
        return int(settled["metadata"]["annotations"]["deployment.kubernetes.io/revision"])

    assert revision() == 1
    assert live.kubectl("rollout", "restart", "deploy/web").stderr == ""
    assert revision() == 2
    reconcile(web)
    assert revision() == 2


def test_in_audit_and_warn_nothing_is_moved(lab):
    apps = in_git(lab, kustomization())
    for mode, warning in (("audit", False), ("warn", True)):
        lab.policy(PRESET, mode=mode)
        assert (".spec.suspend will not last" in suspend(lab, True).stderr) == warning
        assert is_suspended_after_reconciling(apps) is None
    assert [finding["outcome"] for finding in lab.findings(2)] == ["would-preserve"] * 2


def test_each_denial_reads_the_kustomization_once_and_so_sees_a_suspend_at_once(lab):
    lab.policy(PRESET)
    apps, web = managed_web(lab)
    for suspended in (False, True) * 3:
        apps.patch({"spec": {"suspend": suspended}}).ok()
        reads = lab.replica.metric("fieldguard_lookups_total")
        assert web.patch(NEW_IMAGE, dryRun="All").code == (200 if suspended else 403)
        assert lab.replica.metric("fieldguard_lookups_total") == reads + 1


def test_suspending_where_git_sets_the_field_passes_with_a_warning(lab):
    lab.policy(PRESET)
    apps = in_git(lab, kustomization(suspend=False))
    assert_denied(apps.patch({"spec": {"suspend": True, "interval": "1m"}}), ".spec.interval")
    done = suspend(lab, True)
    assert done.returncode == 0 and "Git sets .spec.suspend" in done.stderr
    assert is_suspended_after_reconciling(apps) is False


def test_other_fields_added_by_kubectl_get_a_warning(lab):
    lab.policy(PRESET)
    _, web = managed_web(lab)
    assert_warned(web.patch({"metadata": {"labels": {"x": "y"}}}), ".metadata.labels.x will not last")
    with lab.no_calls():
        assert_untouched(web.patch({"metadata": {"labels": {"z": "y"}}}, manager="flux-client-side-apply"))
        assert reconcile(web).body["metadata"]["labels"].keys() - labels_of("").keys() == {"z"}


@pytest.mark.parametrize("by_helm", [False, True], ids=["Kustomization", "HelmRelease"])
def test_hand_edits_pass_with_a_finding_while_the_owner_is_suspended(lab, by_helm):
    lab.policy(PRESET)
    if by_helm:
        owner = lab.created(helm_release())
        manifest = deployment(labels=labels_of(lab.namespace, group=HELM))
        web = lab.created(manifest, user=HELM_CONTROLLER, manager="helm-controller")
    else:
        owner, web = managed_web(lab)
    command = f"flux suspend {owner.manifest['kind'].lower()} apps -n {lab.namespace}"
    assert_denied(web.patch(NEW_IMAGE, "strategic"), IMAGE, "it in Git", command)
    assert_denied(web.scale(0), command)
    owner.patch({"spec": {"suspend": True}}).ok()
    assert_warned(web.patch(NEW_IMAGE, "strategic"), IMAGE, "is suspended")
    assert_warned(web.scale(0), ".spec.replicas", "is suspended")
    assert waived_fields(lab, 2) == {IMAGE, ".spec.replicas"}
    owner.patch({"spec": {"suspend": None}}).ok()
    assert_denied(web.remove("/spec/template/spec/containers/0/env"))


def test_a_tenants_account_counts_as_flux(lab):
    lab.policy(PRESET)
    tenant = f"system:serviceaccount:{lab.namespace}:deployer"
    _, web = managed_web(lab, serviceAccountName="deployer")
    web.patch({"metadata": {"labels": {"x": "y"}}}).ok()
    web.manifest = deployment(labels=labels_of(lab.namespace), image="app:2")
    assert_untouched(reconcile(web, tenant))
    assert container_of(web.get())["image"] == "app:2"
    for stranger in (f"system:serviceaccount:{lab.namespace}:other", "system:serviceaccount:elsewhere:deployer"):
        assert_denied(web.scale(9, stranger))

    lab.created(kustomization("heir", serviceAccountName="other"))
    web.manifest = deployment(labels=labels_of(lab.namespace, "heir"))
    assert_warned(reconcile(web, f"system:serviceaccount:{lab.namespace}:other"), "moves to Kustomization")
    assert_untouched(reconcile(web, f"system:serviceaccount:{lab.namespace}:other"))


@pytest.mark.parametrize(("key", "value"), [("reconcile", "disabled"), ("ssa", "Ignore")])
@pytest.mark.parametrize("marks", ["labels", "annotations"])
def test_opting_out_by_hand_passes_with_a_finding_and_so_does_each_edit(lab, key, value, marks):
    lab.policy(PRESET)
    _, web = managed_web(lab)
    mark = f"{KUSTOMIZE}/{key}"
    assert_warned(web.patch({"metadata": {marks: {mark: value}}}), mark, "Flux no longer applies this object")
    assert_warned(web.patch(NEW_IMAGE, "strategic"), IMAGE, f"opts out with {mark}")
    assert_warned(web.scale(0), ".spec.replicas", f"opts out with {mark}")
    assert waived_fields(lab, 3) == {f'.metadata.{marks}["{mark}"]', IMAGE, ".spec.replicas"}
    assert_untouched(web.patch({"metadata": {marks: {mark: None}}}))
    assert_denied(web.remove("/spec/template/spec/containers/0/env"))


def test_borrowing_fluxs_name_gains_nothing(lab):
    lab.policy(PRESET)
    _, web = managed_web(lab)
    changed = json.dumps(deployment(labels=labels_of(lab.namespace), image="app:2"))
    for command in (["patch", "deploy/web", "-p", json.dumps(NEW_IMAGE)], ["apply", "--server-side", "-f", "-"]):
        assert IMAGE in lab.kubectl(*command, f"--field-manager={MANAGER}", stdin=changed).stderr
    assert_denied(web.patch(NEW_IMAGE, "strategic", manager=None, agent=f"{MANAGER}/v1.4"), IMAGE)
    assert container_of(web.get())["image"] == "app:1"


def test_flux_diff_works_for_anyone(lab):
    lab.policy(PRESET)
    _, web = managed_web(lab)
    reply = web.apply(deployment(labels=labels_of(lab.namespace), image="app:2"), ALICE, MANAGER, True, dryRun="All")
    assert container_of(reply.ok())["image"] == "app:2"
    assert_denied(web.patch(NEW_IMAGE, "strategic", dryRun="All"))


def test_when_the_owner_cannot_be_found_protection_stays_and_says_so(lab):
    lab.policy(PRESET)
    web = in_git(lab, deployment(labels=labels_of(lab.namespace, "gone")))
    assert_denied(web.scale(0), f"Kustomization {lab.namespace}/gone was not found", "fieldguard release")


def test_keys_beside_a_preset(lab):
    lab.policy(PRESET | {"writers": {"users": ["ci"]}, "action": "revert", "fields": [".spec.replicas"]})
    _, web = managed_web(lab)
    assert_warned(web.scale(9), "reverted .spec.replicas")
    assert_untouched(web.patch(NEW_IMAGE, "strategic"))
    assert_untouched(web.scale(9, "ci"))
    assert_untouched(reconcile(web))


IGNORING_THE_IMAGE = {"paths": ["/spec/template/spec/containers/0/image"]}


@pytest.mark.parametrize(
    ("target", "is_ignored"),
    [
        (None, True),
        ({"group": "apps", "kind": "Deployment", "name": "w.*"}, True),
        ({"labelSelector": f"{KUSTOMIZE}/name in (apps, other)"}, True),
        ({"name": "we"}, False),
        ({"kind": "StatefulSet"}, False),
        ({"annotationSelector": "tuned=yes"}, False),
    ],
    ids=str,
)
def test_a_kustomizations_ignore_rules(lab, target, is_ignored):
    lab.policy(PRESET)
    _, web = managed_web(lab, ignore=[IGNORING_THE_IMAGE | ({"target": target} if target else {})])
    assert_denied(web.scale(9), ".spec.replicas")
    (assert_untouched if is_ignored else assert_denied)(web.patch(NEW_IMAGE, "strategic"))


def test_what_the_api_server_keeps_when_flux_prunes_it_gets_no_warning(lab):
    lab.policy(PRESET)
    manifest = make("v1", "Service", "front", labels_of(lab.namespace), spec={"ports": [{"port": 80}]})
    front = lab.applied(manifest, user=FLUX, manager="kustomize-controller")
    assert_untouched(front.patch({"spec": {"ipFamilyPolicy": "PreferDualStack"}}))
    assert reconcile(front).body["spec"]["ipFamilyPolicy"] == "PreferDualStack"


def test_what_a_helm_release_ignores_passes_with_a_warning(lab):
    lab.policy(PRESET)
    lab.created(helm_release(driftDetection={"mode": "enabled", "ignore": [IGNORING_THE_IMAGE]}))
    manifest = deployment(labels=labels_of(lab.namespace, group=HELM))
    web = lab.applied(manifest, user=HELM_CONTROLLER, manager="helm-controller")
    assert_denied(web.scale(9), ".spec.replicas")
    assert_warned(web.patch(NEW_IMAGE, "strategic"), f"{IMAGE} will not last", "the next upgrade")


@pytest.mark.parametrize("mode", ["enabled", "warn"])
def test_a_defaulted_target_port_is_guarded_where_drift_detection_sets_it_back(lab, mode):
    lab.policy(PRESET)
    lab.created(helm_release(driftDetection={"mode": mode}))
    ports = [{"name": "http", "port": 80}]
    manifest = make("v1", "Service", "front", labels_of(lab.namespace, group=HELM), spec={"ports": ports})
    front = lab.applied(manifest, user=HELM_CONTROLLER, manager="helm-controller")
    with lab.no_calls():
        assert_untouched(front.patch({"spec": {"ports": [{"port": 81, "name": "debug"}]}}, "strategic", manager="mesh"))
    reply = front.patch({"spec": {"ports": [{"port": 80, "targetPort": 8080}]}}, "strategic")
    if mode == "enabled":
        assert_denied(reply, '.spec.ports[port=80,protocol="TCP"].targetPort')
    else:
        assert_untouched(reply)


@pytest.mark.parametrize(
    ("status", "is_let_go"),
    [
        ({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}, True),
        ({"conditions": [{"type": "Ready", "status": "Unknown", "observedGeneration": 1}]}, False),
        ({"history": [{"lastReconciled": "2100-01-01T00:00:00Z", "lastReconciledStatus": SUCCEEDED}]}, True),
        ({"history": [{"lastReconciled": "2000-01-01T00:00:00Z", "lastReconciledStatus": SUCCEEDED}]}, False),
    ],
    ids=["at rest", "applying", "has finished since", "has not finished since"],
)
def test_an_inventory_that_may_lag_lets_nothing_go(lab, status, is_let_go):
    lab.policy(PRESET)
    apps, web = managed_web(lab)
    apps.patch({"status": status | {"inventory": {"entries": []}}}, subresource="/status").ok()
    reply = web.patch(NEW_IMAGE, "strategic")
    assert_warned(reply, "has let this object go") if is_let_go else assert_denied(reply, IMAGE)
