"""Modes, and what is recorded of a finding."""

import json

import pytest

from tests.support.lab import ALICE, assert_denied, assert_untouched, assert_warned, override_annotations, rule
from tests.support.objects import config_map, deployment, make, widget
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import wait_for

STEAL = {"data": {"a": "stolen"}}
EVENTS = "/api/v1/{}/events"


def ledger_rows(lab):
    rows = json.loads(lab.api.get(f"{CONFIG_MAPS}/fieldguard-findings")["data"]["findings.json"])["rows"]
    return [row for row in rows if row["rule"] == lab.namespace]


@pytest.mark.parametrize(
    ("mode", "action", "outcome"),
    [
        ("audit", "deny", "would-deny"),
        ("audit", "revert", "would-revert"),
        ("warn", "deny", "would-deny"),
        ("enforce", "deny", "denied"),
        ("enforce", "revert", "reverted"),
    ],
)
def test_each_mode_is_recorded_everywhere(lab, audit_log, mode, action, outcome):
    name = lab.namespace
    lab.policy(rule(name=name, action=action), mode=mode)
    thing = lab.applied(config_map())
    reply = thing.patch(STEAL)
    assert (thing.get()["data"]["a"] == "stolen") == (mode != "enforce")
    assert bool(reply.warnings) == (mode == "warn" or outcome == "reverted")

    [finding] = lab.findings()
    expected = {"rule": name, "mode": mode, "outcome": outcome, "owner": "operator", "fields": [".data.a"]}
    where = {"resource": "configmaps", "namespace": lab.namespace, "name": "settings"}
    assert finding.items() >= (expected | {"user": ALICE, "object": where, "dryRun": False}).items()
    assert lab.replica.metric("fieldguard_findings_total", rule=name, mode=mode, outcome=outcome) == 1

    def audited():
        lines = [line for line in audit_log.read_text().split("\n")[:-1] if reply.headers["Audit-Id"] in line]
        return lines and json.loads(json.loads(lines[0])["annotations"]["guard.fieldguard.io/findings"])

    assert wait_for("the audit log", audited) == [expected | {"fieldCount": 1}]
    [event] = wait_for("an Event", lambda: lab.listed(EVENTS))
    assert event["involvedObject"]["uid"] == thing.get()["metadata"]["uid"]
    assert outcome in event["message"] and ".data.a" in event["message"]
    [row] = wait_for("the ledger", lambda: ledger_rows(lab))
    assert (row["outcome"], row["field"], row["count"]) == (outcome, ".data.a", 1)


def test_a_rules_mode_beats_the_policys(lab):
    lab.policy(rule(mode="enforce", fields=[".data.a"]), rule(name="quiet", fields=[".data.b"]), mode="audit")
    thing = lab.applied(config_map())
    assert_denied(thing.patch(STEAL))
    assert_untouched(thing.patch({"data": {"b": "x"}}))


def test_a_dry_run_is_answered_logged_and_counted_and_writes_nothing(lab):
    lab.policy(rule(name=lab.namespace))
    thing = lab.applied(config_map())
    assert_denied(thing.patch(STEAL, dryRun="All"))
    assert lab.findings()[0]["dryRun"] is True
    assert lab.replica.metric("fieldguard_findings_total", rule=lab.namespace, dry_run="true") == 1
    # Records are written in order, so once this one is there, the dry run's would be.
    assert_denied(thing.patch({"data": {"b": "x"}}, user="bob"))
    assert [row["user"] for row in wait_for("the ledger", lambda: ledger_rows(lab))] == ["bob"]
    assert ["bob" in event["message"] for event in wait_for("an Event", lambda: lab.listed(EVENTS))] == [True]


def test_events_are_rate_limited_and_land_on_the_scaled_object(lab):
    lab.policy(rule(name=lab.namespace))
    web = lab.applied(deployment())
    for _ in range(20):
        assert_denied(web.scale(9))
    wait_for("the ledger", lambda: [row["count"] for row in ledger_rows(lab)] == [20])
    [event] = lab.listed(EVENTS)
    assert (event["involvedObject"]["kind"], event["involvedObject"]["apiVersion"]) == ("Deployment", "apps/v1")
    assert "Denied" in lab.kubectl("describe", "deploy/web").stdout


@pytest.mark.parametrize("stance", [{"action": "deny"}, {"action": "revert"}, {"mode": "warn"}])
def test_no_value_reaches_any_output(lab, audit_log, stance):
    lab.policy(rule(name=lab.namespace, **stance))
    old, new = "OLDVALUE", "NEWVALUE"
    secret = lab.applied(make("v1", "Secret", "key", stringData={"token": old}))
    custom = lab.applied(widget(tags=[old], routing={old: old}, colour=old))
    plain = lab.applied(config_map(a=old))
    replies = [
        secret.patch({"stringData": {"token": new}}),
        custom.patch({"spec": {"tags": [new], "routing": {new: new}, "colour": new}}),
        plain.patch({"data": {"a": new}, "metadata": {"annotations": {"fieldguard.io/override-until": new}}}),
    ]
    rows = wait_for("the ledger", lambda: len(ledger_rows(lab)) == 5 and ledger_rows(lab))
    events = wait_for("the Events", lambda: len(lab.listed(EVENTS)) == 3 and lab.listed(EVENTS))
    said = [(reply.warnings, reply.body if reply.code == 403 else "") for reply in replies]
    outputs = str([said, rows, events, lab.replica.process.log.read_text(), lab.replica.fetch("/metrics")])
    for value in (old, new, "T0xEVkFMVUU", "TkVXVkFMVUU"):
        assert value not in outputs + audit_log.read_text()


def test_text_from_an_object_stays_text(lab):
    lab.policy(rule(mode="warn"))
    key = 'a\n{"level":"error"}\x1b[2J\x9b\u202e'
    thing = lab.applied(widget(settings={key: "1"}))
    annotations = override_annotations(reason=key)
    reply = thing.patch({"spec": {"settings": {key: "2"}}})
    assert_warned(reply, ".spec.settings[")
    thing.apply(force=True).ok()
    assert_warned(thing.patch({"spec": {"settings": None}, "metadata": {"annotations": annotations}}, user="on-call"))
    assert lab.findings(2)[1]["detail"] == key
    events = wait_for("the Events", lambda: len(lab.listed(EVENTS)) == 2 and lab.listed(EVENTS))
    for text in (*reply.warnings, *lab.replica.process.log.read_text().split("\n"), *(e["message"] for e in events)):
        assert text.isprintable()
