"""An observe rule records exactly the hand edits that the real tool undid, and none of the tool's ordinary work."""

import json

import pytest

from tests.support.forking import run_cli
from tests.tools.flows.stage import container, shape, with_image
from tests.tools.rig.cluster import policy
from webhook.sandbox.processes import wait_for

WEB = shape("web")
CONTAINER = f'.spec.template.spec.containers[name="{container(WEB)["name"]}"]'
IMAGE, ENV, LABEL = f"{CONTAINER}.image", f'{CONTAINER}.env[name="BY_HAND"]', ".metadata.labels.by-hand"
SETUPS = ["kustomization", "helmrelease-drift", "argocd-client", "argocd-server", "argocd-replace"]
RIVAL = "system:serviceaccount:tools:rival"


def observing(stage):
    """The presets only audit, as on a new installation."""
    stage.rig.set_policy(policy(mode="audit", observe=[{"name": "all"}]))


def report(stage, *flags):
    done = run_cli("report", "-n", stage.namespace, "-o", "json", *flags, env=stage.rig.plane.environment)
    return json.loads(done.stdout)


def observed(stage):
    return {(row["outcome"], row["field"]) for row in report(stage, "--rule", "all")["findings"]}


def still_there(web):
    edits = {
        IMAGE: container(web)["image"].endswith(":by-hand"),
        ENV: "BY_HAND" in str(container(web)["env"]),
        LABEL: "by-hand" in web["metadata"].get("labels", {}),
    }
    return {field for field, lasts in edits.items() if lasts}


@pytest.mark.parametrize("setup", SETUPS)
def test_what_the_tool_undid_is_recorded(stage, setup):
    observing(stage)
    deployer = stage.deployed(setup, [WEB])
    deployer.deploy([with_image(WEB, "2.0")])
    stage.set_image(WEB, "by-hand")
    added = {"name": container(WEB)["name"], "env": [{"name": "BY_HAND", "value": "1"}]}
    stage.patch(WEB, {"spec": {"template": {"spec": {"containers": [added]}}}}, "strategic", "kubectl-edit")
    stage.patch(WEB, {"metadata": {"labels": {"by-hand": "yes"}}}, manager="kubectl-client-side-apply")
    assert still_there(stage.get(WEB)) == {IMAGE, ENV, LABEL}

    deployer.reconcile()
    undone = {IMAGE, ENV, LABEL} - still_there(stage.get(WEB))
    assert IMAGE in undone
    wait_for("the findings", lambda: observed(stage) >= {("undone", field) for field in undone})
    assert observed(stage) == {("undone", field) for field in undone}

    def told():
        messages = [each["message"] for each in stage.listed("api/v1", "events") if each["reason"] == "Undone"]
        return all(any(field in message for message in messages) for field in undone) and messages

    assert any('set with "kubectl-set"' in message and " after " in message for message in wait_for("Events", told))
    [rule] = [each for each in report(stage, "--suggest")["protect"] if "allow" not in each]
    assert rule["preset"] == deployer.tool and "writers" not in rule
    stage.rig.set_policy(policy(protect=[rule]))
    assert stage.set_image(WEB, "again").answer == "denied"


@pytest.mark.parametrize("setup", ["kustomization", "argocd-client"])
def test_a_fight_with_the_tool_is_listed(stage, setup):
    observing(stage)
    deployer = stage.deployed(setup, [WEB])
    for _ in range(3):
        change = {"spec": {"replicas": 9}}
        stage.rig.api.call("PATCH", stage.url(WEB), change, patch="merge", user=RIVAL, fieldManager="rival").ok()
        deployer.reconcile()
    [fight] = wait_for("the fight", lambda: report(stage, "--fights")["fights"])
    tool = "kustomize-controller" if deployer.tool == "flux" else "argocd-controller"
    assert (fight["field"], fight["managers"], len(fight["users"])) == (".spec.replicas", [tool, "rival"], 2)
