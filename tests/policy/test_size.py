"""Limits on the expanded policy. `make bench` times the refusal."""

import json

import pytest

from tests.support.lab import assert_denied, policy_text, rule
from tests.support.objects import config_map
from webhook.policy.load import load_policy
from webhook.policy.problems import PolicyError
from webhook.policy.size import MAX_RULES, MAX_VALUES
from webhook.policy.source import read_sources
from webhook.registration.webhooks import accept_policy


def sharing(rules, fields):
    lists = [f"&shared {json.dumps(fields)}", *["*shared"] * (rules - 1)]
    return "protect:\n" + "".join(f"- {{name: r{n}, managers: m{n}, fields: {text}}}\n" for n, text in enumerate(lists))


LONG_PATHS = sharing(900, [f".a{index}" + ".b" * 200 for index in range(210)])
MANY_PATHS = sharing(900, [f".a{index}" for index in range(210)])
MERGED = f"protect:\n- &base {{name: a, managers: {list(map(str, range(100)))}}}\n" + "- {<<: *base, name: b}\n" * 900


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (LONG_PATHS, "2,000,000 characters"),
        (MANY_PATHS, "50,000 values"),
        (MERGED, "50,000 values"),
        (f"x: &long {'a' * 100_000}\ny: [{'{*long : 1},' * 30}]", "2,000,000 characters"),
        # Only PyYAML's own parser reads the escape.
        (MANY_PATHS.replace("r0", '"\\ud83d"'), "50,000 values"),
        (sharing(MAX_RULES, [".a"]) + "inherit: [{name: i, labels: a}]", "1,000 rules"),
    ],
    ids=["long paths", "many paths", "merge keys", "aliases as keys", "odd escape", "rules"],
)
def test_past_a_limit_it_is_refused_with_the_limit_and_a_line(text, limit):
    with pytest.raises(PolicyError, match=rf"line \d+: the policy has more than {limit}"):
        load_policy(text)


def test_at_the_limit_of_rules_it_loads():
    assert len(load_policy(sharing(MAX_RULES, [".a"])).protect) == MAX_RULES


def test_400_ordinary_rules_that_share_lists_are_accepted():
    shared = {"exceptNamespaces": [f"sandbox-{index}" for index in range(40)], "resources": ["deployments.apps"]}
    head = "protect:\n- &base " + json.dumps(rule(**shared, allow=[{"groups": ["sre"], "fields": [".spec.replicas"]}]))
    rest = (f"\n- {{<<: *base, name: r{n}, managers: m{n}, writers: {{users: u{n}}}}}" for n in range(399))
    assert len(accept_policy(head + "".join(rest)).protect) == 400


def test_other_manifests_beside_a_policy_may_be_larger():
    assert len(read_sources(f"a: &a [{'x,' * 1000}]\nb: [{'*a,' * (MAX_VALUES // 1000)}]\n---\nprotect: []")) == 2


def test_check_and_the_server_refuse_it(lab):
    lab.policy(rule())
    wrapped = json.dumps({"kind": "ConfigMap", "metadata": {"name": "fieldguard"}, "data": {"policy.yaml": LONG_PATHS}})
    for text in (LONG_PATHS, wrapped):
        done = lab.cli("check", "-", stdin=text)
        assert done.returncode == 1 and "2,000,000 characters" in done.stderr
    assert_denied(lab.installation.write_policy(LONG_PATHS), "2,000,000 characters")


@pytest.mark.slow
def test_one_that_got_in_keeps_no_replica_unready(bare):
    bare.installation.write_policy(LONG_PATHS).ok()
    assert bare.start().wait_ready().metric("fieldguard_policy_valid") == 0
    bare.installation.set_policy(policy_text(rule()))
    assert_denied(bare.applied(config_map()).patch({"data": {"a": "x"}}))
