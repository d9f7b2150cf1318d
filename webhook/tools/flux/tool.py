"""The flux preset: a field is Flux's only while Flux would put it back."""

from typing import Any

from webhook.admission.findings import Action
from webhook.admission.lookups import Answer, Failed, Found, Lookups, ReadObject
from webhook.admission.review import Metadata, Review
from webhook.admission.target import Target
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.fields.paths import Path
from webhook.policy.protect import ProtectRule
from webhook.policy.resources import CRDS
from webhook.protect.marks import vouched
from webhook.protect.tool import DeploySource, Keeping, Tool
from webhook.protect.violation import Violation
from webhook.tools.flux.ignore import ignored_by
from webhook.tools.flux.inventory import has_let_go, read_owner, spec_in
from webhook.tools.flux.objects import (
    HELM_MANAGER,
    HELM_RELEASE,
    KUSTOMIZATION,
    LASTING_MANAGER,
    SSA,
    SUSPEND,
    FluxKind,
    is_applied_once,
)
from webhook.tools.flux.objects import KUSTOMIZE_MANAGER as KUSTOMIZE_MANAGER
from webhook.tools.helm import charts

_GIT_SETS_SUSPEND = (
    "Git sets .spec.suspend, and Flux will set it back: suspend it in Git, or suspend what applies it too"
)
_UPGRADE_UNDOES = "drift detection ignores it, but the next upgrade of {} undoes it"


class Flux(Tool):
    marks = (*KUSTOMIZATION.marks, *HELM_RELEASE.marks, SSA, *charts.MARKS)

    def manages(self, review: Review, stored: Metadata, rule: ProtectRule, owner: str) -> bool:
        is_made_once = owner == HELM_MANAGER and review.resource == "namespaces" and charts.is_unreleased(stored)
        return not is_made_once and not charts.is_release_record(review)

    def screen(self, target: Target, violation: Violation) -> Lookups[list[Violation]]:
        review = target.review
        if not review.is_by_service_account:
            return [_lenient_to_flux_diff(review, violation)]
        owner = _reconciler_of(violation.owner).named_by(vouched(violation.rule, target.stored))
        if owner and (yield from _tenants_spec(review, owner)) is not None:
            return []
        # An object that moves to another Kustomization or HelmRelease is written by that one's account.
        for kind in (KUSTOMIZATION, HELM_RELEASE):
            heir = kind.named_by(target.incoming) or kind.named_by(target.stored)
            spec = (yield from _tenants_spec(review, heir)) if heir else None
            if heir and spec is not None and spec.get("suspend") is not True:
                return violation.freed(False, f"the object moves to {_title(kind, heir)}, whose account this is")
        return [_lenient_to_flux_diff(review, violation)]

    def judge(self, target: Target, violation: Violation) -> Lookups[list[Violation]]:
        reconciler = _reconciler_of(violation.owner)
        owner = reconciler.named_by(target.stored)
        is_vouched = owner == reconciler.named_by(vouched(violation.rule, target.stored))
        answer = yield from read_owner(owner, target)
        spec, what = spec_in(answer), _title(reconciler, owner) if owner else ""
        doubt = f"a label that Flux did not write names {what}, which would leave this alone"

        passing = []
        if reconciler is HELM_RELEASE:
            is_from_folder = target.review.resource == CRDS and charts.is_unreleased(target.stored)
            if is_from_folder and (spec.get("upgrade") or {}).get("crds") != "CreateReplace":
                return violation.freed(is_vouched, doubt)
            violation = violation.but(advice="change it in Git, in the chart or the HelmRelease's values")
            heals = not is_vouched or is_from_folder or (spec.get("driftDetection") or {}).get("mode") == "enabled"
            violation = yield from charts.as_helm_sees_it(target, violation, heals or not isinstance(answer, Found))
        if violation.is_about_values:
            rules = (spec.get("driftDetection") or {} if reconciler is HELM_RELEASE else spec).get("ignore")
            is_ignored = ignored_by(rules, target)
            ignored, violation = violation.split(lambda conflict: is_ignored(target.path_of(conflict)))
            # A Kustomization keeps an ignored field through a deploy. Helm does not.
            if reconciler is HELM_RELEASE and violation.guard == "changes":
                passing.append(ignored.passing(Action.WARN, _UPGRADE_UNDOES.format(what)))
            else:
                passing += ignored.freed(is_vouched, doubt)
            if target.review.group.endswith(".toolkit.fluxcd.io"):
                suspending, violation = violation.split(
                    lambda conflict: conflict.path == SUSPEND and target.values(SUSPEND)[1] is True
                )
                passing.append(suspending.passing(Action.WAIVE, _GIT_SETS_SUSPEND))
        if not violation.conflicts:
            return passing

        if why := _why_it_stands_down(target, violation, what, answer):
            violation = violation.passing(Action.WAIVE, why)
        elif isinstance(answer, Failed):
            violation = violation.noting(f"protection stays, as the look-up of {what} failed: {answer.reason}")
        elif owner and answer:
            violation = violation.suggesting(f"run `{reconciler.suspend_command(owner)}` first")
        elif owner:
            violation = violation.noting(
                f"protection stays, though {what} was not found, or does not list it"
            ).suggesting(f"if Flux has let this object go, run `{violation.release_command(target.review)}`")
        return [*passing, violation]

    def source_of(self, metadata: Metadata, manager: str) -> DeploySource | None:
        reconciler = _reconciler_of(manager)
        owner = reconciler.named_by(metadata)
        return DeploySource("Flux", reconciler.kind, owner.name, "Git") if owner else None

    def keeping(self, metadata: Metadata, entry: Entry, path: Path) -> Keeping | None:
        if entry.manager not in (KUSTOMIZE_MANAGER, HELM_MANAGER):
            return None
        reconciler = _reconciler_of(entry.manager)
        if (owner := reconciler.named_by(metadata)) and sets.contains(entry.fields, path):
            return Keeping(before=reconciler.suspend_command(owner), after=reconciler.resume_command(owner))
        return Keeping(LASTING_MANAGER) if reconciler is KUSTOMIZATION else None

    def after_override(self, metadata: Metadata) -> list[str]:
        return [
            f"Flux will undo a hand edit. Run `{each.suspend_command(owner)}`, "
            "and put the edit in Git before you resume."
            for each in (KUSTOMIZATION, HELM_RELEASE)
            if (owner := each.named_by(metadata))
        ]


def _reconciler_of(manager: str) -> FluxKind:
    return HELM_RELEASE if manager == HELM_MANAGER else KUSTOMIZATION


def _title(kind: FluxKind, owner: ReadObject) -> str:
    return f"{kind.kind} {owner.namespace}/{owner.name}"


def _tenants_spec(review: Review, owner: ReadObject) -> Lookups[dict[str, Any] | None]:
    """The spec of the Kustomization or HelmRelease, if the requester is the account that it names."""
    prefix = f"system:serviceaccount:{owner.namespace}:"
    spec = spec_in((yield owner)) if review.user.startswith(prefix) else {}
    return spec if spec.get("serviceAccountName") and review.user == prefix + spec["serviceAccountName"] else None


def _why_it_stands_down(target: Target, violation: Violation, what: str, answer: Answer) -> str | None:
    reconciler = _reconciler_of(violation.owner)
    if mark := reconciler.opt_out_in(target.stored) or reconciler.opt_out_in(target.incoming):
        return f"the object opts out with {mark}"
    if (
        reconciler is KUSTOMIZATION
        and is_applied_once(target.stored)
        and is_applied_once(vouched(violation.rule, target.stored))
    ):
        return f"the object opts out with {SSA}"
    if not isinstance(answer, Found):
        is_left_behind = answer is None and reconciler is HELM_RELEASE and what and charts.is_kept(target, violation)
        return f"{what} is gone, and left this object behind" if is_left_behind else None
    if spec_in(answer).get("suspend") is True:
        return f"{what} is suspended; Flux undoes this when it is resumed"
    if answer.value["metadata"].get("deletionTimestamp"):
        return f"{what} is being deleted"
    return f"{what} has let this object go" if has_let_go(answer.value, target, violation.conflicts[0].entry) else None


def _lenient_to_flux_diff(review: Review, violation: Violation) -> Violation:
    """`flux diff` is a dry run under Flux's name by whoever runs it. It stores nothing."""
    is_diff = review.dry_run and not review.preview and review.field_manager == KUSTOMIZE_MANAGER
    why = "this dry run passes for the sake of `flux diff`; Flux itself may make the change"
    return violation.but(only_warns=why) if is_diff else violation
