"""`guards: [additions]`."""

import pytest

from tests.support.lab import (
    ALICE,
    KEDA,
    ON_CALL,
    OPERATOR,
    assert_denied,
    assert_untouched,
    assert_warned,
    override_annotations,
    rule,
)
from tests.support.objects import config_map, container_of, deployment, in_container, make

GUARDS = ["changes", "additions"]
COMMAND = in_container(command=["sleep", "inf"])
SIDECAR = {"spec": {"template": {"spec": {"containers": [{"name": "extra", "image": "extra:1"}]}}}}
CONTAINERS = ".spec.template.spec.containers"
DENY_ALL = make("networking.k8s.io/v1", "NetworkPolicy", "none", spec={"podSelector": {}, "policyTypes": ["Ingress"]})


@pytest.mark.parametrize("owner_applies", [True, False])
@pytest.mark.parametrize(
    ("manifest", "patch", "path"),
    [
        (deployment(), COMMAND, f'{CONTAINERS}[name="app"].command'),
        (deployment(), SIDECAR, f'{CONTAINERS}[name="extra"] '),
        (DENY_ALL, {"spec": {"ingress": [{}]}}, ".spec.ingress"),
        (config_map(), {"data": {"c": "3"}}, ".data.c"),
        (make("v1", "Secret", "key", stringData={"a": "1"}), {"stringData": {"b": "2"}}, ".data.b"),
    ],
    ids=["command", "sidecar", "ingress", "key", "stringData"],
)
def test_an_addition_is_denied_or_reverted_whole(lab, owner_applies, manifest, patch, path):
    lab.policy(rule(guards=GUARDS), rule(name="back", managers=["other"], guards=GUARDS, action="revert"))

    def deployed(manager, namespace=None):
        return (lab.applied if owner_applies else lab.created)(manifest, namespace, user=OPERATOR, manager=manager)

    assert_denied(deployed("operator").patch(patch, "strategic"), "would add fields", path)
    thing = deployed("other", lab.new_namespace())
    before = thing.get()
    assert_warned(thing.patch(patch, "strategic"), f"reverted {path}")
    assert thing.get() == before


def test_without_the_guard_an_addition_makes_no_call(lab):
    lab.policy(rule())
    web = lab.applied(deployment())
    with lab.no_calls():
        assert_untouched(web.patch(COMMAND, "strategic"))


def test_the_guard_alone_leaves_changes_alone(lab):
    lab.policy(rule(guards=["additions"]))
    thing = lab.applied(config_map())
    assert_untouched(thing.patch({"data": {"a": "changed"}}))
    assert_denied(thing.patch({"data": {"c": "new"}}), ".data.c")


@pytest.mark.parametrize(("mode", "warns"), [("audit", False), ("warn", True)])
def test_the_other_modes_record_it(lab, mode, warns):
    lab.policy(rule(guards=GUARDS), mode=mode)
    web = lab.applied(deployment())
    reply = web.patch(COMMAND, "strategic")
    assert_warned(reply, "enforcing would deny this addition") if warns else assert_untouched(reply)
    assert container_of(web.get())["command"] == ["sleep", "inf"]
    assert [each["outcome"] for each in lab.findings()] == ["would-deny"]


def test_metadata_status_the_manager_and_other_peoples_objects_make_no_call(lab):
    lab.policy(rule(guards=GUARDS))
    web, other = lab.applied(deployment()), lab.applied(deployment("other"), manager="someone")
    other.patch({"metadata": {"finalizers": ["example.com/hold"]}}, user=OPERATOR, manager="operator").ok()
    with lab.no_calls():
        assert_untouched(web.patch({"metadata": {"labels": {"x": "y"}, "annotations": {"x": "y"}}}))
        assert_untouched(web.patch({"status": {"observedGeneration": 1}}, subresource="/status"))
        assert_untouched(web.patch(COMMAND, "strategic", user=OPERATOR))
        assert_untouched(other.patch(COMMAND, "strategic"))


def test_fields_except_fields_and_allow_apply(lab):
    rotator = {"users": [KEDA], "fields": [".data.token"]}
    lab.policy(
        rule(guards=GUARDS, fields=[".data", ".metadata.labels"], exceptFields=[".data.scratch"], allow=[rotator])
    )
    thing = lab.applied(config_map())
    assert_denied(thing.patch({"metadata": {"labels": {"x": "y"}}}), ".metadata.labels.x")
    assert_untouched(thing.patch({"binaryData": {"x": "eA=="}}))
    assert_untouched(thing.patch({"data": {"scratch": "1"}}))
    assert_denied(thing.patch({"data": {"token": "1"}}), ".data.token")
    assert_denied(thing.patch({"data": {"other": "1"}}, user=KEDA), ".data.other")
    assert_untouched(thing.patch({"data": {"token": "1"}}, user=KEDA))


def test_a_restart_and_a_pause_are_routine_under_a_preset(lab):
    lab.policy({"name": "helm", "preset": "helm", "guards": GUARDS})
    web = lab.created(deployment(), manager="helm")
    for order in ("restart", "pause", "resume"):
        done = lab.kubectl("rollout", order, "deployment/web")
        assert (done.returncode, done.stderr) == (0, "")
    assert_denied(web.patch(COMMAND, "strategic"), "helm upgrade")


def test_an_override_lets_an_addition_through_and_its_maker_may_remove_it(lab):
    lab.policy(rule(guards=GUARDS))
    thing = lab.applied(config_map())
    assert_untouched(thing.annotate(override_annotations()))
    assert_warned(thing.patch({"data": {"c": "3"}}, user=ON_CALL), "override in use: this write adds .data.c")
    assert_untouched(thing.remove("/data/c", user=ALICE))
