"""An override is for one object, whether an operator wipes its children's annotations or copies the parent's."""

import pytest

from tests.support.lab import ON_CALL, OPERATOR, assert_denied, assert_warned, override_annotations
from tests.support.objects import config_map, deployment, in_container, owned_by, widget
from tests.support.operators import WIDGETS, child_of
from webhook.sandbox.processes import wait_for

CHANGE = {"data": {"a": "x"}}


class Family:
    """A Widget, and two ConfigMaps that its operator has made."""

    def __init__(self, lab):
        lab.policy(WIDGETS)
        self.lab = lab
        self.parent = lab.created(widget())
        self.children = {name: child_of(lab, self.parent, config_map(name)) for name in "ab"}

    def override(self, name, *flags):
        done = self.lab.cli("override", name, "-n", self.lab.namespace, *(flags or ["--reason", f"fire in {name}"]))
        assert done.returncode == 0, done.stderr
        return done.stdout

    def wipe(self):
        """As Strimzi does."""
        for name, child in self.children.items():
            child.put(owned_by(config_map(name), self.parent.get()), user=OPERATOR, manager="operator").ok()

    def copy(self, manager="operator"):
        """As the RabbitMQ operator does: it adds the parent's annotations, and never removes any."""
        annotations = self.parent.get()["metadata"].get("annotations", {})
        for child in self.children.values():
            patch = {"metadata": {"annotations": annotations}, "data": {"by": manager}}
            child.patch(patch, user=OPERATOR, manager=manager).ok()

    def opened(self):
        replies = {name: child.patch(CHANGE, user=ON_CALL, dryRun="All") for name, child in self.children.items()}
        assert {reply.code for reply in replies.values()} <= {200, 403}
        return [name for name, reply in replies.items() if reply.code == 200]


@pytest.mark.parametrize("reconcile", [Family.wipe, Family.copy])
def test_each_child_is_opened_and_cleared_alone(lab, reconcile):
    family = Family(lab)
    for name, flags, opened in (("a", [], "a"), ("b", [], "ab"), ("a", ["--clear"], "b"), ("b", ["--clear"], "")):
        family.override(f"cm/{name}", *flags)
        assert family.opened() == list(opened)
        reconcile(family)
        assert family.opened() == list(opened)
    assert "annotations" not in family.parent.get()["metadata"]
    assert lab.cli("scan", "-n", lab.namespace).returncode == 0


def test_the_ancestor_holds_it_for_those_with_the_verb_and_is_not_opened_itself(lab):
    family = Family(lab)
    lab.policy(WIDGETS, {"name": "creator", "managers": ["creator"]})
    family.override("cm/a")
    family.wipe()
    assert_denied(family.children["a"].patch(CHANGE), "you lack the verb 'override' on configmaps")
    assert_warned(family.children["a"].patch(CHANGE, user=ON_CALL), "override in use")
    assert lab.findings(2)[-1]["detail"] == "fire in cm/a (set on Widget/widget)"
    assert_denied(family.parent.patch({"spec": {"size": 9}}, user=ON_CALL))
    family.override("widget/widget", "--clear")
    assert family.children["a"].patch({"data": {"b": "x"}}, user=ON_CALL).code == 200


@pytest.mark.parametrize("manager", ["operator", "second-name"])
@pytest.mark.parametrize("by_hand", [False, True])
def test_a_copy_of_the_parents_own_override_opens_no_child(lab, by_hand, manager):
    family = Family(lab)
    lab.policy(WIDGETS | {"managers": ["operator", manager], "writers": {"users": [OPERATOR]}})
    family.parent.annotate(override_annotations()).ok() if by_hand else family.override("widget/widget")
    assert_denied(family.children["a"].patch(CHANGE, user=ON_CALL), "the one on Widget/widget is for that object alone")
    family.copy(manager)
    assert family.opened() == []
    assert "override ended" in family.override("cm/a", "--clear")
    family.override("widget/widget", "--clear")
    assert_denied(family.children["a"].patch(CHANGE, user=ON_CALL), "it was copied from another object")

    family.children["a"].annotate(override_annotations(hours=2), user=ON_CALL).ok()
    assert family.opened() == ["a"]


@pytest.mark.parametrize("manager", ["kubectl-annotate", "my-script"])
def test_two_annotations_that_are_set_on_the_child_by_hand_open_it_until_it_is_cleared(lab, manager):
    family = Family(lab)
    family.children["a"].annotate(override_annotations(), user=ON_CALL, manager=manager).ok()
    assert family.opened() == ["a"]
    for key in "ab":
        assert_warned(family.children["a"].patch({"data": {key: "x"}}, user=ON_CALL, manager=manager), "in use")
    family.override("cm/a", "--clear")
    family.wipe()
    assert family.opened() == []


def test_clearing_fails_while_the_ancestor_still_holds_it(lab):
    family = Family(lab)
    family.override("cm/a")
    kubeconfig, account = lab.kubeconfig_of("on-call"), f"--serviceaccount={lab.namespace}:on-call"
    for role, verbs in (("configmaps", "get,patch"), ("widgets", "get")):
        lab.plane.kubectl("-n", lab.namespace, "create", "role", role, f"--resource={role}", f"--verb={verbs}")
        lab.plane.kubectl("-n", lab.namespace, "create", "rolebinding", role, f"--role={role}", account)
    done = lab.cli("override", "cm/a", "--clear", "-n", lab.namespace, "--kubeconfig", kubeconfig)
    assert (done.returncode, done.stdout) == (1, "") and "has not ended" in done.stderr
    assert family.opened() == ["a"]


def test_the_deployment_controllers_copy_opens_no_replica_set(live):
    live.policy({"name": "sets", "parents": ["deployments.apps"]})
    live.created(deployment(replicas=0)).annotate(override_annotations()).ok()

    def copied():
        return [each for each in live.listed("/apis/apps/v1/{}/replicasets") if "override" in str(each["metadata"])]

    replica_set = live.thing(wait_for("the copy", copied)[0] | {"apiVersion": "apps/v1", "kind": "ReplicaSet"})
    assert_denied(replica_set.patch(in_container(image="app:2"), "strategic", user=ON_CALL), "it was copied")
