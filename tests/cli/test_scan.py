import json

import pytest

from tests.cli.printed import commands_in, run_printed
from tests.support.charts import App
from tests.support.flux import KUSTOMIZE, kustomization, labels_of, reconcile
from tests.support.lab import (
    HPA,
    KEDA,
    ON_CALL,
    OPERATOR,
    assert_denied,
    assert_warned,
    override_annotations,
    policy_text,
    rule,
)
from tests.support.objects import (
    IMAGE,
    autoscaler,
    config_map,
    container_of,
    deployment,
    in_container,
    make,
    owned_by,
    widget,
)

FLUX, HELM, AUTOSCALER = ({"name": name, "preset": name} for name in ("flux", "helm", "hpa"))
DOWNSCALER = "system:serviceaccount:ops:kube-downscaler"
REPLICAS = ".spec.replicas"


def scan(lab, *flags):
    done = lab.cli("scan", "-n", lab.namespace, "-o", "json", *flags)
    result = json.loads(done.stdout)
    assert done.returncode == bool(result["objects"]), done.stderr
    return result


def problems(lab, *flags):
    found = scan(lab, *flags)["objects"]
    return [(obj["name"], each["type"], each["manager"], each["fields"]) for obj in found for each in obj["problems"]]


def mend(lab):
    run_printed(lab, lab.cli("scan", "-n", lab.namespace, env={"COLUMNS": "80"}).stdout)
    assert problems(lab) == []


@pytest.mark.parametrize(("subresource", "holder"), [("", "kube-downscaler"), ("/scale", "")])
def test_replicas_that_a_downscaler_took_from_helm_3(lab, tmp_path, subresource, holder):
    lab.policy(HELM, mode="audit")
    app = App(lab, 3, tmp_path).upgrade()
    web = app.deployment
    assert scan(lab) == {"rules": [{"name": "helm", "objects": 2}], "objects": []}
    for replicas in (0, 2):
        change = {"spec": {"replicas": replicas}}
        web.patch(change, user=DOWNSCALER, manager=None, agent="kube-downscaler", subresource=subresource).ok()
    app.upgrade("app:2")
    lab.policy(HELM)
    assert web.scale(9, dryRun="All").code == 200
    assert problems(lab) == [("web", "held", holder, [REPLICAS])]

    before = web.get()
    mend(lab)
    assert web.get()["spec"] == before["spec"]
    assert_denied(web.scale(9), 'owner "helm"')
    app.upgrade("app:3")


def test_a_hot_fix_that_would_fail_the_next_helm_4_upgrade(lab, tmp_path):
    lab.policy(HELM)
    app = App(lab, 4, tmp_path).upgrade()
    web = app.deployment
    assert lab.cli("override", "deploy/web", "-n", lab.namespace, "--reason", "incident 42").returncode == 0
    assert lab.kubectl("set", "image", "deploy/web", "app=app:hot", user=ON_CALL).returncode == 0
    assert_warned(web.scale(5, ON_CALL), "override in use")
    with pytest.raises(AssertionError, match="conflict"):
        app.upgrade("app:2")

    assert sorted(problems(lab)) == [
        ("web", "held", "kubectl", [REPLICAS]),
        ("web", "held", "kubectl-set", [IMAGE]),
        ("web", "override", "", []),
    ]
    mend(lab)
    assert container_of(web.get())["image"] == "app:hot"
    app.upgrade("app:2")
    assert (container_of(web.get())["image"], web.get()["spec"]["replicas"]) == ("app:2", 2)


def test_a_rule_whose_manager_has_a_typo(lab):
    lab.policy(rule(managers=["opertaor"]), rule(name="secrets-only", resources=["secrets"]), rule(name="right"), FLUX)
    lab.applied(config_map())
    lab.created(config_map("other"), manager="billing")
    done = lab.cli("scan", "-n", lab.namespace)
    assert done.returncode == 0 and done.stderr.splitlines() == [
        'warning: rule "ops" covers no object; the nearest manager name that exists is "operator"',
        'warning: rule "secrets-only" covers no object; the manager "operator" exists, '
        "but not on an object that the rule guards",
        'warning: rule "flux" covers no object',
    ]
    assert [each["objects"] for each in scan(lab)["rules"]] == [0, 0, 1, 0]


def test_what_is_meant_to_be_held_is_left_out(lab):
    rotator = {"users": ["system:serviceaccount:data:rotator"], "names": ["rotated"], "fields": [".data.a"]}
    lab.policy(
        FLUX | {"allow": [rotator, {"managers": ["friend"]}], "exceptFields": [".data.b"]},
        HELM,
        AUTOSCALER,
        mode="audit",
    )
    lab.created(kustomization(ignore=[{"paths": ["/data/a"], "target": {"name": "ignored"}}]))

    def deployed(manifest, **annotations):
        manifest["metadata"] |= {"labels": labels_of(lab.namespace), "annotations": annotations or {"a": "b"}}
        thing = lab.thing(manifest)
        reconcile(thing)
        return thing

    deployed(deployment("keda")).scale(3, KEDA, "keda").ok()
    deployed(deployment("hpa")).scale(3, HPA, "kube-controller-manager").ok()
    deployed(deployment("targeted")).scale(3).ok()
    lab.created(autoscaler("targeted"))
    deployed(deployment("restarted"))
    assert lab.kubectl("rollout", "restart", "deploy/restarted").returncode == 0
    deployed(config_map("excepted")).patch({"data": {"b": "x"}}).ok()
    deployed(config_map("friendly")).patch({"data": {"a": "x"}}, manager="friend").ok()
    deployed(config_map("finalized")).patch({"metadata": {"finalizers": ["example.com/keep"]}}).ok()
    deployed(config_map("shared")).apply(manager="kubectl").ok()
    deployed(config_map("other-tool")).patch({"data": {"c": "x"}}, manager="helm").ok()
    deployed(config_map("from-git"), **{"fieldguard.io/except-fields": ".data.a"}).patch({"data": {"a": "x"}}).ok()
    for name in ("rotated", "ignored", "taken"):
        deployed(config_map(name)).patch({"data": {"a": "x"}}, manager="job").ok()
    deployed(deployment("downscaled")).scale(1, DOWNSCALER, "kube-downscaler").ok()

    assert problems(lab) == [
        ("taken", "held", "job", [".data.a"]),
        ("downscaled", "held", "kube-downscaler", [REPLICAS]),
    ]
    assert scan(lab)["rules"] == [
        {"name": "flux", "objects": 14},
        {"name": "helm", "objects": 1},
        {"name": "hpa", "objects": 1},
    ]


def test_a_manager_that_only_adds_a_finalizer_deploys_nothing(lab):
    lab.policy(rule())
    lab.created(widget()).patch({"metadata": {"finalizers": ["example.com/x"]}}, user=OPERATOR, manager="operator").ok()
    assert problems(lab) == []


def test_the_command_spares_what_the_holder_may_keep(lab):
    lab.policy(rule(exceptFields=[REPLICAS]), mode="audit")
    web = lab.applied(deployment())
    secrets = [{"name": "side car's"}]
    change = in_container(image="app:2") | {"metadata": {"finalizers": ["example.com/keep"]}}
    change["spec"] |= {"replicas": 7, "minReadySeconds": 3}
    change["spec"]["template"]["spec"]["imagePullSecrets"] = secrets
    web.patch(change, "strategic", manager="odd name").ok()
    mend(lab)
    assert web.fields_of("odd name") == [
        {"f:metadata": {"f:finalizers": {".": {}, 'v:"example.com/keep"': {}}}, "f:spec": {"f:replicas": {}}}
    ]
    stored = web.apply(deployment(replicas=7)).ok()
    assert container_of(stored)["image"] == "app:1"
    assert stored["spec"]["template"]["spec"]["imagePullSecrets"] == secrets


def test_overrides_open_and_left_behind(lab):
    lab.policy(rule())
    for name, hours in (("open", 1), ("expired", -1)):
        lab.applied(config_map(name)).annotate(override_annotations(hours)).ok()
    lab.applied(config_map("odd")).annotate({"fieldguard.io/override-until": "2030-01-01"}).ok()
    details = {obj["name"]: obj["problems"][0]["detail"] for obj in scan(lab)["objects"]}
    assert details["open"].startswith("open until 20") and 'for "incident 42"' in details["open"]
    assert details["expired"].startswith("expired at 20") and "no valid end" in details["odd"]
    mend(lab)


def test_opted_out_and_suspended(lab):
    lab.policy(FLUX)
    lab.created(kustomization("running")), lab.created(kustomization("stopped", suspend=True))
    things = {
        name: lab.thing(config_map(name, labels_of(lab.namespace, owner)))
        for name, owner in (("a", "running"), ("b", "running"), ("c", "stopped"))
    }
    for thing in things.values():
        reconcile(thing)
    things["b"].annotate({f"{KUSTOMIZE}/reconcile": "disabled"}).ok()
    assert problems(lab) == [(name, "opted-out", "kustomize-controller", []) for name in "bc"]
    marked, suspended = (obj["problems"][0]["detail"] for obj in scan(lab)["objects"])
    assert f"{KUSTOMIZE}/reconcile" in marked and f"Kustomization {lab.namespace}/stopped is suspended" in suspended


def test_children_that_lack_a_label(lab):
    lab.policy()
    for name, labels in (("mendable", {"team": "a"}), ("hopeless", None)):
        lab.created(owned_by(config_map(name), lab.created(widget(name, labels=labels)).get()))
    lab.policy(inherit=[{"name": "teams", "labels": ["team"]}])
    result = scan(lab)
    assert result["rules"] == [{"name": "teams", "objects": 2}]
    assert problems(lab) == [(name, "unlabelled", "", [".metadata.labels.team"]) for name in ("hopeless", "mendable")]
    assert "would not mend" in result["objects"][0]["problems"][0]["detail"]
    run_printed(lab, lab.cli("scan", "-n", lab.namespace).stdout)
    assert [name for name, *_ in problems(lab)] == ["hopeless"]


def test_scope_rule_policy_file_and_json_keys(lab, tmp_path):
    lab.policy()
    label = {lab.namespace: "yes"}
    elsewhere = lab.new_namespace()
    for thing in (
        lab.applied(config_map("here", label)),
        lab.applied(config_map("there", label), elsewhere),
        lab.applied(config_map(lab.namespace, label), "kube-system"),
        lab.applied(make("example.com/v1", "Gizmo", lab.namespace, label, data={"a": "1", "b": "2"})),
    ):
        thing.patch({"data": {"a": "x"}}).ok()
    file = tmp_path / "policy.yaml"
    file.write_text(policy_text(rule(), rule(name="labelled", selector={"matchLabels": {"no": "such"}})))
    flags = ["--policy", file, "-l", lab.namespace, "--kubeconfig", lab.plane.kubeconfig]

    everywhere = json.loads(lab.cli("scan", "-o", "json", *flags).stdout)
    assert [obj["namespace"] for obj in everywhere["objects"]] == ["", *sorted([lab.namespace, elsewhere])]
    command = f"fieldguard release configmaps/here -n {lab.namespace} --manager kubectl-patch --apply"
    problem = {"type": "held", "rule": "ops", "manager": "kubectl-patch", "fields": [".data.a"]}
    assert scan(lab, "--rule", "ops", *flags) == {
        "rules": [{"name": "ops", "objects": 1}],
        "objects": [
            {"apiVersion": "v1", "kind": "ConfigMap", "namespace": lab.namespace, "name": "here"}
            | {"problems": [problem | {"detail": f"{command} --kubeconfig {lab.plane.kubeconfig}"}]}
        ],
    }
    assert problems(lab, "--rule", "labelled", *flags) == []
    assert len(commands_in(lab.cli("scan", "-A", *flags).stdout)) == 3


def test_exit_2_when_it_could_not_look(lab, tmp_path):
    lab.policy(rule())
    (tmp_path / "policy.yaml").write_text(policy_text(rule()))
    for flags, cause in (
        (["--rule", "opz"], "did you mean 'ops'?"),
        (["--policy", tmp_path / "none"], "No such file"),
        (["-l", "a=(("], "error: "),
        (["--policy", tmp_path / "policy.yaml", "--kubeconfig", lab.kubeconfig_of("nobody")], "forbidden"),
    ):
        done = lab.cli("scan", *flags)
        assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr, done.stderr
