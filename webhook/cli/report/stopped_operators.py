"""Any edit lasts while its operator is paused or failing, so it then proves nothing."""

import re
from typing import Any

from webhook.cli.report.edit_kinds import looks_like_a_pause
from webhook.policy.operators import SHIPPED
from webhook.policy.rules import Policy
from webhook.protect.lineage import Owner

_FAILURE = re.compile(r"error|fail|stalled|paused", re.IGNORECASE)
_STATE_KEY = re.compile(r"(phase|state|status)$", re.IGNORECASE)
_SUCCESS = re.compile(r"reconciled|reconcilesuccess|synced", re.IGNORECASE)


def may_be_stopped(policy: Policy, owner: Owner) -> bool:
    return _may_be_paused(policy, owner) or _reports_failure(owner.body or {})


def _may_be_paused(policy: Policy, owner: Owner) -> bool:
    body = owner.body or {}
    marks = [
        mark for rule in policy.protect for mark in (*rule.paused_when, *rule.operators.pause_marks(owner.resource))
    ]
    spec = body.get("spec")
    values = {**(owner.metadata.labels or {}), **(owner.metadata.annotations or {})}
    values |= spec if isinstance(spec, dict) else {}
    # An operator that has a `managementState` sets it on every parent, to `Managed` while it is at work.
    keys = (key for key, value in values.items() if value and value not in ("managed", "Managed"))
    is_marked = any(mark.is_set_on(body) for mark in (*marks, *SHIPPED.pause_marks(owner.resource)))
    return is_marked or any(looks_like_a_pause(f'"{key}"') for key in keys)


def _reports_failure(parent: dict[str, Any]) -> bool:
    """`Ready` is no guide, as it is false while Pods start."""
    status = parent.get("status")
    return isinstance(status, dict) and any(_tells_of_failure(key, value) for key, value in status.items())


def _tells_of_failure(key: str, value: object) -> bool:
    if key == "conditions" and isinstance(value, list):
        return any(map(_is_failure, value))
    return isinstance(value, str) and bool(_STATE_KEY.search(key) and _FAILURE.search(value))


def _is_failure(condition: object) -> bool:
    match condition:
        case {"type": str(name), "status": "True"}:
            return _FAILURE.search(name) is not None
        case {"type": str(name), "status": "False"}:
            return _SUCCESS.search(name) is not None
    return False
