"""The argocd preset guards what Argo CD declares, and reads its Application."""

import json

import pytest

from tests.support import argocd
from tests.support.argocd import CONTROLLER, VERSION, application, sync
from tests.support.lab import ON_CALL, assert_denied, assert_untouched, assert_warned, override_annotations
from tests.support.objects import IMAGE, config_map, container_of, deployment, in_container, make
from tests.support.waivers import waived_fields

PRESET = {"name": "argocd", "preset": "argocd"}
WEB = {"group": "apps", "kind": "Deployment"}
IMAGE_POINTER = "/spec/template/spec/containers/0/image"
IGNORING_THE_IMAGE = {
    "pointer": {"jsonPointers": [IMAGE_POINTER]},
    "manager": {"managedFieldsManagers": ["kubectl-set"]},
    "jq": {"jqPathExpressions": ['.spec.template.spec.containers[] | select(.name == "app") | .image']},
}


@pytest.fixture(scope="module", autouse=True)
def _crds(quiet_site):
    with argocd.serving(quiet_site.plane, argocd.CRDS):
        yield


@pytest.fixture(autouse=True)
def _policy(lab):
    lab.policy(PRESET)


def set_image(web, image="app:2", **options):
    return web.patch(in_container(image=image), "strategic", manager="kubectl-set", **options)


def in_pod(**fields):
    return {"spec": {"template": {"spec": fields}}}


def test_what_a_client_side_sync_never_declared_is_free(lab):
    manifest = deployment()
    del manifest["spec"]["replicas"]
    manifest["spec"]["template"]["spec"]["nodeSelector"] = {"pool": "a"}
    web = sync(lab, manifest)
    assert_denied(web.patch(in_pod(nodeSelector={"pool": "b"})), "nodeSelector", "change it in Git")
    assert_untouched(web.scale(5))
    assert_untouched(web.patch(in_container(imagePullPolicy="Always"), "strategic"))
    assert_untouched(web.patch(in_pod(nodeSelector={"disk": "fast"})))
    assert_denied(web.patch(in_pod(nodeSelector={"pool": "b"})), "nodeSelector")
    assert_denied(set_image(web), IMAGE)


def test_a_server_side_sync_holds_a_node_selector_whole(lab):
    manifest = deployment()
    manifest["spec"]["template"]["spec"]["nodeSelector"] = {"pool": "a"}
    assert_denied(sync(lab, manifest, "server-side").patch(in_pod(nodeSelector={"disk": "fast"})), "nodeSelector")


def test_a_declared_zero_is_guarded_though_nobody_owns_it(lab):
    manifest = deployment()
    manifest["spec"]["minReadySeconds"] = 0
    assert_denied(sync(lab, manifest).patch({"spec": {"minReadySeconds": 5}}), ".spec.minReadySeconds")


def test_innocent_writes_make_no_call(lab):
    web = sync(lab, deployment())
    with lab.no_calls():
        assert_untouched(web.patch({"metadata": {"labels": {"x": "y"}}}, manager="kubectl-label"))
        assert_untouched(web.patch(in_container(env=[{"name": "C", "value": "3"}]), "strategic"))
        assert_untouched(web.patch({"status": {"replicas": 1}}, subresource="/status"))
        sync(lab, deployment(image="app:3"))


@pytest.mark.parametrize("rule", IGNORING_THE_IMAGE)
@pytest.mark.parametrize("respected", [True, False])
def test_ignore_differences(lab, rule, respected):
    options = ["RespectIgnoreDifferences=true"] * respected
    rules = [WEB | {"name": "web"} | IGNORING_THE_IMAGE[rule]]
    application(lab, ignoreDifferences=rules, syncPolicy={"syncOptions": options})
    web, other = (sync(lab, deployment(name), "server-side") for name in ("web", "other"))
    assert_denied(set_image(other), IMAGE)
    assert_denied(web.patch({"spec": {"replicas": 9}}), ".spec.replicas")
    if respected and rule == "manager":
        assert_warned(set_image(web), "is recorded", "which anyone can use")
    elif respected:
        assert_untouched(set_image(web))
    else:
        assert_warned(set_image(web), f"{IMAGE} will not last", "RespectIgnoreDifferences=true")


@pytest.mark.parametrize("target", [{"group": ""}, {"kind": "StatefulSet"}, {"namespace": "elsewhere"}], ids=str)
def test_an_ignore_rule_for_other_objects_frees_nothing(lab, target):
    application(lab, ignoreDifferences=[WEB | IGNORING_THE_IMAGE["pointer"] | target])
    assert_denied(set_image(sync(lab, deployment(), "server-side")), IMAGE)


@pytest.mark.parametrize("expression", ["..|.image?", "repeat(.spec)", "$ENV.HOME", ".spec["])
def test_a_jq_path_that_is_not_run_is_named_in_the_denial(lab, expression):
    application(lab, ignoreDifferences=[WEB | {"jqPathExpressions": [expression]}])
    assert_denied(set_image(sync(lab, deployment(), "server-side")), "cannot run a jq path", "exceptFields")


@pytest.mark.parametrize("label", [None, "app.kubernetes.io/instance", "argocd.argoproj.io/instance"])
def test_the_denial_names_the_application(lab, label):
    application(lab)
    if label:
        web = lab.applied(deployment(labels={label: lab.namespace}), user=CONTROLLER, manager="argocd-controller")
    else:
        web = sync(lab, deployment())
    assert_denied(set_image(web), f"Application argocd/{lab.namespace}")
    assert_denied(web.scale(9), f"Application argocd/{lab.namespace}")


def test_an_application_outside_argo_cds_namespace_is_found(lab):
    lab.created(make(VERSION, "Application", "shop", spec={"project": "default"}))
    manifest = deployment()
    manifest["metadata"]["annotations"] = {argocd.TRACKING_ID: f"{lab.namespace}_shop:apps/Deployment:x/web"}
    web = lab.applied(manifest, user=CONTROLLER, manager="argocd-controller")
    assert_denied(set_image(web), f"Application {lab.namespace}/shop")


def test_a_projects_destination_account_counts_as_argo_cd(lab):
    application(lab, project=lab.namespace)
    accounts = [
        {"server": "*", "namespace": "elsewhere", "defaultServiceAccount": "other"},
        {"server": "*", "namespace": "test-*", "defaultServiceAccount": "deployer"},
    ]
    lab.created(make(VERSION, "AppProject", lab.namespace, spec={"destinationServiceAccounts": accounts}), "argocd")
    web = sync(lab, deployment())
    sync(lab, deployment(image="app:3"), user=f"system:serviceaccount:{lab.namespace}:deployer")
    assert container_of(web.get())["image"] == "app:3"
    for stranger in (f"{lab.namespace}:other", "elsewhere:deployer"):
        assert_denied(set_image(web, user=f"system:serviceaccount:{stranger}"), IMAGE)


@pytest.mark.parametrize(
    "pause",
    [
        {"spec": {"syncPolicy": {"automated": {"enabled": False}}}},
        {"metadata": {"annotations": {"argocd.argoproj.io/skip-reconcile": "true"}}},
    ],
    ids=["automated.enabled", "skip-reconcile"],
)
def test_edits_pass_with_a_finding_while_the_application_is_paused(lab, pause):
    app, web = application(lab), sync(lab, deployment())
    assert_denied(set_image(web), "spec.syncPolicy.automated.enabled")  # Syncing by hand is no pause.
    app.patch(pause).ok()
    assert_warned(set_image(web), IMAGE, "is paused")
    assert waived_fields(lab, 1) == {IMAGE}


def test_a_roles_rules_are_guarded(lab):
    """Argo CD runs `kubectl auth reconcile` under its program's name, and then applies."""
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    manifest = make("rbac.authorization.k8s.io/v1", "Role", "reader", rules=rules)
    sync(lab, manifest, "replace")
    role = lab.thing(argocd.tracked(lab, manifest))
    role.annotate(
        {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(role.manifest)},
        user=CONTROLLER,
        manager="argocd-controller",
    ).ok()
    assert "f:rules" in role.fields_of("argocd-application-controller")[0]
    assert_denied(role.patch({"rules": [rules[0] | {"verbs": ["list"]}]}), ".rules")


def test_a_replaced_object_is_guarded_whole(lab):
    web = sync(lab, deployment(), "replace")
    assert_denied(set_image(web), IMAGE)
    assert_denied(web.scale(9), ".spec.replicas")
    assert_warned(web.patch({"metadata": {"labels": {"x": "y"}}}), ".metadata.labels.x will not last")
    sync(lab, deployment(image="app:3"), "replace")
    assert container_of(web.get())["image"] == "app:3"


@pytest.mark.parametrize("how", ["client-side", "server-side", "replace"])
def test_a_hot_fix_that_git_then_repeats_is_guarded_again(lab, how):
    web = sync(lab, deployment(), how)
    web.annotate(override_annotations(), user=ON_CALL).ok()
    assert_warned(set_image(web, "app:fixed", user=ON_CALL), "override in use")
    web.annotate(dict.fromkeys(override_annotations()), user=ON_CALL).ok()
    sync(lab, deployment(image="app:fixed"), how)
    # A replace leaves no manifest behind, so nothing shows that Git now sets this image.
    assert_stopped = assert_warned if how == "replace" else assert_denied
    assert_stopped(set_image(web, "app:another", dryRun="All"), IMAGE)
    assert_stopped(web.patch(in_container(image="app:another"), "strategic"), IMAGE)


def test_a_service_account_may_fill_what_git_left_empty(lab):
    settings = sync(lab, config_map(certificate="", level="info"))
    filler = f"system:serviceaccount:{lab.namespace}:issuer"
    assert_denied(settings.patch({"data": {"certificate": "x"}}), ".data.certificate")
    assert_denied(settings.patch({"data": {"level": "x"}}, user=filler, manager="issuer"), "add to the allow list")
    assert_warned(settings.patch({"data": {"certificate": "x"}}, user=filler, manager="issuer"), "left empty")


def test_what_the_api_server_keeps_through_a_replace_gets_no_warning(lab):
    manifest = make("v1", "Service", "front", spec={"ports": [{"port": 80}]})
    front = sync(lab, manifest, "replace")
    assert_untouched(front.patch({"spec": {"ipFamilyPolicy": "PreferDualStack"}}))
    assert sync(lab, manifest, "replace").get()["spec"]["ipFamilyPolicy"] == "PreferDualStack"


@pytest.mark.parametrize("declared", [{}, {"protocol": "TCP"}], ids=["defaulted", "declared"])
def test_a_ports_protocol_is_guarded_only_if_git_sets_it(lab, declared):
    web = sync(lab, deployment(ports=[{"containerPort": 53} | declared]))
    pointer = "/spec/template/spec/containers/0/ports/0/protocol"
    reply = web.patch([{"op": "replace", "path": pointer, "value": "UDP"}], "json")
    (assert_denied if declared else assert_untouched)(reply)


def test_a_port_added_under_another_protocol_takes_nothing(lab):
    web = sync(lab, deployment(ports=[{"containerPort": 53, "protocol": "UDP"}]))
    # Changing a default as well makes the API server call.
    adding = {"op": "add", "path": "/spec/template/spec/containers/0/ports/-", "value": {"containerPort": 53}}
    changing = {"op": "replace", "path": "/spec/revisionHistoryLimit", "value": 3}
    assert_untouched(web.patch([adding, changing], "json"))
