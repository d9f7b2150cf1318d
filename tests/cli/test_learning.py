"""`report --suggest` turns the edits that were undone into protect rules."""

import time
from datetime import UTC, datetime, timedelta

import yaml

from tests.cli.test_fights import RIVAL, fight, stored
from tests.cli.test_report import report
from tests.support import flux
from tests.support.lab import FLUX, HPA, OPERATOR, assert_denied, assert_untouched, assert_warned
from tests.support.objects import config_map, deployment, in_container, make, owned_by, widget
from tests.support.operators import PRESET, widget_and_child
from webhook.sandbox.processes import wait_for

OBSERVE = [{"name": "all"}]
CONTAINER = ".spec.template.spec.containers"
RESTARTED = "kubectl.kubernetes.io/restartedAt"
GUARDS = {"guards": ["changes", "additions"]}


def learned(lab, count):
    # The API server calls again when it retries a write, which counts twice.
    wait_for("the findings", lambda: stored(lab, "undone") >= count)
    rules = yaml.safe_load(lab.cli("report", "--suggest", "-n", lab.namespace).stdout)["protect"]
    assert rules == report(lab, "--suggest", "-n", lab.namespace)["protect"]
    return rules


def test_what_a_deploy_tool_a_program_and_the_autoscaler_undid(lab):
    lab.policy(observe=OBSERVE)
    web = lab.applied(deployment(), user=FLUX, manager=flux.MANAGER)
    settings = lab.applied(config_map())
    web.patch(in_container(image="app:2"), "strategic").ok()
    flux.reconcile(web)
    web.scale(9).ok()
    web.scale(3, HPA, "kube-controller-manager").ok()
    settings.patch({"data": {"a": "x", "lasts": "x"}}).ok()
    settings.apply(force=True).ok()

    by_program, by_flux, by_autoscaler = rules = learned(lab, 3)
    assert by_program == GUARDS | {
        "name": "operator-configmaps-learned",
        "managers": ["operator"],
        "allow": [{"users": [OPERATOR]}],
        "resources": ["configmaps"],
        "fields": [".data.a"],
    }
    assert (by_flux["preset"], by_flux["fields"]) == ("flux", [f'{CONTAINER}[name="app"].image'])
    assert by_autoscaler == {"name": "hpa-deployments-learned", "preset": "hpa", "resources": ["deployments.apps"]}
    lab.policy(*rules)
    assert_denied(web.patch(in_container(image="app:2"), "strategic"))
    assert_denied(settings.patch({"data": {"a": "x"}}))
    assert_untouched(settings.patch({"data": {"lasts": "y", "new": "y"}}))
    assert report(lab, "--suggest", "-n", lab.namespace, "--outcome", "undone") == {"protect": []}


def child_of(lab, name, **options):
    manifest = deployment(name)
    manifest["spec"]["template"]["spec"]["containers"][0]["name"] = name
    return lab.created(owned_by(manifest, lab.created(widget(name)).get()), user=OPERATOR, **options)


def edit(child, **fields):
    return child.patch(in_container(name=child.name, **fields), "strategic")


def merge(lab):
    printed = lab.cli("report", "--suggest", "--merge", "-n", lab.namespace)
    assert printed.returncode == 0, printed.stderr
    lab.plane.kubectl("apply", "-f", "-", stdin=printed.stdout)
    assert lab.cli("status", "--wait").returncode == 0


def backdate(child, **age):
    earlier = (datetime.now(UTC) - timedelta(**age)).strftime("%Y-%m-%dT%H:%M:%SZ")
    entries = [each | {"time": earlier} for each in child.get()["metadata"]["managedFields"]]
    # The API server drops a write that changes only these times.
    child.patch({"metadata": {"managedFields": entries, "labels": {"a": "b"}}}, user=RIVAL, manager="rival").ok()


def env(name):
    return {"env": [{"name": name, "value": "1"}]}


def test_one_undone_edit_stands_for_its_kind(lab):
    lab.policy(observe=OBSERVE)
    child = child_of(lab, "first", manager="operator")
    edit(child, image="app:2", **env("DEBUG")).ok()
    child.patch({"spec": {"template": {"metadata": {"annotations": {"mine": "1"}}}}}).ok()
    child.put(child.manifest, user=OPERATOR, manager=None, agent="operator").ok()

    [rule] = learned(lab, 3)
    notes, deployments = ".spec.template.metadata.annotations", {"resources": ["deployments.apps"]}
    kubectls = [f'{notes}["{key}"]' for key in ("kubectl.kubernetes.io/default-container", RESTARTED)]
    assert rule.pop("entries") == [
        {
            "name": "The Widget operator",
            "parents": ["widgets.example.com"],
            "managers": ["operator"],
            "edits": [
                deployments | {"fate": "unsure", "guards": ["additions"], "fields": kubectls},
                deployments | {"fate": "undone", "guards": ["additions"], "fields": [notes, f"{CONTAINER}[*].env"]},
                deployments | {"fate": "undone", "guards": ["changes"], "fields": [f"{CONTAINER}[*].image"]},
            ],
        }
    ]
    assert rule == {"name": "operators-learned", "preset": "operators", "parents": ["widgets.example.com"]}
    merge(lab)
    assert report(lab, "--suggest", "-n", lab.namespace, "--outcome", "undone") == {"protect": []}
    other = child_of(lab, "second", manager="operator")
    for undone in ({"image": "app:3"}, env("OTHER")):
        assert_denied(edit(other, **undone), "change Widget/second")
    assert_warned(edit(other, workingDir="/never-undone"), "the addition of")
    assert_warned(other.patch(in_container(name="sidecar", image="a", **env("A")), "strategic"), "sidecar")
    assert_warned(other.patch({"spec": {"template": {"metadata": {"annotations": {RESTARTED: "now"}}}}}), "addition")
    assert_untouched(other.put(other.manifest, user=OPERATOR, manager="second-name"))


def test_what_lasts_loses_its_warning_and_a_conflict_gets_one(lab):
    lab.policy(PRESET, observe=OBSERVE)
    (_, first), (_, second) = (widget_and_child(lab, config_map(name)) for name in ("first", "second"))
    by_operator = {"user": OPERATOR, "manager": "operator"}
    assert_warned(first.patch({"data": {"a": "x", "added": "x"}}), ".data.added")
    assert report(lab, "--suggest", "-n", lab.namespace) == {"protect": []}  # Too young to have lasted.
    time.sleep(1.1)  # managedFields have whole seconds.
    first.patch({"data": {"a": "1"}}, **by_operator).ok()
    [rule] = learned(lab, 1)
    assert rule.keys() == {"name", "entries"} and rule["name"] == "operators"
    merge(lab)
    assert_denied(second.patch({"data": {"b": "x"}}))
    assert_untouched(second.patch({"data": {"another": "x"}}))
    assert report(lab, "--suggest", "-n", lab.namespace) == {"protect": []}

    second.patch({"data": {"another": None}}, **by_operator).ok()
    learned(lab, 2)
    merge(lab)
    assert_warned(second.patch({"data": {"a-third": "x"}}), "the addition of")
    assert_denied(second.patch({"data": {"b": "x"}}))
    assert report(lab, "--suggest", "-n", lab.namespace) == {"protect": []}


def test_a_secrets_undone_key_does_not_stand_for_its_password(lab):
    lab.policy(PRESET, observe=OBSERVE)
    _, secret = widget_and_child(lab, make("v1", "Secret", "db", data={"port": "MQ==", "password": "MQ=="}))
    secret.patch({"data": {"port": "Mg=="}}).ok()
    secret.put(secret.manifest, user=OPERATOR, manager="operator").ok()
    learned(lab, 1)
    merge(lab)
    assert_denied(secret.patch({"data": {"port": "Mg=="}}))
    assert_warned(secret.patch({"data": {"password": "Mg=="}}), ".data.password")


def test_an_edit_that_is_merely_still_there_counts_only_against_a_denial(lab):
    lab.policy(PRESET, observe=OBSERVE)
    (_, rewritten), (_, left) = (widget_and_child(lab, config_map(name)) for name in ("rewritten", "left"))
    left.patch({"data": {"a": "x", "added": "x"}}).ok()
    backdate(left, minutes=5)
    rewritten.patch({"data": {"b": ""}}).ok()
    rewritten.put(rewritten.manifest, user=OPERATOR, manager="operator").ok()
    [rule] = learned(lab, 1)
    assert [(each["fate"], each["guards"]) for each in rule["entries"][0]["edits"]] == [("unsure", ["changes"])]


def test_an_undone_removal_stands_for_removals_and_not_for_changes(lab):
    lab.policy(PRESET, observe=OBSERVE)
    _, child = widget_and_child(lab, config_map())
    child.patch({"data": {"a": None}}).ok()
    wait_for("the warning's row", lambda: stored(lab, "warned") == 1)
    assert report(lab, "--suggest", "-n", lab.namespace) == {"protect": []}
    time.sleep(1.1)  # managedFields have whole seconds.
    child.put(child.manifest, user=OPERATOR, manager="operator").ok()
    merge(lab)
    assert_denied(child.patch({"data": {"b": None}}))
    assert report(lab, "--suggest", "-n", lab.namespace) == {"protect": []}
    assert_warned(child.patch({"data": {"b": "x"}}), "may undo")


def test_an_old_edit_has_lasted_unless_the_operator_is_paused(lab):
    lab.policy(PRESET)
    parent, child = widget_and_child(lab, deployment())
    assert_warned(child.patch(in_container(name="sidecar", image="a"), "strategic"), "sidecar")
    backdate(child, days=1)
    parent.annotate({"example.com/pause": "true"}).ok()
    assert report(lab, "--suggest", "-n", lab.namespace) == {"protect": []}
    parent.annotate({"example.com/pause": None}).ok()
    parent.annotate({"example.com/managementState": "Unmanaged"}).ok()
    assert report(lab, "--suggest", "-n", lab.namespace) == {"protect": []}
    parent.annotate({"example.com/managementState": "Managed"}).ok()
    merge(lab)
    assert_untouched(child.patch(in_container(name="another", image="a", **env("A")), "strategic"))
    assert_warned(child.patch(in_container(**env("NEW")), "strategic"), "the addition of")


def test_no_rule_is_learned_against_a_pause(lab):
    lab.policy(PRESET, observe=OBSERVE)
    deployed = lab.applied(widget("deployed"), user=FLUX, manager=flux.MANAGER)
    deployed.annotate({"example.com/pauseReconciliation": "true", "crossplane.io/paused": "true"}).ok()
    flux.reconcile(deployed)
    _, child = widget_and_child(lab, widget("child"))
    for value, options in (("true", {}), (None, {"user": OPERATOR, "manager": "operator"})):
        child.annotate({"example.com/paused": value, "note": value}, **options).ok()
    assert [rule["name"] for rule in learned(lab, 4)] == ["operators"]
    merge(lab)
    assert_denied(child.annotate({"other": "1"}))
    for thing in (child, deployed):
        thing.annotate({"example.com/paused": "true"}).ok()


def test_a_console_is_offered_as_a_persons_tool_and_its_edit_is_then_undone(lab):
    lab.policy(observe=OBSERVE)
    settings = lab.applied(config_map())

    def edit_and_undo():
        settings.patch({"data": {"a": "x"}}, manager="portal").ok()
        settings.apply(force=True).ok()

    edit_and_undo()
    wait_for("both sides", lambda: stored(lab) == 2)
    assert report(lab, "--suggest", "-n", lab.namespace) == {"protect": [], "people": ["portal"]}
    merge(lab)
    edit_and_undo()
    assert [rule["managers"] for rule in learned(lab, 1)] == [["operator"]] and stored(lab) == 2
    assert "people" not in report(lab, "--suggest", "-n", lab.namespace)


def test_a_learned_rule_lets_the_operator_write_under_its_other_account(lab):
    lab.policy(observe=OBSERVE)
    child, settings = child_of(lab, "first", manager="operator"), lab.applied(config_map())
    edit(child, image="app:2").ok()
    child.put(child.manifest, user=OPERATOR, manager="operator").ok()
    settings.patch({"data": {"a": "x"}}).ok()
    settings.apply(force=True).ok()
    lab.policy(*learned(lab, 2))
    assert_untouched(settings.patch({"data": {"a": "y"}}, user=OPERATOR, manager="second-name"))

    lab.namespace = lab.new_namespace()
    there = {"user": f"system:serviceaccount:{lab.namespace}:operator", "manager": "operator"}
    child, settings = child_of(lab, "next", manager="operator"), lab.applied(config_map(), **there)
    assert_untouched(child.patch(in_container(name="next", image="app:3"), "strategic", **there))
    assert_untouched(settings.apply(config_map(a="new"), **there))
    assert_denied(edit(child, image="app:2"))
    assert_denied(settings.patch({"data": {"a": "x"}}))


def test_a_tools_rule_takes_its_writers_from_the_policy_and_not_from_what_was_seen(lab):
    cloud, elsewhere = "arn:aws:iam::1:role/flux", {"name": "flux", "preset": "flux", "namespaces": ["elsewhere"]}
    lab.policy(elsewhere, observe=OBSERVE)
    settings = lab.applied(config_map(), user=cloud, manager=flux.MANAGER)
    for user in (cloud, "mallory"):
        settings.patch({"data": {"a": "x"}}).ok()
        settings.apply(user=user, manager=flux.MANAGER, force=True).ok()
    wait_for("the findings", lambda: stored(lab, "undone") == 2)
    assert yaml.safe_load(lab.cli("report", "--suggest", "-n", lab.namespace).stdout) is None

    lab.policy(elsewhere | {"writers": {"users": [cloud]}})
    lab.policy(*learned(lab, 2))
    assert_denied(settings.apply(config_map(a="x"), user="mallory", manager=flux.MANAGER))
    assert_untouched(settings.apply(config_map(a="x"), user=cloud, manager=flux.MANAGER))


def test_a_second_name_is_protected_and_its_account_is_not_taken_for_the_operators(lab):
    lab.policy(observe=OBSERVE)
    child = child_of(lab, "first", manager="operator")
    edit(child, image="app:2").ok()
    child.patch(in_container(name="first", image="app:1"), "strategic", user=RIVAL, manager="patcher").ok()
    [rule] = learned(lab, 1)
    assert rule["entries"][0]["managers"] == ["operator", "patcher"] and "writers" not in rule
    lab.policy(rule)
    assert_denied(edit(child, image="app:2"), '"patcher"')


def test_nothing_is_learned_about_a_field_that_programs_fight_over(lab):
    lab.policy(observe=OBSERVE)
    settings = lab.applied(config_map())
    fight(settings, 3, "b")  # Over another field than in test_fights.py, whose gauge counts alike fights as one.
    settings.patch({"data": {"a": "x", "b": "x"}}).ok()
    settings.apply(force=True).ok()
    assert [rule["fields"] for rule in learned(lab, 2)] == [[".data.a"]]
