"""Only the API server gets an answer, and neither a new secret nor a change of release fails a write."""

import json
import re
import signal
import time

import pytest

from tests.cluster.faults.releases import released
from tests.cluster.faults.waiting import assert_registration_at_rest, stamp_of
from tests.support.lab import assert_denied, policy_text, rule
from tests.support.network import relay, repeating, service
from tests.support.objects import config_map
from tests.support.reviews import post_as_stranger, published_trust, theft
from webhook.registration.keyring import GRACE_SECONDS, new_keyring
from webhook.registration.paths import NO_SECRET, hide_secrets, secrets_in
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import free_port, wait_for
from webhook.server.secret_rotation import SETTLE_SECONDS

STEAL = {"data": {"a": "x"}}


def secret_of(lab):
    [secret] = secrets_in(lab.registration())
    return secret


def path_shown_by(reply):
    assert reply.code == 500, reply.message
    return re.search(r"svc:8443(/[^?]+)", reply.message)[1]


def answer_at(lab, replica, path):
    return post_as_stranger(replica, published_trust(lab), theft(), path)[0]


def start_behind_link(bare, port, **options):
    token = bare.plane.token_for("fieldguard-system", "fieldguard")
    return bare.start(kubeconfig=bare.plane.write_kubeconfig("relayed", {"token": token}, port), **options).wait_ready()


def test_a_secret_tells_nothing_of_the_next_and_the_key_knows_both():
    first = new_keyring([], 1000)
    second = first.rotated(1000)
    assert first.is_later_secret(second.secret) and not second.is_later_secret(first.secret)
    assert not first.is_later_secret(first.secret.replace("-1000-", "-1001-"))
    assert not new_keyring([], 999).is_later_secret(first.secret)
    assert second.retired == {first.secret: 1000 + GRACE_SECONDS}
    assert second.rotated(2000).retired == {second.secret: 2000 + GRACE_SECONDS}
    assert not re.search("[0-9a-f]{32}", hide_secrets(repr(second) + second.secret))


@pytest.mark.smoke
def test_a_stranger_gets_no_answer_and_leaves_no_finding(lab):
    lab.policy(rule())
    secret, findings = secret_of(lab), lab.replica.metric("fieldguard_findings_total")
    wrong = secret[:-1] + ("1" if secret.endswith("0") else "0")
    later = new_keyring([], time.time() + 60).secret
    for path in ("/mutate", "/mutate/enforce", "/policy/x", f"/mutate/{wrong}", f"/mutate/{later}", "/mutate/secret-"):
        assert answer_at(lab, lab.replica, path) == 403
    assert answer_at(lab, lab.replica, f"//mutate/{secret}") == 404
    assert lab.replica.metric("fieldguard_findings_total") == findings
    assert answer_at(lab, lab.replica, f"/mutate/{secret}") == 200

    assert_denied(lab.applied(config_map()).patch(STEAL))
    owners = ("owners", "mutatingwebhookconfiguration/fieldguard")
    commands = (("status",), ("status", "-o", "json"), ("report",), owners, (*owners, "-o", "json"))
    shown = [lab.cli(*command).stdout for command in commands]
    shown += [lab.replica.process.log.read_text(), lab.replica.fetch("/metrics")[1]]
    shown += [json.dumps(lab.api.get(path)) for path in (CONFIG_MAPS, "/api/v1/events")]
    for text in shown:
        assert text and secret[-32:] not in text and stamp_of(lab)["keyring"]["key"][-32:] not in text


def test_a_path_that_an_outage_has_shown_stops_working_once_the_api_server_reaches_a_replica(bare):
    first = bare.start().wait_ready()
    bare.policy(rule(), failurePolicy="Fail")
    thing = bare.applied(config_map())
    first.process.kill()
    shown = {path_shown_by(thing.patch(STEAL))}

    # The outage lasts until the Service leads to the new replica.
    second = bare.start(behind_service=True).wait_ready()
    time.sleep(SETTLE_SECONDS + 2)
    shown.add(path_shown_by(thing.patch(STEAL)))
    with service(bare.installation.address, [second]):
        wait_for("a denial", lambda: thing.patch(STEAL).code == 403)
        with repeating(lambda: thing.patch(STEAL).code, pause=0.1) as thefts:
            wait_for("a new secret", lambda: all(secret_of(bare) not in path for path in shown))
            # An API server that lags still calls the old path, also on a replica that never saw it registered.
            third = bare.start(behind_service=True).wait_ready()
            assert {answer_at(bare, replica, path) for replica in (second, third) for path in shown} == {200}
            for replica in (second, third):
                wait_for("refusals", lambda at=replica: {answer_at(bare, at, path) for path in shown} == {403}, 40)
        assert set(thefts) == {403}


def test_even_a_short_outage_of_the_network_alone_replaces_the_secret(bare):
    replica = bare.start(behind_service=True).wait_ready()
    with service(bare.installation.address, [replica]):
        bare.policy(rule(), failurePolicy="Fail")
        thing = bare.applied(config_map())
        assert_registration_at_rest(bare)
    shown = path_shown_by(thing.patch(STEAL))
    with service(bare.installation.address, [replica]):
        wait_for("a new secret", lambda: secret_of(bare) not in shown)


def test_a_replica_that_was_frozen_replaces_the_secret(bare):
    replica = bare.start().wait_ready()
    bare.policy(rule(), failurePolicy="Fail")
    thing = bare.applied(config_map())
    assert_registration_at_rest(bare)
    replica.process.send(signal.SIGSTOP)
    shown = path_shown_by(thing.patch(STEAL))
    replica.process.send(signal.SIGCONT)
    wait_for("a new secret", lambda: secret_of(bare) not in shown, 20)


def test_a_replica_whose_watch_is_dead_accepts_every_later_secret(bare):
    port = free_port()
    with relay("127.0.0.1", port, lambda: ("127.0.0.1", bare.plane.port)) as link:
        start_behind_link(bare, port)
        bare.policy(rule(), failurePolicy="Fail")
        thing = bare.applied(config_map())
        link.go_silent()
        with repeating(lambda: thing.patch(STEAL).code, pause=0.1) as thefts:
            for _ in range(2):
                before = secret_of(bare)
                bare.start(behind_service=True)
                wait_for("a new secret", lambda before=before: secret_of(bare) != before, 60)
            count = len(thefts)
            wait_for("more writes", lambda: len(thefts) > count + 10)
    assert set(thefts) == {403}


def test_a_replica_whose_watch_lags_reads_the_registration_before_it_refuses(bare):
    port = free_port()
    with relay("127.0.0.1", port, lambda: ("127.0.0.1", bare.plane.port)) as link:
        lagging = start_behind_link(bare, port, behind_service=True)
        link.go_silent()
        link.recover()
        before = secret_of(bare)
        bare.plane.kubectl("annotate", "mutatingwebhookconfiguration", "fieldguard", "fieldguard.io/registration-")
        bare.start(behind_service=True)
        wait_for("a new key", lambda: secret_of(bare) != before)
        wait_for("an answer", lambda: answer_at(bare, lagging, lagging.path()) == 200, 15)


def test_an_upgrade_from_a_release_with_no_secret_and_a_rollback_block_no_write_under_fail(bare, tmp_path):
    last_release = {"command": released("22cc7d3", tmp_path)}

    def start(**options):
        return bare.start("--shutdown-delay", "2s", behind_service=True, **options).wait_ready()

    def stop(replica):
        replica.process.send(signal.SIGTERM)
        assert replica.process.wait() == 0

    old = [start(**last_release), start(**last_release)]
    with service(bare.installation.address, bare.replicas):
        bare.policy(rule(), failurePolicy="Fail")
        thing = bare.applied(config_map())
        assert secret_of(bare) == NO_SECRET
        with repeating(lambda: thing.patch(STEAL).code, pause=0.05, threads=2) as thefts:
            new = start()
            stop(old[0])
            wait_for("a rotation", lambda: new.logged(message="path secret replaced"))
            # Whichever release is first writes the registration for a new policy.
            for name in ("second", "third", "fourth"):
                bare.installation.set_policy(policy_text(rule(name=name), failurePolicy="Fail"))
            wait_for("a secret", lambda: secret_of(bare))
            assert_registration_at_rest(bare)
            stop(old[1])
            wait_for("strangers to be refused", lambda: answer_at(bare, new, "/mutate") == 403, 40)

            start(**last_release)
            stop(new)
            wait_for("the old registration", lambda: secret_of(bare) == NO_SECRET)
            count = len(thefts)
            wait_for("more writes", lambda: len(thefts) > count + 10)
    assert set(thefts) == {403}
