"""Conditions that the fault tests wait for."""

import json
import time

from webhook.registration.stamp import STAMP
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import wait_for
from webhook.state.takeover import CHECK_SECONDS

QUIET_SECONDS = 2 * CHECK_SECONDS + 1
"""Longer than a replica waits before it takes a registration over."""


def stamp_of(lab):
    return json.loads(lab.registration()["metadata"].get("annotations", {}).get(STAMP, "{}"))


def entries_of(lab):
    data = lab.api.call("GET", f"{CONFIG_MAPS}/fieldguard-replicas").body.get("data", {})
    return {name: json.loads(text) for name, text in data.items()}


def assert_registration_at_rest(lab):
    """Replicas that fight write twice a second, so they never leave it alone for this long."""
    first_seen = {}

    def is_at_rest():
        version = lab.registration()["metadata"]["resourceVersion"]
        return time.monotonic() - first_seen.setdefault(version, time.monotonic()) > QUIET_SECONDS

    wait_for("the registration to rest", is_at_rest)
    assert len(first_seen) <= 3
