"""The helm preset: only what an upgrade would put back is Helm's."""

from webhook.admission.findings import Action
from webhook.admission.questions import Asking
from webhook.admission.review import Metadata, Review
from webhook.admission.target import Target
from webhook.policy.protect import ProtectRule
from webhook.policy.resources import CRDS
from webhook.protect.objection import Objection, Tool
from webhook.protect.ownership import Ownership
from webhook.tools.helm import charts, uninstall

_MAY_BE_LET_GO = "it has resource-policy: keep, so Helm may have let it go. If not, the next upgrade undoes this"


class Helm(Tool):
    checks = (uninstall.CHECK,)
    marks = charts.MARKS

    def manages(self, review: Review, stored: Metadata, rule: ProtectRule, owner: str) -> bool:
        is_made_once = review.resource in (CRDS, "namespaces") and charts.is_unreleased(stored)
        return not is_made_once and not charts.is_release_record(review)

    def judge(self, target: Target, objection: Objection) -> Asking[list[Objection]]:
        release = "RELEASE"
        if found := charts.release_of(target.stored):
            release = f"{found[0]} -n {found[1]}"
            objection = objection.but(released_with=f"--release {release}")
        if objection.guard == "deletes":
            objection = objection.suggesting(
                f"if `helm status {release}` now says uninstalling, mend it with `helm rollback`, to that same revision"
            )
        if _is_rollout_undo(target, objection):
            objection = objection.but(advice=f"to go back to the last revision, run `helm rollback {release}`")
        objection = yield from charts.as_helm_sees_it(target, objection)
        # Only the release's record, a Secret, says whether the object is still in it.
        return [objection.passing(Action.WAIVE, _MAY_BE_LET_GO) if charts.is_kept(target, objection) else objection]


def _is_rollout_undo(target: Target, objection: Objection) -> bool:
    """It is the one kubectl command that rewrites a Pod template and sends no fieldManager."""
    review = target.review
    in_template = any(take.path[:2] == ("f:spec", "f:template") for take in objection.takes)
    return in_template and not review.field_manager and Ownership(review).claimed_names in ((), ("kubectl",))
