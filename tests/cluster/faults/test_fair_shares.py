"""One user's flood of findings leaves room for the others'."""

import json

from tests.support.lab import assert_denied, rule
from tests.support.objects import config_map
from tests.support.reviews import post, published_trust, theft
from webhook.sandbox.processes import wait_for
from webhook.state.events import BURST
from webhook.state.findings import MAX_ROWS

STEAL = {"data": {"a": "x"}}


def test_a_full_buffer_makes_room_for_another_user(bare):
    replica = bare.start().wait_ready()
    bare.policy(rule())
    trust = published_trust(bare)
    # While the stored findings are of a later format, new ones stay in memory.
    stored = bare.thing(config_map("fieldguard-findings"), "fieldguard-system")
    wait_for("the ConfigMap", lambda: stored.patch({"data": {"findings.json": '{"version": 2}'}}).code == 200)

    def steal(user, keys):
        review = theft(dict.fromkeys(keys, "1"), dict.fromkeys(keys, "2"))
        review["request"] |= {"dryRun": False, "userInfo": {"username": user}}
        assert post(replica, trust, review)[0] == 200

    steal("alice", ["first"])
    wait_for("a failed write", lambda: replica.metric("fieldguard_cluster_errors_total", task="findings"))
    for batch in range(MAX_ROWS // 50 + 1):
        steal("alice", [f"{batch}-{key}" for key in range(50)])
    steal("bob", ["a"])
    bare.api.call("DELETE", stored.path).ok()

    def report():
        answer = json.loads(bare.cli("report", "-o", "json").stdout or '{"findings": []}')
        return "bob" in [row["user"] for row in answer["findings"]] and answer

    answer = wait_for("bob's finding", report)
    assert len(answer["findings"]) + answer["dropped"] == MAX_ROWS + 52


def test_a_flood_of_events_leaves_some_for_another_user(bare):
    bare.start().wait_ready()
    bare.policy(rule())
    things = [bare.applied(config_map(f"thing-{index}")) for index in range(2 * BURST)]
    for thing in things:
        assert_denied(thing.patch(STEAL))
    for thing in things[:3]:
        assert_denied(thing.patch(STEAL, user="bob"))
    wait_for("bob's Events", lambda: sum('"bob"' in each["message"] for each in bare.listed("/api/v1/{}/events")) == 3)
