"""Runs the tables against the decision, with no cluster."""

import base64
import json

import jsonpatch
import pytest

from tests.scenarios import recordings
from tests.scenarios.reading import owners_of, values_of, with_values
from tests.scenarios.replay import Store, respond
from tests.scenarios.scenario import UNCHANGED, tables
from tests.support.lab import policy_text
from webhook.admission.verdict import Settings
from webhook.policy.load import load_policy

CASES = [pytest.param(table, each, id=f"{table}: {each.name}") for table, rows in tables().items() for each in rows]


def check_findings(scenario, response):
    reported = json.loads(response.get("auditAnnotations", {}).get("findings", "[]"))
    by_rule = any(each.rule for each in scenario.findings)
    assert sorted((f["outcome"], tuple(sorted(f["fields"])), f["rule"] * by_rule) for f in reported) == sorted(
        (each.outcome, each.fields, each.rule) for each in scenario.findings
    )


def check_words(scenario, response):
    said = "\n".join([response.get("status", {}).get("message", ""), *response.get("warnings", [])]).strip()
    acts = [each for each in scenario.findings if each.outcome in ("denied", "reverted")]
    assert bool(said) == bool(acts or scenario.says), said
    for words in (*scenario.says, *(path for each in acts if each.outcome == "reverted" for path in each.fields)):
        assert words in said
    for words in scenario.never_says:
        assert words not in said


def check_stored(scenario, request, response):
    sent = request["object"]
    stored = jsonpatch.apply_patch(sent, json.loads(base64.b64decode(response.get("patch", "")) or "[]"))
    if scenario.stored == UNCHANGED:
        assert stored == request["oldObject"]
    elif scenario.stored or scenario.owners:
        assert values_of(stored) == values_of(with_values(sent, scenario.stored))
    else:
        assert stored == sent
    assert {path: owners_of(stored, path) for path in scenario.owners} == scenario.owners


@pytest.mark.parametrize(("table", "scenario"), CASES)
def test_scenario(table, scenario):
    recording = recordings.read(table).get(scenario.key)
    assert recording, "these writes have no recording: run `make record`"
    settings = Settings(load_policy(policy_text(*scenario.protect, **scenario.policy)))
    response = respond(json.dumps(recording.review).encode(), settings, Store(recording, scenario.unreadable).answer)

    check_findings(scenario, response)
    check_words(scenario, response)
    assert response["allowed"] == all(each.outcome != "denied" for each in scenario.findings)
    if not response["allowed"]:
        assert response["status"]["code"] == 403 and "patch" not in response
    elif recording.request["object"] is None:
        assert "patch" not in response
    else:
        check_stored(scenario, recording.request, response)
