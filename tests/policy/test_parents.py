"""From an owner reference's kind to a resource, and the keys that go with `parents`."""

import pytest

from tests.admission.test_registration import webhooks
from tests.support.lab import policy_text, rule
from webhook.policy.lint import lint
from webhook.policy.load import load_policy
from webhook.policy.operators import PauseMark
from webhook.policy.parents import as_parent, certain_parts, resources_of
from webhook.policy.problems import PolicyError

PLURALS = {
    "Cache": "caches",
    "Policy": "policies",
    "Gateway": "gateways",
    "Prometheus": "prometheuses",
    "Elasticsearch": "elasticsearches",
    "KafkaMirrorMaker2": "kafkamirrormaker2s",
}


@pytest.mark.parametrize(("kind", "plural"), PLURALS.items())
def test_the_likeliest_plural(kind, plural):
    assert resources_of(kind, "example.com")[0] == f"{plural}.example.com"


@pytest.mark.parametrize("kind", [*PLURALS, "Redis", "E"])
def test_what_the_condition_asks_of_a_reference_holds_for_every_glob_that_matches_it(kind):
    for name in resources_of(kind, "db.example.com"):
        cuts = [(start, end) for end in range(len(name) + 1) for start in range(end + 1)]
        for pattern in (name, *(f"{name[:start]}*{name[end:]}" for start, end in cuts)):
            start, end = certain_parts(pattern)
            assert kind.lower().startswith(start) and "db.example.com".endswith(end), pattern


def test_an_irregular_plural_is_spelled_as_a_glob():
    assert as_parent("redis.example.com", "Redis") == "redis.example.com"
    assert as_parent("indices.example.com", "Index") == "index*.example.com"


@pytest.mark.parametrize(
    ("equals", "value", "is_set"),
    [
        (None, "", True),
        (None, None, False),
        (True, "true", True),
        ("true", True, True),
        (True, 1, False),
        (False, False, True),
        (0, False, False),
        ("a", {"a": 1}, False),
    ],
)
def test_a_pause_mark(equals, value, is_set):
    assert PauseMark(".spec.paused", equals).is_set_on({"spec": {"paused": value}}) is is_set
    assert not PauseMark(".spec.paused", equals).is_set_on({"spec": []})


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("parents: [Cache]", "is not a resource"),
        ("parents: [a.example.com], pausedWhen: [{equals: a}]", "field"),
        ("parents: [a.example.com], pausedWhen: [{field: spec.paused}]", "starts with a dot"),
        ("parents: [a.example.com], pausedWhen: [{field: .}]", "name one field"),
        ("parents: [a.example.com], pausedWhen: [{field: .a, equals: [b]}]", "equals takes a text"),
        ("parents: [a.example.com], managers: [a], guards: [deletes]", "needs writers"),
    ],
)
def test_a_bad_rule_is_refused(keys, words):
    with pytest.raises(PolicyError, match=words):
        load_policy(f"protect: [{{name: a, {keys}}}]")


def test_the_usual_rules_draw_no_warning():
    by_parent = [rule(name=name, parents=[f"{name}.example.com"], writers={"users": [name]}) for name in ("as", "bs")]
    others = [{"name": "c", "preset": "operators"}, {"name": "d", "parents": "ds.example.com", "guards": "deletes"}]
    assert lint(load_policy(policy_text(*by_parent, *others))) == []


def test_a_policy_without_parents_pays_nothing_for_them():
    assert "handEdit" not in (text := str(webhooks(policy_text(rule()))[0])) and "ownerReferences" not in text
