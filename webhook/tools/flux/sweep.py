"""Fields that kubectl adds to an object that Flux applies.

They take nothing from anyone, yet do not last: before each apply, kustomize-controller adopts what managers named
`kubectl*` own, and then prunes it for not being in Git. A suspend and a restart are orders, not drift, so they move to
the manager that Flux leaves alone. For other fields there is a warning.
"""

from collections.abc import Collection, Sequence

import msgspec

from webhook.admission.cel import all_of, any_of_many, exists, literal
from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, Finding, SetOwners
from webhook.admission.messages import listed
from webhook.admission.questions import Asking, Found
from webhook.admission.review import Review
from webhook.admission.target import read_target, selects_namespace
from webhook.admission.terms import (
    FIELD_MANAGER,
    NEW_ENTRIES,
    OLD_ENTRIES,
    agree,
    reaches,
    selects,
    text_of,
)
from webhook.fields import entries as managed
from webhook.fields import outlines, sets
from webhook.fields.entries import Entry, Identity
from webhook.fields.paths import ANNOTATIONS, LAST_APPLIED, Path, render_all
from webhook.policy.protect import ProtectRule
from webhook.protect.marks import held_by
from webhook.protect.protected import protecting
from webhook.tools.flux.ignore import ignored_by
from webhook.tools.flux.inventory import has_let_go
from webhook.tools.flux.objects import KUSTOMIZATION, KUSTOMIZE_MANAGER, SSA, SUSPEND, is_applied_once, is_marked
from webhook.tools.services import outlasts_removal

SWEPT_PREFIX = "kubectl"
LASTING_MANAGER = "flux-client-side-apply"

_RESTARTED_AT: Path = ("f:spec", "f:template", *ANNOTATIONS, "f:kubectl.kubernetes.io/restartedAt")
_ORDERS = (SUSPEND, _RESTARTED_AT)
_IS_BY_KUBECTL = f"{FIELD_MANAGER}.startsWith({literal(SWEPT_PREFIX)})"
_MODES_BY_STRENGTH = ("enforce", "warn", "audit")


def _run(write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review = write.review
    applied = review.old_entries.get((KUSTOMIZE_MANAGER, "Apply", "", ""))
    if applied is None or review.subresource or not review.field_manager.startswith(SWEPT_PREFIX):
        return []
    mark = KUSTOMIZATION.opt_out_in(review.new)
    if (mark and KUSTOMIZATION.opt_out_in(review.old)) or is_marked(review.new, SSA, "merge"):
        return []
    if is_applied_once(held_by([applied], review.old)):
        return []
    added = _added(review, write.entries, applied)
    rule = (yield from _strongest_rule(write, rules, applied)) if added else None
    if rule is None:
        return []
    mode = write.settings.mode_of(rule)
    leaves = [path for members in added.values() for path, is_leaf in members if is_leaf]
    if mark:
        marks = render_all(path for path in leaves if path[-1] == f"f:{mark}")
        why = "Flux no longer applies this object, and hand edits will pass"
        return [Finding(rule.name, mode, Action.WAIVE, applied.manager, marks, notes=[why])] if marks else []

    leaves = [path for path in leaves if rule.protects((path,), True) and path != LAST_APPLIED]
    orders = [path for path in leaves if path in _ORDERS]
    doomed = yield from _doomed(review, rule, applied, [path for path in leaves if path not in _ORDERS])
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


def _doomed(review: Review, rule: ProtectRule, applied: Entry, paths: list[Path]) -> Asking[list[Path]]:
    if "additions" in rule.guards:  # That check speaks for the rest.
        paths = [path for path in paths if path[0] == "f:metadata"]
    owner = KUSTOMIZATION.named_by(review.old)
    answer = (yield owner) if owner and paths else None
    rules = (answer.value.get("spec") or {}).get("ignore") if isinstance(answer, Found) else None
    target = yield from read_target(review)
    if isinstance(answer, Found) and has_let_go(answer.value, target, applied):
        return []
    is_ignored = ignored_by(rules, target)
    return [path for path in paths if not (is_ignored(path) or outlasts_removal(review.resource, path))]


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


def _strongest_rule(write: Write, rules: Collection[ProtectRule], applied: Entry) -> Asking[ProtectRule | None]:
    review = write.review
    for rule in sorted(protecting(write, applied), key=lambda rule: _MODES_BY_STRENGTH.index(rule.mode)):
        if rule not in rules or (rule.selector and not rule.selector.matches(review.old.labels or {})):
            continue
        if (yield from selects_namespace(rule, review.namespace)) is True:
            return rule
    return None


def _kubectl_addition(rules: Sequence[ProtectRule]) -> str:
    is_unchanged = exists(OLD_ENTRIES, "other", agree("mine", "other", "manager", "fieldsV1"))
    return all_of(
        _IS_BY_KUBECTL,
        exists(OLD_ENTRIES, "entry", f"{text_of('entry', 'manager')} == {literal(KUSTOMIZE_MANAGER)}"),
        exists(NEW_ENTRIES, "mine", f"{text_of('mine', 'manager')} == {FIELD_MANAGER} && !{is_unchanged}"),
        "subresource == ''",
        any_of_many((*reaches(rule), selects(rule.selector)) for rule in rules),
    )


SWEEP = Check(
    "flux-kubectl-addition",
    "UPDATE",
    lambda settings: settings.policy.guarding("changes", "flux"),
    _run,
    _kubectl_addition,
)
