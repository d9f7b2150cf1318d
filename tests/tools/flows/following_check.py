"""The Flink operator under a label selector. It sees a blue/green child only if that has its parent's label.

The selector would hide the other flows' objects, so these have a cluster and an operator of their own.
"""

import itertools
from functools import partial

import pytest

from tests.tools.operators import starters
from tests.tools.operators.parents import Parent, Parents
from tests.tools.rig.cluster import running_rig
from tests.tools.rig.objects import make, read_yaml, url_of
from webhook.sandbox.installation import MANIFESTS
from webhook.sandbox.processes import wait_for

FLINK = "flink.apache.org"
CANARY = f"{FLINK}/canary"
PARENT = Parent("FlinkBlueGreenDeployment", "orders")
TREE = (("flink.apache.org/v1beta1", "FlinkDeployment"), ("apps/v1", "Deployment"), ("v1", "Pod"))
POLICY = f"""
mode: enforce
inherit:
  - name: fleet
    labels: [fleet, team, "{FLINK}/*"]
    children: [flinkdeployments.{FLINK}, deployments.apps, pods]
    follow: true
"""

_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def selective_rig(scratch):
    with running_rig(scratch / "following-logs", controllers=True) as rig, pytest.MonkeyPatch.context() as patch:
        selector = {"kubernetes.operator.label.selector": "fleet=main"}
        patch.setitem(starters.OPERATOR_STARTERS, "flink", partial(starters.flink, more_settings=selector))
        rig.need("flink")
        rig.create(*read_yaml(MANIFESTS / "components/flink/rbac.yaml"))
        rules = [{"apiGroups": [FLINK], "resources": ["*"], "verbs": ["get", "list", "watch", "patch"]}]
        labels = {"labels": {"fieldguard.io/aggregate-to-follower": "true"}}
        rig.create(make("rbac.authorization.k8s.io/v1", "ClusterRole", "follow-flink", metadata=labels, rules=rules))
        follower = rig.installation.start_follower().wait_ready()
        yield rig
        assert follower.logged(level="error") == follower.logged(message="backed off") == []


class Job(Parents):
    def __init__(self, rig, policy=POLICY):
        rig.set_policy(policy)
        super().__init__(rig, "flink", rig.namespace(f"following-{next(_numbers)}", recorded=False))
        labels = {"fleet": "main", "team": "a", CANARY: "true"}
        rig.create(PARENT.manifest | {"metadata": {"name": PARENT.name, "labels": labels}}, self.namespace)

    def child(self):
        [child] = wait_for("a child", lambda: self.listed(*TREE[0]), 120).values()
        return child

    def start_replace(self):
        """The operator takes a change of its own settings to the running child, with no transition."""
        settings = {"kubernetes.operator.savepoint.history.max.count": str(next(_numbers))}
        self.rig.patch(self.url(PARENT), {"spec": {"template": {"spec": {"flinkConfiguration": settings}}}})

    def assert_active(self, colour, team="a"):
        self.wait([PARENT])
        assert self.rig.api.get(self.url(PARENT))["status"]["blueGreenState"] == f"ACTIVE_{colour}"

        def labels():
            return [each["metadata"]["labels"] for kind in TREE for each in self.listed(*kind).values()]

        wait_for(
            "the labels", lambda: all((each.get("fleet"), each.get("team")) == ("main", team) for each in labels())
        )
        assert len(labels()) >= len(TREE) and not any(CANARY in each for each in labels())


def test_flink_deploys_makes_two_transitions_and_follows_a_relabelled_parent(selective_rig):
    job = Job(selective_rig)
    job.assert_active("BLUE")
    job.start("upgrade", [PARENT])
    job.assert_active("GREEN")
    pods = job.listed("v1", "Pod").keys()
    selective_rig.patch(job.url(PARENT), {"metadata": {"labels": {"team": "b"}}})
    job.assert_active("GREEN", "b")
    assert job.listed("v1", "Pod").keys() == pods
    job.start("change", [PARENT])
    job.assert_active("BLUE", "b")


def test_flink_keeps_seeing_a_child_that_was_labelled_by_hand(selective_rig):
    job = Job(selective_rig, policy="protect: []")
    child = job.child()
    assert job.never_ready([PARENT], patience=15) and "status" not in job.child()
    selective_rig.patch(url_of(child), {"metadata": {"labels": {"fleet": "main"}}})
    job.wait([PARENT])
    selective_rig.set_policy(POLICY)
    job.assert_active("BLUE")
    assert "f:fleet" in str(job.child()["metadata"]["managedFields"])
    job.start_replace()
    job.assert_active("BLUE")
    # The replace has dropped the label that was set by hand, and this one is inherited.
    assert "f:fleet" not in str(job.child()["metadata"]["managedFields"])
    assert job.child()["metadata"]["uid"] == child["metadata"]["uid"]


def test_flink_recovers_from_a_replace_during_an_outage(selective_rig):
    job = Job(selective_rig)
    job.assert_active("BLUE")
    selective_rig.replica.process.kill()
    try:
        job.start_replace()
        wait_for("the replace to drop the label", lambda: "fleet" not in job.child()["metadata"]["labels"], 120)
        assert job.never_ready([PARENT], patience=5)
    finally:
        selective_rig.start_server()
    job.assert_active("BLUE")
    job.start("upgrade", [PARENT])
    job.assert_active("GREEN")
