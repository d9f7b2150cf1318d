"""`report --fights`, and what a fight does to the records."""

import json
import subprocess

import pytest
import yaml

from tests.cli.test_report import FINDINGS, report
from tests.cluster.faults.releases import FIRST_RELEASE, SECOND_RELEASE, released
from tests.support.lab import OPERATOR, rule
from tests.support.objects import config_map
from tests.support.operators import widget_and_child
from webhook.sandbox.processes import wait_for
from webhook.state.fights import find_fights
from webhook.state.findings import Example, Row, object_key, with_rounds

RIVAL = "system:serviceaccount:billing:rival"


def fight(thing, rounds, key="a"):
    for _ in range(rounds):
        thing.patch({"data": {key: "x"}}, user=RIVAL, manager="rival").ok()
        thing.apply(force=True).ok()


def stored(lab, outcome="overwritten"):
    rows = json.loads(lab.api.get(FINDINGS)["data"]["findings.json"])["rows"]
    return sum(row["count"] for row in rows if (row["namespace"], row["outcome"]) == (lab.namespace, outcome))


def test_a_fight_is_listed_from_its_third_round_and_the_printed_rule_ends_it(lab):
    lab.policy(observe=[{"name": "all"}])
    settings, mine = lab.applied(config_map()), ("--fights", "-n", lab.namespace)
    fight(settings, 2)
    wait_for("two rounds", lambda: stored(lab) == 4)
    assert report(lab, *mine) == {"fights": []}
    before = lab.replica.metric("fieldguard_fights")
    fight(settings, 1)
    wait_for("the gauge", lambda: lab.replica.metric("fieldguard_fights") == before + 1)

    [found] = report(lab, *mine, "--user", RIVAL)["fights"]
    assert found.pop("first") <= found.pop("last")
    sides = {"managers": ["operator", "rival"], "users": [OPERATOR, RIVAL]}
    examples = [{"namespace": lab.namespace, "name": "settings"}]
    assert (
        found
        == {"resource": "configmaps", "field": ".data.a", "fields": [".data.a"], "count": 6, "examples": examples}
        | sides
    )

    shown = lab.cli("report", *mine).stdout
    assert f'3x by "rival", as {RIVAL}' in shown
    lab.policy(*yaml.safe_load(shown.partition("`protect:`")[2]), mode="audit", observe=[{"name": "all"}])
    settings.patch({"data": {"a": "x", "c": "x"}}, user=RIVAL, manager="rival").ok()
    assert settings.get()["data"] == {"a": "1", "b": "2", "c": "x"}


def install_ending_rule(lab):
    shown = lab.cli("report", "--fights", "-n", lab.namespace).stdout
    lab.policy(*yaml.safe_load(shown.partition("`protect:`")[2]), observe=[{"name": "all"}])


@pytest.mark.parametrize("named", [None, "manager"])
def test_one_program_adds_a_key_and_another_strips_it(lab, named):
    lab.policy(observe=[{"name": "all"}])
    operator = {"user": "system:serviceaccount:shop:shop-controller", "manager": named, "agent": "manager"}
    platform = {"user": "system:serviceaccount:cattle:platform", "manager": None, "agent": "endpoints-publisher"}
    _, child = widget_and_child(lab, config_map(), manager="manager")
    for _ in range(3):
        child.annotate({"published": "yes"}, **platform).ok()
        child.put(child.manifest, **operator).ok()
        for value in ("yes", None):  # This one removes its own key.
            child.annotate({"busy": value}, user=RIVAL, manager=None, agent="rival").ok()
    wait_for("three removals", lambda: stored(lab) == 3)
    [found] = report(lab, "--fights", "-n", lab.namespace)["fights"]
    assert found["field"] == ".metadata.annotations.published"
    assert found["managers"] == ["endpoints-publisher", "manager"]
    install_ending_rule(lab)
    assert "published" not in child.annotate({"published": "yes"}, **platform).ok()["metadata"].get("annotations", {})


def test_taking_over_many_objects_once_is_no_fight_and_sixty_keys_are_one(lab):
    lab.policy(observe=[{"name": "all"}])
    for number in range(20):
        fight(lab.applied(config_map(f"once-{number}")), 1)
    keys = [f"key-{number}" for number in range(60)]
    settings = lab.applied(config_map(**dict.fromkeys(keys, "1")))
    theft = {"data": dict.fromkeys(keys, "x")}
    for _ in range(3):
        settings.patch(theft, user=RIVAL, manager="rival").ok()
        settings.apply(force=True).ok()
    wait_for("the findings", lambda: stored(lab) == 40 + 300)
    [found] = report(lab, "--fights", "-n", lab.namespace)["fights"]
    assert (found["field"], found["count"]) == (".data", 6)
    install_ending_rule(lab)
    assert set(settings.patch(theft, user=RIVAL, manager="rival").ok()["data"].values()) == {"1"}
    wait_for("the revert", lambda: stored(lab, "reverted"))
    lab.cli("report", "--reset")  # The fields past the fiftieth count as dropped, which other tests would see.


def test_a_fight_over_many_objects_in_turn_is_found():
    def row(user, winner, loser):
        rounds = {}
        for name in [f"web-{number}" for number in range(200)] * 3:
            rounds = with_rounds(rounds, {object_key(name): 1})
        key = ("all", "audit", "overwritten", user, "configmaps", ".data.a", loser, "shop")
        return Row(*key, 600, 1, 1, "web-0", "", False, {}, more_objects=True, manager=winner, rounds=rounds)

    assert len(find_fights([row("A", "a", "b"), row("B", "b", "a")])) == 1


def test_a_long_fight_floods_nothing_and_every_round_is_counted(bare):
    replica = bare.start("--shutdown-delay", "0").wait_ready()
    bare.policy(observe=[{"name": "all"}])
    settings = bare.applied(config_map())
    fight(settings, 25)
    wait_for("the first rounds", lambda: stored(bare) == 50)
    versions = set()
    for _ in range(15):
        fight(settings, 10)
        versions.add(bare.api.get(FINDINGS)["metadata"]["resourceVersion"])
    wait_for("the metric", lambda: replica.metric("fieldguard_findings_total", outcome="overwritten") == 350)
    # One more of each is allowed for, as a slow machine may reach the end of a limit's period.
    assert len(versions) <= 2 and len(bare.findings(2)) <= 4 and bare.listed("/api/v1/{}/events") == []

    settings.patch({"data": {"b": "x"}}).ok()
    settings.apply(force=True).ok()
    wait_for("news to be stored", lambda: (stored(bare, "undone"), stored(bare)) == (1, 350))
    assert bare.findings(3)[-1]["outcome"] == "undone"


@pytest.mark.slow
def test_earlier_releases_read_a_store_with_the_new_outcomes(lab, tmp_path_factory):
    lab.policy(observe=[{"name": "all"}])
    _, child = widget_and_child(lab, config_map())
    fight(child, 1)
    child.patch({"data": {"b": "x"}}).ok()
    child.apply(force=True).ok()
    wait_for("the findings", lambda: (stored(lab, "undone"), stored(lab)) == (1, 2))
    for commit in (FIRST_RELEASE, SECOND_RELEASE):
        command = [*released(commit, tmp_path_factory.mktemp(commit)), "report", "-n", lab.namespace, "-o", "json"]
        done = subprocess.run(command, env=lab.plane.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert {each["outcome"] for each in json.loads(done.stdout)["findings"]} == {"undone", "overwritten"}


def test_suggest_allows_neither_side_even_with_no_observe_rule(lab):
    rivals = rule(name="rival", managers=["rival"], writers={"users": [RIVAL]})
    lab.policy(rule(), rivals, mode="audit")
    settings = lab.applied(config_map())
    fight(settings, 1)
    settings.patch({"data": {"b": "x"}}, user=RIVAL, manager="rival").ok()
    wait_for("the findings", lambda: stored(lab, "would-deny") == 3)
    for only in ([], ["--rule", "ops"]):
        shown = lab.cli("report", "--suggest", "-n", lab.namespace, *only).stdout
        [suggested] = yaml.safe_load(shown)["protect"]
        assert [entry["fields"] for entry in suggested["allow"]] == [[".data.b"]]
        assert "fight over it: configmaps .data.a" in shown


def test_what_is_a_fight():
    def row(user, winner, loser, name):
        key = ("all", "audit", "overwritten", user, "configmaps", ".data.a", loser, "shop")
        return Row(*key, 3, 1, 1, name, "", False, {}, examples=(Example("shop", name),), manager=winner)

    def sides(*moves):
        return [list(each.sides) for each in find_fights(row(*move.split()) for move in moves)]

    assert sides("A a b x", "B b a x", "C c d y", "D d c y") == [["a", "b"], ["c", "d"]]
    assert sides("A a b x", "B b c x", "C c a x") == [["a", "b", "c"]]
    assert sides("A a b x", "C c b x") == []  # Nobody takes it back.
    assert sides("A a b x", "B b a y") == []  # On different objects.
    assert sides("A a b x", "A b a x") == []  # One operator under two names.
