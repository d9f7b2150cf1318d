"""Writes that change what is guarded without being an update of the guarded object."""

import pytest

from tests.support.lab import ALICE, OPERATOR, assert_denied, assert_untouched, assert_warned, rule
from tests.support.mutator import EARLIER, restoring_entries
from tests.support.objects import IMAGE, config_map, container_of, deployment, in_container, make, pod_spec, widget
from webhook.sandbox.processes import wait_for

SELECTED = {"guard": "on"}
BY_NAMESPACE = rule(namespaceSelector={"matchLabels": SELECTED})
PROGRAM = "system:serviceaccount:tools:annotator"
EITHER_WAY = pytest.mark.parametrize("failure_policy", ["Ignore", "Fail"])


def selected_namespace(lab):
    return lab.thing(make("v1", "Namespace", lab.new_namespace(labels=SELECTED)))


def findings_about(lab, name):
    found = lab.replica.logged(message="finding")
    return {(each["check"], each["outcome"], *each["fields"]) for each in found if each["object"]["name"] == name}


@EITHER_WAY
@pytest.mark.parametrize("subresource", ["", "/status", "/finalize"])
def test_a_namespace_that_leaves_the_selector_is_recorded(lab, failure_policy, subresource):
    lab.policy(BY_NAMESPACE, failurePolicy=failure_policy)
    namespace = selected_namespace(lab)
    reply = namespace.put(namespace.get() | {"metadata": {"name": namespace.name}}, subresource=subresource)
    assert_warned(reply, ".metadata.labels.guard passes", "no longer guarded")
    assert "guard" not in namespace.labels()
    expected = {("namespace-exit", "waived", ".metadata.labels.guard")}
    wait_for("the finding", lambda: findings_about(lab, namespace.name) == expected)


def test_other_labels_of_a_namespace_and_a_writers_relabelling_make_no_call(lab):
    lab.policy(BY_NAMESPACE)
    namespace = selected_namespace(lab)
    with lab.no_calls():
        assert_untouched(namespace.patch({"metadata": {"labels": {"team": "a"}}}))
        assert_untouched(namespace.patch({"metadata": {"labels": {"guard": None}}}, user=OPERATOR))
        assert_untouched(namespace.patch({"metadata": {"labels": SELECTED}}))


def evict(pod, user=ALICE, **body):
    return pod.api.call("POST", f"{pod.path}/eviction", make("policy/v1", "Eviction", pod.name, **body), user=user)


@EITHER_WAY
def test_an_eviction_passes_and_is_recorded(lab, failure_policy):
    lab.policy(rule(guards=["deletes"]), failurePolicy=failure_policy)
    pod, other = (lab.applied(make("v1", "Pod", name, spec=pod_spec()), manager=name) for name in ("operator", "other"))
    assert_denied(lab.api.call("DELETE", pod.path, user=ALICE))
    assert_untouched(evict(other))
    assert_untouched(evict(pod, deleteOptions={"dryRun": ["All"]}))
    with lab.no_calls():
        assert_untouched(evict(pod, OPERATOR, deleteOptions={"dryRun": ["All"]}))
    assert_warned(evict(pod), "the deletion of the object passes", "never stopped")
    assert lab.api.call("GET", pod.path).code == 404
    assert [(each["check"], each["outcome"]) for each in lab.findings(2)] == [
        ("delete", "denied"),
        ("eviction", "waived"),
    ]
    [event] = wait_for("its Event", lambda: [e for e in lab.listed("/api/v1/{}/events") if e["reason"] == "Waived"])
    assert (event["involvedObject"]["kind"], event["involvedObject"]["name"]) == ("Pod", "operator")
    [hook] = [each for each in lab.registration()["webhooks"] if "pods/eviction" in str(each["rules"])]
    assert hook["failurePolicy"] == "Ignore"


def annotated(manifest):
    return manifest | {"metadata": manifest["metadata"] | {"annotations": {"note": "kept"}}}


@EITHER_WAY
def test_an_annotation_is_guarded_through_status(lab, failure_policy):
    lab.policy(rule(), failurePolicy=failure_policy)
    web = lab.applied(annotated(deployment()))
    for value in ("changed", None):
        assert_denied(web.annotate({"note": value}, subresource="/status"), ".metadata.annotations.note")
    with lab.no_calls():
        for number in (1, 2):
            body = {"status": {"replicas": number}, "metadata": {"annotations": {"seen": str(number)}}}
            assert_untouched(web.patch(body, user=PROGRAM, manager="reporter", subresource="/status"))


def test_a_revert_through_status_lets_the_status_through(lab):
    lab.policy(rule(action="revert"))
    web = lab.applied(annotated(deployment()))
    body = {"status": {"replicas": 1}, "metadata": {"annotations": {"note": "changed"}}}
    assert_warned(web.patch(body, subresource="/status"), "reverted .metadata.annotations.note")
    assert (web.get()["metadata"]["annotations"], web.get()["status"]["replicas"]) == ({"note": "kept"}, 1)
    assert_warned(web.annotate({"note": "changed"}), "reverted .metadata.annotations.note")


def test_a_label_that_a_custom_resources_status_discards_stays_its_owners(lab):
    lab.policy(rule())
    thing = lab.applied(widget(labels={"tier": "web"}))
    assert_untouched(thing.patch({"metadata": {"labels": {"tier": "other"}}}, subresource="/status"))
    assert_denied(thing.patch({"metadata": {"labels": {"tier": "other"}}}), ".metadata.labels.tier")


def test_a_pod_that_leaves_the_selector_through_status_is_recorded(lab):
    lab.policy(rule(selector={"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]}))
    pod = lab.applied(make("v1", "Pod", "worker", spec=pod_spec()))
    assert_warned(pod.patch({"metadata": {"labels": {"skip": "yes"}}}, subresource="/status"), "no longer guarded")


@EITHER_WAY
def test_values_count_when_the_entries_do_not_move(lab, failure_policy):
    """Kubernetes 1.37 keeps the stored entries when its field manager fails. An earlier webhook does the same here."""
    lab.policy(rule(), failurePolicy=failure_policy)
    web, settings = lab.applied(deployment(labels={"tier": "web"})), lab.applied(config_map())
    as_program = {"user": PROGRAM, "manager": "annotator"}
    web.annotate({"seen": "1"}, **as_program).ok()
    settings.patch({"data": {"own": "1"}}, **as_program).ok()
    with restoring_entries(lab, EARLIER):
        for who in ({}, as_program, as_program | {"manager": None, "agent": "annotator"}):
            assert_denied(web.patch(in_container(image="app:2"), "strategic", **who), IMAGE)
            assert_denied(web.patch({"metadata": {"labels": {"tier": None}}}, **who), ".metadata.labels.tier")
            assert_denied(settings.patch({"data": {"a": "x"}}, **who), ".data.a")
        with lab.no_calls():
            assert_untouched(web.annotate({"seen": "2"}, **as_program))
            assert_untouched(settings.patch({"data": {"own": "2"}}, **as_program))
        lab.policy(rule(action="revert"), failurePolicy=failure_policy)
        assert_warned(web.patch(in_container(image="app:2"), "strategic"), f"reverted {IMAGE}")
    assert container_of(web.get())["image"] == "app:1"
