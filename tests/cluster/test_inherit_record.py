"""The record of what was inherited: it harms no object, and no write loses it."""

import json
import signal

import pytest

from tests.cluster.faults.releases import SECOND_RELEASE, released
from tests.support.lab import OPERATOR, assert_untouched
from tests.support.objects import config_map, crd, make, owned_by, widget
from webhook.sandbox.processes import wait_for

TEAMS = {"name": "teams", "labels": ["team"]}
NOTE = "fieldguard.io/inherited"


def managers(thing):
    return [entry["manager"] for entry in thing.get()["metadata"].get("managedFields", [])]


def is_still_ours(lab, parent, child, resource):
    """Only a value that is on record gets updated."""
    parent.patch({"metadata": {"labels": {"team": "renamed"}}}).ok()
    lab.cli("backfill", resource, "-n", lab.namespace, "--apply")
    return child.labels()["team"] == "renamed"


def gadget(parent, annotations=None):
    manifest = owned_by(make("example.com/v1", "Gadget", "child", spec={"a": 1}), parent.get())
    manifest["metadata"] |= {"annotations": annotations} if annotations else {}
    return manifest


def test_an_apply_that_removes_the_last_annotation_leaves_the_record(lab):
    lab.policy(inherit=[TEAMS])
    parent = lab.created(widget(labels={"team": "a"}))
    child = lab.applied(gadget(parent, {"own": "1"}))
    assert_untouched(child.apply(gadget(parent)))
    assert list(child.get()["metadata"]["annotations"]) == [NOTE]
    assert is_still_ours(lab, parent, child, "gadgets") and managers(child) == ["operator"]


@pytest.mark.parametrize("keeps_label", [True, False])
def test_an_operators_replace_of_a_custom_resource_stores_nothing(lab, keeps_label):
    lab.policy(inherit=[TEAMS])
    parent = lab.created(widget(labels={"team": "a"}))
    child = lab.created(gadget(parent), user=OPERATOR, manager="operator")
    before, body = child.get(), gadget(parent)
    body["metadata"] |= {key: before["metadata"][key] for key in ["resourceVersion", *["labels"] * keeps_label]}
    assert_untouched(child.put(body, user=OPERATOR, manager="operator"))
    assert child.get() == before and managers(child) == ["operator"]


@pytest.mark.parametrize("wipes", [False, True], ids=["our entry", "all entries"])
def test_a_write_that_drops_the_entry_gets_the_record_back(lab, wipes):
    lab.policy(inherit=[TEAMS])
    parent = lab.created(widget(labels={"team": "a"}))
    child = lab.created(owned_by(config_map(), parent.get()))
    left = [{}] if wipes else child.get()["metadata"]["managedFields"][1:]
    assert_untouched(child.patch({"metadata": {"managedFields": left}}))
    assert is_still_ours(lab, parent, child, "cm")
    assert managers(child) == ([] if wipes else ["fieldguard-inherit", "creator"])


def test_a_note_that_an_operator_copies_from_the_parent_does_not_displace_the_childs(lab):
    lab.policy(inherit=[TEAMS])
    top = lab.created(widget("top", labels={"team": "a"}))
    middle = lab.created(owned_by(widget("middle"), top.get()))
    child = lab.applied(gadget(middle, middle.get()["metadata"]["annotations"]))
    assert is_still_ours(lab, top, child, "gadgets")
    assert_untouched(child.apply())


@pytest.mark.slow
def test_the_entries_that_the_second_release_gave_custom_resources_are_moved(bare, tmp_path):
    old = bare.start("--shutdown-delay", "0", command=released(SECOND_RELEASE, tmp_path)).wait_ready()
    group = f"{bare.namespace}.example.com"
    definition = bare.created(crd(group, "Relic", ("v1", "v1alpha1")), user=None)
    bare.plane.kubectl("wait", "--for=condition=Established", f"crd/relics.{group}")
    parent = bare.created(widget(labels={"team": "a"}))
    bare.policy(inherit=[TEAMS])

    def relic(name, version):
        return owned_by(make(f"{group}/{version}", "Relic", name, spec={"in": version}), parent.get())

    things = []
    for name in ("written", "backfilled", "stuck", "stuck-too"):
        assert bare.kubectl("apply", "-f", "-", stdin=json.dumps(relic(name, "v1alpha1"))).returncode == 0
        things.append(bare.applied(relic(name, "v1"), force=True))
        entries = things[-1].get()["metadata"]["managedFields"]
        things[-1].patch(
            {"metadata": {"managedFields": [each for each in entries if each["operation"] == "Apply"]}}
        ).ok()
        assert managers(things[-1]) == ["fieldguard-inherit", "operator"]
    written, backfilled, stuck, asked = things
    old.process.send(signal.SIGTERM)
    old.process.wait()

    bare.start().wait_ready()
    bare.policy(inherit=[TEAMS | {"name": "upgraded"}])
    assert_untouched(written.apply(written.manifest | {"spec": {"in": "use"}}))
    listed = json.loads(bare.cli("scan", "-n", bare.namespace, "-o", "json").stdout)["objects"]
    assert [(each["name"], each["problems"][0]["type"]) for each in listed] == [
        ("backfilled", "stale"),
        ("stuck", "stale"),
        ("stuck-too", "stale"),
    ]
    assert (
        "move the record" in bare.cli("backfill", f"relics.{group}/backfilled", "-n", bare.namespace, "--apply").stdout
    )
    definition.remove("/spec/versions/1", user=None).ok()
    wait_for("the version to go", lambda: stuck.apply(dryRun="All").code == 500)
    assert_untouched(written.apply())
    assert_untouched(backfilled.apply())

    assert_untouched(asked.patch({}, manager="fieldguard-mend"))
    assert is_still_ours(bare, parent, stuck, f"relics.{group}")
    assert_untouched(stuck.apply())
    assert [(each.labels(), managers(each)) for each in things] == [({"team": "renamed"}, ["operator"])] * 4
