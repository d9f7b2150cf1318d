"""The registration's rules and condition, at their edges."""

import pytest

from tests.support.lab import assert_denied, assert_untouched, rule
from tests.support.objects import config_map, role_to_read
from webhook.sandbox.api import EDITORS

STEAL = {"data": {"a": "x"}}
GLOBS = [f"department-{index}:*:admins" for index in range(20)]
GROUPS = [EDITORS, *(f"department-{index}:some-long-team-name:members" for index in range(1000))]


@pytest.mark.smoke
@pytest.mark.parametrize(
    "keys",
    [
        {"protect": [rule(allow=[{"groups": GLOBS}])]},
        {"protect": [rule(writers={"groups": GLOBS})]},
        {"protect": [rule()], "exempt": {"groups": GLOBS}},
    ],
    ids=["allow", "writers", "exempt"],
)
def test_a_user_in_a_thousand_groups_is_judged_by_us(lab, keys):
    """The fixture `lab` also checks that the condition raised no error."""
    lab.policy(*keys["protect"], exempt=keys.get("exempt"), failurePolicy="Fail")
    thing = lab.applied(config_map(), user=None)
    assert_untouched(thing.patch({"data": {"new": "x"}}, groups=GROUPS))
    assert_denied(thing.patch(STEAL, groups=GROUPS), ".data.a")
    assert_untouched(thing.patch(STEAL, groups=[*GROUPS, "department-19:x:admins"]))


def test_a_user_in_a_thousand_groups_against_many_rules_with_globs(lab):
    def globs(number):
        return [f"unit-{number}-{glob}" for glob in GLOBS]

    lab.policy(
        *(rule(name=f"r{number}", allow=[{"groups": globs(number)}]) for number in range(40)), failurePolicy="Fail"
    )
    thing = lab.applied(config_map())
    for count in (30, 1000):
        assert_denied(thing.patch(STEAL, groups=GROUPS[:count]), ".data.a")


@pytest.mark.smoke
@pytest.mark.parametrize(
    ("keys", "scope"),
    [
        ({}, "*"),
        ({"exceptNamespaces": ["other"]}, "*"),
        ({"namespaces": ["test-*"]}, "Namespaced"),
        ({"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}}, "Namespaced"),
    ],
)
def test_a_rule_that_names_namespaces_registers_only_namespaced_resources(lab, keys, scope):
    lab.policy(rule(**keys))
    assert {each["scope"] for each in lab.registration()["webhooks"][0]["rules"]} == {scope}
    assert_denied(lab.applied(config_map()).patch(STEAL))
    role = lab.applied(role_to_read(lab.namespace, "", "pods"))
    if scope == "*":
        assert_denied(role.patch({"rules": []}))
    else:
        with lab.no_calls():
            assert_untouched(role.patch({"rules": []}))
