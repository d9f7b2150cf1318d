"""The registration arrives and stays: through a slow API server, a change of release, and a platform's edits."""

import asyncio
import json
import signal
import time

import pytest

from tests.cluster.faults.releases import release_with_manager
from tests.cluster.faults.waiting import assert_registration_at_rest, entries_of, stamp_of
from tests.support.lab import assert_denied, assert_untouched, policy_text, rule
from tests.support.network import relay, repeating
from tests.support.objects import config_map
from webhook.kube.watch import SILENCE
from webhook.policy.load import digest_of
from webhook.sandbox.processes import free_port, wait_for
from webhook.state.registration import PATH as REGISTRATION
from webhook.state.registration import published_in

STEAL = {"data": {"a": "x"}}
NAMESPACE_NAME = "kubernetes.io/metadata.name"


class SlowForLargeRequests:
    """A client's side of a link that holds each large request for longer than a silent connection is trusted."""

    def __init__(self, reader, held):
        self._reader, self._held, self._open_until = reader, held, 0

    async def read(self, size):
        data = await self._reader.read(size)
        if len(data) > 12_000 and time.monotonic() > self._open_until:
            self._held.append(len(data))
            await asyncio.sleep(SILENCE + 2)
            self._open_until = time.monotonic() + 2
        return data


def test_a_slow_api_server_delays_a_registration_and_nothing_else(bare):
    port, token, held = free_port(), bare.plane.token_for("fieldguard-system", "fieldguard"), []
    large = policy_text(*(rule(name=f"r{index}", managers=[f"operator-{index}-{'x' * 100}"]) for index in range(120)))
    with relay("127.0.0.1", port, lambda: ("127.0.0.1", bare.plane.port)) as link:
        serve = link.serve
        link.serve = lambda reader, writer: serve(SlowForLargeRequests(reader, held), writer)
        bare.start(kubeconfig=bare.plane.write_kubeconfig("slow", {"token": token}, port)).wait_ready()
        bare.installation.write_policy(large).ok()
        wait_for("the last good policy and the registration to be under way", lambda: len(held) >= 2)

        bare.api.call("DELETE", "/api/v1/namespaces/fieldguard-system/secrets/fieldguard-ca").ok()
        wait_for("a new CA to be published", lambda: len(published_in(bare.registration())) == 2)
        wait_for("a heartbeat", lambda: [each["policy"] for each in entries_of(bare).values()] == [digest_of(large)])
        assert stamp_of(bare)["policy"] != digest_of(large)

        wait_for("the registration", lambda: stamp_of(bare)["policy"] == digest_of(large), 180)
        assert len(published_in(bare.registration())) == 2


def test_preset_data_reaches_the_registration_on_upgrade_and_on_rollback(bare, tmp_path):
    def start(**options):
        return bare.start("--shutdown-delay", "0", behind_service=True, **options).wait_ready()

    def has_new_manager():
        return "renamedcontroller" in str(bare.registration()["webhooks"])

    bare.installation.write_policy(policy_text({"name": "argo", "preset": "argocd"})).ok()
    before = start()
    stamp = stamp_of(bare)
    upgraded = start(command=release_with_manager(tmp_path, "renamedcontroller"))
    assert_registration_at_rest(bare)
    assert not has_new_manager()
    before.process.send(signal.SIGTERM)
    wait_for("the new data", has_new_manager)
    assert (stamp_of(bare)["revision"], stamp_of(bare)["policy"]) == (stamp["revision"], stamp["policy"])

    rolled_back = start()
    assert_registration_at_rest(bare)
    assert has_new_manager() and not rolled_back.metric("fieldguard_registration_writes_total")
    upgraded.process.kill()  # Its entry stays until it is stale.
    wait_for("the old data", lambda: stamp_of(bare) == stamp, 90)
    assert not has_new_manager()


@pytest.mark.smoke
def test_terms_that_the_platform_keeps_adding_are_left_alone_and_shown(bare):
    managed = bare.new_namespace("gke-managed")
    term = {"key": NAMESPACE_NAME, "operator": "NotIn", "values": [managed, "kube-system"]}

    def narrow():
        """As GKE Autopilot does. Webhooks are never called for webhook configurations, so this is a controller."""
        stored = bare.registration()
        selectors = [hook["namespaceSelector"]["matchExpressions"] for hook in stored.get("webhooks", [])]
        lacking = [terms for terms in selectors if term not in terms]
        for terms in lacking:
            terms.insert(0, term)
        return lacking and bare.api.call("PUT", REGISTRATION, stored).code

    def is_narrowed():
        return all(term in hook["namespaceSelector"]["matchExpressions"] for hook in bare.registration()["webhooks"])

    with repeating(narrow, pause=0.1):
        replica = bare.start().wait_ready()
        bare.policy(rule(namespaces=["*", "kube-system"]))
        wait_for("the platform", is_narrowed)
        assert_registration_at_rest(bare)
        assert replica.metric("fieldguard_registration_writes_total") == 2
        assert_denied(bare.applied(config_map()).patch(STEAL))
        assert_untouched(bare.applied(config_map(), managed).patch(STEAL))

        status = json.loads(bare.cli("status", "--wait", "-o", "json").stdout)
        assert status["ready"] and status["addedNamespaceTerms"] == [term]
        shown = bare.cli("status").stdout
        assert f"where {NAMESPACE_NAME} is {managed} or kube-system" in shown
        assert 'excluded kube-system from the webhooks, so these rules do nothing there: "ops"' in shown
        assert_untouched(bare.applied(config_map(), "kube-system").patch(STEAL))
        assert replica.logged(level="warning", terms=[term])

        # Any other edit of a selector is still damage.
        whole = bare.registration()["webhooks"]
        terms = "/webhooks/0/namespaceSelector/matchExpressions"
        for edit in (
            {"op": "add", "path": f"{terms}/-", "value": {"key": "a", "operator": "Exists"}},
            {"op": "add", "path": f"{terms}/1/values/-", "value": "shop"},
            {"op": "remove", "path": f"{terms}/1"},
        ):
            bare.api.call("PATCH", REGISTRATION, [edit], patch="json").ok()
            wait_for("the repair", lambda: bare.registration()["webhooks"] == whole)
