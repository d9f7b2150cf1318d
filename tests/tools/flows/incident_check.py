"""A hot-fix to the child of a parent that Git holds, by someone who does only what the denial prints."""

import re
import shlex

import pytest

from tests.tools.flows.stage import container, shape
from tests.tools.operators.parents import SHAPES, Parent, Parents
from tests.tools.rig.cluster import policy
from tests.tools.rig.deployers import SETUPS
from tests.tools.twin.kubectl import PERSON

RULES = [{"name": preset, "preset": preset} for preset in ("flux", "argocd", "operators")]
PARENTS = {"RabbitmqCluster": {}, "Alertmanager": {}, "Prometheus": {"paused": False}}
"""A label pauses the first, and a field the others. Git sets that field of the last."""
SKIP = "argocd.argoproj.io/skip-reconcile"


def follow(stage, deployer, steps):
    for program, *words in map(shlex.split, re.findall(r"`([^`]+)`", steps)):
        if program == "kubectl":
            stage.run(stage.rig.plane.programs / "kubectl", *words)
        else:  # The one write that Flux's command line makes.
            assert [program, *words[2:]] == ["flux", deployer.name, "-n", deployer.home] and words[1] in deployer.url
            suspend = {"spec": {"suspend": words[0] == "suspend"}}
            stage.rig.api.call("PATCH", deployer.url, suspend, patch="merge", user=PERSON, fieldManager="flux").ok()


def next_run(stage, setup, deployer):
    """A tool that is stopped does not answer. So it is asked, and then given other work to finish."""
    stored = stage.rig.api.get(deployer.url)
    if not (stored["spec"].get("suspend") or SKIP in stored["metadata"].get("annotations", {})):
        return deployer.reconcile()
    asking = {"reconcile.fluxcd.io/requestedAt": "now", "argocd.argoproj.io/refresh": "normal"}
    stage.rig.patch(deployer.url, {"metadata": {"annotations": asking}})
    other = SETUPS[setup](stage.rig, stage.rig.namespace(f"{stage.namespace}-other", recorded=False))
    stage.deployers.append(other)
    return other.deploy([shape("web")])


def content_of(parent):
    return parent["spec"], parent["metadata"].get("labels"), parent["metadata"].get("annotations")


@pytest.mark.parametrize("kind", PARENTS)
@pytest.mark.parametrize("setup", ["kustomization", "helmrelease-drift", "argocd-client"])
def test_a_hot_fix_outlasts_the_deploy_tool_and_the_operator(stage, setup, kind):
    stage.rig.set_policy(policy(protect=RULES))
    parents, parent = Parents(stage.rig, SHAPES[kind]["operator"], stage.namespace), Parent(kind, "main")
    manifest = parent.manifest | {"spec": parent.manifest["spec"] | PARENTS[kind]}
    deployer = stage.deployed(setup, [manifest])
    parents.wait([parent])
    [child], before = parents.listed("apps/v1", "StatefulSet").values(), stage.get(manifest)

    denial = stage.set_image(child, "hot-fix")
    stage.expect(denial, "denied", f"{kind}/main")
    [steps] = (line for line in denial.said.splitlines() if "to resume it" in line)
    pausing, _, resuming = steps.partition("to resume it")
    follow(stage, deployer, pausing)
    parents.wait([parent])
    stage.expect(stage.set_image(child, "hot-fix"), "warned", "is paused")

    next_run(stage, setup, deployer)
    [later] = parents.create([parents.new(kind)])  # It is behind the other in the operator's queue.
    assert container(stage.get(child))["image"].endswith(":hot-fix")

    follow(stage, deployer, resuming)
    deployer.reconcile()
    stage.wait(child, "to be set back", lambda obj: container(obj)["image"] == container(child)["image"])
    assert content_of(stage.get(manifest)) == content_of(before)
    stage.expect(stage.set_image(child, "hot-fix"), "denied", steps)
    for each in (parent, later):
        stage.rig.api.call("DELETE", parents.url(each)).ok()
