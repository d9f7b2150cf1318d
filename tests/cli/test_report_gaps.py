"""`report` names the times for which it may lack findings."""

import json
import signal
import time
from datetime import UTC, datetime

import msgspec
import pytest

from tests.cli.test_report import FINDINGS, report
from tests.support.lab import assert_denied, assert_untouched, rule
from tests.support.objects import config_map
from webhook import __version__
from webhook.cli.report.gaps import Present, find_gaps
from webhook.sandbox.processes import wait_for
from webhook.state.findings_uptime import MAX_PERIODS, Period, State, Uptime, UptimeLog, read_uptime, with_periods
from webhook.state.replicas import ReplicaReport

STEAL = {"data": {"a": "x"}}
COMPLETE = "nothing was dropped"


def reasons(lab):
    return [gap["reason"] for gap in report(lab)["gaps"]]


def test_a_pause_a_crash_and_a_restart_show_until_a_reset(bare):
    replica = bare.start("--shutdown-delay", "0").wait_ready()
    bare.policy(rule())
    settings = bare.applied(config_map())
    assert_denied(settings.patch(STEAL))
    wait_for("the finding", lambda: report(bare)["findings"])
    assert reasons(bare) == [] and COMPLETE in bare.cli("report").stdout

    with bare.paused():
        wait_for("the pause", lambda: reasons(bare) == ["paused"])
    replica.process.send(signal.SIGTERM)
    replica.process.wait()
    assert reasons(bare) == ["paused", "outage"]
    replica = bare.start().wait_ready()
    wait_for("the new replica", lambda: replica.logged()[0]["replica"] in bare.api.get(FINDINGS)["data"]["uptime.json"])
    assert report(bare, "--reset")["gaps"] == []

    replica.process.kill()
    assert_untouched(settings.patch(STEAL))
    missed = datetime.now(UTC).replace(microsecond=0)
    assert COMPLETE not in bare.cli("report").stdout
    bare.start().wait_ready()
    [gap] = wait_for("the outage", lambda: [gap for gap in report(bare)["gaps"] if gap["reason"] == "outage"])
    assert datetime.fromisoformat(gap["from"]) <= missed <= datetime.fromisoformat(gap["to"])
    assert "no replica is known to have been ready" in bare.cli("report").stdout
    assert "may be incomplete" in bare.cli("report", "--suggest").stderr


def test_the_time_of_an_earlier_release_is_unknown(bare):
    stored = {"findings.json": json.dumps({"version": 1, "since": time.time() - 3600})}
    bare.created(config_map("fieldguard-findings", **stored), "fieldguard-system")
    assert "unknown" in reasons(bare)
    bare.start().wait_ready()
    bare.policy(rule())
    wait_for("its first period", lambda: '"ready"' in bare.api.get(FINDINGS)["data"].get("uptime.json", ""))
    assert reasons(bare) == ["unknown"] or reasons(bare) == ["unknown", "no-rules"]
    assert json.loads(bare.api.get(FINDINGS)["data"]["findings.json"])["version"] == 1


def running(release=__version__, **last_seen):
    fixed = {"release": release, "policy": "", "policy_error": None, "problems": (), "certificate_expiry": None}
    return {name: ReplicaReport(**fixed, time=datetime.fromtimestamp(at, UTC)) for name, at in last_seen.items()}


def ready(replica, start, end, is_open=False):
    return Period(replica, State.READY, start, end, is_open)


ALWAYS = ready("a", 0, 990, True)


@pytest.mark.parametrize(
    ("periods", "replicas", "expected"),
    [
        ([ready("a", 0, 500), ready("b", 490, 950, True)], running(b=995), []),
        ([ready("a", 0, 500), ready("b", 510, 950, True)], running(b=995), [(500, 510, "outage")]),
        ([ALWAYS, ready("b", 0, 500, True)], running(a=995), [(500, 560, "lost")]),
        ([ALWAYS, ready("b", 0, 500, True)], running(a=995, b=995), [(500, 1000, "lost")]),
        ([ready("a", 0, 950, True)], {}, [(950, 1000, "lost"), (950, 1000, "outage")]),
        ([ready("a", 0, 950, True)], None, []),
        ([ready("a", 0, 900), Period("a", State.NOT_READY, 900, 990, True)], running(a=995), [(900, 1000, "outage")]),
        ([ALWAYS, Period("a", State.UNANSWERED, 300, 320)], running(a=995), [(300, 320, "unanswered")]),
        ([ready("a", 0, 900), Period("a", State.NO_RULES, 900, 990, True)], running(a=995), [(900, 1000, "no-rules")]),
        ([ALWAYS], running(a=995) | running("0.1.0", old=995), [(100, 1000, "unknown")]),
        ([ready("a", 0, 20, True), ready("b", 90, 990, True)], running(b=995), []),
        ([], {}, [(100, 1000, "outage")]),
    ],
    ids=[
        *("a rolling update", "a restart", "one of two crashes", "one cannot store", "the only one crashes"),
        *("heartbeats are not readable", "unready", "overload", "the policy is deleted", "an older replica"),
        *("before the window", "never ready"),
    ],
)
def test_what_is_a_gap(periods, replicas, expected):
    gaps = find_gaps(Uptime(periods=periods, since=0), Present(replicas, None), 100, 1000, 100)
    assert [(gap.start, gap.end, gap.reason) for gap in gaps] == expected


def test_a_ready_replica_that_cannot_be_reached():
    [gap] = find_gaps(Uptime(periods=[ALWAYS], since=0), Present(running(a=995), False), 100, 1000, 700)
    assert (gap.start, gap.end, gap.reason) == (700, 1000, "unreachable")


def test_a_replica_that_stood_still_covers_nothing_meanwhile():
    log = UptimeLog("a")
    for now in (1, 2, 30, 31):
        log.note_state(State.READY, now)
    assert log.periods == [ready("a", 1, 2), ready("a", 30, 31, True)]


def test_forgotten_periods_become_unknown_and_a_later_format_is_kept():
    periods = [ready(str(number), number, number + 1) for number in range(MAX_PERIODS + 5)]
    uptime = read_uptime(with_periods(None, periods, 0, is_new_store=True))
    assert (len(uptime.periods), uptime.since, uptime.has_unknown_past) == (MAX_PERIODS, 5, True)
    later = msgspec.json.encode(Uptime(version=2)).decode()
    assert with_periods(later, periods, 0, is_new_store=False) == later and read_uptime(later).has_unknown_past
