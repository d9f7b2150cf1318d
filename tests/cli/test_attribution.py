"""`init`, `scan` and `status` know of namespaces, volume claims and annotations."""

import json

import yaml

from tests.support.objects import config_map, make, pod_spec
from tests.support.storage import claim, stateful_set

CONTACT = "example.com/contact"
TEAM_PATH, CONTACT_PATH = ".metadata.labels.team", f'.metadata.annotations["{CONTACT}"]'
CLAIMS = {"name": "claims", "labels": ["team"], "children": ["persistentvolumeclaims"]}


def scanned(lab):
    result = json.loads(lab.cli("scan", "-n", lab.namespace, "-o", "json").stdout)
    problems = {obj["name"]: obj["problems"] for obj in result["objects"]}
    return result["rules"], problems


def test_from_init_through_scan_and_backfill_to_no_problem(lab):
    lab.policy()
    marks = {"labels": {"team": "shop"}, "annotations": {CONTACT: "shop@example.com"}}
    lab.api.call("PATCH", f"/api/v1/namespaces/{lab.namespace}", {"metadata": marks}, patch="merge").ok()
    lab.created(stateful_set(labels={"team": "data"}))
    lab.created(config_map())
    children = [
        lab.created(each) for each in (claim("data-db-0", {"app": "db"}), make("v1", "Pod", "bare", spec=pod_spec()))
    ]

    printed = lab.cli("init", "-n", lab.namespace).stdout
    [warning] = lab.cli("check", "-", stdin=printed).stderr.splitlines()
    assert "without writers" in warning and "shop@" not in printed
    by_owner, proposed = yaml.safe_load(yaml.safe_load(printed)["data"]["policy.yaml"])["inherit"]
    assert by_owner["children"] == ["*", "persistentvolumeclaims"] and "parents" not in by_owner
    assert proposed == {
        "name": "attribution-by-namespace",
        "labels": ["team"],
        "annotations": [CONTACT],
        "parents": ["*", "namespaces"],
        "children": ["pods", "persistentvolumeclaims"],
        "namespaces": [lab.namespace],
    }

    lab.policy(inherit=[proposed])
    assert lab.cli("status", "--wait").returncode == 0
    rules, problems = scanned(lab)
    assert rules == [{"name": proposed["name"], "objects": 2}] and problems.keys() == {"bare", "data-db-0"}
    for found in problems.values():
        assert [each["fields"] for each in found] == [[TEAM_PATH], [CONTACT_PATH]]
        assert all("backfill" in each["detail"] and "would not" not in each["detail"] for each in found)

    assert lab.cli("backfill", "-n", lab.namespace, "--apply").returncode == 0
    assert [each.labels()["team"] for each in children] == ["data", "shop"]
    assert scanned(lab) == (rules, {})


def test_scan_counts_only_a_real_claim_as_a_child(lab):
    lab.policy(inherit=[CLAIMS])
    lab.created(stateful_set())
    for name in ("data-db-0", "backup-db-0"):
        lab.created(claim(name, {"app": "db"}))
    rules, problems = scanned(lab)
    assert rules == [{"name": "claims", "objects": 1}] and list(problems) == ["data-db-0"]
    assert "no ancestor has it" in problems["data-db-0"][0]["detail"]


def test_status_names_the_rights_that_namespaces_and_claims_need(lab):
    lab.policy(inherit=[CLAIMS | {"parents": ["*", "namespaces"]}])
    path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/fieldguard"
    shipped = lab.api.get(path)["rules"]
    needed = ("namespaces", "statefulsets")
    fewer = [rule | {"resources": [name for name in rule["resources"] if name not in needed]} for rule in shipped]
    lab.api.call("PATCH", path, {"rules": fewer}, patch="merge").ok()
    try:
        answer = json.loads(lab.cli("status", "-o", "json").stdout)
    finally:
        lab.api.call("PATCH", path, {"rules": shipped}, patch="merge").ok()
    assert not answer["ready"] and answer["unreadableParents"] == ["namespaces", "statefulsets.apps"]
    assert lab.cli("status", "--wait").returncode == 0
