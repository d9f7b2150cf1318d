"""`report --suggest` turns the edits that were undone into protect rules."""

import yaml

from tests.cli.test_fights import RIVAL, fight, stored
from tests.cli.test_report import report
from tests.support import flux
from tests.support.lab import FLUX, HPA, OPERATOR, assert_denied, assert_untouched
from tests.support.objects import config_map, deployment, in_container, owned_by, widget
from webhook.sandbox.processes import wait_for

OBSERVE = [{"name": "all"}]
CONTAINER = ".spec.template.spec.containers"
GUARDS = {"guards": ["changes", "additions"]}


def learned(lab, count):
    wait_for("the findings", lambda: stored(lab, "undone") == count)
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


def test_what_an_operator_undid(lab):
    lab.policy(observe=OBSERVE)
    child = child_of(lab, "first", manager="operator")
    edit(child, image="app:2", env=[{"name": "DEBUG", "value": "1"}]).ok()
    child.put(child.manifest, user=OPERATOR, manager=None, agent="operator").ok()

    [rule] = learned(lab, 2)
    assert rule == GUARDS | {
        "name": "widgets-deployments-learned",
        "parents": ["widgets.example.com"],
        "resources": ["deployments.apps"],
        "fields": [f'{CONTAINER}[*].env[name="DEBUG"]', f"{CONTAINER}[*].image"],
    }
    lab.policy(rule)
    other = child_of(lab, "second", manager="operator")
    for undone in ({"image": "app:2"}, {"env": [{"name": "DEBUG", "value": "1"}]}):
        assert_denied(edit(other, **undone), "change Widget/second")
    assert_untouched(edit(other, workingDir="/never-undone"))
    assert_untouched(other.put(other.manifest, user=OPERATOR, manager="second-name"))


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
    assert rule["managers"] == ["operator", "patcher"] and "writers" not in rule
    lab.policy(rule)
    assert_denied(edit(child, image="app:2"), 'owner "patcher"')


def test_nothing_is_learned_about_a_field_that_programs_fight_over(lab):
    lab.policy(observe=OBSERVE)
    settings = lab.applied(config_map())
    fight(settings, 3, "b")  # Over another field than in test_fights.py, whose gauge counts alike fights as one.
    settings.patch({"data": {"a": "x", "b": "x"}}).ok()
    settings.apply(force=True).ok()
    assert [rule["fields"] for rule in learned(lab, 2)] == [[".data.a"]]
