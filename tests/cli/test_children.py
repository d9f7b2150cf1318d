"""What the commands say about an operator's children."""

import json

import yaml

from tests.support import flux
from tests.support.lab import FLUX, ON_CALL, OPERATOR, assert_denied, assert_warned, override_annotations
from tests.support.objects import IMAGE, config_map, crd, deployment, in_container, owned_by, widget
from tests.support.operators import (
    PRESET,
    STRIMZI,
    STRIMZI_PAUSE,
    WIDGETS,
    bridge_and_child,
    child_of,
    widget_and_child,
)

_, UNTIL = override_annotations()
EDIT = in_container(image="app:2")


def as_json(lab, *words):
    return json.loads(lab.cli(*words, "-n", lab.namespace, "-o", "json").stdout)


def test_owners_prints_the_ancestors_and_marks_what_is_protected(lab):
    lab.policy(WIDGETS)
    shop = lab.applied(widget("shop", labels=flux.labels_of(lab.namespace)), user=FLUX, manager=flux.MANAGER)
    child_of(lab, shop, deployment())
    [shown] = as_json(lab, "owners", "deploy/web")["objects"]
    assert shown["ancestors"] == [{"kind": "Widget", "name": "shop", "read": True}]
    assert shown["deployedBy"] == {"tool": "Flux", "kind": "Kustomization", "name": "apps"}
    assert [each["protectedBy"] for each in shown["fields"] if each["path"] == IMAGE] == [["widgets"]]
    text = lab.cli("owners", "deploy/web", "-n", lab.namespace).stdout
    assert text.startswith("# Deployment/web belongs to Widget/shop, which Flux deploys from the Kustomization apps.\n")
    assert yaml.safe_load(text)["kind"] == "Deployment"


def test_preview_says_where_to_make_the_change(lab):
    lab.policy(PRESET)
    bridge_and_child(lab, deployment())
    done = lab.cli(
        "preview", "-f", "-", "--force-conflicts", "-n", lab.namespace, stdin=json.dumps(deployment(image="app:2"))
    )
    assert "denied" in done.stdout and "belongs to KafkaBridge/main" in done.stdout, done.stdout + done.stderr


def test_an_override_outlasts_the_operators_next_reconcile(lab):
    lab.policy(PRESET)
    bridge, web = bridge_and_child(lab, deployment())
    text = " ".join(lab.cli("override", "deploy/web", "-n", lab.namespace, "--reason=fire").stdout.split())
    assert "also set on KafkaBridge/main" in text
    assert f"kafkabridges.kafka.strimzi.io/main -n {lab.namespace} --overwrite {STRIMZI_PAUSE}=true" in text
    web.put(owned_by(deployment(), bridge.get()), user=OPERATOR, manager=STRIMZI).ok()
    assert UNTIL not in web.get()["metadata"].get("annotations", {})
    assert_warned(web.patch(EDIT, "strategic", user=ON_CALL), "override in use")
    assert "on KafkaBridge/main, open until" in lab.cli("scan", "-n", lab.namespace).stdout

    [row] = as_json(lab, "override", "deploy/web", "--clear")["objects"]
    assert (row["ancestor"], row["taken"][0]["fields"]) == ("KafkaBridge/main", [IMAGE])
    assert_denied(web.scale(5, ON_CALL))


def test_an_override_warns_if_the_parent_is_out_of_reach(lab):
    lab.policy(WIDGETS)
    widget_and_child(lab, config_map())
    kubeconfig = lab.kubeconfig_of("on-call")
    lab.plane.kubectl("-n", lab.namespace, "create", "role", "a", "--resource=configmaps", "--verb=get,patch,override")
    account = f"--serviceaccount={lab.namespace}:on-call"
    lab.plane.kubectl("-n", lab.namespace, "create", "rolebinding", "a", "--role=a", account)
    done = lab.cli("override", "cm/settings", "--reason=x", "-n", lab.namespace, "--kubeconfig", kubeconfig)
    assert done.returncode == 0 and "the override on Widget/of-settings could not be changed" in done.stderr


def test_scan_counts_children_and_names_a_pause(lab):
    lab.policy(PRESET, {"name": "none", "parents": ["gizmos.example.com"]})
    bridge, _ = bridge_and_child(lab, deployment())
    widget_and_child(lab, config_map())
    lab.applied(config_map("orphan"))
    bridge.annotate({STRIMZI_PAUSE: "true"}).ok()
    done = lab.cli("scan", "-n", lab.namespace)
    assert "hand edits pass, as KafkaBridge/main is paused" in done.stdout
    assert "operators enforce 2 1" in " ".join(done.stdout.split())
    assert 'rule "none" covers no object; none has such a parent' in done.stdout + done.stderr


def test_scan_names_what_people_hold_of_a_child_and_not_what_programs_do(lab):
    lab.policy(WIDGETS, mode="audit")
    _, child = widget_and_child(lab, config_map())
    child.patch({"data": {"a": "x"}}).ok()
    child.patch({"data": {"b": "x"}}, user=OPERATOR, manager="second-name").ok()
    shown = lab.cli("scan", "-n", lab.namespace).stdout
    assert 'by "kubectl-patch"' in shown and ".data.a" in shown and "second-name" not in shown


def test_status_says_how_to_spell_an_irregular_plural(lab):
    definition = crd("example.com", "Index")
    definition["metadata"]["name"], definition["spec"]["names"]["plural"] = "indices.example.com", "indices"
    lab.created(definition, user=None)
    lab.plane.kubectl("wait", "--for=condition=Established", "crd/indices.example.com")
    lab.policy({"name": "a", "parents": ["indices.example.com"]})
    done = lab.cli("status")
    assert "write 'index*.example.com'" in " ".join((done.stdout + done.stderr).split())
