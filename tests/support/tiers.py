"""A pytest plugin that sorts the tests into tiers, and into groups for parallel workers.

A test needs a cluster if it uses a fixture whose name ends in `_site` or `_plane`, directly or through another fixture.
A test that starts a cluster in some other way says so with `@pytest.mark.cluster`.
"""

import os
import sys
from pathlib import Path

import pytest

from tests.cluster.faults import releases
from webhook.sandbox.binaries import ASSETS, CONTROLLER_MANAGER
from webhook.sandbox.control_plane import ControlPlane

FAULTS = Path(__file__).parents[1] / "cluster/faults"

SMOKE = {
    "test_a_malformed_review",
    "test_a_bad_edit_is_refused_at_kubectl_apply_with_the_reason",
    "test_the_last_good_policy_holds_also_for_a_replica_that_starts_afterwards",
    "test_a_damaged_registration_is_repaired",
    "test_new_files_are_served_without_a_restart_and_half_written_ones_never",
    "test_replicas_that_start_together_agree_on_one_ca_and_do_not_fight",
    "test_on_sigterm_it_goes_unready_serves_on_drains_and_exits_0",
    "test_format_1_of_the_ca_and_the_last_good_policy",
}
"""The fault tests that `make test` keeps, beside those marked `smoke`."""

EVERY_WORKER_HAS = "quiet_site"
"""Most tests use it, so each worker starts its own. Any other cluster is started by one worker only."""


def clusters_of(item):
    return sorted(name for name in getattr(item, "fixturenames", ()) if name.endswith(("_site", "_plane")))


def is_smoke(item):
    return getattr(item, "originalname", "") in SMOKE or item.get_closest_marker("smoke") is not None


# It runs first, because `-m` and pytest-xdist read these markers in the same hook.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        clusters = clusters_of(item)
        if clusters:
            item.add_marker("cluster")
        if item.path.is_relative_to(FAULTS) and item.get_closest_marker("cluster") and not is_smoke(item):
            item.add_marker("slow")
        group = next((name for name in clusters if name != EVERY_WORKER_HAS), item.path.stem)
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    releases.is_history_allowed = item.get_closest_marker("slow") is not None


def pytest_report_header():
    if folder := os.environ.get(ASSETS):
        borrowed = "" if Path(folder, CONTROLLER_MANAGER).exists() else f", with a downloaded {CONTROLLER_MANAGER}"
        return f"control plane: {ASSETS}={folder}{borrowed}"
    return None


def pytest_configure(config):
    # Many images turn the bytecode cache off. Each worker, server and command would then compile all that it imports.
    sys.dont_write_bytecode = False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if "not cluster" in config.getoption("markexpr"):
        ControlPlane.start = lambda *_, **__: pytest.fail("this test starts a cluster: add @pytest.mark.cluster")
