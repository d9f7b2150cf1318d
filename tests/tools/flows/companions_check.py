"""Argo Rollouts, KEDA and the HPA change fields that Git sets, as they are meant to."""

from datetime import UTC, datetime

import pytest

from tests.tools.flows.stage import shape, with_image
from tests.tools.rig.objects import condition, make
from tests.tools.rig.programs import GATEWAY_PLUGIN

SETUPS = ["kustomization", "helmrelease", "argocd-client", "argocd-server"]
WORKER = shape("worker")
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "worker"}
HASH = "rollouts-pod-template-hash"


def sized(replicas):
    return WORKER | {"spec": WORKER["spec"] | {"replicas": replicas}}


def wait_with_ready_pods(stage, manifest, what, check):
    """There is no kubelet to say that a Pod is ready."""

    def mark_and_check(obj):
        for pod in stage.listed("api/v1", "pods"):
            if not condition(pod, "Ready"):
                ready = {"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}
                url = f"/api/v1/namespaces/{stage.namespace}/pods/{pod['metadata']['name']}/status"
                stage.rig.api.call("PATCH", url, {"status": {"phase": "Running", "conditions": [ready]}}, patch="merge")
        return check(obj)

    return stage.wait(manifest, what, mark_and_check)


@pytest.mark.parametrize("setup", SETUPS)
def test_a_blue_green_switch(stage, setup):
    stage.rig.need("rollouts")
    service = make("v1", "Service", "active", spec={"selector": {"app": "worker"}, "ports": [{"port": 80}]})
    strategy = {"blueGreen": {"activeService": "active", "autoPromotionEnabled": True}}
    rollout = make("argoproj.io/v1alpha1", "Rollout", "shop", spec=sized(1)["spec"] | {"strategy": strategy})

    def wait_for_switch(tag):
        def selects_it(obj):
            sets = stage.listed("apis/apps/v1", "replicasets")
            hashes = [each["metadata"]["labels"][HASH] for each in sets if f"web:{tag}" in str(each["spec"])]
            return obj["spec"]["selector"].get(HASH) in hashes

        wait_with_ready_pods(stage, service, f"to select {tag}", selects_it)

    deployer = stage.deployed(setup, [service, with_image(rollout, "blue")])
    wait_for_switch("blue")
    deployer.deploy([service, with_image(rollout, "green")])
    wait_for_switch("green")
    stage.expect(stage.patch(service, {"spec": {"ports": [{"port": 81}]}}), "denied", "ports")


@pytest.mark.parametrize("setup", ["kustomization", "argocd-client"])
def test_a_rollout_scales_down_the_workload_that_it_refers_to(stage, setup):
    stage.rig.need("rollouts")
    spec = {"replicas": 1, "selector": WORKER["spec"]["selector"], "strategy": {"canary": {}}}
    rollout = make(
        "argoproj.io/v1alpha1", "Rollout", "shop", spec=spec | {"workloadRef": TARGET | {"scaleDown": "onsuccess"}}
    )
    stage.deployed(setup, [sized(2), rollout])
    scaled = wait_with_ready_pods(stage, WORKER, "to be scaled down", lambda obj: obj["spec"]["replicas"] == 0)
    assert scaled["spec"]["template"]["spec"]["containers"][0]["image"] == "example.com/worker:1.0"


@pytest.mark.parametrize("setup", ["kustomization", "argocd-client"])
def test_a_canary_shifts_the_weights_of_a_route(stage, setup):
    stage.rig.need("rollouts")
    names, ports = ("stable", "canary"), [{"port": 80}]
    services = [make("v1", "Service", name, spec={"selector": {"app": "worker"}, "ports": ports}) for name in names]
    rules = [{"backendRefs": [{"name": name, "port": 80, "weight": 1} for name in names]}]
    route = make("gateway.networking.k8s.io/v1", "HTTPRoute", "shop", spec={"hostnames": ["a.example"], "rules": rules})
    canary = {
        "stableService": "stable",
        "canaryService": "canary",
        "trafficRouting": {"plugins": {GATEWAY_PLUGIN: {"httpRoute": "shop", "namespace": stage.namespace}}},
        "steps": [{"setWeight": 30}, {"pause": {}}],
    }
    rollout = make("argoproj.io/v1alpha1", "Rollout", "shop", spec=sized(1)["spec"] | {"strategy": {"canary": canary}})

    def weights(obj):
        return [each["weight"] for each in obj["spec"]["rules"][0]["backendRefs"]]

    deployer = stage.deployed(setup, [*services, route, with_image(rollout, "blue")])
    wait_with_ready_pods(stage, rollout, "to be healthy", lambda obj: obj.get("status", {}).get("phase") == "Healthy")
    deployer.deploy([*services, route, with_image(rollout, "green")])
    wait_with_ready_pods(stage, route, "to send 30% to the canary", lambda obj: weights(obj) == [70, 30])
    stage.expect(stage.patch(route, {"spec": {"hostnames": ["b.example"]}}), "denied", "hostnames")


def always_active(**keys):
    hour = datetime.now(UTC).hour
    window = {"timezone": "UTC", "start": f"0 {(hour - 1) % 24} * * *", "end": f"0 {(hour + 2) % 24} * * *"}
    triggers = [{"type": "cron", "metadata": window | {"desiredReplicas": "2"}, "useCachedMetrics": False}]
    spec = {"scaleTargetRef": TARGET, "pollingInterval": 1, "triggers": triggers}
    return make("keda.sh/v1alpha1", "ScaledObject", "worker", spec=spec | keys)


def test_keda_wakes_what_was_scaled_to_zero_until_it_is_paused_as_advised(stage):
    stage.rig.need("keda")
    scaled_object, pause = always_active(), "autoscaling.keda.sh/paused-replicas"
    stage.deployed("argocd-client", [WORKER, scaled_object])
    stage.wait(scaled_object, "to be active", lambda obj: condition(obj, "Active").get("status") == "True")
    stage.expect(stage.scale(WORKER, 0), "warned", f"scaledobject/worker -n {stage.namespace} --overwrite {pause}=0")
    stage.wait(WORKER, "to be woken", lambda obj: obj["spec"]["replicas"] > 0)
    advised = stage.patch(scaled_object, {"metadata": {"annotations": {pause: "0"}}}, manager="kubectl-annotate")
    stage.expect(advised, "silent")
    stage.wait(scaled_object, "to be paused", lambda obj: condition(obj, "Paused").get("status") == "True")
    stage.wait(WORKER, "to be stopped", lambda obj: obj["spec"]["replicas"] == 0)


@pytest.mark.parametrize("setup", SETUPS)
def test_keda_starts_on_a_scaled_object_with_a_false_field(stage, setup):
    stage.rig.need("keda")
    scaled_object = always_active(advanced={"restoreToOriginalReplicaCount": False})
    deployer = stage.deployed(setup, [sized(0), scaled_object])
    started = stage.wait(scaled_object, "to be ready", lambda obj: condition(obj, "Ready").get("status") == "True")
    assert started["spec"]["advanced"]["restoreToOriginalReplicaCount"] is False
    stage.wait(WORKER, "to be woken", lambda obj: obj["spec"]["replicas"] > 0)
    stage.expect(stage.patch(scaled_object, {"spec": {"pollingInterval": 9}}), "denied", "pollingInterval")
    deployer.uninstall()
    stage.wait(scaled_object, "to go", lambda obj: not obj)


def autoscaled(stage, setup, workload):
    spec = {"scaleTargetRef": TARGET, "minReplicas": 3, "maxReplicas": 10}
    autoscaler = make("autoscaling/v2", "HorizontalPodAutoscaler", "worker", spec=spec)
    deployer = stage.deployed(setup, [workload, autoscaler])
    stage.wait(WORKER, "to be scaled up", lambda obj: obj["spec"]["replicas"] == 3)
    return deployer, autoscaler


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("workload", [WORKER, sized(2)], ids=["git_sets_none", "git_sets_2"])
def test_the_hpa_keeps_its_replicas(stage, setup, workload):
    """The HPA would set a lower number back too, but only after the write has been answered."""
    deployer, autoscaler = autoscaled(stage, setup, workload)
    write = stage.scale(WORKER, 1)
    assert write.answer != "silent" and stage.get(WORKER)["spec"]["replicas"] == 3
    stage.expect(write, write.answer)
    deployer.deploy([with_image(sized(1), "2.0"), autoscaler])
    deployed = stage.get(WORKER)["spec"]
    assert (deployed["replicas"], deployed["template"]["spec"]["containers"][0]["image"]) == (3, "example.com/web:2.0")


@pytest.mark.parametrize("setup", ["kustomization", "argocd-client"])
def test_scaling_to_zero_stops_an_autoscaled_workload(stage, setup):
    deployer, _ = autoscaled(stage, setup, WORKER)
    stage.expect(stage.scale(WORKER, 0), "warned")
    deployer.reconcile()
    assert stage.get(WORKER)["spec"]["replicas"] == 0
