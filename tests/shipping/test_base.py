import pytest
import yaml

from tests.shipping.installs import POLICY
from tests.shipping.rendering import kustomized
from tests.support.lab import ROOT
from webhook import __version__
from webhook.sandbox.installation import CONFIG_MAPS, MANIFESTS
from webhook.sandbox.processes import wait_for
from webhook.state.registration import PATH as REGISTRATION

OWN = "namespaces/fieldguard-system"
PODS = f"/api/v1/{OWN}/pods"


def own_pods(live):
    def both():
        pods = live.api.get(PODS)["items"]
        return pods if len(pods) == 2 else None

    return wait_for("the Deployment's Pods", both)


def test_the_pod_meets_the_restricted_level_which_the_namespace_enforces(live):
    assert own_pods(live)
    spec = live.api.get(f"/apis/apps/v1/{OWN}/deployments/fieldguard")["spec"]["template"]["spec"]
    pod = {"metadata": {"name": "trial"}, "spec": spec}
    assert live.api.call("POST", PODS, pod, dryRun="All").code == 201

    del spec["containers"][0]["securityContext"]["capabilities"]
    refusal = live.api.call("POST", PODS, pod, dryRun="All")
    assert refusal.code == 403 and 'violates PodSecurity "restricted' in refusal.message


def test_the_pods_are_ranked_spread_limited_and_budgeted(live):
    pod = own_pods(live)[0]
    spec, [container] = pod["spec"], pod["spec"]["containers"]
    assert spec["priority"] == 1_000_000_000
    spread = {each["topologyKey"]: each["labelSelector"]["matchLabels"] for each in spec["topologySpreadConstraints"]}
    assert spread.keys() == {"kubernetes.io/hostname", "topology.kubernetes.io/zone"}
    assert all(labels.items() <= pod["metadata"]["labels"].items() for labels in spread.values())
    assert container["resources"]["requests"].keys() == container["resources"]["limits"].keys() == {"cpu", "memory"}
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert container["image"].endswith(f":{__version__}")

    def budget():
        status = live.api.get(f"/apis/policy/v1/{OWN}/poddisruptionbudgets/fieldguard")["status"]
        return status["expectedPods"], status["desiredHealthy"]

    wait_for("the budget to keep one of both Pods", lambda: budget() == (2, 1))


def test_the_service_and_the_probes_reach_the_server(live):
    pod = own_pods(live)[0]
    [container] = pod["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    service = live.api.get(f"/api/v1/{OWN}/services/fieldguard")["spec"]
    assert service["selector"].items() <= pod["metadata"]["labels"].items()
    assert [ports[port["targetPort"]] for port in service["ports"]] == [live.replica.port]
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert ports[container[probe]["httpGet"]["port"]] == 8080
        assert live.replica.fetch(container[probe]["httpGet"]["path"])[0] == 200


@pytest.mark.parametrize(
    "example",
    sorted(path for path in (MANIFESTS / "examples").glob("*.yaml") if path.suffixes == [".yaml"]),
    ids=lambda path: path.stem,
)
def test_an_example_policy_goes_live(lab, example):
    lab.plane.kubectl("apply", "--server-side", "--force-conflicts", "--field-manager=sandbox", "-f", example)
    lab.installation.wait_for_policy(next(yaml.safe_load_all(example.read_text()))["data"]["policy.yaml"])
    for role in list(yaml.safe_load_all(example.read_text()))[1:]:
        lab.api.call("DELETE", lab.thing(role).path).ok()
    assert "guard.fieldguard.io" in [webhook["name"] for webhook in lab.registration()["webhooks"]]


def test_applying_again_leaves_the_registration_and_the_policy_alone(installs, tmp_path):
    installation = installs.apply()
    installs.run_pod(tmp_path)
    installation.set_policy(POLICY)
    installs.stop_servers()  # Or it would repair what the apply broke.
    before = installs.api.get(REGISTRATION)

    for flags in ([], ["--server-side"]):
        installs.plane.kubectl("apply", *flags, "-k", MANIFESTS)
        after = installs.api.get(REGISTRATION)
        assert after["webhooks"] == before["webhooks"]
        assert after["metadata"]["generation"] == before["metadata"]["generation"]
        stamps = [each["metadata"]["annotations"]["fieldguard.io/registration"] for each in (before, after)]
        assert stamps[0] == stamps[1]
        assert installs.api.get(f"{CONFIG_MAPS}/fieldguard")["data"] == {"policy.yaml": POLICY}


def test_deleting_the_manifests_uninstalls_everything(installs, tmp_path):
    installation = installs.apply()
    installs.run_pod(tmp_path)
    installation.set_policy(POLICY + "failurePolicy: Fail\n")
    installs.assert_theft_denied()

    kinds = ",".join({kind for kind, _ in kustomized(ROOT / "manifests")} | {"ConfigMap", "Secret", "Pod"})

    def remains():
        lines = installs.plane.kubectl("get", kinds, "--all-namespaces", "--no-headers").stdout.splitlines()
        return [line for line in lines if "fieldguard" in line]

    assert any("secret/fieldguard-ca" in line for line in remains())
    installs.plane.kubectl("delete", "-k", MANIFESTS)
    assert remains() == []
    installs.owned().patch({"data": {"a": "taken"}}).ok()
