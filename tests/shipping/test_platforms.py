"""What docs/install.md promises for managed platforms, as far as a plain API server can judge it."""

import re

import pytest

from tests.shipping.helm import Helm
from tests.support.lab import ROOT
from tests.support.objects import make

DEPLOYMENT = ("Deployment", "fieldguard")


@pytest.fixture(params=[3, 4], ids="helm{}".format)
def helm(request, tmp_path):
    return Helm(request.param, tmp_path)


def test_the_ports_reach_the_server_the_probes_the_service_and_the_network_policy(helm):
    objects = helm.rendered("--set=port=10250", httpPort=9876, networkPolicy={"enabled": True})
    [container] = objects[DEPLOYMENT]["spec"]["template"]["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert container["args"] == ["serve", "--port=10250", "--http-port=9876"]
    assert ports[container["readinessProbe"]["httpGet"]["port"]] == 9876
    [service] = objects["Service", "fieldguard"]["spec"]["ports"]
    assert (service["port"], ports[service["targetPort"]]) == (8443, 10250)
    ingress = objects["NetworkPolicy", "fieldguard"]["spec"]["ingress"]
    assert [rule["ports"][0]["port"] for rule in ingress] == [10250, 9876]
    with pytest.raises(AssertionError, match="must differ"):
        helm.rendered(port=8080)


def test_values_reused_from_a_chart_that_lacked_these_keys_change_nothing(helm):
    assert helm.rendered(port=None, httpPort=None, hostNetwork=None, podSecurityContext=None) == helm.rendered()


def test_the_pod_leaves_its_ids_to_openshift_unless_told(helm):
    pod = helm.rendered()[DEPLOYMENT]["spec"]["template"]["spec"]
    assert not re.search("runAsUser|runAsGroup|fsGroup|supplementalGroups|seLinuxOptions", str(pod))
    # With runAsNonRoot and no user, the kubelet needs a number from the image.
    assert re.search(r"^USER [1-9]\d*:\d+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    told = helm.rendered(podSecurityContext={"runAsUser": 7})[DEPLOYMENT]["spec"]["template"]["spec"]
    assert told["securityContext"] == pod["securityContext"] | {"runAsUser": 7}


def test_on_the_hosts_network_a_pod_claims_its_ports_and_a_rollout_needs_no_spare_node(helm, lab):
    spec = helm.rendered(hostNetwork=True, port=9443, httpPort=9080)[DEPLOYMENT]["spec"]
    assert spec["strategy"]["rollingUpdate"] == {"maxUnavailable": 1, "maxSurge": 0}
    pod = make("v1", "Pod", "trial", spec=spec["template"]["spec"] | {"serviceAccountName": "default"})
    restricted = lab.new_namespace(labels={"pod-security.kubernetes.io/enforce": "restricted"})
    assert "violates PodSecurity" in lab.thing(pod, restricted).create(dryRun="All").message
    stored = lab.thing(pod).create(dryRun="All").ok()["spec"]
    assert stored["hostNetwork"] and [port["hostPort"] for port in stored["containers"][0]["ports"]] == [9443, 9080]


def test_the_policy_for_autopilot_registers_no_wildcard(lab):
    section = (ROOT / "docs/install.md").read_text().partition("### GKE Autopilot")[2]
    lab.installation.set_policy(re.search(r"```yaml\n(.*?)```", section, re.DOTALL)[1])
    rules = [rule for webhook in lab.registration()["webhooks"] for rule in webhook["rules"]]
    assert {"deployments", "deployments/scale", "pods"} <= {name for rule in rules for name in rule["resources"]}
    assert [rule for rule in rules if "*" in str([rule["apiGroups"], rule["resources"]])] == []
