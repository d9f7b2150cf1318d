import json
import signal
import time

import yaml

from tests.support.lab import KEDA, assert_denied, assert_untouched, rule
from tests.support.network import service
from tests.support.objects import IMAGE, config_map, deployment, in_container, widget
from tests.support.reviews import post, published_trust, theft
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import wait_for

FINDINGS = f"{CONFIG_MAPS}/fieldguard-findings"
ROBOT = "system:serviceaccount:ci:robot"


def report(lab, *flags):
    return json.loads(lab.cli("report", "-o", "json", *flags).stdout)


def counts(lab, *flags):
    return {(row["user"], row["field"]): row["count"] for row in report(lab, *flags)["findings"]}


def real_theft(user="alice", **data):
    review = theft(data or None, dict.fromkeys(data, "x"))
    review["request"] |= {"dryRun": False, "userInfo": {"username": user}}
    return review


def test_findings_are_grouped_and_the_suggestions_work(lab):
    lab.policy(rule(), mode="audit")
    assert lab.cli("report", "--reset").returncode == 0
    elsewhere = lab.new_namespace()

    def writes():
        web, other = (lab.applied(deployment("first"), where, force=True) for where in (lab.namespace, elsewhere))
        custom = lab.applied(widget("first", size=1, tags=["a"], settings={"it's.odd": "1"}), force=True)
        return [
            web.patch(in_container(image="app:2"), "strategic", user=ROBOT),
            other.patch(in_container(image="app:2"), "strategic", user=ROBOT),
            custom.patch({"spec": {"tags": [], "settings": {"it's.odd": "2"}}}, user=ROBOT),
            custom.scale(4, KEDA),
            web.scale(9),
        ]

    writes()
    expected = {(ROBOT, IMAGE): 2, (KEDA, ".spec.size"): 1, ("alice", ".spec.replicas"): 1}
    expected |= {(ROBOT, ".spec.tags[*]"): 1, (ROBOT, '.spec.settings["it\'s.odd"]'): 1}
    wait_for("the findings", lambda: counts(lab) == expected)
    assert counts(lab, "-n", elsewhere) == {(ROBOT, IMAGE): 1}
    shown = lab.cli("report").stdout
    assert "nothing was dropped" in shown and f"{lab.namespace}/first" in shown and "would-deny" in shown

    [suggested] = yaml.safe_load(lab.cli("report", "--suggest").stdout)["protect"]
    assert [suggested] == report(lab, "--suggest")["protect"]
    lab.policy(rule(**suggested))
    *by_accounts, by_hand = writes()
    for reply in by_accounts:
        assert_untouched(reply)
    assert_denied(by_hand)


def test_findings_of_all_replicas_add_up_survive_restarts_and_can_be_reset(bare):
    replicas = [bare.start("--shutdown-delay", "0", behind_service=True).wait_ready() for _ in range(2)]
    with service(bare.installation.address, replicas):
        bare.policy(rule())
    for replica in replicas:
        wait_for("the policy", lambda replica=replica: replica.logged(message="policy in force", rules=1))
        for _ in range(3):
            post(replica, published_trust(bare), real_theft())
    wait_for("the findings", lambda: counts(bare) == {("alice", ".data.a"): 6})
    window = report(bare)["window"]["from"]
    for replica in replicas:
        replica.process.send(signal.SIGTERM)
        replica.process.wait()

    post(bare.start().wait_ready(), published_trust(bare), real_theft())
    wait_for("one more", lambda: counts(bare) == {("alice", ".data.a"): 7})
    assert report(bare)["window"]["from"] == window
    assert report(bare, "--reset")["findings"] == [] and report(bare)["window"]["from"] > window


def test_findings_are_bounded_and_one_user_cannot_push_out_another(bare):
    replica = bare.start().wait_ready()
    bare.policy(rule())
    post(replica, published_trust(bare), real_theft("before"))
    for batch in range(60):
        post(replica, published_trust(bare), real_theft(**{f"{batch}-{key}-{'k' * 200}": "1" for key in range(60)}))
    post(replica, published_trust(bare), real_theft("after"))
    wait_for("all of them", lambda: (answer := report(bare))["dropped"] + len(answer["findings"]) == 3602)
    assert {user for user, _ in counts(bare)} == {"before", "alice", "after"}
    assert len(bare.api.get(FINDINGS)["data"]["findings.json"]) < 700_000
    assert "did not fit" in bare.cli("report").stdout


def test_a_row_keeps_the_five_latest_objects(lab):
    def examples():
        rows = json.loads(lab.api.get(FINDINGS)["data"]["findings.json"])["rows"]
        return [(row["count"], row["examples"]) for row in rows if row["rule"] == lab.namespace]

    lab.policy(rule(name=lab.namespace))
    for count, names, expected in ((3, "aba", "ab"), (8, "cdbef", "febdc")):
        for name in names:
            assert_denied(lab.applied(config_map(name)).patch({"data": {"a": "x"}}))
        wanted = [(count, [{"namespace": lab.namespace, "name": name} for name in expected])]
        wait_for("the examples", lambda wanted=wanted: examples() == wanted)


def test_since_reads_format_1(bare):
    now = int(time.time())
    hour = now // 3600 * 3600

    def row(field, last, periods):
        names = {"rule": "ops", "mode": "audit", "outcome": "would-deny", "user": "alice", "resource": "configmaps"}
        where = {
            "field": field,
            "owner": "operator",
            "namespace": "shop",
            "name": "x",
            "detail": "",
            "inheritance": False,
        }
        return names | where | {"count": sum(periods.values()), "first": min(periods), "last": last, "periods": periods}

    rows = [row(".recent", now, {hour - 36000: 5, hour: 2}), row(".old", hour - 36000, {hour - 36000: 1})]
    ledger = {"version": 1, "since": now - 86400, "rows": rows, "dropped": 0, "batches": []}
    stored = bare.created(
        config_map("fieldguard-findings", **{"findings.json": json.dumps(ledger)}), "fieldguard-system"
    )
    assert counts(bare) == {("alice", ".recent"): 7, ("alice", ".old"): 1}
    assert counts(bare, "--since", "2h") == {("alice", ".recent"): 2}

    stored.patch({"data": {"findings.json": '{"version": 2}'}}).ok()
    replica = bare.start().wait_ready()
    wait_for("it to notice", lambda: replica.metric("fieldguard_cluster_errors_total", task="findings"))
    assert "from a newer fieldguard" in bare.cli("report").stderr
    stored.patch({"data": {"findings.json": "{cut sho"}}).ok()
    wait_for("a fresh start", lambda: stored.get()["data"].get("findings.damaged") == "{cut sho")
    assert counts(bare) == {}
