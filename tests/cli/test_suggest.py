"""`report --suggest`: each entry lets the seen write pass, and no wider one."""

import itertools

import yaml

from tests.cli.test_report import report
from tests.support.lab import assert_denied, assert_untouched, rule
from tests.support.objects import config_map, make
from webhook.cli.report.suggestions import Suggestions, suggest_allowances
from webhook.sandbox.processes import wait_for
from webhook.state.findings import Row, StoredFindings, add_rows

ROTATOR, OTHER = "system:serviceaccount:data:rotator", "system:serviceaccount:data:other"


def suggested(lab, count):
    mine = ("--rule", lab.namespace)
    wait_for("the findings", lambda: sum(row["count"] for row in report(lab, *mine)["findings"]) == count)
    [found] = yaml.safe_load(lab.cli("report", "--suggest", *mine).stdout)["protect"]
    assert [found] == report(lab, "--suggest", *mine)["protect"]
    return found


def test_of_all_combinations_only_those_seen_pass(lab):
    lab.policy(rule(name=lab.namespace), mode="audit")
    here, there, data = lab.namespace, lab.new_namespace(), {"password": "AAAA", "user": "AAAA"}
    things = {
        (namespace, kind, name): lab.applied(make("v1", kind, name, data=data), namespace)
        for namespace, kind, name in itertools.product((here, there), ("Secret", "ConfigMap"), ("db", "cache"))
    }
    seen = {
        (ROTATOR, (here, "Secret", "db"), "password"),
        (ROTATOR, (there, "Secret", "db"), "password"),
        (ROTATOR, (here, "Secret", "cache"), "user"),
        (OTHER, (there, "ConfigMap", "db"), "user"),
        (OTHER, (there, "ConfigMap", "cache"), "user"),
    }
    for user, place, key in seen:
        things[place].patch({"data": {key: "BBBB"}}, user=user).ok()
        things[place].apply(force=True).ok()

    found = suggested(lab, len(seen))
    assert len(found["allow"]) == 3
    narrowest = {
        "namespaces": sorted([here, there]),
        "resources": ["secrets"],
        "names": ["db"],
        "fields": [".data.password"],
    }
    assert {"users": [ROTATOR]} | narrowest in found["allow"]
    lab.policy(rule(**found))
    for user, place, key in itertools.product((ROTATOR, OTHER), things, data):
        reply = things[place].patch({"data": {key: "BBBB"}}, user=user, dryRun="All")
        (assert_untouched if (user, place, key) in seen else assert_denied)(reply)


def test_many_objects_and_deletes(lab):
    guards = {"name": lab.namespace, "guards": ["changes", "deletes"]}
    lab.policy(rule(**guards))
    things = [lab.applied(config_map(f"c{index}")) for index in range(7)]
    for thing in things:
        assert_denied(thing.patch({"data": {"a": "x"}}, user=ROTATOR))
    assert_denied(lab.api.call("DELETE", things[0].path, user=OTHER))

    found = suggested(lab, 8)
    scope = {"namespaces": [lab.namespace], "resources": ["configmaps"]}
    assert found["allow"] == [
        {"users": [OTHER]} | scope | {"names": ["c0"]},
        {"users": [ROTATOR]} | scope | {"fields": [".data.a"]},
    ]
    lab.policy(rule(**guards | found))
    for thing in things:
        assert_untouched(thing.patch({"data": {"a": "x"}}, user=ROTATOR))
    assert_denied(things[0].patch({"data": {"b": "x"}}, user=ROTATOR))
    assert_denied(lab.api.call("DELETE", things[1].path, user=OTHER))
    assert_untouched(lab.api.call("DELETE", things[0].path, user=OTHER))


def test_a_row_of_the_first_release_may_stand_for_more_objects_than_it_names():
    def row(count):
        return Row(
            "ops", "audit", "would-deny", ROTATOR, "secrets", ".data.a", "x", "shop", count, 1, 1, "db", "", False, {}
        )

    assert suggest_allowances([row(1)])["ops"][0]["names"] == ["db"]
    stored = StoredFindings(1, 0, [row(2)])
    assert "names" not in suggest_allowances(stored.rows)["ops"][0]
    add_rows(stored, [row(1)])
    assert "names" not in suggest_allowances(stored.rows)["ops"][0]


def test_whoever_was_stopped_under_a_protected_name_is_offered_as_a_writer():
    def row(user, borrowed, outcome="denied"):
        what = ("secrets", ".data.a", "argocd-controller", "shop")
        return Row("argo", "enforce", outcome, user, *what, 1, 1, 1, "db", "", False, {}, borrowed_name=borrowed)

    stored = StoredFindings(1, 0)
    add_rows(stored, [row("arn:aws:iam::1:role/argo", True), row("alice", False), row("bob", True, "waived")])
    add_rows(stored, [row("arn:aws:iam::1:role/argo", False), row("any*", True)])
    suggestions = Suggestions(stored.rows, [stored.rows], {})
    expected = {"name": "argo", "writers": {"users": ["arn:aws:iam::1:role/argo"]}}
    assert yaml.safe_load("\n".join(suggestions.as_yaml())) == {"protect": [expected]}
    assert suggestions.as_json() == {"protect": [expected | {"allow": []}]}
