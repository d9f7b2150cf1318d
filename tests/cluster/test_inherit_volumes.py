"""The shipped examples for volumes and Nodes, with the real controllers and only the rights that they ship."""

from contextlib import contextmanager

import pytest
import yaml

from tests.support.flux import kustomization
from tests.support.following import follower_of, relabel, settle, status_of, until_team
from tests.support.forking import run_cli
from tests.support.lab import ROOT, policy_text
from tests.support.objects import make, owned_by, pod_spec
from tests.support.storage import claim, stateful_set, volume
from webhook.sandbox.processes import wait_for

EXAMPLES = ROOT / "manifests/examples"
TO_CLAIM = {"parent": "persistentvolumeclaims", "name": ".spec.claimRef.name", "namespace": ".spec.claimRef.namespace"}
INSTANCE_TYPE = "node.kubernetes.io/instance-type"


@contextmanager
def example(lab, name, **keys):
    stored, *roles = yaml.safe_load_all((EXAMPLES / f"{name}.yaml").read_text())
    granted = [lab.created(role, user=None) for role in roles]
    lab.policy(inherit=[rule | keys for rule in yaml.safe_load(stored["data"]["policy.yaml"])["inherit"]])
    try:
        with follower_of(lab) as follower:
            wait_for("the roles", lambda: not any(each in str(status_of(lab)["reasons"]) for each in (name, "claims")))
            yield follower
    finally:
        lab.policy()
        for role in granted:
            lab.api.call("DELETE", role.path).ok()


def delete(lab, thing):
    lab.api.call("DELETE", thing.path).ok()
    wait_for("the deletion", lambda: lab.api.call("GET", thing.path).code == 404)


def test_a_volume_has_its_claims_labels_and_keeps_them_when_it_is_retained(live):
    namespace = live.thing(make("v1", "Namespace", live.namespace))
    relabel(namespace, team="a")
    with example(live, "volumes") as follower:
        data = live.created(claim("data"))
        disk = live.created(volume(f"{live.namespace}-data", data.get()), user=None)
        assert data.labels() == disk.labels() == {"team": "a"}
        for team in (None, "b"):
            relabel(namespace, team=team)
            until_team(team, data, disk)

        database = live.created(stateful_set(labels={"team": "db"}, replicas=0))
        of_set = live.created(claim("data-db-0", {"app": "db"}))
        disk_of_set = live.created(volume(f"{live.namespace}-db", of_set.get()), user=None)
        assert disk_of_set.labels() == {"team": "db"}
        delete(live, database)

        delete(live, data)
        live.created(claim("data", {"team": "newcomer"}))
        relabel(namespace, team="c")
        settle(follower, 2)
        assert disk.labels() == {"team": "b"}
        assert disk_of_set.labels()["team"] == of_set.labels()["team"] == "db"

        disk.patch({"spec": {"claimRef": {"uid": data.get()["metadata"]["uid"]}}}, user=None).ok()
        until_team("newcomer", disk)


def test_a_volume_gets_what_its_claim_has_by_another_rule_and_a_uid_counts_unnamed(live):
    relabel(live.thing(make("v1", "Namespace", live.namespace)), team="a")
    with example(live, "volumes"):
        claims = {"name": "claims", "parents": ["namespaces"], "children": ["persistentvolumeclaims"]}
        volumes = {"name": "volumes", "children": ["persistentvolumes"], "links": [TO_CLAIM]}
        live.policy(inherit=[each | {"labels": ["team"]} for each in (claims, volumes)])
        data = live.created(claim("data")).get()
        assert live.created(volume(f"{live.namespace}-now", data), user=None).labels() == {"team": "a"}
        data["metadata"]["uid"] = "earlier"
        assert live.created(volume(f"{live.namespace}-earlier", data), user=None).labels() == {}


def test_a_pod_gets_its_nodes_labels_once_it_is_bound(live):
    node = live.created(make("v1", "Node", live.namespace, {INSTANCE_TYPE: "large"}), user=None)
    with example(live, "nodes", namespaces=[live.namespace]):
        pod = live.created(make("v1", "Pod", "web", spec=pod_spec()))
        binding = make("v1", "Binding", "web", target={"kind": "Node", "name": node.name})
        live.api.call("POST", f"{pod.path}/binding", binding).ok()
        wait_for("the label", lambda: pod.labels().get(INSTANCE_TYPE) == "large")
    live.api.call("DELETE", node.path).ok()


@pytest.mark.parametrize("name", ["volumes", "nodes"])
def test_check_has_nothing_to_say_of_an_example(name):
    done = run_cli("check", EXAMPLES / f"{name}.yaml")
    assert done.returncode == 0 and "warning" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"children": ["persistentvolumes", "widgets.example.com"]}, "give persistentvolumes a rule of their own"),
        ({"children": ["persistentvolumes"], "namespaces": ["shop"]}, "never reaches them"),
    ],
)
def test_check_keeps_namespaces_from_a_rule_for_volumes(tmp_path, keys, said):
    rule = {"name": "storage", "labels": ["team"], "links": [TO_CLAIM]} | keys
    (tmp_path / "policy.yaml").write_text(policy_text(inherit=[rule]))
    done = run_cli("check", tmp_path / "policy.yaml")
    assert said in " ".join((done.stdout + done.stderr).split())


def test_a_tenants_object_reaches_no_claim_in_another_namespace_by_its_name(live):
    elsewhere = live.new_namespace()
    uid = live.created(claim("data", {"team": "theirs"}), elsewhere).get()["metadata"]["uid"]
    owner = live.created(kustomization(claimRef={"name": "data", "namespace": elsewhere}))
    with example(live, "volumes"):
        assert live.created(owned_by(claim("guessed"), owner.get())).labels() == {}
        owner.patch({"spec": {"claimRef": {"uid": uid}}}).ok()
        assert live.created(owned_by(claim("known"), owner.get())).labels() == {"team": "theirs"}
