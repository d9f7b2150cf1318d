"""What the API server says that the service account may do."""

import pytest

from tests.shipping.rendering import overlay
from webhook.sandbox.installation import MANIFESTS
from webhook.sandbox.processes import wait_for

GROUPS = ["system:serviceaccounts", "system:authenticated"]
STATE = ("fieldguard-last-good-policy", "fieldguard-findings", "fieldguard-replicas")
READABLE = """
    namespaces pods replicationcontrollers daemonsets deployments replicasets statefulsets cronjobs jobs
    customresourcedefinitions kustomizations helmreleases applications appprojects
    services kafkabridges kafkaconnects kafkamirrormaker2s kafkanodepools kafkas kafkausers strimzipodsets certificates
    ingresses applicationsets serviceaccounts
    rabbitmqclusters alertmanagers prometheusagents prometheuses thanosrulers clusters
"""
SELECTING = """
    services replicationcontrollers daemonsets deployments replicasets statefulsets jobs networkpolicies
    poddisruptionbudgets
"""
SELECTING_PODS = """
    replicationcontrollers daemonsets deployments replicasets statefulsets jobs
    services networkpolicies poddisruptionbudgets
"""

EVERYWHERE = {
    *(("list", resource, None) for resource in SELECTING_PODS.split()),
    *(("get", resource, None) for resource in READABLE.split()),
    *(("list", resource, None) for resource in SELECTING.split()),
    ("get", "configmaps", "argocd-cm"),
    ("list", "appprojects", None),
    ("list", "horizontalpodautoscalers", None),
    ("create", "subjectaccessreviews", None),
    ("create", "events", None),
    *((verb, "mutatingwebhookconfigurations", "fieldguard") for verb in ("list", "watch", "patch")),
}
AT_HOME = {
    ("create", "configmaps", None),
    ("create", "secrets", None),
    *((verb, "secrets", "fieldguard-ca") for verb in ("list", "watch", "update")),
    *((verb, "configmaps", "fieldguard") for verb in ("get", "list", "watch")),
    *((verb, "configmaps", name) for verb in ("get", "list", "watch", "update", "patch") for name in STATE),
}


def rules_of(api, account, namespace):
    path, user = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", f"system:serviceaccount:{account}"
    status = api.call("POST", path, {"spec": {"namespace": namespace}}, user=user, groups=GROUPS).ok()["status"]
    assert not status["incomplete"]
    return status["resourceRules"]


def rights(api, namespace):
    """Beyond those of any service account."""
    common = rules_of(api, "default:default", namespace)
    rules = [rule for rule in rules_of(api, "fieldguard-system:fieldguard", namespace) if rule not in common]
    assert not any("*" in rule["apiGroups"] for rule in rules)
    return {
        (verb, resource, name)
        for rule in rules
        for verb in rule["verbs"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [None])
    }


@pytest.mark.parametrize(
    ("namespace", "expected"), [("kube-system", EVERYWHERE), ("fieldguard-system", EVERYWHERE | AT_HOME)]
)
def test_it_has_these_rights_and_no_others(installs, namespace, expected):
    installs.apply()
    assert rights(installs.api, namespace) == expected


def test_a_labelled_cluster_role_adds_parents(installs, tmp_path):
    installs.apply(overlay(tmp_path, "flink"))
    try:
        wait_for("the role to be aggregated", lambda: ("get", "flinkdeployments", None) in rights(installs.api, "a"))
    finally:
        installs.plane.kubectl("delete", "clusterrole", "fieldguard-flink-parents")
        wait_for("the role to be dropped", lambda: rights(installs.api, "a") == EVERYWHERE)


def test_no_account_but_the_servers_may_read_the_registration(installs):
    roles = [MANIFESTS / "components" / name / "rbac.yaml" for name in ("follower", "reports")]
    files = [f"--filename={role}" for role in roles]
    installs.apply()
    installs.plane.kubectl("apply", *files)

    def may(account, verb, resource="mutatingwebhookconfigurations/fieldguard"):
        user = f"--as=system:serviceaccount:fieldguard-system:{account}"
        return installs.plane.kubectl("auth", "can-i", verb, resource, user, check=False).stdout.startswith("yes")

    try:
        for account in ("fieldguard-follower", "fieldguard-reports"):
            wait_for("its role", lambda account=account: may(account, "list", "namespaces"))
            assert not any(may(account, verb) for verb in ("get", "list", "watch", "patch"))
        assert may("fieldguard", "list")
    finally:
        installs.plane.kubectl("delete", *files)
