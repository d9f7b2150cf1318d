"""The hpa preset guards replicas whenever an HPA targets the object, whoever owns them."""

import pytest

from tests.support.lab import ALICE, HPA, assert_denied, assert_untouched, assert_warned, rule
from tests.support.objects import autoscaler, container_of, deployment
from tests.support.rights import without_right
from tests.support.waivers import waived_fields
from webhook.sandbox.processes import wait_for

PRESET = {"name": "hpa", "preset": "hpa"}


def without_replicas():
    manifest = deployment()
    del manifest["spec"]["replicas"]
    return manifest


def replicas(web):
    return web.get()["spec"]["replicas"]


def test_replicas_that_nobody_owns_are_the_real_autoscalers(live):
    live.policy(PRESET)
    web = live.applied(without_replicas(), user=ALICE)
    with live.no_calls():
        target = live.created(autoscaler(minimum=3))
        wait_for("the autoscaler", lambda: replicas(web) == 3, 60)

    scaled = live.kubectl("scale", "deploy/web", "--replicas=2")
    assert (scaled.returncode, replicas(web)) == (0, 3) and "reverted .spec.replicas" in scaled.stderr
    deployed = web.apply(deployment(replicas=1, image="app:2"), ALICE, force=True)
    assert_warned(deployed, "reverted .spec.replicas", "drop replicas from the manifest")
    assert (replicas(web), container_of(web.get())["image"]) == (3, "app:2")

    with live.no_calls():
        target.patch({"spec": {"minReplicas": 4}}).ok()
        wait_for("the autoscaler", lambda: replicas(web) == 4, 60)


@pytest.mark.parametrize("has_scaled", [False, True])
def test_scaling_to_zero_and_back_is_a_deliberate_stop(lab, has_scaled):
    lab.policy(PRESET)
    web = lab.applied(deployment())
    lab.created(autoscaler())
    if has_scaled:
        web.scale(5, HPA, "kube-controller-manager").ok()
    assert_warned(web.scale(0), ".spec.replicas passes", "autoscaling is off")
    assert replicas(web) == 0
    assert waived_fields(lab, 1) == {".spec.replicas"}
    with lab.no_calls():
        assert_untouched(web.scale(2))


def test_without_an_autoscaler_replicas_are_free(lab):
    lab.policy(PRESET)
    web = lab.applied(without_replicas())
    lab.created(autoscaler("other"))
    assert_untouched(web.scale(7))
    assert_untouched(web.apply(deployment(replicas=1), force=True))
    assert replicas(web) == 1


@pytest.mark.parametrize(
    ("user", "agent"),
    [
        (HPA, "kube-controller-manager"),
        ("system:kube-controller-manager", "kubelite"),
        ("system:vpa-recommender", "vpa-recommender"),
    ],
    ids=["upstream", "MicroK8s", "GKE"],
)
def test_each_platforms_autoscaler_scales_with_no_call_and_is_guarded(lab, user, agent):
    lab.policy(PRESET, {"name": "helm", "preset": "helm"})
    web = lab.applied(deployment(), user=ALICE, manager="helm")
    lab.created(autoscaler())
    with lab.no_calls():
        assert_untouched(web.scale(5, user, agent))
        assert_untouched(web.scale(6, user, agent))
    assert_warned(web.scale(3), "reverted .spec.replicas", f'owner "{agent}"')
    assert replicas(web) == 6


def test_a_scale_is_recorded_when_the_autoscalers_cannot_be_listed(lab):
    lab.policy(PRESET)
    web = lab.applied(without_replicas())
    with without_right(lab, "autoscaling", lambda: web.scale(8, dryRun="All").warnings):
        assert_warned(web.scale(7), ".spec.replicas passes", "may not list horizontalpodautoscalers")
        assert waived_fields(lab, 1) == {".spec.replicas"}


@pytest.mark.parametrize("has_scaled", [False, True])
def test_a_rise_passes_unless_the_rule_denies(lab, has_scaled):
    web = lab.applied(deployment())
    lab.created(autoscaler())
    if has_scaled:
        web.scale(3, HPA, "kube-controller-manager").ok()
    lab.policy(PRESET | {"action": "deny"})
    assert_denied(web.scale(6), ".spec.replicas")
    lab.policy(PRESET)
    assert_warned(web.scale(6), ".spec.replicas passes", "a rise is never reverted")
    assert_warned(web.apply(deployment(replicas=8), force=True), ".spec.replicas passes")
    assert (replicas(web), waived_fields(lab, 1)) == (8, {".spec.replicas"})


def test_a_denied_change_of_replicas_lists_no_autoscalers(lab):
    lab.policy(PRESET, rule())
    web, reads = lab.applied(deployment()), lab.replica.metric("fieldguard_lookups_total")
    assert_denied(web.patch({"spec": {"replicas": 9}}))
    assert lab.replica.metric("fieldguard_lookups_total") == reads
