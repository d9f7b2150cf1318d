"""Who counts as a person: consoles, the key `people`, and the names that programs use too."""

import pytest

from tests.support.lab import OPERATOR, assert_denied, assert_untouched, assert_warned, rule
from tests.support.objects import config_map, deployment, owned_by, widget
from tests.support.operators import PRESET

CONSOLE = "system:serviceaccount:consoles:console"
CHILDREN = {"name": "children", "parents": ["widgets.example.com"]}
RESTARTED = {"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}}
USER_AGENTS = [
    "Headlamp 0.45.0 (linux/amd64)",
    "dashboard/dashboard-api:1.13.0",
    "oc/4.18.0 (linux/amd64) kubernetes/0a1b2c3",
    "Freelens/1.10.3",
    "kubernetes-mcp-server/0.0.66 (linux/amd64)",
    "portal-v2/1.0",
]


def child_of_a_widget(lab, manager="operator"):
    parent = lab.created(widget())
    return lab.created(owned_by(config_map(level="1"), parent.get()), user=OPERATOR, manager=manager)


def set_level(child, level, **options):
    return child.patch({"data": {"level": level}}, **options)


@pytest.mark.parametrize("failure_policy", ["Ignore", "Fail"])
def test_a_console_writes_by_hand_under_its_own_service_account(lab, failure_policy):
    lab.policy(CHILDREN, people=["portal-*"], failurePolicy=failure_policy)
    child = child_of_a_widget(lab)
    for agent in USER_AGENTS:
        assert_denied(set_level(child, "2", user=CONSOLE, manager=None, agent=agent), ".data.level")
    with lab.no_calls():
        assert_untouched(set_level(child, "2", user=CONSOLE, manager=None, agent="dashboard-operator/1.0"))


def test_what_a_console_set_is_not_the_operators(lab):
    lab.policy(PRESET, people=["portal-*"])
    child = child_of_a_widget(lab)
    for index, agent in enumerate([*USER_AGENTS, "node-fetch/1.0"]):
        child.patch({"data": {f"key-{index}": "a"}}, manager=None, agent=agent).ok()
        assert_untouched(child.patch({"data": {f"key-{index}": "b"}}))


@pytest.mark.parametrize("name", ["node-fetch", "agent"])
@pytest.mark.parametrize("guard", [CHILDREN, PRESET], ids=["parents", "preset"])
def test_with_a_name_of_both_sides_the_user_decides(lab, name, guard):
    lab.policy(guard)
    child = child_of_a_widget(lab, name)
    with lab.no_calls():
        assert_untouched(set_level(child, "2", user=OPERATOR, manager=None, agent=name))
    expect = assert_denied if guard is CHILDREN else assert_warned
    expect(set_level(child, "3", dryRun="All"), ".data.level")
    expect(set_level(child, "3", manager=None, agent=name), ".data.level")


def test_a_platforms_user_is_a_program(lab):
    lab.policy(CHILDREN)
    child = child_of_a_widget(lab)
    assert_denied(set_level(child, "2", user="system:admin"))
    assert_untouched(set_level(child, "2", user="eks:addon-manager", manager="eks"))


@pytest.mark.parametrize("failure_policy", ["Ignore", "Fail"])
@pytest.mark.parametrize("keeps_more", [False, True])
def test_a_service_accounts_nameless_removal_is_not_kubectls_own(lab, failure_policy, keeps_more):
    lab.policy(rule(managers=["kubectl-rollout"], writers=None), failurePolicy=failure_policy)
    web = lab.created(deployment(), user=OPERATOR, manager="operator")
    web.patch(RESTARTED, manager="kubectl-rollout").ok()
    if keeps_more:
        web.patch({"spec": {"paused": True}}, manager="kubectl-rollout").ok()
    pointer = "/spec/template/metadata/annotations"
    assert_denied(web.remove(pointer, user=OPERATOR, manager=None, agent="operator"), "restartedAt")
    assert_untouched(web.remove(pointer, manager="kubectl-rollout"))
