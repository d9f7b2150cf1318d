"""Runs the alerts in Prometheus's own engine. Needs promtool: make test ARGS=tests/shipping/alerts_check.py"""

import json
import shutil

import pytest

from tests.shipping.queries import ALERTS, GROUPS, PANEL_QUERIES
from tests.shipping.rendering import run

GUARD = 'name="guard.fieldguard.io"'
REJECTIONS = "apiserver_admission_webhook_rejection_count"
BUCKET = "fieldguard_review_duration_seconds_bucket"
ZERO, ONE, RISING = "0+0x90", "1+0x90", "0+60x90"

HEALTHY = {
    "fieldguard_ready": ONE,
    "fieldguard_policy_valid": ONE,
    "fieldguard_paused": ZERO,
    "fieldguard_fights": ZERO,
    "fieldguard_follower_oldest_item_age_seconds": ONE,
    'fieldguard_follower_errors_total{task="watch"}': ONE,
    'fieldguard_policy_info{digest="a",pod="one"}': ONE,
    'fieldguard_policy_info{digest="a",pod="two"}': ONE,
    'fieldguard_certificate_expiry_timestamp_seconds{pod="one"}': "864000+0x90",
    'fieldguard_certificate_expiry_timestamp_seconds{pod="starting"}': ZERO,
    'fieldguard_reviews_total{result="denied"}': RISING,
    'fieldguard_reviews_total{result="error"}': ONE,
    'fieldguard_reviews_shed_total{reason="no-room"}': ONE,
    "fieldguard_log_lines_dropped_total": ONE,
    'fieldguard_lookups_total{result="gone"}': RISING,
    'fieldguard_cluster_errors_total{task="watch"}': ONE,
    "fieldguard_registration_writes_total": "0+1x90",
    BUCKET + '{le="0.1"}': RISING,
    BUCKET + '{le="5"}': RISING,
    BUCKET + '{le="+Inf"}': RISING,
    f'{REJECTIONS}{{{GUARD},error_type="no_error"}}': RISING,
    'apiserver_admission_webhook_fail_open_count{name="other.example.com"}': RISING,
}
FAULTS = {
    "FieldguardDown": {"fieldguard_ready": "1 stale"},
    "FieldguardReplicaNotReady": {'fieldguard_ready{pod="two"}': ZERO},
    "FieldguardReviewErrors": {'fieldguard_reviews_total{result="error"}': RISING},
    "FieldguardShedding": {'fieldguard_reviews_shed_total{reason="no-room"}': RISING},
    "FieldguardLogLinesDropped": {"fieldguard_log_lines_dropped_total": RISING},
    "FieldguardSlow": {BUCKET + '{le="0.1"}': ZERO},
    "FieldguardPolicyInvalid": {"fieldguard_policy_valid": ZERO},
    "FieldguardPoliciesDiffer": {'fieldguard_policy_info{digest="b",pod="three"}': ONE},
    "FieldguardPaused": {"fieldguard_paused": ONE},
    "FieldguardCertificateExpiring": {'fieldguard_certificate_expiry_timestamp_seconds{pod="one"}': "86400+0x90"},
    "FieldguardLookupsFailing": {'fieldguard_lookups_total{result="forbidden"}': RISING},
    "FieldguardClusterErrors": {'fieldguard_cluster_errors_total{task="watch"}': RISING},
    "FieldguardRegistrationContested": {"fieldguard_registration_writes_total": RISING},
    "FieldguardFight": {'fieldguard_fights{pod="two"}': ONE},
    "FieldguardFollowerBehind": {"fieldguard_follower_oldest_item_age_seconds": RISING},
    "FieldguardFollowerErrors": {'fieldguard_follower_errors_total{task="watch"}': RISING},
    "FieldguardBlockingWrites": {f'{REJECTIONS}{{{GUARD},error_type="calling_webhook_error"}}': RISING},
    "FieldguardFailingOpen": {f"apiserver_admission_webhook_fail_open_count{{{GUARD}}}": RISING},
    "FieldguardFilterErrors": {f"apiserver_admission_match_condition_evaluation_errors_total{{{GUARD}}}": RISING},
}


def promtool(folder, *arguments, **files):
    assert shutil.which("promtool"), "this check needs promtool, which comes with Prometheus"
    for name, document in files.items():
        (folder / name).write_text(json.dumps(document))
    return run("promtool", *arguments, cwd=folder)


def test_the_alerts_and_the_dashboard_parse(tmp_path):
    panels = [{"record": f"panel_{index}", "expr": query} for index, query in enumerate(PANEL_QUERIES)]
    rules = {"groups": [*GROUPS, {"name": "dashboard", "rules": panels}]}
    assert f"{len(ALERTS) + len(panels)} rules found" in promtool(tmp_path, "check", "rules", "rules", rules=rules)


@pytest.mark.parametrize("alert", [None, *ALERTS])
def test_a_fault_fires_its_alert_alone(tmp_path, alert):
    series = HEALTHY | (FAULTS[alert] if alert else {})
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "80m",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
    }
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [firing],
    }
    cases = {"rule_files": ["rules"], "tests": [case]}
    promtool(tmp_path, "test", "rules", "cases", rules={"groups": GROUPS}, cases=cases)
