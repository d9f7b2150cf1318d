"""`observe` rules: what is recorded as undone or overwritten, and which writes never reach the server."""

import json
import re

import pytest

from tests.support import flux
from tests.support.lab import FLUX, HPA, KEDA, OPERATOR, assert_denied, assert_untouched, rule
from tests.support.objects import IMAGE, config_map, container_of, deployment, in_container, make, widget
from tests.support.operators import widget_and_child
from webhook.policy.load import load_policy
from webhook.policy.problems import PolicyError
from webhook.sandbox.processes import wait_for

EVENTS = "/api/v1/{}/events"
RIVAL = "system:serviceaccount:billing:rival"
ROLLOUTS = "system:serviceaccount:argo-rollouts:argo-rollouts"
ENV = '.spec.template.spec.containers[name="app"].env[name="DEBUG"]'
ADD_ENV = in_container(env=[{"name": "DEBUG", "value": "1"}])


@pytest.fixture
def seen(lab):
    """Sets an observe rule. Calling it returns all that was logged since, as (outcome, user, owner, fields)."""
    lab.policy(mode="audit", observe=[{"name": lab.namespace}])

    def logged():
        last = lab.applied(config_map("last"), user="alice", manager="kubectl")
        last.patch({"data": {"a": "x"}}, user=RIVAL, manager="last").ok()
        wait_for("the last finding", lambda: lab.findings()[-1]["object"]["name"] == "last")
        return [(each["outcome"], each["user"], each["owner"], each["fields"]) for each in lab.findings()[:-1]]

    return logged


def test_an_undone_edit_is_recorded_everywhere_and_the_write_is_left_alone(lab, seen):
    web = lab.applied(deployment())
    web.patch(in_container(image="SECRET:2"), "strategic", manager="kubectl-set").ok()
    assert_untouched(web.apply(force=True))
    assert container_of(web.get())["image"] == "app:1"
    [event] = wait_for("an Event", lambda: lab.listed(EVENTS))
    assert (event["reason"], event["involvedObject"]["uid"]) == ("Undone", web.get()["metadata"]["uid"])
    assert re.sub(r"after \d+s", "after 1s", event["message"]) == (
        f'undone: {IMAGE} of deployments.apps/web, set with "kubectl-set", was undone by "{OPERATOR}" after 1s '
        f'(manager "operator", rule "{lab.namespace}")'
    )
    assert lab.replica.metric("fieldguard_findings_total", rule=lab.namespace, outcome="undone") == 1
    assert seen() == [("undone", OPERATOR, "kubectl-set", [IMAGE])]
    shown = wait_for("the row", lambda: IMAGE in (text := lab.cli("report", "-n", lab.namespace).stdout) and text)
    assert '(set by "kubectl-set")' in shown and "SECRET" not in shown + lab.replica.process.log.read_text()


def test_the_event_on_a_child_names_its_parent(lab, seen):
    _, child = widget_and_child(lab, config_map())
    child.patch({"data": {"a": "x"}}).ok()
    assert_untouched(child.patch({"data": {"a": "1"}}, user=OPERATOR, manager="operator"))
    [event] = wait_for("an Event", lambda: lab.listed(EVENTS))
    assert event["message"].endswith("; ConfigMap/settings belongs to Widget/of-settings")


def test_a_replace_that_only_removes_leaves_no_name_and_is_seen(lab, seen):
    web = lab.created(deployment(), user=OPERATOR, manager="operator")
    web.patch(ADD_ENV | {"metadata": {"labels": {"mine": "yes"}}}, "strategic").ok()
    web.put(deployment(), user=OPERATOR, manager=None, agent="operator").ok()
    assert seen() == [("undone", OPERATOR, "kubectl-patch", [".metadata.labels.mine", ENV])]


def test_a_scale_is_undone_by_an_apply_or_by_the_autoscaler(lab, seen):
    web = lab.applied(deployment())
    web.scale(7).ok()
    web.apply(force=True).ok()
    web.scale(7).ok()
    web.scale(3, HPA, "kube-controller-manager").ok()
    assert seen() == [("undone", user, "kubectl", [".spec.replicas"]) for user in (OPERATOR, HPA)]


def test_flux_undoes_an_edit_at_its_clean_up(lab, seen):
    ignoring = [{"paths": ["/metadata/labels/ignored"]}]
    lab.created(flux.kustomization(ignore=ignoring))
    web = lab.applied(deployment(labels=flux.labels_of(lab.namespace)), user=FLUX, manager=flux.MANAGER)
    web.patch(in_container(image="app:2"), "strategic", manager="kubectl-set").ok()
    web.patch(ADD_ENV | {"metadata": {"labels": {"ignored": "yes"}}}, "strategic").ok()
    web.annotate({"lasts": "yes"}, manager="flux-client-side-apply").ok()
    flux.reconcile(web)
    assert sorted(seen()) == [("undone", FLUX, "kubectl-patch", [ENV]), ("undone", FLUX, "kubectl-set", [IMAGE])]


def test_what_lasts_is_not_undone(lab, seen):
    moving_in = lab.created(config_map("moving-in"), manager="kubectl-create")
    entries = [
        each | {"manager": flux.MANAGER, "operation": "Apply"} for each in moving_in.get()["metadata"]["managedFields"]
    ]
    moving_in.patch({"metadata": {"managedFields": entries}}, user=FLUX, manager=flux.MANAGER).ok()

    agreed = lab.applied(config_map("agreed"))
    agreed.patch({"data": {"a": "new"}}).ok()
    agreed.apply(config_map("agreed", a="new"), force=True).ok()

    blank = lab.created(config_map("blank", a=""), manager="kubectl-create")
    blank.patch({"data": {"a": "filled"}}, user=OPERATOR, manager="operator").ok()

    typed = lab.created(widget(extra={"every": "10m", "on": False}), manager="kubectl-create")
    typed.patch({"spec": {"extra": {"every": "10m0s", "on": None}}}, user=OPERATOR, manager="operator").ok()

    order = lab.applied(config_map("order"))
    for value, user, manager in (("normal", "alice", "kubectl-annotate"), (None, OPERATOR, "operator")):
        order.annotate({"argocd.argoproj.io/refresh": value}, user=user, manager=manager).ok()
    assert seen() == []


def test_one_program_overwrites_another_with_no_event(lab, seen):
    settings = lab.applied(config_map())
    assert_untouched(settings.patch({"data": {"a": "x"}}, user=RIVAL, manager=None, agent="rival"))
    settings.patch({"data": {"b": None}}, user=RIVAL, manager=None, agent="rival").ok()
    assert seen() == [("overwritten", RIVAL, "operator", [field]) for field in (".data.a", ".data.b")]
    assert [each["involvedObject"]["name"] for each in wait_for("an Event", lambda: lab.listed(EVENTS))] == ["last"]


def test_autoscalers_rollouts_and_elections_overwrite_nobody(lab, seen):
    web = lab.applied(deployment())
    for replicas, user, agent in [(3, HPA, "kube-controller-manager"), (1, KEDA, "keda")] * 2:
        web.scale(replicas, user, agent).ok()
    service = lab.applied(make("v1", "Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}))
    service.patch({"spec": {"selector": {"hash": "b"}}}, user=ROLLOUTS, manager="rollouts-controller").ok()
    lock = lab.applied(config_map("lock"))
    for holder in "aba":
        lock.annotate({"control-plane.alpha.kubernetes.io/leader": holder}, user=RIVAL, manager=holder).ok()
    assert seen() == []


def test_ordinary_writes_make_no_call(lab, seen):
    applied, created = lab.applied(deployment()), lab.created(deployment("made"), user=OPERATOR, manager="operator")
    lease = lab.created(make("coordination.k8s.io/v1", "Lease", "lock", spec={"holderIdentity": "a"}), manager="a")
    own = {"user": OPERATOR, "manager": None, "agent": "operator"}
    with lab.no_calls():
        for web in (applied, created):
            for ready, manager in enumerate(("one", "another"), 1):
                status = {"status": {"replicas": ready}, "metadata": {"annotations": {"revision": manager}}}
                web.patch(status, subresource="/status", user=RIVAL, manager=manager).ok()
            web.annotate({"note": "1"}, user=RIVAL, manager="annotator").ok()
            web.patch(ADD_ENV, "strategic").ok()
        applied.apply(deployment(replicas=3, image="app:2")).ok()
        created.patch(in_container(image="app:2"), "strategic", **own).ok()
        created.remove("/spec/template/spec/containers/0/env/1", **own).ok()
        created.remove("/metadata/annotations/revision", **own).ok()
        lease.patch({"spec": {"holderIdentity": "b"}}, user=RIVAL, manager="b").ok()
        applied.patch(in_container(image="app:3"), "strategic").ok()
        applied.apply(force=True, dryRun="All").ok()
        assert lab.kubectl("get", "deployments").returncode == 0  # By now any review has been counted.


def test_scope_overlap_and_protect_rules(lab):
    elsewhere = lab.new_namespace(labels={"watched": "no"})
    unless = {"matchExpressions": [{"key": "watched", "operator": "DoesNotExist"}]}
    observe = [{"name": name, "namespaceSelector": unless, "exceptResources": ["secrets"]} for name in ("one", "two")]
    protect = [rule(fields=[".data.a"]), rule(name="soft", fields=[".data.b"], action="revert")]
    lab.policy(*protect, observe=observe)
    rival = {"user": RIVAL, "manager": "rival"}
    lab.applied(make("v1", "Secret", "key", data={"c": "AAAA"})).patch({"data": {"c": "BBBB"}}, **rival).ok()
    lab.applied(config_map(c="1"), elsewhere).patch({"data": {"c": "x"}}, **rival).ok()
    settings = lab.applied(config_map(a="1", b="1", c="1"))
    assert_denied(settings.patch({"data": {"a": "x", "c": "x"}}, **rival))
    settings.patch({"data": {"b": "x", "c": "x"}}, **rival).ok()
    assert [(each["rule"], each["outcome"], each["fields"]) for each in lab.findings(3)] == [
        ("ops", "denied", [".data.a"]),
        ("soft", "reverted", [".data.b"]),
        ("one", "overwritten", [".data.c"]),
    ]
    assert elsewhere + '"' not in json.dumps(lab.replica.logged(message="finding"))


def test_it_fails_open_under_any_failure_policy(lab):
    lab.policy(failurePolicy="Fail", observe=[{"name": "all"}])
    assert [hook["failurePolicy"] for hook in lab.registration()["webhooks"]] == ["Ignore", "Ignore"]


@pytest.mark.parametrize(
    ("rules", "words"), [("{name: a, mode: enforce}", "has no mode"), ("{name: a}, {name: a}", "two rules are named")]
)
def test_a_bad_rule_is_refused(rules, words):
    with pytest.raises(PolicyError, match=words):
        load_policy(f"observe: [{rules}]")
