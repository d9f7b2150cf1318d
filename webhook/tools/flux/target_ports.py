"""A Service's `targetPort`, where a chart leaves it to the default. Nobody owns it, yet drift detection sets it back.

helm-controller passes the manifest through Go's types before it compares, and they write out `targetPort: 0`.
"""

from webhook.admission.cel import all_of, any_of, exists, literal
from webhook.admission.check import Signal
from webhook.admission.lookups import Lookups
from webhook.admission.target import Target, read_target
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.fields.paths import Path, is_item, step_value
from webhook.fields.values import ABSENT
from webhook.protect.check import OutsidersWrite, ProtectCheck
from webhook.protect.violation import Violation
from webhook.tools.flux.ignore import ignored_by
from webhook.tools.flux.inventory import read_owner, spec_in
from webhook.tools.flux.objects import HELM_MANAGER, HELM_RELEASE

_PORTS: Path = ("f:spec", "f:ports")
_BEFORE, _AFTER = (f"{side}.?spec.?ports.orValue([])" for side in ("oldObject", "object"))
_IS_RETARGETED = "was.?port == now.?port && was.?targetPort != now.?targetPort"
_CHANGES_PORTS = Signal(
    all_of("resource == 'services'", "oldObject.?spec.?ports != object.?spec.?ports"),
    all_of(
        f"entry.manager == {literal(HELM_MANAGER)}",
        any_of(
            f"size({_BEFORE}) + size({_AFTER}) > 100", exists(_BEFORE, "was", exists(_AFTER, "now", _IS_RETARGETED))
        ),
    ),
)


def _changed_target_ports(write: OutsidersWrite) -> Lookups[list[Violation]]:
    review = write.review
    applied = review.old_entries.get((HELM_MANAGER, "Apply", "", ""))
    if review.resource != "services" or applied is None or not (rules := dict(write.protected([applied]))):
        return []
    target = yield from read_target(review)
    if not (paths := _changed_defaults(target, applied)):
        return []
    detection = spec_in((yield from read_owner(HELM_RELEASE.named_by(review.old), target))).get("driftDetection") or {}
    if detection.get("mode") != "enabled":
        return []
    is_ignored = ignored_by(detection.get("ignore"), target)
    paths = [path for path in paths if not is_ignored(path)]
    return [Violation.at(rule, applied, paths) for rule in rules if paths]


def _changed_defaults(target: Target, applied: Entry) -> list[Path]:
    owned = [entry.fields for entry in target.review.old_entries.values() if entry.manager == HELM_MANAGER]
    changed = []
    for step in filter(is_item, sets.subtree(applied.fields, _PORTS) or ()):
        path = (*_PORTS, step, "f:targetPort")
        before, after = target.values(path)
        is_default = not any(sets.contains(fields, path) for fields in owned)
        if is_default and after not in (ABSENT, before, step_value(step).get("port")):
            changed.append(path)
    return changed


CHECK = ProtectCheck(
    "flux-target-port",
    _changed_target_ports,
    # Where additions are guarded, that check speaks for a changed default.
    lambda rule: "changes" in rule.guards and "additions" not in rule.guards,
    asks_tool=True,
    signals=lambda _rule: [_CHANGES_PORTS],
    may_revert=True,
)
