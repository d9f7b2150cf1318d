"""What denials and warnings say under the presets for Flux, Helm, Argo CD and the autoscaler."""

import json

from tests.advice.reader import case
from tests.support import argocd, flux
from tests.support.charts import App
from tests.support.lab import FLUX, ON_CALL, assert_denied, assert_untouched, assert_warned
from tests.support.objects import autoscaler, config_map, container_of, crd, deployment, in_container, make, owned_by

CHANGE = {"data": {"a": "by hand"}}
ODD_NAME = "it's a;b $(echo c) *"


def preset(name, **keys):
    return {"name": name, "preset": name, **keys}


def image_of(thing):
    return container_of(thing.get())["image"]


@case()
def an_emergency_under_flux(lab, reader):
    lab.policy(preset("flux"))
    apps = lab.created(flux.kustomization())
    settings = lab.thing(config_map(labels=flux.labels_of(lab.namespace)))
    flux.reconcile(settings)
    opened = reader.run(settings.patch(CHANGE, user=ON_CALL).message, "fieldguard override")
    flux.reconcile(settings)
    assert_warned(
        settings.patch({"data": {"a": "fixed", "added": "1"}}, user=ON_CALL, manager="k9s"), "override in use"
    )
    reader.run(opened, "flux suspend")
    assert apps.get()["spec"]["suspend"] is True

    reader.run(reader.output_of("override", "cm/settings", "-n", lab.namespace, "--clear"), "fieldguard release")
    apps.patch({"spec": {"suspend": False}}, manager="flux").ok()
    settings.manifest["data"]["a"] = "fixed"
    flux.reconcile(settings)
    assert settings.get()["data"] == {"a": "fixed", "b": "2", "added": "1"}
    assert_denied(settings.patch(CHANGE, user=ON_CALL))


@case()
def an_object_whose_name_means_something_to_a_shell(lab, reader):
    lab.policy(preset("flux"))
    role = lab.thing(make("rbac.authorization.k8s.io/v1", "Role", ODD_NAME, flux.labels_of(lab.namespace, "gone")))
    role.path = role.path.replace(" ", "%20")
    role.manifest["metadata"]["labels"]["tier"] = "a"
    flux.reconcile(role)
    change = {"metadata": {"labels": {"tier": "b"}}}
    denial = role.patch(change).message
    reader.run(denial, "fieldguard override")
    assert_warned(role.patch(change, user=ON_CALL, dryRun="All"), "override in use")
    reader.run(reader.output_of("scan", "-n", lab.namespace), "fieldguard override")
    assert_denied(role.patch(change, user=ON_CALL))
    reader.run(denial, "fieldguard release")
    assert_untouched(role.patch(change))


@case("kustomization", "helmrelease")
def suspending_flux(lab, reader, kind):
    lab.policy(preset("flux"))
    is_helm = kind == "helmrelease"
    lab.created(flux.helm_release() if is_helm else flux.kustomization())
    labels = flux.labels_of(lab.namespace, group=flux.HELM if is_helm else flux.KUSTOMIZE)
    settings = lab.applied(config_map(labels=labels), user=FLUX, manager="helm-controller" if is_helm else flux.MANAGER)
    reader.run(settings.patch(CHANGE).message, "flux suspend")
    assert_warned(settings.patch(CHANGE), "is suspended")


@case()
def a_manager_name_that_flux_leaves_alone(lab, reader):
    lab.policy(preset("flux"))
    lab.created(flux.kustomization())
    settings = lab.thing(config_map(labels=flux.labels_of(lab.namespace)))
    flux.reconcile(settings)
    said = lab.kubectl("label", "cm/settings", "mine=yes", "--dry-run=server").stderr
    [flag] = reader.heed(said, r"use (--field-manager=\S+)")
    assert lab.kubectl("label", "cm/settings", "mine=yes", flag).stderr == ""
    flux.reconcile(settings)
    assert settings.labels()["mine"] == "yes"


@case(3, 4)
def moving_from_helm_to_flux(lab, reader, major):
    lab.policy(preset("flux"), preset("helm"))
    web = App(lab, major, reader.folder).upgrade().deployment
    flux.reconcile(web)
    web.manifest = deployment(image="app:2")
    reader.run(web.apply(user=FLUX, manager=flux.MANAGER, force=True).message, "fieldguard release")
    assert_untouched(flux.reconcile(web))
    assert image_of(web) == "app:2"


@case()
def a_release_name_that_means_something_to_a_shell(lab, reader):
    lab.policy(preset("flux"), preset("helm"))
    manifest = config_map()
    marks = {"meta.helm.sh/release-name": ODD_NAME, "meta.helm.sh/release-namespace": lab.namespace}
    manifest["metadata"]["annotations"] = marks
    settings = lab.created(manifest, manager="helm")
    settings.manifest = config_map(a="from Git")
    reader.run(settings.apply(user=FLUX, manager=flux.MANAGER, force=True).message, "fieldguard release")
    assert_untouched(flux.reconcile(settings))


@case(3, 4)
def going_through_helm(lab, reader, major):
    lab.policy(preset("helm"))
    reader.helm_major, app = major, App(lab, major, reader.folder).upgrade()
    web, release = app.deployment, ("web", reader.folder / "chart", "-n", lab.namespace)
    denial = web.patch(in_container(image="app:2"), "strategic").message
    reader.run(denial, "helm upgrade", *release, "--set=image=app:2")
    assert image_of(web) == "app:2"
    reader.run(web.patch(in_container(image="app:1"), "strategic", manager=None, agent="kubectl").message, "helm roll")
    assert image_of(web) == "app:1"

    opened = reader.output_of("override", "deploy/web", "-n", lab.namespace, "--reason=fire")
    web.patch(in_container(image="app:hot", env=[{"name": "DEBUG", "value": "1"}]), "strategic", user=ON_CALL).ok()
    reader.run(reader.output_of("override", "deploy/web", "-n", lab.namespace, "--clear"), "fieldguard release")
    reader.run(opened, "helm upgrade", *release, "--set=image=app:hot")
    assert image_of(web) == "app:hot" and image_of(app.upgrade("app:3").deployment) == "app:3"
    assert_denied(web.patch(in_container(image="app:4"), "strategic"))


@case(3, 4)
def mending_an_uninstall_that_was_denied(lab, reader, major):
    reader.helm_major, app = major, App(lab, major, reader.folder).upgrade()
    resources = ["configmaps", "deployments.apps", "clusterroles.rbac.authorization.k8s.io"]
    lab.policy(
        preset("helm", guards=["changes", "deletes"], writers={"groups": ["system:masters"]}, resources=resources)
    )
    try:
        app.helm("uninstall", "web", "--kube-as-user=alice", "--kube-as-group=editors")
    except AssertionError:
        denial = lab.api.call("DELETE", app.deployment.path, user="alice").message
    status = json.loads(reader.run(denial, "helm status", "-o", "json"))
    assert status["info"]["status"] == "uninstalling"
    reader.run(denial, "helm rollback", fill={"REVISION": status["version"]})
    assert image_of(app.upgrade("app:2").deployment) == "app:2"


def _nested(path, value):
    first, _, rest = path.partition(".")
    return {first: _nested(rest, value) if rest else value}


@case()
def pausing_argo_cd_and_what_it_has_let_go(lab, reader):
    lab.policy(preset("argocd"))
    with argocd.serving(lab.plane, [*argocd.CRDS, crd("argoproj.io", "ApplicationSet", ("v1alpha1",))]):
        application, settings = argocd.application(lab), argocd.sync(lab, config_map(), "server-side")
        pause = r"pause {} (\S+)/(\S+) first.*: set (\S+) to false"
        namespace, name, path = reader.heed(settings.patch(CHANGE).message, pause.format("Application"))
        lab.thing(make(argocd.VERSION, "Application", name), namespace).patch(_nested(path, False)).ok()
        assert_warned(settings.patch(CHANGE, dryRun="All"), "is paused")

        generator = lab.created(make(argocd.VERSION, "ApplicationSet", lab.namespace, spec={}), "argocd")
        owners = owned_by(config_map(), generator.get())["metadata"]["ownerReferences"]
        by_generator = {"user": None, "manager": "argocd-applicationset-controller"}
        application.patch({"metadata": {"ownerReferences": owners}, "spec": {"syncPolicy": None}}, **by_generator).ok()
        namespace, name, path = reader.heed(settings.patch(CHANGE).message, pause.format("ApplicationSet"))
        stored = lab.thing(make(argocd.VERSION, "ApplicationSet", name), namespace).patch(_nested(path, False)).ok()
        application.patch(stored["spec"]["template"], **by_generator).ok()
        assert_warned(settings.patch(CHANGE, dryRun="All"), "is paused")

        lab.api.call("DELETE", application.path).ok()
        reader.run(settings.patch(CHANGE).message, "fieldguard release")
        assert_untouched(settings.patch(CHANGE))


@case()
def stopping_keda(lab, reader):
    lab.policy(preset("hpa"))
    key = "autoscaling.keda.sh/paused-replicas"
    with argocd.serving(lab.plane, [crd("keda.sh", "ScaledObject", ("v1alpha1",))]):
        scaled = lab.created(make("keda.sh/v1alpha1", "ScaledObject", "web", spec={}))
        scaled.annotate({key: "2"}).ok()
        web, scaler = lab.created(deployment()), autoscaler(minimum=2)
        scaler["metadata"]["labels"] = {"scaledobject.keda.sh/name": "web"}
        lab.created(scaler)
        reader.run("\n".join(web.scale(0).warnings), "kubectl annotate")
        assert scaled.get()["metadata"]["annotations"] == {key: "0"} and web.get()["spec"]["replicas"] == 0
