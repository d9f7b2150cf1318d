"""A suspend or a restart by kubectl is an order. Flux sweeps it up, unless fieldguard moves it to a name that lasts."""

import pytest

from tests.tools.flows.stage import shape, with_image
from tests.tools.rig.cluster import policy
from tests.tools.rig.objects import make

WORKER = shape("worker")
SOURCE = make(
    "source.toolkit.fluxcd.io/v1", "HelmRepository", "charts", spec={"type": "oci", "url": "oci://127.0.0.1/a"}
)
SUSPEND = {"spec": {"suspend": True}}
RESTART = {"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}}


@pytest.mark.parametrize(
    ("keys", "manager", "answer", "lasts"),
    [
        ({"protect": []}, "kubectl-patch", "silent", False),
        ({"protect": []}, "flux", "silent", True),
        ({"mode": "audit"}, "kubectl-patch", "silent", False),
        ({"mode": "warn"}, "kubectl-patch", "warned", False),
        ({}, "kubectl-patch", "silent", True),
    ],
    ids=["no_rule", "no_rule_by_flux", "audit", "warn", "enforce"],
)
def test_a_suspend(stage, keys, manager, answer, lasts):
    stage.rig.set_policy(policy(**keys))
    deployer = stage.deployed("kustomization", [SOURCE, WORKER])
    stage.expect(stage.patch(SOURCE, SUSPEND, manager=manager), answer)
    deployer.reconcile()
    deployer.deploy([SOURCE, with_image(WORKER, "2.0")])
    assert stage.get(SOURCE)["spec"].get("suspend", False) is lasts


def test_a_suspend_where_git_sets_the_field_is_undone_as_the_warning_says(stage):
    deployer = stage.deployed("kustomization", [SOURCE | {"spec": SOURCE["spec"] | {"suspend": False}}])
    stage.expect(stage.patch(SOURCE, SUSPEND), "warned", "Git sets .spec.suspend")
    deployer.reconcile()
    assert stage.get(SOURCE)["spec"]["suspend"] is False


@pytest.mark.parametrize(("keys", "rollouts"), [({"protect": []}, 3), ({}, 2)], ids=["no_rule", "enforce"])
def test_a_restart_rolls_the_pods_once(stage, keys, rollouts):
    def revision():
        settled = stage.wait(
            WORKER, "to settle", lambda obj: obj["status"].get("observedGeneration") == obj["metadata"]["generation"]
        )
        return int(settled["metadata"]["annotations"]["deployment.kubernetes.io/revision"])

    stage.rig.set_policy(policy(**keys))
    deployer = stage.deployed("kustomization", [WORKER])
    assert revision() == 1
    stage.expect(stage.patch(WORKER, RESTART, "strategic", "kubectl-rollout"), "silent")
    assert revision() == 2
    deployer.reconcile()
    assert revision() == rollouts
