"""Fields that kubectl adds to an object that Flux applies.

They take nothing from anyone, yet do not last: before each apply, kustomize-controller adopts what managers named
`kubectl*` own, and then prunes it for not being in Git. A suspend and a restart are orders, not drift, so they move to
the manager that Flux leaves alone. For other fields there is a warning.
"""

import msgspec

from webhook.admission.findings import Finding, outcome_of
from webhook.admission.messages import listed
from webhook.admission.questions import Asking
from webhook.admission.review import Review
from webhook.admission.verdict import Settings, Verdict
from webhook.fields import entries as managed
from webhook.fields import outlines, sets
from webhook.fields.entries import Entry, Identity
from webhook.fields.paths import ANNOTATIONS, LAST_APPLIED, Path, render
from webhook.policy.rules import ProtectRule
from webhook.protect.objection import selects_namespace
from webhook.tools import flux

SWEPT_PREFIX = "kubectl"
LASTING_MANAGER = "flux-client-side-apply"

_RESTARTED_AT: Path = ("f:spec", "f:template", *ANNOTATIONS, "f:kubectl.kubernetes.io/restartedAt")
_ORDERS = (flux.SUSPEND, _RESTARTED_AT)
_MODES_BY_STRENGTH = ("enforce", "warn", "audit")


def preserve(review: Review, settings: Settings, entries: list[Entry], verdict: Verdict) -> Asking[list[Entry]]:
    """Returns `entries`, with any orders moved."""
    applied = review.old_entries.get((flux.KUSTOMIZE_MANAGER, "Apply", "", ""))
    if applied is None or review.subresource or not review.field_manager.startswith(SWEPT_PREFIX):
        return entries
    if flux.KUSTOMIZATION.is_opted_out(review.new) or flux.is_marked(
        review.new, f"{flux.KUSTOMIZATION.group}/ssa", "merge"
    ):
        return entries
    added = _added(review, entries, applied)
    rule = (yield from _strongest_rule(review, settings)) if added else None
    if rule is None:
        return entries
    mode = settings.mode_of(rule)

    leaves = [
        path for members in added.values() for path, is_leaf in members if is_leaf and rule.protects((path,), True)
    ]
    orders = [path for path in leaves if path in _ORDERS]
    doomed = [path for path in leaves if path not in _ORDERS and path != LAST_APPLIED]
    for action, paths in (("preserve", orders), ("warn", doomed)):
        if paths:
            fields = [render(path) for path in paths]
            verdict.findings.append(Finding(rule.name, mode, outcome_of(action, mode), applied.manager, fields))
    if mode != "audit" and (swept := doomed if mode == "enforce" else orders + doomed):
        verdict.warnings.append(
            f"{listed([render(path) for path in swept], 100)} will not last: Flux removes what kubectl adds. "
            f"Put it in Git, or use --field-manager={LASTING_MANAGER}"
        )
    if mode != "enforce" or not orders:
        return entries

    # A map that was created for the order goes with it.
    moving = {
        identity: [path for path, _ in members if any(order[: len(path)] == path for order in orders)]
        for identity, members in added.items()
    }
    source = managed.by_identity(entries)[next(iter(moving))]
    return managed.move(entries, moving, msgspec.structs.replace(source, manager=LASTING_MANAGER, operation="Update"))


def _added(review: Review, entries: list[Entry], applied: Entry) -> dict[Identity, list[sets.Member]]:
    added = {}
    for entry in entries:
        before = review.old_entries.get(entry.identity)
        if entry.manager != review.field_manager or entry.subresource or entry == before:
            continue
        gained = outlines.difference(entry.fields, before.fields if before else {})
        if members := [member for member in gained if not sets.contains(applied.fields, member[0])]:
            added[entry.identity] = members
    return added


def _strongest_rule(review: Review, settings: Settings) -> Asking[ProtectRule | None]:
    rules = settings.policy.protecting(flux.KUSTOMIZE_MANAGER, "", review.resource, review.namespace)
    for rule in sorted(rules, key=lambda rule: _MODES_BY_STRENGTH.index(rule.mode)):
        if rule.preset != "flux" or (rule.selector and not rule.selector.matches(review.old.labels or {})):
            continue
        if (yield from selects_namespace(rule, review.namespace)) is True:
            return rule
    return None
