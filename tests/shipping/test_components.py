from tests.shipping.rendering import COMPONENTS, define_kinds, kustomized, overlay
from webhook.sandbox.processes import wait_for


def test_all_components_apply_together(installs, tmp_path):
    installs.apply()
    define_kinds(installs.plane, "monitoring.coreos.com", "PodMonitor", "PrometheusRule")
    folder = overlay(tmp_path, *(path.name for path in COMPONENTS.iterdir()), base="certs/bring-your-own")
    applied = installs.plane.kubectl("apply", "--dry-run=server", "-k", folder).stdout
    assert {line.split()[0] for line in applied.splitlines() if " created" in line and "follower" not in line} == {
        "clusterrole.rbac.authorization.k8s.io/fieldguard-flink-parents",
        "clusterrole.rbac.authorization.k8s.io/fieldguard-reports",
        "clusterrole.rbac.authorization.k8s.io/fieldguard-reports-extra",
        "clusterrolebinding.rbac.authorization.k8s.io/fieldguard-reports",
        "clusterrolebinding.rbac.authorization.k8s.io/fieldguard-reports-extra",
        "cronjob.batch/fieldguard-reports",
        "serviceaccount/fieldguard-reports",
        "configmap/fieldguard-dashboard",
        "networkpolicy.networking.k8s.io/fieldguard",
        "podmonitor.monitoring.coreos.com/fieldguard",
        "prometheusrule.monitoring.coreos.com/fieldguard",
    }


def test_they_select_the_pods_and_their_ports(tmp_path):
    objects = kustomized(overlay(tmp_path, "network-policy", "prometheus", "follower"))
    pod = objects["Deployment", "fieldguard"]["spec"]["template"]
    ports = {port["name"]: port["containerPort"] for port in pod["spec"]["containers"][0]["ports"]}
    network, monitor = (objects[kind, "fieldguard"]["spec"] for kind in ("NetworkPolicy", "PodMonitor"))

    follower = objects["Deployment", "fieldguard-follower"]["spec"]["template"]
    [term] = monitor["selector"]["matchExpressions"]
    assert network["podSelector"] == monitor["selector"] and term["operator"] == "In"
    assert term["values"] == [each["metadata"]["labels"][term["key"]] for each in (pod, follower)]
    assert not objects["Service", "fieldguard"]["spec"]["selector"].items() <= follower["metadata"]["labels"].items()
    is_limited = {port["port"]: "from" in rule for rule in network["ingress"] for port in rule["ports"]}
    assert is_limited == {ports["https"]: False, ports["http"]: True}
    assert [ports[endpoint["port"]] for endpoint in monitor["podMetricsEndpoints"]] == [8080]


def test_the_follower_runs_the_same_image_at_the_restricted_level_and_answers_its_probes(installs, tmp_path):
    installation = installs.apply(overlay(tmp_path, "follower"))
    try:
        pods = "/api/v1/namespaces/fieldguard-system/pods"
        selector = "app.kubernetes.io/name=fieldguard-follower"
        [pod] = wait_for("its Pod", lambda: installs.api.get(pods, labelSelector=selector)["items"])
        [container] = pod["spec"]["containers"]
        assert (container["image"], container["args"]) == (installs.pod_spec()["containers"][0]["image"], ["follow"])
        follower = installs.watch(installation.start_follower())
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert follower.fetch(container[probe]["httpGet"]["path"])[0] == 200
        account = f"system:serviceaccount:fieldguard-system:{pod['spec']['serviceAccountName']}"
        for namespace in ("fieldguard-system", "default"):
            rights = installs.plane.kubectl("auth", "can-i", "--list", "-n", namespace, "--as", account).stdout
            assert "pods" in rights and "secrets" not in rights and "*.*" not in rights
    finally:
        installs.plane.kubectl("delete", "-f", COMPONENTS / "follower/deployment.yaml")
