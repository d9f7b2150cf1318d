"""The alerts, the dashboard and the manual name only what is really exported."""

import re

from prometheus_client.parser import text_string_to_metric_families

from tests.shipping.queries import ALERTS, PANEL_QUERIES
from tests.support.lab import ROOT, Thing, policy_text, rule
from tests.support.objects import config_map, owned_by
from webhook.follower.metrics import FollowerMetrics
from webhook.sandbox.processes import wait_for
from webhook.server.metrics import Metrics
from webhook.state.registration import PATH as REGISTRATION

MANUAL = ROOT / "docs/monitoring.md"
STEAL = {"data": {"a": "stolen"}}


def samples_in(text):
    """Untyped, or the parser would add `_total` to the API server's counters that lack it."""
    untyped = re.sub(r"(?m)^#.*", "", text)
    return [sample for family in text_string_to_metric_families(untyped) for sample in family.samples]


def selects_something(query, samples):
    [(name, matchers)] = re.findall(r"\b([a-z]+_[a-z_]+)(?![\w(])(\{.*?\})?", query)
    patterns = {
        label: value if is_pattern else re.escape(value)
        for label, is_pattern, value in re.findall(r'(\w+)=(~?)"(.*?)"', matchers)
    }
    for labels in re.findall(r"by \((.*?)\)", query):
        patterns = dict.fromkeys(labels.split(", "), ".+") | patterns
    return any(
        all(re.fullmatch(pattern, sample.labels.get(label, "")) for label, pattern in patterns.items())
        for sample in samples
        if sample.name == name
    )


def test_every_query_selects_a_real_series(installs, tmp_path):
    """A labelled series exists only once it has counted something, so this makes each thing happen."""
    api, installation = installs.api, installs.apply()
    replica = installs.run_pod(tmp_path)
    installs.plane.kubectl("apply", "-f", "-", stdin='{"apiVersion":"v1","kind":"Secret","metadata":{"name":"parent"}}')
    inherit = [{"name": "cost", "labels": ["team"], "children": ["configmaps"]}]
    watching = rule(name="core", managers=["other"], selector={"matchLabels": {"tier": "core"}})
    observe = [{"name": "all", "resources": ["configmaps"]}]
    installation.set_policy(policy_text(rule(), watching, failurePolicy="Fail", inherit=inherit, observe=observe))
    installs.assert_theft_denied()
    leaving = Thing(api, config_map("leaving"), "default")
    leaving.apply(manager="other").ok()
    for labels in ({"tier": "core"}, None):
        leaving.patch({"metadata": {"labels": labels}}).ok()
    leaving.patch(STEAL, manager="rival").ok()
    child = Thing(api, owned_by(config_map("child"), api.get("/api/v1/namespaces/default/secrets/parent")), "default")
    child.create(dryRun="All").ok()
    follower = installs.watch(installation.start_follower())
    samples = samples_in(replica.fetch("/metrics")[1]) + samples_in(follower.fetch("/metrics")[1])

    installs.stop_servers()
    assert installs.owned().patch(STEAL).code == 500
    child.create(dryRun="All").ok()
    broken = [{"op": "replace", "path": "/webhooks/0/matchConditions/0/expression", "value": "object.missing == 1"}]
    api.call("PATCH", REGISTRATION, broken, patch="json").ok()

    def has_failed():
        leaving.patch(STEAL, dryRun="All")
        return "match_condition_evaluation_errors" in api.get("/metrics")

    wait_for("the condition to fail", has_failed)
    samples += samples_in(api.get("/metrics"))

    queries = [*(alert["expr"] for alert in ALERTS.values()), *PANEL_QUERIES]
    assert [query for query in queries if not selects_something(query, samples)] == []
    assert not selects_something('rate(fieldguard_reviews_total{result="failed"}[5m])', samples)
    assert not selects_something("sum by (rule) (fieldguard_reviews_total)", samples)


def test_the_manual_lists_every_metric_and_alert():
    rows = set(re.findall(r"^\| `(\w+)` \|", MANUAL.read_text(), re.MULTILINE))
    exported = {
        family.name + ("_total" if family.type == "counter" else "")
        for metrics in (Metrics(), FollowerMetrics())
        for family in metrics.registry.collect()
        if "_process_" not in family.name
    }
    assert {row for row in rows if row.startswith("fieldguard_")} == exported
    assert {row for row in rows if row.startswith("Fieldguard")} == ALERTS.keys()
