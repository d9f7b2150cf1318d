"""What aliases may add to a policy. `make bench` times the refusal."""

import json
import subprocess

import pytest

from tests.cluster.faults.releases import SECOND_RELEASE, first_release, released
from tests.support.lab import assert_denied, policy_text, rule
from tests.support.objects import config_map
from webhook.policy.lint import lint
from webhook.policy.load import MAX_PROBLEMS, load_policy
from webhook.policy.problems import PolicyError
from webhook.registration.webhooks import accept_policy
from webhook.sandbox.processes import wait_for


def sharing(rules, fields):
    lists = [f"&shared {json.dumps(fields)}", *["*shared"] * (rules - 1)]
    return "protect:\n" + "".join(
        f"- {{name: r{n}, managers: m{n}, exceptFields: {text}}}\n" for n, text in enumerate(lists)
    )


def paths(count, steps=0):
    return [f".a{index}" + ".b" * steps for index in range(count)]


TOO_MANY = sharing(1000, paths(210, 200))
LIMIT = "aliases of this add more than 200,000 values"
RELEASED = {
    "values written out": json.dumps({"protect": [rule(name=f"r{n}", exceptFields=paths(600)) for n in range(90)]}),
    "values through aliases": sharing(100, paths(1980)),
    "characters through aliases": sharing(100, [f".{'a' * 500}{index}" for index in range(50)]),
    "rules": json.dumps({"protect": [{"name": f"r{n}", "managers": "m"} for n in range(1100)]}),
}


@pytest.mark.parametrize("text", RELEASED.values(), ids=list(RELEASED))
def test_what_the_first_release_took_still_loads(text):
    assert len(accept_policy(text).protect) == text.count("managers")


@pytest.mark.slow
def test_the_first_release_really_took_those_and_no_more_aliases(tmp_path):
    check = [*first_release(tmp_path), "check", "-"]
    for text, code in (*((text, 0) for text in RELEASED.values()), (sharing(203, paths(990)), 1)):
        assert subprocess.run(check, input=text, text=True, capture_output=True).returncode == code


@pytest.mark.parametrize(
    "text",
    [
        sharing(203, paths(990)),
        f"protect:\n- &base {{name: a, managers: {paths(1000)}}}\n" + "- {<<: *base, name: b}\n" * 200,
        f"x: &long {'a' * 100_000}\ny: [{'*long,' * 1100}]",
        f"x: &long {'a' * 100_000}\ny: [{'{*long : 1},' * 1100}]",
    ],
    ids=["a list", "merge keys", "a long text", "a long key"],
)
def test_past_the_limit_it_is_refused_with_the_limit_and_a_line(text):
    with pytest.raises(PolicyError, match=rf"line \d+: {LIMIT}"):
        load_policy(text)


NAMES = [f"{'a' * 496}{index:04}" for index in range(190)]
TOO_LONG = "aliases of this add more than 16,000,000 characters"


def sharing_names(rules, key="managers: {}"):
    lists = [f"&shared {json.dumps(NAMES)}", *["*shared"] * (rules - 1)]
    return "protect:\n" + "".join(f"- {{name: r{n}, {key.format(text)}}}\n" for n, text in enumerate(lists))


@pytest.mark.parametrize(
    "text",
    [
        sharing_names(900),
        sharing_names(900, "managers: m, writers: {{users: {}}}"),
        f"protect:\n- &base {{name: a, managers: {NAMES}}}\n" + "- {<<: *base, name: b}\n" * 900,
        f"protect:\n- {{name: a, fields: &shared {NAMES}}}\n" + "- {name: b, managers: *shared}\n" * 900,
    ],
    ids=["managers", "writers", "merge keys", "anchored as paths"],
)
def test_long_names_that_many_rules_share_are_refused(text):
    with pytest.raises(PolicyError, match=rf"line 2: {TOO_LONG}"):
        load_policy(text)


def test_long_field_paths_may_be_shared_as_in_the_first_release():
    assert len(load_policy(sharing(900, [f".{name}" for name in NAMES])).protect) == 900


def test_the_documents_of_a_file_share_the_limit():
    with pytest.raises(PolicyError, match=LIMIT):
        load_policy(f"a: &list {paths(400)}\nb: [{'*list,' * 300}]\n---\n" * 2)


def test_a_mistake_that_aliases_repeat_is_explained_only_so_often():
    text = f"protect:\n- &bad {json.dumps(rule(resources=['Pods'] * 50))}\n" + "- *bad\n" * 49
    with pytest.raises(PolicyError, match=r"^line 2: protect\[0\].resources\[0\]: 'Pods' matches no") as refusal:
        load_policy(text)
    assert len(refusal.value.problems) == MAX_PROBLEMS + 1


def test_the_lint_says_where_it_stopped_comparing_rules():
    rules = [rule(name=f"r{n}", fields=[f".a{n}{path}" for path in paths(1000)]) for n in range(3)]
    [warning] = lint(load_policy(json.dumps({"protect": rules})))
    assert "too large to compare the rules" in warning.message


def test_400_ordinary_rules_that_share_lists_are_accepted():
    shared = {"exceptNamespaces": [f"sandbox-{index}" for index in range(40)], "resources": ["deployments.apps"]}
    head = "protect:\n- &base " + json.dumps(rule(**shared, allow=[{"groups": ["sre"], "fields": [".spec.replicas"]}]))
    rest = (f"\n- {{<<: *base, name: r{n}, managers: m{n}, writers: {{users: u{n}}}}}" for n in range(399))
    assert len(accept_policy(head + "".join(rest)).protect) == 400


def test_check_and_the_server_refuse_it(lab):
    lab.policy(rule())
    wrapped = json.dumps({"kind": "ConfigMap", "metadata": {"name": "fieldguard"}, "data": {"policy.yaml": TOO_MANY}})
    for text in (TOO_MANY, wrapped):
        done = lab.cli("check", "-", stdin=text)
        assert done.returncode == 1 and LIMIT in done.stderr
    assert_denied(lab.installation.write_policy(TOO_MANY), LIMIT)
    assert TOO_LONG in lab.cli("check", "-", stdin=sharing_names(900)).stderr
    assert_denied(lab.installation.write_policy(sharing_names(900)), TOO_LONG)


@pytest.mark.slow
def test_one_that_got_in_is_refused_and_the_next_one_is_taken(bare):
    bare.installation.write_policy(TOO_MANY).ok()
    replica = bare.start()
    wait_for("the refusal", lambda: LIMIT in str(replica.logged(level="error") + replica.logged(level="warning")))
    bare.installation.write_policy(policy_text(rule())).ok()
    replica.wait_ready()
    bare.installation.wait_for_policy(policy_text(rule()))
    assert_denied(bare.applied(config_map()).patch({"data": {"a": "x"}}))


def with_writers(count):
    rules = [
        {"name": f"r{n}", "managers": f"operator-{n}", "writers": {"users": f"{'u' * 40}{n}"}} for n in range(count)
    ]
    return json.dumps({"mode": "enforce", "protect": rules})


@pytest.mark.slow
def test_the_longest_condition_that_a_release_took_still_guards(bare, tmp_path):
    check = [*released(SECOND_RELEASE, tmp_path), "check", "-"]
    for count, code in ((980, 0), (1000, 1)):
        assert subprocess.run(check, input=with_writers(count), text=True, capture_output=True).returncode == code
    bare.installation.write_policy(with_writers(980)).ok()
    bare.start().wait_ready()
    bare.installation.wait_for_policy(with_writers(980))
    thing = bare.thing(config_map())
    thing.apply(manager="operator-7").ok()
    assert_denied(thing.patch({"data": {"a": "x"}}), "r7")


def test_a_condition_that_cannot_be_made_to_fit_is_refused():
    rules = [rule(name=name[-4:], managers=name, writers={"users": name}, guards="deletes") for name in NAMES]
    with pytest.raises(PolicyError, match=r"its filter takes \d+ characters of the 100000 allowed"):
        accept_policy(policy_text(*rules, failurePolicy="Fail"))
