"""Fields that kubectl adds to an object that Flux applies.

They take nothing from anyone, yet do not last: before each apply, kustomize-controller adopts what managers named
`kubectl*` own, and then prunes it for not being in Git. A suspend and a restart are orders, not drift, so they move to
the manager that Flux leaves alone. For other fields there is a warning.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from webhook.admission.check import needs_no_lookups
from webhook.admission.findings import Action, Conflict, SetOwners
from webhook.admission.lookups import Found, Lookups
from webhook.admission.target import read_target
from webhook.fields import outlines, sets
from webhook.fields.entries import Entry, Identity, by_identity, move
from webhook.fields.paths import ANNOTATIONS, LAST_APPLIED, Path
from webhook.policy.protect import ProtectRule
from webhook.protect.check import Concern, OutsidersWrite, ProtectCheck, guarding
from webhook.protect.conditions.signals import BY_KUBECTL
from webhook.protect.marks import held_by
from webhook.protect.violation import FIELDS, Violation
from webhook.tools.flux.ignore import ignored_by
from webhook.tools.flux.inventory import has_let_go, read_owner, spec_in
from webhook.tools.flux.objects import (
    KUSTOMIZATION,
    KUSTOMIZE_MANAGER,
    LASTING_MANAGER,
    SSA,
    SUSPEND,
    is_applied_once,
    is_marked,
)
from webhook.tools.services import outlasts_removal

SWEPT_PREFIX = "kubectl"
_RESTARTED_AT: Path = ("f:spec", "f:template", *ANNOTATIONS, "f:kubectl.kubernetes.io/restartedAt")
_ORDERS = (SUSPEND, _RESTARTED_AT)
_WILL_NOT_LAST = (
    f"{FIELDS} will not last: Flux removes what kubectl adds. Put it in Git, or use --field-manager={LASTING_MANAGER}"
)
_OPTS_OUT = "Flux no longer applies this object, and hand edits will pass"


class _Added(NamedTuple):
    applied: Entry
    """Flux's."""
    rules: list[ProtectRule]
    members: dict[Identity, list[sets.Member]]
    """What each of kubectl's entries has gained."""

    @property
    def leaves(self) -> list[Path]:
        return [path for members in self.members.values() for path, is_leaf in members if is_leaf]


def _added(write: OutsidersWrite) -> _Added | None:
    """None unless kubectl writes to an object that Flux has been cleaning up."""
    review = write.review
    applied = review.old_entries.get((KUSTOMIZE_MANAGER, "Apply", "", ""))
    if applied is None or not review.field_manager.startswith(SWEPT_PREFIX) or is_marked(review.new, SSA, "merge"):
        return None
    has_opted_out = KUSTOMIZATION.opt_out_in(review.new) and KUSTOMIZATION.opt_out_in(review.old)
    if has_opted_out or is_applied_once(held_by([applied], review.old)):
        return None
    members = {}
    for entry in write.write.entries:
        before = review.old_entries.get(entry.identity)
        if entry.manager == review.field_manager and not entry.subresource and entry != before:
            gained = outlines.difference(entry.fields, before.fields if before else {})
            members[entry.identity] = [member for member in gained if not sets.contains(applied.fields, member[0])]
    return _Added(applied, [rule for rule, _ in write.protected([applied])], members)


@needs_no_lookups
def _opt_out(write: OutsidersWrite) -> list[Violation]:
    if not (mark := KUSTOMIZATION.opt_out_in(write.review.new)) or not (added := _added(write)):
        return []
    paths = [path for path in added.leaves if path[-1] == f"f:{mark}"]
    return [Violation.at(rule, added.applied, paths).passing(Action.WAIVE, _OPTS_OUT) for rule in added.rules if paths]


@needs_no_lookups
def _orders(write: OutsidersWrite) -> list[Violation]:
    if KUSTOMIZATION.opt_out_in(write.review.new) or not (added := _added(write)):
        return []
    paths = [path for path in added.leaves if path in _ORDERS]
    edit = partial(_moved_to_last, write.write.entries, added)
    return [
        Violation.at(rule, added.applied, paths).but(action=Action.PRESERVE, edit=edit, forecast=_WILL_NOT_LAST)
        for rule in added.rules
        if paths
    ]


def _moved_to_last(entries: list[Entry], added: _Added, orders: Sequence[Conflict]) -> SetOwners:
    # A map that was created for the order goes with it.
    moving = {
        identity: [path for path, _ in members if any(order.path[: len(path)] == path for order in orders)]
        for identity, members in added.members.items()
    }
    source = by_identity(entries)[next(iter(moving))]
    return SetOwners(move(entries, moving, replace(source, manager=LASTING_MANAGER, operation="Update")))


def _other_fields(write: OutsidersWrite) -> Lookups[list[Violation]]:
    review = write.review
    if KUSTOMIZATION.opt_out_in(review.new) or not (added := _added(write)) or not added.rules:
        return []
    paths = [
        path
        for path in added.leaves
        if path not in (*_ORDERS, LAST_APPLIED) and not outlasts_removal(review.resource, path)
    ]
    if not paths:
        return []
    target = yield from read_target(review)
    answer = yield from read_owner(KUSTOMIZATION.named_by(review.old), target)
    if isinstance(answer, Found) and has_let_go(answer.value, target, added.applied):
        return []
    is_ignored = ignored_by(spec_in(answer).get("ignore"), target)
    violations = []
    for rule in added.rules:
        # Where additions are guarded, that check speaks for all but metadata.
        unspoken = (path for path in paths if path[0] == "f:metadata" or "additions" not in rule.guards)
        if doomed := [path for path in unspoken if not is_ignored(path)]:
            violation = Violation.at(rule, added.applied, doomed)
            violations.append(violation.but(action=Action.WARN, message=_WILL_NOT_LAST, forecast=_WILL_NOT_LAST))
    return violations


_check = partial(ProtectCheck, applies=guarding("changes"), speaks_once=True, signals=lambda _rule: [BY_KUBECTL])
CHECKS = (
    _check("flux-opt-out", _opt_out, concerns=Concern.MARKS),
    _check("flux-order", _orders),
    _check("flux-kubectl-addition", _other_fields),
)
