"""Fields that kubectl adds to an object that Flux applies.

They take nothing from anyone, yet do not last: before each apply, kustomize-controller adopts what managers named
`kubectl*` own, and then prunes it for not being in Git. A suspend and a restart are orders, not drift, so they move to
the manager that Flux leaves alone. For other fields there is a warning.
"""

from collections.abc import Collection, Sequence

import msgspec

from webhook.admission.cel import all_of, any_of, exists, literal
from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, Finding, SetOwners
from webhook.admission.messages import listed
from webhook.admission.questions import Asking
from webhook.admission.review import Review
from webhook.admission.target import selects_namespace
from webhook.admission.terms import (
    FIELD_MANAGER,
    NEW_ENTRIES,
    OLD_ENTRIES,
    agree,
    in_request,
    reaches,
    selects,
    text_of,
)
from webhook.fields import entries as managed
from webhook.fields import outlines, sets
from webhook.fields.entries import Entry, Identity
from webhook.fields.paths import ANNOTATIONS, LAST_APPLIED, Path, render_all
from webhook.policy.rules import ProtectRule
from webhook.tools.flux_objects import KUSTOMIZATION, KUSTOMIZE_MANAGER, SUSPEND, is_marked

SWEPT_PREFIX = "kubectl"
LASTING_MANAGER = "flux-client-side-apply"

_RESTARTED_AT: Path = ("f:spec", "f:template", *ANNOTATIONS, "f:kubectl.kubernetes.io/restartedAt")
_ORDERS = (SUSPEND, _RESTARTED_AT)
_MODES_BY_STRENGTH = ("enforce", "warn", "audit")


def _run(write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review = write.review
    applied = review.old_entries.get((KUSTOMIZE_MANAGER, "Apply", "", ""))
    if applied is None or review.subresource or not review.field_manager.startswith(SWEPT_PREFIX):
        return []
    if KUSTOMIZATION.is_opted_out(review.new) or is_marked(review.new, f"{KUSTOMIZATION.group}/ssa", "merge"):
        return []
    added = _added(review, write.entries, applied)
    rule = (yield from _strongest_rule(write, rules)) if added else None
    if rule is None:
        return []
    mode = write.settings.mode_of(rule)

    leaves = [
        path for members in added.values() for path, is_leaf in members if is_leaf and rule.protects((path,), True)
    ]
    orders = [path for path in leaves if path in _ORDERS]
    doomed = [path for path in leaves if path not in _ORDERS and path != LAST_APPLIED]
    findings = []
    if orders:
        edit = SetOwners(_with_orders_moved(write.entries, added, orders))
        forecast = _will_not_last(orders + doomed)
        findings.append(
            Finding(rule.name, mode, Action.PRESERVE, applied.manager, render_all(orders), edit, forecast=forecast)
        )
    if doomed:
        message, forecast = _will_not_last(doomed), _will_not_last(orders + doomed)
        findings.append(
            Finding(
                rule.name, mode, Action.WARN, applied.manager, render_all(doomed), message=message, forecast=forecast
            )
        )
    return findings


def _will_not_last(paths: list[Path]) -> str:
    return (
        f"{listed(render_all(paths), 100)} will not last: Flux removes what kubectl adds. "
        f"Put it in Git, or use --field-manager={LASTING_MANAGER}"
    )


def _with_orders_moved(
    entries: list[Entry], added: dict[Identity, list[sets.Member]], orders: list[Path]
) -> list[Entry]:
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


def _strongest_rule(write: Write, rules: Collection[ProtectRule]) -> Asking[ProtectRule | None]:
    review = write.review
    reaching = write.settings.policy.protecting(KUSTOMIZE_MANAGER, "", review.resource, review.namespace)
    for rule in sorted(reaching, key=lambda rule: _MODES_BY_STRENGTH.index(rule.mode)):
        if rule not in rules or (rule.selector and not rule.selector.matches(review.old.labels or {})):
            continue
        if (yield from selects_namespace(rule, review.namespace)) is True:
            return rule
    return None


def _kubectl_addition(rules: Sequence[ProtectRule]) -> str:
    is_unchanged = exists(OLD_ENTRIES, "y", agree("x", "y", "manager", "fieldsV1"))
    return all_of(
        f"{FIELD_MANAGER}.startsWith({literal(SWEPT_PREFIX)})",
        exists(OLD_ENTRIES, "e", f"{text_of('e', 'manager')} == {literal(KUSTOMIZE_MANAGER)}"),
        exists(NEW_ENTRIES, "x", f"{text_of('x', 'manager')} == {FIELD_MANAGER} && !{is_unchanged}"),
        in_request(all_of("sub == ''", any_of(*(all_of(reaches(r), selects(r.selector)) for r in rules)))),
    )


SWEEP = Check("UPDATE", lambda settings: settings.policy.using("flux"), _run, _kubectl_addition)
