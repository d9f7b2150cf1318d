import pytest

from tests.support.lab import ALICE, KEDA, OPERATOR, assert_denied, assert_untouched, assert_warned, rule
from tests.support.objects import IMAGE, config_map, container_of, deployment, in_container, make, widget
from webhook.sandbox.api import EDITORS

STEAL = {"data": {"a": "stolen"}}


def test_writers_are_the_manager_under_any_name(lab):
    lab.policy(rule(writers={"users": ["system:serviceaccount:billing:*"], "groups": ["deployers"]}))
    with lab.no_calls():
        assert_untouched(lab.applied(config_map("one")).patch(STEAL, user=OPERATOR))
        assert_untouched(lab.applied(config_map("two")).patch(STEAL, groups=[EDITORS, "deployers"]))
    assert_denied(lab.applied(config_map("three")).patch(STEAL))


def test_without_writers_the_name_is_trusted(lab):
    lab.policy(rule(writers=None, managers=["oper*"]))
    thing = lab.created(config_map(a="1", b="2", c="3"), manager="operator")
    with lab.no_calls():
        assert_untouched(thing.patch({"data": {"a": "2"}}, manager="operator"))
        assert_untouched(thing.patch({"data": {"a": "3"}}, manager=None, agent="operator/v1"))
        assert_untouched(thing.remove("/data/b", manager=None, agent="operator/v1"))
    assert_denied(thing.patch(STEAL))
    assert_denied(thing.patch(STEAL, manager=None, agent="curl/8"))
    assert_denied(thing.remove("/data/a"))
    assert_denied(thing.patch({"metadata": {"managedFields": [{}]}}, manager=None))
    assert_untouched(thing.remove("/data", manager=None, agent="operator/v1"))


def test_a_nameless_write_is_not_an_applier_nor_the_owner_on_another_subresource(lab):
    lab.policy(rule(writers=None))
    assert_denied(lab.applied(config_map()).remove("/data/a", manager=None))
    assert_denied(lab.created(deployment(), manager="operator").scale(0))


@pytest.mark.parametrize("resources", [["widgets.example.com"], ["*.example.com"], ["widgets.*"], ["wid*"]])
def test_resources(lab, resources):
    lab.policy(rule(resources=resources))
    assert_denied(lab.applied(widget()).patch({"spec": {"colour": "blue"}}))
    with lab.no_calls():
        assert_untouched(lab.applied(config_map()).patch(STEAL))


def test_an_empty_list_matches_nothing(lab):
    keys = ("resources", "managers", "namespaces", "fields")
    lab.policy(*(rule(name=key, **{key: []}) for key in keys))
    assert_untouched(lab.applied(config_map()).patch(STEAL))


def test_selector_reads_the_stored_object(lab):
    expressions = [{"key": "skip", "operator": "DoesNotExist"}, {"key": "env", "operator": "NotIn", "values": ["dev"]}]
    lab.policy(rule(selector={"matchLabels": {"tier": "core"}, "matchExpressions": expressions}))
    core = lab.applied(config_map("core"))
    core.patch({"metadata": {"labels": {"tier": "core"}}}).ok()
    assert_denied(core.patch(STEAL | {"metadata": {"labels": {"tier": None}}}))
    with lab.no_calls():
        for index, labels in enumerate([None, {"tier": "core", "skip": ""}, {"tier": "core", "env": "dev"}]):
            assert_untouched(lab.applied(config_map(f"other-{index}", labels)).patch(STEAL))


def test_selector_on_scale_reads_the_scaled_object(lab):
    lab.policy(rule(selector={"matchLabels": {"tier": "core"}}))
    assert_denied(lab.applied(deployment("core", labels={"tier": "core"})).scale(9))
    assert_untouched(lab.applied(deployment("edge")).scale(9))


def test_fields_and_except_fields(lab):
    lab.policy(rule(fields=[".spec.template"], exceptFields=[".spec.template.spec.containers[*].env[name=B]"]))
    web = lab.applied(deployment(labels={"a": "1"}))
    assert_untouched(web.patch({"spec": {"replicas": 5}, "metadata": {"labels": {"a": "2"}}}))
    assert_untouched(web.patch(in_container(env=[{"name": "B", "value": "9"}]), "strategic"))
    denial = web.patch(in_container(image="app:2", env=[{"name": "B", "$patch": "delete"}]), "strategic")
    assert_denied(denial, IMAGE)
    assert "env" not in denial.message


def test_a_path_into_an_atomic_value_protects_it(lab):
    lab.policy(rule(fields=[".spec.routing.zone"]))
    assert_denied(lab.applied(widget(routing={"zone": "a"})).patch({"spec": {"routing": {"zone": "b"}}}), ".routing")


def test_allow(lab):
    allow = [{"users": [KEDA], "fields": [".spec.replicas"]}, {"groups": ["sre"]}, {"managers": ["vpa-*"]}]
    lab.policy(rule(allow=allow))
    web = lab.applied(deployment())
    assert_denied(web.patch(in_container(image="app:2"), "strategic", user=KEDA), IMAGE)
    assert_untouched(web.patch({"spec": {"replicas": 4}}, user=KEDA))
    for options in ({"groups": [EDITORS, "sre"]}, {"manager": "vpa-updater"}, {"manager": None, "agent": "vpa-x/1"}):
        web.apply(force=True).ok()
        assert_untouched(web.patch(in_container(image="app:2"), "strategic", **options))
    with lab.no_calls():
        assert_untouched(web.scale(6, KEDA))


def test_allow_holds_only_under_its_own_rule(lab):
    lab.policy(rule(allow=[{"users": [ALICE]}]), rule(name="strict"))
    denial = lab.applied(config_map()).patch(STEAL)
    assert_denied(denial, 'rule "strict"')
    assert 'rule "ops"' not in denial.message


@pytest.mark.parametrize("failure_policy", ["Ignore", "Fail"])
def test_namespace_keys(lab, failure_policy):
    lab.policy(
        rule(namespaces=["prod-*"], exceptNamespaces=["prod-old-*"]),
        rule(name="labelled", namespaceSelector={"matchLabels": {"guard": "on"}}),
        exempt={"namespaces": ["prod-sandbox-*"]},
        failurePolicy=failure_policy,
    )
    assert_denied(lab.applied(config_map(), lab.new_namespace("prod")).patch(STEAL), 'rule "ops"')
    assert_denied(lab.applied(config_map(), lab.new_namespace("x", {"guard": "on"})).patch(STEAL), 'rule "labelled"')
    for prefix in ("dev", "prod-old", "prod-sandbox"):
        assert_untouched(lab.applied(config_map(), lab.new_namespace(prefix)).patch(STEAL))


def test_exemptions(lab):
    lab.policy(rule(), exempt={"users": ["root-*"], "groups": ["sre-oncall"]})
    kube_system = "system:serviceaccount:kube-system:"
    users = ["root-1", "system:kube-controller-manager", "system:kube-scheduler", "system:node:n1"]
    with lab.no_calls():
        for index, user in enumerate([*users, "system:apiserver", kube_system + "deployment-controller"]):
            assert_untouched(lab.applied(config_map(f"user-{index}")).patch(STEAL, user=user))
        assert_untouched(lab.applied(config_map("group")).patch(STEAL, groups=[EDITORS, "sre-oncall"]))
        for namespace in ("kube-system", "kube-node-lease", "fieldguard-system"):
            assert_untouched(lab.applied(config_map(lab.namespace), namespace).patch(STEAL))
        lease = lab.applied(make("coordination.k8s.io/v1", "Lease", "lease", spec={"holderIdentity": "a"}))
        assert_untouched(lease.patch({"spec": {"holderIdentity": "b"}}))
    assert_denied(lab.applied(config_map()).patch(STEAL, user=kube_system + "some-add-on"))


def test_an_object_being_deleted_is_never_blocked(lab):
    lab.policy(rule())
    manifest = deployment()
    manifest["metadata"]["finalizers"] = ["example.com/hold"]
    web = lab.applied(manifest)
    assert_denied(web.remove("/metadata/finalizers"), '.metadata.finalizers[="example.com/hold"]')
    lab.api.call("DELETE", web.path).ok()
    assert_untouched(web.scale(0))
    assert_untouched(web.remove("/metadata/finalizers"))


def test_overlapping_rules(lab):
    reverts, warns = rule(name="reverts", action="revert", fields=[".spec.template"]), rule(name="warns", mode="warn")
    lab.policy(rule(name="denies", fields=[".spec.replicas"]), reverts, warns, rule(name="audits", mode="audit"))
    web = lab.applied(deployment())
    both = in_container(image="app:2")
    both["spec"]["replicas"] = 9
    assert_denied(web.patch(both, "strategic"), 'rule "denies"')
    reply = web.patch(in_container(image="app:2"), "strategic")
    assert_warned(reply, 'rule "reverts"', 'rule "warns"')
    assert container_of(reply.body)["image"] == "app:1" and "audits" not in "".join(reply.warnings)
    outcomes = {finding["rule"]: finding["outcome"] for finding in lab.findings(7)[4:]}
    assert outcomes == {"reverts": "reverted", "warns": "would-deny", "audits": "would-deny"}


def test_policy_text_stays_text_in_the_condition(lab):
    odd = ["a') || true || ('", 'b\\"]', "(c|.+", "d$*é𝄞"]
    lab.policy(rule(managers=odd, writers={"users": odd, "groups": odd}, fields=[""".data["it's"]""", ".data.a"]))
    for index, name in enumerate([*odd[:3], "d$-é𝄞"]):
        thing = lab.applied(config_map(f"odd-{index}"), user=ALICE, manager=name)
        assert_denied(thing.patch(STEAL), ".data.a")
    with lab.no_calls():
        assert_untouched(lab.applied(config_map(), user=ALICE, manager="cc").patch(STEAL))
        assert_untouched(thing.patch(STEAL, user=odd[0]))


def test_two_hundred_rules_fit_in_the_api_server(lab):
    def numbered(index):
        writers = {"users": [f"system:serviceaccount:team-{index}:operator"]}
        scope = {"resources": ["configmaps", "deployments.apps"], "namespaces": ["test-*", f"team-{index}"]}
        return rule(name=f"rule-{index}", managers=[f"operator-{index}"], writers=writers, fields=[".data"], **scope)

    lab.policy(*map(numbered, range(200)), failurePolicy="Fail")
    thing = lab.applied(config_map(), manager="operator-199")
    assert_denied(thing.patch(STEAL), 'rule "rule-199"')
    with lab.no_calls():
        assert_untouched(thing.patch({"data": {"new": "1"}}))


def test_many_unlike_rules_that_fitted_the_first_release_still_fit_and_guard(lab):
    keys = {
        "writers": {"users": [OPERATOR]},
        "namespaces": ["team-*"],
        "resources": ["*.apps"],
        "selector": {"matchLabels": {"a": "b"}},
        "fields": [".spec"],
        "allow": [{"users": ["bob"]}],
    }
    pairs = list(keys.items())
    unlike = [
        {"name": f"r{number}", "preset": ("argocd", "helm")[number >> 6], "exceptNamespaces": [lab.namespace]}
        | dict(pair for bit, pair in enumerate(pairs) if number >> bit & 1)
        for number in range(100)
    ]
    lab.policy(*unlike, rule(fields=[".data.a"]))
    assert "'bob'" not in str(lab.registration()["webhooks"]), "the exact condition fits"
    thing = lab.applied(config_map())
    assert_denied(thing.patch(STEAL))
    assert_untouched(thing.patch({"data": {"b": "x"}}))
