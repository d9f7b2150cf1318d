from tests.shipping.rendering import COMPONENTS, define_kinds, kustomized, overlay


def test_all_components_apply_together(installs, tmp_path):
    installs.apply()
    define_kinds(installs.plane, "monitoring.coreos.com", "PodMonitor", "PrometheusRule")
    folder = overlay(tmp_path, *(path.name for path in COMPONENTS.iterdir()), base="certs/bring-your-own")
    applied = installs.plane.kubectl("apply", "--dry-run=server", "-k", folder).stdout
    assert {line.split()[0] for line in applied.splitlines() if " created" in line} == {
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
    objects = kustomized(overlay(tmp_path, "network-policy", "prometheus"))
    pod = objects["Deployment", "fieldguard"]["spec"]["template"]
    ports = {port["name"]: port["containerPort"] for port in pod["spec"]["containers"][0]["ports"]}
    network, monitor = (objects[kind, "fieldguard"]["spec"] for kind in ("NetworkPolicy", "PodMonitor"))

    assert network["podSelector"] == monitor["selector"] == {"matchLabels": pod["metadata"]["labels"]}
    is_limited = {port["port"]: "from" in rule for rule in network["ingress"] for port in rule["ports"]}
    assert is_limited == {ports["https"]: False, ports["http"]: True}
    assert [ports[endpoint["port"]] for endpoint in monitor["podMetricsEndpoints"]] == [8080]
