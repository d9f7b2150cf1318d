"""What `scan` says of operators' children: live hand edits, values that differ, and keys that nobody has."""

import json

from tests.support.following import relabel, requests
from tests.support.lab import OPERATOR
from tests.support.objects import config_map, make, owned_by, pod_spec, widget
from tests.support.operators import PRESET, child_of, widget_and_child
from tests.support.storage import claim, stateful_set
from webhook.cli.scan.resolver import WORTH_A_LIST

ENTRY = {
    "name": "Widgets",
    "parents": ["widgets.example.com"],
    "edits": [
        {"fate": "harmful", "resources": ["statefulsets.apps"], "fields": [".spec.replicas"]},
        {"fate": "undone", "resources": ["configmaps"], "guards": ["changes"], "fields": [".data"]},
        {"fate": "lasts", "resources": ["configmaps"], "guards": ["additions"], "fields": [".data"]},
    ],
}
TEAMS = {"name": "teams", "labels": ["team", "cost-center"], "children": ["*", "persistentvolumeclaims"]}


def scanned(lab):
    """The JSON, the text and the exit code, which is the same for both."""
    as_json, text = (lab.cli("scan", "-n", lab.namespace, "-o", view) for view in ("json", "text"))
    assert as_json.returncode == text.returncode, text.stderr
    return json.loads(as_json.stdout), text.stdout, text.returncode


def test_a_live_hand_edit_is_listed_until_the_operator_takes_the_field_back(lab):
    lab.policy(PRESET, mode="audit")
    _, settings = widget_and_child(lab, config_map())
    lab.created(config_map("nobodys-child")).patch({"data": {"a": "2"}}).ok()
    settings.patch({"data": {"a": "VALUE"}}, manager="kubectl-edit").ok()
    settings.patch({"data": {"c": "1"}}, user=OPERATOR, manager="another-program").ok()
    found, text, code = scanned(lab)
    [edit] = found["handEdits"]
    wanted = {"name": "settings", "manager": "kubectl-edit", "parent": "Widget/of-settings", "fields": [".data.a"]}
    assert edit.items() >= wanted.items() and edit["fate"] is None and 0 <= edit["ageSeconds"] < 600
    assert 'by "kubectl-edit", ' in text and " ago: the operator may undo it, or trip over it" in text
    assert code == 0 and "of Widget/of-settings" in text and "VALUE" not in text + str(found)
    settings.patch({"data": {"a": "1"}}, user=OPERATOR, manager="operator").ok()
    assert "handEdits" not in scanned(lab)[0]


def test_an_entry_gives_the_fate_and_a_harmful_edit_is_a_problem_with_no_release(lab):
    lab.policy(PRESET | {"entries": [ENTRY]}, mode="audit")
    _, database = widget_and_child(lab, stateful_set())
    database.scale(3).ok()
    found, text, code = scanned(lab)
    [edit], [obj] = found["handEdits"], found["objects"]
    assert (edit["fate"], edit["manager"], edit["fields"]) == ("harmful", "kubectl", [".spec.replicas"])
    assert code == 1 and [each["type"] for each in obj["problems"]] == ["harmful"]
    assert "Widgets trips over it" in text and "release" not in text
    ended = lab.cli("override", "--clear", f"statefulset/{database.name}", "-n", lab.namespace).stdout
    assert "Widgets trips over it" in ended and "release" not in ended

    widget_and_child(lab, config_map())[1].patch({"data": {"new": "1"}}).ok()
    added = scanned(lab)[0]["handEdits"][0]
    assert added["fate"] == "unsure" and "if it added one, Widgets leaves it" in added["detail"]


def test_more_edited_children_cost_no_more_reads(lab):
    lab.policy(PRESET, inherit=[TEAMS], mode="audit")
    parent, costs = lab.created(widget(labels={"team": "a"})), []
    for names in ("a", "bcdef"):
        for name in names:
            child_of(lab, parent, config_map(name, {"team": "b"})).patch({"data": {"a": "2"}}).ok()
        before = requests(lab, "GET", "widgets")
        found = scanned(lab)[0]
        costs.append(requests(lab, "GET", "widgets") - before)
    assert len(found["handEdits"]) == 6 and costs[0] == costs[1]


def test_many_parents_are_listed_and_not_read_one_by_one(lab):
    lab.policy(PRESET, inherit=[TEAMS], mode="audit")
    names = [f"child-{number}" for number in range(3 * WORTH_A_LIST)]
    for name in names:
        widget_and_child(lab, config_map(name))[1].patch({"data": {"a": "2"}}).ok()
    before = requests(lab, "GET", "widgets")
    found = json.loads(lab.cli("scan", "-n", lab.namespace, "-o", "json").stdout)
    assert requests(lab, "GET", "widgets") - before < len(names)
    assert {edit["name"]: edit["parent"] for edit in found["handEdits"]} == {
        name: f"Widget/of-{name}" for name in names
    }


def test_keys_that_no_ancestor_has_take_one_line_for_each_top_ancestor(lab):
    lab.policy(inherit=[TEAMS])
    _, database = widget_and_child(lab, stateful_set())
    lab.created(claim("data-db-0", {"app": "db"}))
    for name in ("db-0", "db-1"):
        child_of(lab, database, make("v1", "Pod", name, spec=pod_spec()))
    found, text, code = scanned(lab)
    [line] = [line for line in text.splitlines() if "labels.team" in line]
    assert line.startswith(f"  Widget/of-db -n {lab.namespace}: 4 objects without ") and "cost-center" in line
    assert code == 1 and len(found["objects"]) == 4 and "db-0" not in text and "4 problems on 4 objects" in text


def test_an_operators_stale_copy_of_a_label_is_told_and_is_no_problem(lab):
    lab.policy(inherit=[TEAMS | {"labels": ["team"]}])
    parent = lab.created(widget(labels={"team": "VALUE-1"}))
    database = child_of(lab, parent, stateful_set(labels={"team": "VALUE-1"}))
    lab.created(owned_by(make("v1", "Pod", "db-0", spec=pod_spec()), database.get()))
    assert "differingValues" not in scanned(lab)[0]
    relabel(parent, team="VALUE-2")
    found, text, code = scanned(lab)
    [difference] = found["differingValues"]
    wanted = {"ancestor": "Widget/widget", "objects": ["StatefulSet/db"], "managers": ["operator"]}
    assert difference.items() >= wanted.items() and code == 0
    assert '.metadata.labels.team differs on StatefulSet/db, set by "operator"' in text and "VALUE" not in text
