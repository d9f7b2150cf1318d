import json
import signal
import sys
import time

from tests.cluster.faults.waiting import assert_registration_at_rest, entries_of, stamp_of
from tests.support.lab import policy_text, rule
from tests.support.network import repeating, service
from tests.support.objects import config_map
from tests.support.reviews import dial, head, published_trust, read_response, theft
from webhook.policy.load import digest_of
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import is_free, wait_for
from webhook.server.lifecycle import LAST_CONNECTIONS_SECONDS
from webhook.state.registration import PATH as REGISTRATION
from webhook.state.registration import published_in

# It writes another registration, and understands a key that today's release refuses.
NEWER_RELEASE = (
    sys.executable,
    "-c",
    """
from webhook.registration import stamp, webhooks
from webhook.policy import load
stamp.REVISION += 1
webhooks.TIMEOUT_SECONDS = 7
read = load.read_sources
load.read_sources = lambda text: read(text.replace("future: true", ""))
from webhook.cli.main import main
main()
""",
)


def test_replicas_that_start_together_agree_on_one_ca_and_do_not_fight(bare):
    bare.installation.write_policy(policy_text(rule())).ok()
    replicas = [bare.start(behind_service=True) for _ in range(3)]
    for replica in replicas:
        replica.wait_ready()
    assert len(published_in(bare.registration())) == 1
    assert sum(len(replica.logged(message="new CA made")) for replica in replicas) == 1
    for replica in replicas:
        dial(replica, published_trust(bare)).close()
    assert_registration_at_rest(bare)


def test_replicas_of_different_releases_and_policies_do_not_fight(bare):
    first = policy_text(rule())
    bare.installation.write_policy(first).ok()
    older = bare.start(behind_service=True).wait_ready()
    newer = bare.start(behind_service=True, command=NEWER_RELEASE).wait_ready()
    wait_for("the newer registration", lambda: bare.registration()["webhooks"][0]["timeoutSeconds"] == 7)
    assert_registration_at_rest(bare)

    second = policy_text(rule(name="second")) + "future: true\n"
    bare.installation.write_policy(second).ok()
    wait_for("the second policy", lambda: stamp_of(bare)["policy"] == digest_of(second))
    with bare.paused():
        assert_registration_at_rest(bare)
    assert_registration_at_rest(bare)
    assert stamp_of(bare)["policy"] == digest_of(second)
    assert older.metric("fieldguard_policy_info", digest=digest_of(first)) == 1
    assert newer.metric("fieldguard_policy_info", digest=digest_of(second)) == 1
    older.wait_ready()

    # After a rollback, the older release takes over at the next change.
    newer.process.kill()
    bare.installation.write_policy(first).ok()
    wait_for("the older registration", lambda: bare.registration()["webhooks"][0]["timeoutSeconds"] == 5)


def test_a_rollback_takes_over_from_a_higher_revision_with_no_change_of_policy(bare):
    newer = bare.start("--shutdown-delay", "0", behind_service=True, command=NEWER_RELEASE).wait_ready()
    bare.start(behind_service=True).wait_ready()
    assert_registration_at_rest(bare)
    assert bare.registration()["webhooks"][0]["timeoutSeconds"] == 7
    newer.process.send(signal.SIGTERM)
    wait_for("the older registration", lambda: bare.registration()["webhooks"][0]["timeoutSeconds"] == 5)


def test_a_newer_replica_whose_entry_is_missing_is_not_fought(bare):
    silent = "import asyncio, webhook.state.heartbeats as h; h.HeartbeatStore.publish = lambda *_: asyncio.sleep(0)"
    newer = bare.start(behind_service=True, command=(*NEWER_RELEASE[:2], silent + NEWER_RELEASE[2])).wait_ready()
    older = bare.start(behind_service=True).wait_ready()
    wait_for("a takeover, undone", lambda: newer.metric("fieldguard_registration_writes_total") == 2)
    assert_registration_at_rest(bare)
    assert older.metric("fieldguard_registration_writes_total") == 1


def test_a_replica_that_is_stopping_does_not_fail_status(bare):
    bare.start().wait_ready()
    bare.start("--shutdown-delay", "5m", behind_service=True).wait_ready().process.send(signal.SIGTERM)
    wait_for("its entry", lambda: any(entry["stopping"] for entry in entries_of(bare).values()))
    status = json.loads(bare.cli("status", "--wait", "-o", "json").stdout)
    assert status["ready"] and sorted(each["stopping"] for each in status["replicas"]) == [False, True]


def test_on_sigterm_it_goes_unready_serves_on_drains_and_exits_0(bare):
    replica = bare.start("--shutdown-delay", "5m").wait_ready()
    bare.policy(rule())
    thing = bare.applied(config_map())
    replica.process.send(signal.SIGTERM)
    wait_for("unreadiness", lambda: replica.fetch("/readyz") == (503, "shutting down\n"))
    assert replica.fetch("/healthz")[0] == 200
    assert thing.patch({"data": {"a": "x"}}).code == 403

    body = json.dumps(theft()).encode()
    with dial(replica, published_trust(bare)) as slow:
        slow.sendall(head(replica, f"Content-Length: {len(body)}") + body[:10])
        replica.process.send(signal.SIGTERM)  # A second signal ends the delay.
        wait_for("the listener to close", lambda: is_free(replica.host, replica.port))
        # Past this, only a request that has begun keeps the process alive.
        time.sleep(2 * LAST_CONNECTIONS_SECONDS)
        slow.sendall(body[10:])
        assert '"allowed":false' in read_response(slow)[1]
    assert replica.process.wait() == 0
    assert '"count":1' in bare.api.get(f"{CONFIG_MAPS}/fieldguard-findings")["data"]["findings.json"]
    assert not bare.api.get(f"{CONFIG_MAPS}/fieldguard-replicas").get("data")


def test_a_rolling_restart_under_fail_fails_no_call_and_loses_no_finding(bare):
    def start():
        return bare.start("--shutdown-delay", "2s", behind_service=True).wait_ready()

    old = [start(), start()]
    with service(bare.installation.address, bare.replicas):
        bare.policy(rule(), failurePolicy="Fail")
        thing = bare.applied(config_map())
        with repeating(lambda: thing.patch({"data": {"a": "x"}}).code, threads=3) as thefts:
            for replica in old:
                start()
                replica.process.send(signal.SIGTERM)
                assert replica.process.wait() == 0
            before = len(thefts)
            wait_for("more writes", lambda: len(thefts) > before + 50)
    assert set(thefts) == {403}
    wait_for(
        "the report", lambda: json.loads(bare.cli("report", "-o", "json").stdout)["findings"][0]["count"] == len(thefts)
    )


def test_ready_needs_the_registration_which_the_server_never_creates(bare):
    replica = bare.start().wait_ready()
    bare.api.call("DELETE", REGISTRATION).ok()
    wait_for("unreadiness", lambda: "was not found" in replica.fetch("/readyz")[1])
    wait_for("a later heartbeat", lambda: "was not found" in str(entries_of(bare)))
    bare.installation.write_policy(policy_text(rule())).ok()
    wait_for(
        "a round of its jobs", lambda: bare.api.call("GET", f"{CONFIG_MAPS}/fieldguard-last-good-policy").code == 200
    )
    assert replica.fetch("/healthz")[0] == 200
    assert bare.api.call("GET", REGISTRATION).code == 404
