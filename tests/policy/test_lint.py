import pytest

from tests.support.lab import OPERATOR, policy_text, rule
from webhook.policy.lint import lint
from webhook.policy.load import load_policy

OTHER = rule(name="other", writers={"users": ["ci"]})


def warnings(*protect, **keys):
    return "\n".join(map(str, lint(load_policy(policy_text(*protect, **keys)))))


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (warnings(), "no rules"),
        (warnings(rule(resources=[])), "protect[0].resources: the list is empty"),
        (warnings(rule(namespaces=["dev-a", "kube-node-lease"]), exempt={"namespaces": ["dev-*"]}), "exempt or"),
        (warnings(rule(fields=[".spec.a"], exceptFields=[".spec"])), "takes away all of fields"),
        (warnings(rule(resources=["events"])), "never protected"),
        (warnings(rule(writers={"users": []})), "the manager itself is blocked"),
        (warnings(rule(fields=[".data.app.yaml"])), '.data["app.yaml"]'),
        (warnings(rule(), OTHER), "would block that rule's writer 'ci'"),
        (warnings({"name": "f", "preset": "flux"}, rule(managers=["*"])), "flux-system:kustomize-controller"),
        (warnings(inherit=[{"name": "a", "labels": ["flink.apache.org/canary"]}]), "is a marker and will be copied"),
        (warnings(inherit=[{"name": "a", "labels": ["argocd.argoproj.io/*"]}]), "matches only markers"),
        (warnings(inherit=[{"name": "a", "labels": ["a"], "children": ["endpoints"]}]), "never inherit"),
    ],
    ids=range(12),
)
def test_what_is_probably_not_meant(found, expected):
    assert expected in found


@pytest.mark.parametrize(
    "rules",
    [
        [{"name": name, "preset": name} for name in ("flux", "argocd", "helm", "hpa")],
        [rule(namespaces=["a"]), OTHER | {"namespaces": ["b"]}],
        [rule(fields=[".spec.a"]), OTHER | {"fields": [".spec.b"]}],
        [rule(allow=[{"users": ["ci"]}]), OTHER | {"allow": [{"users": [OPERATOR]}]}],
        [rule(selector={"matchLabels": {"a": "1"}}), OTHER | {"selector": {"matchLabels": {"a": "2"}}}],
    ],
)
def test_rules_that_do_not_meet_draw_no_warning(rules):
    assert warnings(*rules, inherit=[{"name": "a", "labels": ["team", "example.com/*"]}]) == ""


def inherit_warnings(**keys):
    return warnings(inherit=[{"name": "a", **keys}])


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"labels": ["team"], "parents": ["*", "namespaces"]}, "every create calls fieldguard: name children"),
        ({"labels": ["team"], "required": True}, "every create calls fieldguard: name children"),
        ({"labels": ["team"], "children": ["pods"], "exceptChildren": ["*"]}, "every resource here is excepted"),
        ({"annotations": []}, "annotations: the list is empty"),
        ({"annotations": ["helm.sh/hook"]}, "is a marker and will be copied"),
        ({"annotations": ["kubectl.kubernetes.io/*"]}, "matches only markers"),
        ({"annotations": ["a/b"], "exceptAnnotations": ["a/*"]}, "takes away all of annotations"),
        ({"annotations": ["a"], "exceptLabels": ["b"]}, "the rule has no labels"),
    ],
)
def test_what_is_probably_not_meant_in_an_inherit_rule(keys, expected):
    assert expected in inherit_warnings(**keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"labels": ["team"], "parents": ["*", "namespaces"], "children": ["pods"], "required": True},
        {"labels": ["app.kubernetes.io/*"], "exceptLabels": ["*/name", "*/component"]},
        {"labels": ["app.kubernetes.io/name"]},
        {"labels": ["*"], "exceptChildren": ["pods"]},
        {"labels": [], "annotations": ["*", "Example.com/Contact"]},
    ],
)
def test_a_sound_inherit_rule_draws_no_warning(keys):
    assert inherit_warnings(**keys) == ""


def test_people_that_match_a_deploy_tool():
    found = warnings(rule(), people=["portal", "*-controller"])
    assert "people[1]: it matches 'argocd-application-controller'" in found
