"""Following works for operators' children, or `status` says what it lacks. Nothing asks for more than that."""

import yaml

from tests.support.following import follower_of, following, relabel, status_of, until_team
from tests.support.objects import config_map, make, owned_by, pod_spec
from tests.support.operators import child_of, custom
from webhook.sandbox.processes import wait_for

READING = ["get", "list", "watch"]


def family(lab):
    """An operator's parent, with a Pod two levels below it and a ConfigMap."""
    group = f"{lab.namespace}.example.com"
    cluster, pool, _unused = (custom(lab, group, kind) for kind in ("Cluster", "Pool", "Backup"))
    pool.patch(owned_by({"metadata": {}}, cluster.get())).ok()
    pod = child_of(lab, pool, make("v1", "Pod", "main-0", spec=pod_spec()))
    return group, cluster, pod, child_of(lab, cluster, config_map())


def granted(roles, group):
    """By whom the role is for, and the resource."""
    return {
        (next(iter(role["metadata"]["labels"])).rpartition("-")[2], resource): rule["verbs"]
        for role in roles
        for rule in role["rules"]
        for resource in rule["resources"]
        if rule["apiGroups"] in ([group], [""])
    }


def asked_by_status(lab):
    answer = wait_for("the report", lambda: (found := status_of(lab))["grant"] and found)
    assert not answer["ready"]
    return list(yaml.safe_load_all(answer["grant"]))


def test_status_and_init_print_the_roles_with_which_an_operators_pods_follow(live):
    group, cluster, pod, _ = family(live)
    forged = make(f"{group}/v1", "Backup", "main")
    forged["metadata"]["uid"] = "made-up"
    live.created(owned_by(make("v1", "Pod", "forged", spec=pod_spec()), forged))
    live.policy(inherit=[following(live, parents=["*", "namespaces"], children=["pods", "persistentvolumeclaims"])])
    needed = {
        (account, resource): verbs
        for account, verbs in (("fieldguard", ["get"]), ("follower", READING))
        for resource in ("clusters", "pools")
    }
    with follower_of(live):
        assert granted(asked_by_status(live), group) == needed
        _, *roles = yaml.safe_load_all(live.cli("init", "-n", live.namespace).stdout)
        assert granted(roles, group).items() >= needed.items() and ("follower", "backups") not in granted(roles, group)
        live.api.call("DELETE", f"/api/v1/namespaces/{live.namespace}/pods/forged")
        things = [live.applied(role, user=None) for role in roles]
        assert status_of(live, "--wait")["ready"]
        relabel(cluster, team="a")
        until_team("a", pod)
    for thing in things:
        live.api.call("DELETE", thing.path).ok()


def test_with_any_child_it_asks_to_patch_only_what_an_operator_owns(live):
    group, cluster, pod, settings = family(live)
    by_namespace = following(live, name="by-namespace", parents=["*", "namespaces"], children=["pods"])
    elsewhere = following(live, name="elsewhere", namespaceSelector={"matchLabels": {"no": "such"}})
    live.policy(inherit=[following(live, children=["*"], exceptChildren=["serviceaccounts"]), by_namespace, elsewhere])
    child_of(live, cluster, make("v1", "ServiceAccount", "unfollowed"))
    with follower_of(live):
        roles = asked_by_status(live)
        patched = {resource for (_, resource), verbs in granted(roles, group).items() if "patch" in verbs}
        assert patched == {"configmaps", "pools"}
        things = [live.applied(role, user=None) for role in roles]
        assert status_of(live, "--wait")["ready"]
        relabel(cluster, team="a")
        until_team("a", pod, settings)
    for thing in things:
        live.api.call("DELETE", thing.path).ok()
