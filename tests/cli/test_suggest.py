"""`report --suggest`: each entry lets the seen write pass, and no wider one."""

import itertools
import re

import pytest
import yaml

from tests.cli.test_report import report
from tests.support.lab import FLUX, HPA, assert_denied, assert_untouched, rule
from tests.support.objects import config_map, deployment, make
from webhook.cli.report.suggestions import Suggestions
from webhook.sandbox.processes import wait_for
from webhook.state.findings import Example, Row, StoredFindings, add_rows

ROTATOR, OTHER = "system:serviceaccount:data:rotator", "system:serviceaccount:data:other"


def printed(lab, count):
    mine = ("--rule", lab.namespace)
    wait_for("the findings", lambda: sum(row["count"] for row in report(lab, *mine)["findings"]) == count)
    text = lab.cli("report", "--suggest", *mine).stdout
    assert rules_in(text) == report(lab, "--suggest", *mine)["protect"]
    return text


def rules_in(text):
    return (yaml.safe_load(text) or {}).get("protect", [])


def uncommented(text):
    return re.sub(r"(?m)^# (?=  |protect:)", "", text)


def suggested(lab, count):
    [found] = rules_in(printed(lab, count))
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

    text = printed(lab, 8)
    [found] = rules_in(text)
    scope = {"namespaces": [lab.namespace], "resources": ["configmaps"]}
    named = ["c2", "c3", "c4", "c5", "c6"]
    assert found["allow"] == [{"users": [ROTATOR]} | scope | {"names": named, "fields": [".data.a"]}]
    lab.policy(rule(**guards | found))
    assert_untouched(things[2].patch({"data": {"a": "x"}}, user=ROTATOR))
    assert_denied(lab.applied(config_map("never-seen")).patch({"data": {"a": "x"}}, user=ROTATOR))
    assert_denied(things[0].patch({"data": {"b": "x"}}, user=OTHER))

    [found] = rules_in(uncommented(text))
    lab.policy(rule(**guards | found))
    for thing in things:
        assert_untouched(thing.patch({"data": {"a": "x"}}, user=ROTATOR))
    assert_denied(things[0].patch({"data": {"b": "x"}}, user=ROTATOR))
    assert_denied(lab.api.call("DELETE", things[1].path, user=OTHER))
    assert_untouched(lab.api.call("DELETE", things[0].path, user=OTHER))


def test_nobody_gets_a_right_by_borrowing_a_name(lab):
    flux = {"name": lab.namespace, "preset": "flux"}
    lab.policy(flux)
    settings = lab.applied(config_map(), user=FLUX, manager="kustomize-controller")
    borrowers = ("alice", f"system:serviceaccount:{lab.namespace}:tenant", "arn:aws:iam::1:role/flux")

    def steal(user, **options):
        return settings.patch({"data": {"a": "x"}}, user=user, manager="kustomize-controller", **options)

    for user in borrowers:
        assert_denied(steal(user))
    assert_denied(settings.patch({"data": {"b": "x"}}, user=ROTATOR))
    text = printed(lab, 4)
    doubtful = report(lab, "--suggest", "--rule", lab.namespace)["doubtful"]
    assert doubtful[0]["rule"] == {"name": lab.namespace, "writers": {"users": sorted(borrowers)}}

    lab.policy(flux | rules_in(text)[0])
    assert_untouched(settings.patch({"data": {"b": "x"}}, user=ROTATOR))
    for user in borrowers:
        assert_denied(steal(user))
    lab.policy(flux | rules_in(uncommented(text))[0])
    assert_untouched(steal(borrowers[2]))


def test_flux_is_not_let_past_the_autoscaler(lab):
    hpa = {"name": lab.namespace, "preset": "hpa", "managers": ["own-scaler"]}
    lab.policy(hpa, mode="audit")
    web = lab.applied(deployment(), user=FLUX, manager="kustomize-controller")
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": web.name}
    lab.created(
        make("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec={"scaleTargetRef": target, "maxReplicas": 9})
    )
    for user in (FLUX, f"system:serviceaccount:{lab.namespace}:deployer"):
        web.scale(8, HPA, "own-scaler").ok()
        web.apply(user=user, manager="kustomize-controller", force=True).ok()
    text = printed(lab, 2)
    assert rules_in(text) == [] and len(rules_in(uncommented(text))[0]["allow"]) == 2


def row(count=1, user=ROTATOR, field=".data.a", owner="x", name="db", **more):
    return Row(
        "ops", "audit", "would-deny", user, "secrets", field, owner, "shop", count, 1, 1, name, "", False, {}, **more
    )


def as_json(*rows):
    suggestions = Suggestions(list(rows), [list(rows)], {})
    assert rules_in("\n".join(suggestions.as_yaml())) == suggestions.as_json()["protect"]
    return suggestions.as_json()


@pytest.mark.parametrize(
    "doubtful",
    [
        row(field=".spec.replicas", owner="HorizontalPodAutoscaler"),
        row(field=".spec.replicas", owner="kube-controller-manager"),
        row(user="system:serviceaccount:gitops:argocd-application-controller"),
        row(user="system:serviceaccount:shop:default"),
        row(field=".spec.a...z"),
        row(field='.data["*"]'),
        row(field='.metadata.ownerReferences[uid="1"]'),
        row(field='.metadata.annotations["fieldguard.io/except-fields"]'),
        row(name="*", examples=(Example("shop", "*"),)),
        row(field=".", deletes=True),
        row(borrowed_name=True),
    ],
)
def test_an_entry_that_gives_more_than_was_seen_is_a_comment(doubtful):
    found = as_json(doubtful)
    assert found["protect"] == [] and "allow" in found["doubtful"][-1]["rule"]


def test_a_row_of_the_first_release_may_stand_for_more_objects_than_it_names():
    assert "doubtful" not in as_json(row(1))
    stored = StoredFindings(1, 0, [row(2)])
    add_rows(stored, [row(1)])
    for rows in ([row(2)], stored.rows):
        found = as_json(*rows)
        assert found["protect"][0]["allow"][0]["names"] == ["db"]
        assert "names" not in found["doubtful"][0]["rule"]["allow"][0]
