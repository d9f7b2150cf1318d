"""Argo CD beyond one Application: an ApplicationSet, an installation's ID, and objects that it does not track."""

from tests.support.objects import crd
from tests.tools.flows.stage import container, shape
from tests.tools.rig.cluster import policy
from tests.tools.rig.deployers import Application
from tests.tools.rig.objects import make, url_of
from tests.tools.rig.programs import project
from tests.tools.rig.recorder import WATCHED

WEB = shape("web")
VERSION = "argoproj.io/v1alpha1"


def automated(enabled):
    return {"spec": {"syncPolicy": {"automated": {"enabled": enabled, "selfHeal": True}}}}


def is_automated(application):
    return application["spec"]["syncPolicy"]["automated"]["enabled"]


def test_an_applicationset_overwrites_a_pause_so_the_advice_names_it(stage):
    rig = stage.rig
    rig.need("applicationsets")
    rig.patch("/api/v1/namespaces/argocd", {"metadata": {"labels": {WATCHED: "true"}}})
    source = Application(rig, stage.namespace)
    source.commit([WEB])
    application = source.manifest()
    template = {"metadata": {"name": "{{name}}"}, "spec": application["spec"] | automated(True)["spec"]}
    spec = {"generators": [{"list": {"elements": [{"name": stage.namespace}]}}], "template": template}
    generator = url_of(rig.create(make(VERSION, "ApplicationSet", stage.namespace, "argocd", spec=spec)))
    stage.wait(WEB, "to be deployed", bool)
    stage.expect(stage.set_image(WEB, "hot-fix"), "denied", f"pause ApplicationSet argocd/{stage.namespace}")

    paused = stage.patch(application, automated(False))
    rig.wait(url_of(application), "to be overwritten", is_automated)
    stage.expect(paused, "warned", f"ApplicationSet argocd/{stage.namespace} overwrites this")

    rig.patch(generator, {"spec": {"template": automated(False)}})
    rig.wait(url_of(application), "to be paused", lambda obj: not is_automated(obj))
    stage.expect(stage.set_image(WEB, "hot-fix"), "warned", "is paused")
    rig.patch(generator, {"spec": {"template": automated(True)}})
    stage.wait(WEB, "to be healed", lambda obj: container(obj)["image"].endswith("1.0"))
    rig.api.call("DELETE", generator).ok()
    rig.patch("/api/v1/namespaces/argocd", {"metadata": {"labels": {WATCHED: None}}})


def test_only_an_application_of_the_objects_own_installation_pauses_it(stage):
    with stage.argocd_settings({"installationID": "east"}):
        deployer = stage.deployed("argocd-client", [WEB])
        assert stage.get(WEB)["metadata"]["annotations"]["argocd.argoproj.io/installation-id"] == "east"
        stage.rig.patch(deployer.url, automated(False))
        stage.expect(stage.set_image(WEB, "hot-fix"), "warned", "is paused")
    with stage.argocd_settings({"installationID": "west"}):
        stage.expect(stage.set_image(WEB, "another"), "denied", "image")


def test_a_projects_account_upgrades_a_crd_though_it_has_no_tracking_id(stage):
    stage.rig.set_policy(policy(["changes", "additions", "deletes"]))
    stage.rig.need("argocd")
    stage.grant(stage.namespace, "deployer")
    granted = ("--clusterrole=cluster-admin", f"--serviceaccount={stage.namespace}:deployer")
    stage.rig.plane.kubectl("create", "clusterrolebinding", stage.namespace, *granted)
    account = {"server": "https://kubernetes.default.svc", "namespace": "flow-*", "defaultServiceAccount": "deployer"}
    stage.rig.create(project(stage.namespace, destinationServiceAccounts=[account]))

    def definition(short_name):
        parts = crd(f"{stage.namespace}.example.com", "Part")
        parts["spec"]["names"]["shortNames"] = [short_name]
        return parts

    with stage.argocd_settings({"application.sync.impersonation.enabled": "true"}):
        deployer = stage.deployed("argocd-client", [definition("one")], project=stage.namespace)
        assert "argocd.argoproj.io/tracking-id" not in stage.get(definition("one"))["metadata"]["annotations"]
        deployer.deploy([definition("two")])
        assert stage.get(definition("two"))["spec"]["names"]["shortNames"] == ["two"]
        stage.expect(stage.patch(definition("two"), {"spec": {"names": {"shortNames": ["mine"]}}}), "denied")
