"""One user's or one namespace's flood of findings leaves room for the others'."""

import json
from collections import Counter

import pytest

from tests.support.lab import assert_denied, rule
from tests.support.objects import config_map
from tests.support.reviews import post, published_trust, theft
from webhook.sandbox.processes import wait_for
from webhook.state.events import BURST
from webhook.state.findings import MAX_ROWS, Row, StoredFindings, add_rows, encode_findings
from webhook.state.findings_buffer import SPARE_ROWS

STEAL = {"data": {"a": "x"}}


def test_a_full_buffer_makes_room_for_another_user(bare):
    replica = bare.start().wait_ready()
    bare.policy(rule())
    trust = published_trust(bare)
    # While the stored findings are of a later format, new ones stay in memory.
    stored = bare.thing(config_map("fieldguard-findings"), "fieldguard-system")
    wait_for("the ConfigMap", lambda: stored.patch({"data": {"findings.json": '{"version": 2}'}}).code == 200)

    def steal(user, keys, namespace="shop"):
        review = theft(dict.fromkeys(keys, "1"), dict.fromkeys(keys, "2"))
        review["request"] |= {"dryRun": False, "namespace": namespace, "userInfo": {"username": user}}
        assert post(replica, trust, review)[0] == 200

    steal("alice", ["first"])
    wait_for("a failed write", lambda: replica.metric("fieldguard_cluster_errors_total", task="findings"))
    steal("carol", [str(key) for key in range(30)], "quiet")
    for batch in range((MAX_ROWS + SPARE_ROWS) // 50 + 1):
        steal(f"account-{batch}", [f"{batch}-{key}" for key in range(50)])
    steal("bob", ["a"])
    bare.api.call("DELETE", stored.path).ok()

    def report():
        answer = json.loads(bare.cli("report", "-o", "json").stdout or '{"findings": []}')
        return "bob" in [row["user"] for row in answer["findings"]] and answer

    answer = wait_for("bob's finding", report)
    assert len(answer["findings"]) + answer["dropped"] == MAX_ROWS + SPARE_ROWS + 82
    assert sum(row["user"] == "carol" for row in answer["findings"]) == 30


@pytest.mark.parametrize(
    ("outcome", "namespace"), [("inherited", "team-{}"), ("overwritten", "shop"), ("would-deny", "tenant")]
)
def test_many_accounts_push_no_denial_out_of_the_store(outcome, namespace):
    def row(outcome, user, namespace, key, time):
        what = ("configmaps", f".data.k{key}", "operator", namespace)
        return Row("ops", "audit", outcome, user, *what, 1, time, time, "settings", "", False, {})

    stored = StoredFindings(1, 0)
    add_rows(stored, [row("would-deny", "alice", "shop", key, 1) for key in range(30)])
    add_rows(stored, [row(outcome, f"u{n}", namespace.format(n), key, 2) for n in range(300) for key in range(10)])
    encode_findings(stored)
    assert Counter(each.user for each in stored.rows)["alice"] == 30
    assert stored.dropped == 3030 - len(stored.rows) > 0


def test_a_flood_of_events_leaves_some_for_another_user(bare):
    bare.start().wait_ready()
    bare.policy(rule())
    things = [bare.applied(config_map(f"thing-{index}")) for index in range(2 * BURST)]
    for thing in things:
        assert_denied(thing.patch(STEAL))
    for thing in things[:3]:
        assert_denied(thing.patch(STEAL, user="bob"))
    wait_for("bob's Events", lambda: sum('"bob"' in each["message"] for each in bare.listed("/api/v1/{}/events")) == 3)
