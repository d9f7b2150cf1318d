import json

import pytest
import yaml

from tests.shipping.helm import CHART, Helm
from tests.shipping.installs import POLICY
from tests.shipping.rendering import kustomized, overlay
from webhook import __version__

ON = {"enabled": True}
DEPLOYMENT = ("Deployment", "fieldguard")


@pytest.fixture(params=[3, 4], ids="helm{}".format)
def major(request):
    return request.param


@pytest.fixture
def helm(major, tmp_path):
    return Helm(major, tmp_path)


def from_kustomize(folder, *components, **options):
    objects = kustomized(overlay(folder, *components, **options))
    del objects["Namespace", "fieldguard-system"]  # Helm keeps the release in it, so it cannot be a part of one.
    return objects


def test_it_lints_and_has_the_version_of_the_package(helm):
    helm("lint", "--strict", "--kube-version=1.30.0", CHART)
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__


@pytest.mark.parametrize(
    ("values", "components", "base"),
    [
        pytest.param({}, [], "manifests", id="default"),
        pytest.param({"networkPolicy": ON}, ["network-policy"], "manifests", id="network-policy"),
        pytest.param({"prometheus": ON}, ["prometheus"], "manifests", id="prometheus"),
        pytest.param({"reports": ON}, ["reports"], "manifests", id="reports"),
        pytest.param({"follower": ON}, ["follower"], "manifests", id="follower"),
        pytest.param({"tls": {"secretName": "fieldguard-tls"}}, [], "certs/bring-your-own", id="tls"),
    ],
)
def test_it_equals_kustomize(helm, tmp_path, values, components, base):
    assert helm.rendered(**values) == from_kustomize(tmp_path, *components, base=base)


def test_extra_parents_equal_the_flink_component_but_for_the_name(helm, tmp_path):
    expected = from_kustomize(tmp_path, "flink")
    role = expected.pop(("ClusterRole", "fieldguard-flink-parents"))
    role["metadata"]["name"] = "fieldguard-extra-parents"
    parents = [{key: rule[key] for key in ("apiGroups", "resources")} for rule in role["rules"]]
    assert helm.rendered(extraParents=parents) == expected | {("ClusterRole", "fieldguard-extra-parents"): role}


def test_everything_moves_to_the_namespace_of_the_release(major, tmp_path):
    """All digits: it must stay a string."""
    rendered = Helm(major, tmp_path, "2024").rendered(networkPolicy=ON, prometheus=ON, reports=ON, follower=ON)
    expected = from_kustomize(tmp_path, "network-policy", "prometheus", "reports", "follower")
    assert rendered == {
        key: json.loads(json.dumps(obj).replace("fieldguard-system", "2024")) for key, obj in expected.items()
    }


def test_values_reach_the_pod(helm):
    verbatim = {
        "imagePullSecrets": [{"name": "pull"}],
        "nodeSelector": {"kubernetes.io/os": "linux", "pool": "system"},
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "affinity": {"podAntiAffinity": {}},
        "topologySpreadConstraints": [{"topologyKey": "rack", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}],
        "priorityClassName": "system-cluster-critical",
    }
    objects = helm.rendered(
        **verbatim,
        image={"repository": "example.com/guard", "tag": "7", "pullPolicy": "Always"},
        replicas=3,
        resources={"limits": {"memory": "1Gi"}},
        podAnnotations={"a": "b"},
        extraArgs=["--shutdown-delay", "10s"],
    )
    spec = objects[DEPLOYMENT]["spec"]
    pod, [container] = spec["template"], spec["template"]["spec"]["containers"]
    assert {key: pod["spec"][key] for key in verbatim} == verbatim
    assert ("PriorityClass", "fieldguard") not in objects
    assert (spec["replicas"], pod["metadata"]["annotations"]) == (3, {"a": "b"})
    assert (container["image"], container["imagePullPolicy"]) == ("example.com/guard:7", "Always")
    assert container["resources"]["limits"]["memory"] == "1Gi"
    assert container["args"] == ["serve", "--shutdown-delay", "10s"]


def test_a_digest_replaces_the_tag(helm):
    pod = helm.rendered(image={"repository": "guard", "digest": "sha256:0a"})[DEPLOYMENT]["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == "guard@sha256:0a"


def test_values_reach_the_network_policy_and_the_monitors(helm):
    peers = [{"ipBlock": {"cidr": "127.0.0.0/28"}}]
    network = ON | {"reviewsFrom": peers, "metricsFrom": [], "apiServerPorts": [16443]}
    objects = helm.rendered(networkPolicy=network, prometheus=ON | {"labels": {"release": "stack"}})
    spec = objects["NetworkPolicy", "fieldguard"]["spec"]
    assert spec["ingress"] == [{"ports": [{"protocol": "TCP", "port": 8443}], "from": peers}]
    assert spec["egress"][0] == {"ports": [{"protocol": "TCP", "port": 16443}]}
    for kind in ("PodMonitor", "PrometheusRule"):
        assert objects[kind, "fieldguard"]["metadata"]["labels"]["release"] == "stack"


def test_values_reach_the_reports(helm):
    extra = {"apiGroups": ["cert-manager.io"], "resources": ["*"]}
    reports = ON | {"schedule": "*/5 * * * *", "format": "openreports", "extraResources": [extra]}
    objects = helm.rendered(reports=reports, imagePullSecrets=[{"name": "pull"}], podAnnotations={"mesh": "off"})
    spec = objects["CronJob", "fieldguard-reports"]["spec"]
    assert spec["jobTemplate"]["spec"]["template"]["metadata"]["annotations"] == {"mesh": "off"}
    pod = spec["jobTemplate"]["spec"]["template"]["spec"]
    assert (spec["schedule"], pod["imagePullSecrets"]) == ("*/5 * * * *", [{"name": "pull"}])
    assert pod["containers"][0]["args"] == ["scan", "--publish", "--output=openreports"]
    role = objects["ClusterRole", "fieldguard-reports-resources"]
    [selector, _] = objects["ClusterRole", "fieldguard-reports-extra"]["aggregationRule"]["clusterRoleSelectors"]
    assert selector["matchLabels"].items() <= role["metadata"]["labels"].items()
    assert role["rules"] == [extra | {"verbs": ["get", "list"]}]


def test_the_policy_is_a_file_or_a_map(helm, tmp_path):
    text = f"---\n# {{{{ kept }}}} <as> written\n{POLICY}"
    (tmp_path / "policy.yaml").write_text(text)
    from_file = helm.rendered(f"--set-file=policy={tmp_path}/policy.yaml")["ConfigMap", "fieldguard"]
    from_map = helm.rendered(policy=yaml.safe_load(POLICY))["ConfigMap", "fieldguard"]
    assert from_file["data"] == {"policy.yaml": text}
    assert yaml.safe_load(from_map["data"]["policy.yaml"]) == yaml.safe_load(POLICY)


def test_a_misspelt_value_is_refused(helm):
    with pytest.raises(AssertionError, match="secretname"):
        helm.rendered(tls={"secretname": "mine"})
