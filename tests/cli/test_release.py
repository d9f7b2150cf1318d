"""`release --release`, `--field` and `--unowned`. Plain `release` is in test_changes.py."""

import json
import os
import shlex

import pytest

from tests.support.charts import App
from tests.support.flux import MANAGER, reconcile
from tests.support.forking import run_cli
from tests.support.lab import FLUX, ROOT, assert_denied, assert_untouched
from tests.support.objects import config_map, deployment, in_container, make, role_to_read
from tests.test_docs import blocks

PRESETS = [{"name": name, "preset": name} for name in ("flux", "helm")]


def of_release(manifest, name, namespace):
    marks = {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace}
    return manifest | {"metadata": manifest["metadata"] | {"annotations": marks}}


def names(done):
    return sorted((row["namespace"], row["name"]) for row in json.loads(done.stdout)["objects"])


@pytest.mark.parametrize("major", [3, 4])
def test_the_recipe_from_helm_to_flux(lab, tmp_path, major):
    lab.policy(*PRESETS)
    moving, staying = (App(lab, major, tmp_path, name).upgrade() for name in ("web", "api"))
    for thing in moving.things:
        assert_untouched(reconcile(thing))
    web, _, role = moving.things
    changes = {web: deployment(image="app:2"), role: role.manifest | {"rules": []}}
    from_git = {"user": FLUX, "manager": MANAGER, "force": True}
    before = web.get()

    recipe = "".join(blocks(ROOT / "docs/helm-to-flux.md", "sh")).replace("shop", lab.namespace).splitlines()
    for thing, manifest in changes.items():
        assert_denied(thing.apply(manifest, **from_git), recipe[1])
    for program, *words in map(shlex.split, recipe):
        done = lab.cli(*words) if program == "fieldguard" else lab.kubectl(*words)
        assert done.returncode == 0, (words, done.stdout, done.stderr)

    assert web.get()["spec"] == before["spec"] and web.get()["metadata"]["generation"] == 1
    assert [bool(thing.fields_of("helm")) for thing in (*moving.things, *staying.things)] == [False] * 3 + [True] * 3
    assert moving.helm("list", "--short").split() == ["api"]
    for thing, manifest in changes.items():
        assert_untouched(thing.apply(manifest, **from_git))
    assert_denied(web.patch(in_container(image="app:3"), "strategic"), f'owner "{MANAGER}"')
    assert_denied(staying.deployment.scale(9), 'owner "helm"')


def test_a_release_is_known_by_its_name_and_its_namespace(lab):
    lab.policy()
    here, there, name = lab.namespace, lab.new_namespace(), lab.namespace
    for manifest, home, namespace in (
        (config_map("a"), here, here),
        (config_map("b"), here, there),
        (config_map("c"), there, there),
    ):
        lab.created(of_release(manifest, name, home), namespace, manager="helm")
    command = ("release", "cm", "--manager", "helm", "-o", "json", "--release")
    assert names(lab.cli(*command, name, "-n", here)) == sorted([(here, "a"), (there, "b")])
    assert len(names(lab.cli(*command, name, "-A"))) == 3
    misspelt = lab.cli(*command, "wbe", "-n", here)
    assert misspelt.returncode == 1 and "no object belongs to a Helm release 'wbe'" in misspelt.stderr

    rules = [role_to_read("", "", "configmaps")["rules"][0] | {"verbs": ["list"]}]
    group = "rbac.authorization.k8s.io"
    granted = {
        "roleRef": {"apiGroup": group, "kind": "Role", "name": "tenant"},
        "subjects": [{"kind": "ServiceAccount", "name": "tenant"}],
    }
    for manifest in (
        make(f"{group}/v1", "Role", "tenant", rules=rules),
        make(f"{group}/v1", "RoleBinding", "tenant", **granted),
    ):
        lab.created(manifest, user=None)
    tenant = lab.cli(*command, name, "-n", here, "--kubeconfig", lab.kubeconfig_of("tenant"))
    assert names(tenant) == [(here, "a")] and f"objects outside {here} may be missing" in tenant.stderr


def test_one_field_goes_and_the_others_stay(lab):
    lab.policy()
    thing = lab.applied(config_map())
    command = ("release", "cm/settings", "-n", lab.namespace, "--apply")
    assert "1 field" in lab.cli(*command, "--manager", "operator", "--field", ".data.a").stdout
    assert thing.fields_of("operator") == [{"f:data": {"f:b": {}}}]
    assert "Nothing to change" in lab.cli(*command, "--manager", "operator", "--field", ".data.a").stdout
    assert (
        "1 field of nobody"
        in lab.cli(*command, "--unowned", "--field", ".data.a", "--field", ".data.b", "--to", "operator").stdout
    )
    assert thing.fields_of("operator") == [{"f:data": {"f:a": {}, "f:b": {}}}]


def test_the_plan_of_a_handover_names_just_what_the_next_apply_removes(lab):
    lab.policy()
    thing = lab.applied(config_map())
    thing.apply(config_map(a="1", added="3"), manager="job").ok()
    command = ("release", "cm/settings", "-n", lab.namespace, "--manager", "job")
    assert "may remove" not in lab.cli(*command).stdout
    plan = lab.cli(*command, "--to", "operator").stdout
    assert plan.partition("may remove these")[2].splitlines()[1:-1] == ["    .data.added"]
    [row] = json.loads(lab.cli(*command, "--to", "operator", "--apply", "-o", "json").stdout)["objects"]
    assert row["mayBeRemoved"] == [".data.added"] and thing.apply().ok()["data"].keys() == {"a", "b"}


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ([], 2, "either --manager or --unowned"),
        (["--manager", "a", "--unowned"], 2, "either --manager or --unowned"),
        (["--manager", "a", "--field", "spec"], 1, "starts with a dot"),
        (["cm/a", "--unowned", "--to", "a", "--field", ".spec.ports[*]"], 1, "not inside a list"),
    ],
)
def test_flags_that_do_not_go_together(flags, code, cause):
    done = run_cli("release", *flags, env={"KUBECONFIG": os.devnull})
    assert done.returncode == code and cause in done.stderr
