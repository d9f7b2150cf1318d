"""Narrow exceptions: `allow` by object, `exceptResources` and the except-fields annotation. And a rule's `message`."""

import re

import pytest
import yaml

from tests.support.lab import ALICE, KEDA, assert_denied, assert_untouched, assert_warned, rule
from tests.support.objects import config_map, deployment, make

EXCEPT_FIELDS = "fieldguard.io/except-fields"
RUNBOOK = "Runbook: https://wiki.example.com/drift"
NEW_PASSWORD = {"data": {"password": "bmV3"}}


def secret(name):
    return make("v1", "Secret", name, data={"password": "b2xk", "user": "b2xk"})


def excepting(manifest, text):
    return manifest | {"metadata": manifest["metadata"] | {"annotations": {EXCEPT_FIELDS: text}}}


def test_allow_is_narrowed_by_namespace_resource_and_name(lab):
    entry = {"users": [KEDA], "namespaces": [lab.namespace], "resources": ["secrets"], "names": ["db-*"]}
    lab.policy(rule(allow=[entry | {"fields": [".data.password"]}]))
    wanted = lab.applied(secret("db-main"))
    assert_denied(wanted.patch({"data": {"user": "bmV3"}}, user=KEDA), ".data.user")
    for other in (
        lab.applied(secret("api")),
        lab.applied(secret("db-main"), lab.new_namespace()),
        lab.applied(config_map("db-main", password="old")),
    ):
        assert_denied(other.patch(NEW_PASSWORD, user=KEDA), ".data.password")
    assert_untouched(wanted.patch(NEW_PASSWORD, user=KEDA))


def test_the_entry_in_a_service_accounts_denial_lets_its_write_through(lab):
    lab.policy(rule())
    thing = lab.applied(secret("db"))
    denial = thing.patch(NEW_PASSWORD, user=KEDA)
    assert_denied(denial, 'add to the allow list of rule "ops"')
    assert "make the change through" not in denial.message
    lab.policy(rule(allow=[yaml.safe_load(re.search(r"{users: .*", denial.message)[0])]))
    assert_untouched(thing.patch(NEW_PASSWORD, user=KEDA))
    assert_denied(thing.patch({"data": {"user": "bmV3"}}, user=KEDA))


def test_an_excepted_resource_makes_no_call(lab):
    lab.policy(rule(exceptResources=["secrets"]))
    thing = lab.applied(secret("db"))
    with lab.no_calls():
        assert_untouched(thing.patch(NEW_PASSWORD))
    assert_denied(lab.applied(config_map(password="old")).patch(NEW_PASSWORD))


def test_the_manager_excepts_fields_with_an_annotation(lab):
    lab.policy(rule(guards=["changes", "additions"]))
    thing = lab.applied(excepting(config_map(), "# for the rotator\n.data.a\n\n .data.new \nnot a path\n"))
    assert_untouched(thing.patch({"data": {"a": "x", "new": "x"}}))
    assert_denied(thing.patch({"data": {"b": "x"}}), ".data.b", f"line 5 of {EXCEPT_FIELDS} is not a field path")
    assert_untouched(lab.applied(excepting(deployment(), ".spec.replicas")).scale(7))


@pytest.mark.parametrize("keys", [{}, {"fields": [".data"]}], ids=["all fields", "only data"])
def test_nobody_grants_themselves_an_exception(lab, keys):
    lab.policy(rule(**keys))
    steal, grant = {"data": {"b": "x"}}, {EXCEPT_FIELDS: ".data"}
    plain, narrow = lab.applied(config_map("plain")), lab.applied(excepting(config_map("narrow"), ".data.a"))
    assert_denied(narrow.annotate(grant), EXCEPT_FIELDS)
    borrowed = lab.applied(config_map("borrowed"))
    borrowed.annotate(grant, manager="operator")
    assert_denied(borrowed.patch(steal), ".data.b")
    assert_denied(plain.apply(excepting(config_map("plain"), ".data"), user=ALICE), EXCEPT_FIELDS)
    assert_denied(plain.patch(steal | {"metadata": {"annotations": grant}}), ".data.b")
    assert_untouched(plain.annotate(grant))
    assert_denied(plain.patch(steal), ".data.b")
    claim = {"f:annotations": {f"f:{EXCEPT_FIELDS}": {}}}
    forged = [{"op": "add", "path": "/metadata/managedFields/0/fieldsV1/f:metadata", "value": claim}]
    assert_denied(plain.patch(forged, "json"), EXCEPT_FIELDS)


@pytest.mark.parametrize(("mode", "action"), [("enforce", "deny"), ("enforce", "revert"), ("warn", "deny")])
def test_a_rules_message_ends_its_denials_and_warnings(lab, mode, action):
    lab.policy(rule(message=RUNBOOK, action=action), mode=mode)
    reply = lab.applied(config_map()).patch({"data": {"a": "x"}})
    assert (reply.warnings or reply.message.splitlines())[-1].endswith(RUNBOOK)


def test_a_service_account_may_fill_a_value_that_the_owner_left_empty(lab):
    lab.policy(rule())
    thing = lab.applied(make("v1", "Secret", "tls", data={"tls.crt": "", "note": "b2xk"}))
    assert_denied(thing.patch({"data": {"tls.crt": "bmV3"}}))
    assert_denied(thing.patch({"data": {"note": "bmV3"}}, user=KEDA))
    assert_warned(thing.patch({"data": {"tls.crt": "bmV3"}}, user=KEDA), "is recorded", "left empty")
