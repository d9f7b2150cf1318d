"""Replicas and laptops have wrong clocks. Only the API server's counts."""

import json
import subprocess
import time
from datetime import datetime

import pytest

from tests.cluster.faults.releases import with_clock_off_by
from tests.support.lab import ON_CALL, assert_denied, assert_warned, override_annotations, rule
from tests.support.objects import config_map
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import wait_for

STEAL = {"data": {"a": "x"}}


def run_off_by(lab, seconds, *arguments):
    command = [*with_clock_off_by(seconds), *arguments, "-o", "json"]
    return json.loads(subprocess.run(command, env=lab.plane.environment, capture_output=True, check=True).stdout)


def findings_of(lab):
    return json.loads(lab.cli("report", "-o", "json").stdout)["findings"]


@pytest.mark.smoke
def test_a_reset_from_a_fast_laptop_hides_no_later_finding(lab):
    lab.policy(rule(name=lab.namespace))
    thing = lab.applied(config_map())
    assert run_off_by(lab, 120, "report", "--reset")["findings"] == []
    assert_denied(thing.patch(STEAL))
    wait_for("the finding", lambda: lab.namespace in [row["rule"] for row in findings_of(lab)])
    assert run_off_by(lab, 7200, "report", "--since", "1h")["findings"]
    assert run_off_by(lab, 7200, "status", "--wait")["ready"]


def test_a_window_that_starts_in_the_future_is_corrected(lab):
    lab.policy(rule(name=lab.namespace))
    future = {"findings.json": json.dumps({"version": 1, "since": time.time() + 3600})}
    lab.api.call("PATCH", f"{CONFIG_MAPS}/fieldguard-findings", {"data": future}, patch="merge").ok()
    assert_denied(lab.applied(config_map()).patch(STEAL))
    wait_for("the finding", lambda: lab.namespace in [row["rule"] for row in findings_of(lab)])


@pytest.mark.parametrize("seconds", [-7200, 7200], ids=["slow", "fast"])
def test_a_replica_with_a_wrong_clock(bare, seconds):
    began = time.time()
    replica = bare.start(command=with_clock_off_by(seconds)).wait_ready()
    local = datetime.fromisoformat(wait_for("a log line", replica.logged)[0]["time"]).timestamp()
    assert abs(local - began - seconds) < 600, "the clock was not shifted"

    # The API server accepts its certificate, and it is listed as running.
    bare.policy(rule(), failurePolicy="Fail")
    status = json.loads(bare.cli("status", "--wait", "-o", "json").stdout)
    assert status["ready"] and len(status["replicas"]) == 1

    thing = bare.applied(config_map())
    assert_denied(thing.patch(STEAL | {"metadata": {"annotations": override_annotations(-1)}}, user=ON_CALL))
    assert_warned(thing.patch(STEAL | {"metadata": {"annotations": override_annotations(1)}}, user=ON_CALL))
    rows = wait_for("the findings", lambda: findings_of(bare))
    events = wait_for("an Event", lambda: bare.listed("/api/v1/{}/events"))
    for moment in (rows[0]["last"], events[0]["lastTimestamp"]):
        assert began - 2 <= datetime.fromisoformat(moment).timestamp() <= time.time() + 2
