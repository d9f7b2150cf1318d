"""A field that the tool is told to ignore may be edited, with a warning if the next deploy undoes it all the same."""

import copy

import pytest

from tests.tools.flows.stage import container, shape

WEB = shape("web")
OTHER = WEB | {"metadata": {"name": "other"}}
IMAGE = "/spec/template/spec/containers/0/image"
TARGET = {"group": "apps", "kind": "Deployment", "name": "web"}
FLUX_RULES = [{"paths": [IMAGE], "target": TARGET}]
ARGOCD_RULES = {
    "pointer": {"jsonPointers": [IMAGE]},
    "manager": {"managedFieldsManagers": ["kubectl-set"]},
    "jq": {"jqPathExpressions": ['.spec.template.spec.containers[] | select(.name == "app") | .image']},
}


def check_only_the_image_of_web_is_free(stage, deployer, is_recorded=False):
    stage.expect(stage.set_image(OTHER, "by-hand"), "denied", "image")
    stage.expect(stage.patch(WEB, {"spec": {"revisionHistoryLimit": 9}}), "denied", "revisionHistoryLimit")
    write = stage.set_image(WEB, "by-hand")
    assert write.answer != "denied", write.said
    deployer.reconcile()
    assert container(stage.get(WEB))["image"].endswith("by-hand"), "the tool does not ignore the field"

    changed = copy.deepcopy(WEB)
    changed["spec"]["revisionHistoryLimit"] = 6
    deployer.deploy([changed, OTHER])
    deployed = stage.get(WEB)
    assert deployed["spec"]["revisionHistoryLimit"] == 6
    has_lasted = container(deployed)["image"].endswith("by-hand")
    stage.expect(write, "silent" if has_lasted and not is_recorded else "warned")


def test_a_kustomizations_ignore(stage):
    check_only_the_image_of_web_is_free(stage, stage.deployed("kustomization", [WEB, OTHER], ignore=FLUX_RULES))


def test_a_helm_releases_ignore(stage):
    drift = {"mode": "enabled", "ignore": FLUX_RULES}
    check_only_the_image_of_web_is_free(stage, stage.deployed("helmrelease", [WEB, OTHER], driftDetection=drift))


@pytest.mark.parametrize("rule", ARGOCD_RULES)
@pytest.mark.parametrize("respect", ["true", "false"], ids=["respected", "compared_only"])
@pytest.mark.parametrize("sync", ["ServerSideApply=false", "ServerSideApply=true", "Replace=true"])
def test_an_applications_ignore_differences(stage, sync, respect, rule):
    options = [sync, f"RespectIgnoreDifferences={respect}"]
    rules = [TARGET | ARGOCD_RULES[rule]]
    deployer = stage.deployed("argocd-client", [WEB, OTHER], options=options, ignoreDifferences=rules)
    # Anyone can write under an ignored manager's name, so that is never silent.
    check_only_the_image_of_web_is_free(stage, deployer, is_recorded=rule == "manager")


@pytest.mark.parametrize("key", ["all", "apps_Deployment"])
@pytest.mark.parametrize("respect", ["true", "false"], ids=["respected", "compared_only"])
def test_the_ignore_differences_of_argocd_cm(stage, key, respect):
    image = '. | select(.metadata.name == "web") | .spec.template.spec.containers[].image'
    with stage.argocd_settings({f"resource.customizations.ignoreDifferences.{key}": f"jqPathExpressions: ['{image}']"}):
        deployer = stage.deployed("argocd-client", [WEB, OTHER], options=[f"RespectIgnoreDifferences={respect}"])
        check_only_the_image_of_web_is_free(stage, deployer)
