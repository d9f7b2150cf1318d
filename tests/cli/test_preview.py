import json

import pytest
import yaml

from tests.support.flux import labels_of
from tests.support.lab import FLUX, policy_text, rule
from tests.support.objects import IMAGE, config_map, crd, deployment, make
from webhook.cli.failures import Failure
from webhook.cli.preview.manifests import read_manifests


def preview(lab, *manifests, flags=(), namespaced=True):
    flags = [*flags, "-n", lab.namespace] if namespaced else flags
    done = lab.cli("preview", "-f", "-", "-o", "json", *flags, stdin=yaml.safe_dump_all(manifests))
    rows = json.loads(done.stdout)["objects"]
    assert all(list(row) == ["apiVersion", "kind", "namespace", "name", "result", "fields"] for row in rows)
    return done.returncode, *((row["result"], row["fields"]) for row in rows)


def in_namespace(manifest, namespace):
    return manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}


def test_each_result_and_exit_code(lab):
    lab.policy(rule())
    web = lab.applied(deployment())
    before, force = web.get(), ["--force-conflicts"]
    assert preview(lab, deployment()) == (0, ("unchanged", []))
    assert preview(lab, deployment(labels={"a": "b"}), config_map()) == (
        1,
        ("changed", [".metadata.labels.a"]),
        ("created", []),
    )
    assert preview(lab, deployment(image="app:2")) == (2, ("conflict", [IMAGE]))
    assert preview(lab, deployment(image="app:2"), flags=force) == (2, ("denied", [IMAGE]))
    unknown, misspelt = make("nowhere.example.com/v1", "Thing", "x"), config_map() | {"dta": {}}
    assert preview(lab, deployment("bad", -1), unknown, misspelt, config_map("a/b")) == (2, *[("error", [])] * 4)

    lab.policy(rule(action="revert"))
    assert preview(lab, deployment(image="app:2"), flags=force) == (0, ("reverted", [IMAGE]))
    assert preview(lab, deployment(image="app:2", labels={"a": "b"}), flags=force) == (1, ("reverted", [IMAGE]))
    assert web.get() == before and lab.listed("/api/v1/{}/configmaps") == []


def test_every_reverted_field_is_listed(lab):
    lab.policy(rule(action="revert"))
    keys = [f"key{index:02}" for index in range(40)]
    lab.applied(config_map(**dict.fromkeys(keys, "1")))
    result = preview(lab, config_map(**dict.fromkeys(keys, "2")), flags=["--force-conflicts"])
    assert result == (0, ("reverted", [f".data.{key}" for key in keys]))


def test_what_kubectl_would_call_configured_is_unchanged(lab):
    lab.policy()
    secret = make("v1", "Secret", "key", stringData={"a": "1"})
    web = deployment(resources={"limits": {"cpu": "1000m"}})
    for manifest in (secret, web):
        assert lab.kubectl("apply", "-f", "-", stdin=json.dumps(manifest)).returncode == 0
    assert preview(lab, secret, web | {"status": {}}, flags=["--force-conflicts"]) == (
        0,
        ("unchanged", []),
        ("unchanged", []),
    )


@pytest.mark.parametrize("manager", ["kubectl", "kustomize-controller", "helm"])
def test_an_unchanged_object_is_not_denied_for_what_the_server_normalises(lab, tmp_path, manager):
    lab.policy(rule())
    web = deployment(labels={}, env=[{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}])
    web["spec"]["minReadySeconds"] = 0
    lab.applied(web)
    (tmp_path / "policy.yaml").write_text(policy_text(rule()))
    for flags in ([], ["--policy", tmp_path / "policy.yaml"]):
        assert preview(lab, web, flags=["--force-conflicts", "--field-manager", manager, *flags]) == (
            0,
            ("unchanged", []),
        )


def test_a_revert_is_reported_when_other_rules_have_used_up_the_warnings(lab):
    keys = [f"key{index:02}" for index in range(20)]
    warning = [rule(name=key, mode="warn", fields=[f".data.{key}"]) for key in keys]
    lab.policy(*warning, rule(action="revert", fields=[".data.last"]))
    lab.applied(config_map(last="1", **dict.fromkeys(keys, "1")))
    changed = config_map(last="2", **dict.fromkeys(keys, "2"))
    assert preview(lab, changed, flags=["--force-conflicts"]) == (1, ("reverted", [".data.last"]))


def test_namespaces_and_definitions_that_the_stream_itself_creates(lab):
    lab.policy()
    fresh = f"{lab.namespace}-fresh"
    stream = [
        in_namespace(deployment(), fresh),
        make("v1", "Namespace", fresh),
        in_namespace(config_map(), lab.new_namespace()),
        crd("fresh.example.com", "Novelty"),
        make("fresh.example.com/v1", "Novelty", "x"),
    ]
    assert preview(lab, *stream, namespaced=False) == (1, *[("created", [])] * 5)
    wrong = [in_namespace(deployment(replicas=-1), fresh), in_namespace(config_map(), "nowhere"), stream[1]]
    assert preview(lab, *wrong, namespaced=False) == (2, ("error", []), ("error", []), ("created", []))


def test_an_object_that_names_another_namespace_than_the_flag_is_an_error_as_in_kubectl(lab):
    other = lab.new_namespace()
    stream = [
        in_namespace(config_map("a"), other),
        in_namespace(config_map("b"), lab.namespace),
        in_namespace(make("rbac.authorization.k8s.io/v1", "ClusterRole", "c"), other),
    ]
    apply = ("apply", "--server-side", "--dry-run=server", "-f", "-")
    assert [lab.kubectl(*apply, stdin=json.dumps(obj), user=None).returncode for obj in stream] == [1, 0, 0]
    assert preview(lab, *stream) == (2, ("error", []), ("created", []), ("created", []))


@pytest.mark.parametrize("installed", [[], [rule()], [rule(action="revert")]], ids=["none", "deny", "revert"])
def test_a_policy_that_is_not_installed_yet(lab, tmp_path, installed):
    lab.policy(*installed)
    lab.applied(deployment())
    for text, expected in (
        (policy_text(rule()), (2, ("denied", [IMAGE]))),
        (policy_text(rule(action="revert")), (0, ("reverted", [IMAGE]))),
        (policy_text(rule(writers={"groups": ["system:masters"]})), (1, ("changed", [IMAGE]))),
    ):
        (tmp_path / "policy.yaml").write_text(text)
        flags = ["--force-conflicts", "--policy", tmp_path / "policy.yaml"]
        assert preview(lab, deployment(image="app:2"), flags=flags) == expected


def test_the_preview_annotation_does_nothing_for_a_real_write(lab):
    lab.policy(rule())
    patch = {"metadata": {"annotations": {"fieldguard.io/preview": "bypass"}}, "data": {"a": "x"}}
    assert lab.applied(config_map()).patch(patch).code == 403


def test_under_fluxs_name_it_is_still_who_you_are_that_counts(lab):
    lab.policy({"name": "flux", "preset": "flux"})
    lab.applied(deployment(labels=labels_of(lab.namespace)), user=FLUX, manager="kustomize-controller")
    changed, flags = (
        deployment(labels=labels_of(lab.namespace), image="app:2"),
        ["--field-manager=kustomize-controller"],
    )
    assert preview(lab, changed, flags=flags) == (2, ("denied", [IMAGE]))
    assert preview(lab, changed, flags=[*flags, "--as", FLUX, "--as-group", "editors"]) == (1, ("changed", [IMAGE]))


A, B = config_map("a"), config_map("b")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# Source: x\r\n---\r\n" + yaml.safe_dump_all([A, None, B]).replace("\n", "\r\n"),
        json.dumps(A, indent="\t") + json.dumps(B),
        json.dumps([A, B]),
        json.dumps({"first": {"config": A}, "second": [B]}),
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [A, {"kind": "ConfigMapList", "items": [B]}]}),
        yaml.safe_dump_all(
            [
                A,
                {
                    "apiVersion": "kpt.dev/v1",
                    "kind": "Kptfile",
                    "metadata": {"annotations": {"config.kubernetes.io/local-config": "true"}},
                },
                B,
            ]
        ),
    ],
    ids=["yaml", "json stream", "array", "jsonnet", "lists", "kpt"],
)
def test_streams(tmp_path, text):
    (tmp_path / "all.yaml").write_bytes(text.encode())
    (tmp_path / "notes.txt").write_text("not a manifest")
    assert read_manifests([str(tmp_path)], recursive=False) == [A, B]


@pytest.mark.parametrize("manager", ["kubectl", "helm"], ids=["as written", "written again"])
def test_plain_scalars_mean_what_they_mean_to_kubectl(lab, manager):
    lab.policy()
    values = "[2024-01-02, 1:30, y, 'y', Off, 1e3, 0o17, 017, 0x1f, 1_000, =, 1.50, 1.2.3, 09, .5]"
    text = f"apiVersion: example.com/v1\nkind: Gadget\nmetadata: {{name: g}}\nspec:\n  v: {values}\n  8: a\n"
    assert lab.kubectl("create", "-f", "-", stdin=text).returncode == 0
    command = ("preview", "-f", "-", "-n", lab.namespace, "--field-manager", manager, "--force-conflicts")
    assert lab.cli(*command, stdin=text).stdout.split() == ["unchanged", "Gadget", f"{lab.namespace}/g"]
    assert lab.cli(*command, stdin=text.replace("017", "17")).returncode == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no objects"),
        ("a: [", "line 1"),
        ("kind: A\nkind: B", "duplicate key"),
        ("kind: A", "no apiVersion"),
        ("hi", "not a Kubernetes object"),
    ],
)
def test_input_that_is_no_manifest(tmp_path, text, cause):
    (tmp_path / "x.yaml").write_text(text)
    with pytest.raises(Failure, match=cause):
        read_manifests([str(tmp_path)], recursive=False)


@pytest.mark.parametrize("selector", ["a=1", "a!=1", "a", "!b", "a in (1, 2),b notin (x)", "a=="])
def test_a_selector_picks_what_the_api_server_would(lab, selector):
    labels = [None, {"a": "1"}, {"a": "2", "b": "x"}, {"a": ""}]
    manifests = [config_map(f"c{index}", each) for index, each in enumerate(labels)]
    for manifest in manifests:
        lab.created(manifest)
    done = lab.cli("preview", "-f", "-", "-n", lab.namespace, "-l", selector, "-o", "json", stdin=json.dumps(manifests))
    expected = [obj["metadata"]["name"] for obj in lab.listed("/api/v1/{}/configmaps", labelSelector=selector)]
    assert [row["name"] for row in json.loads(done.stdout)["objects"]] == expected
