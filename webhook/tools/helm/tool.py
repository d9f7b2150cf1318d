"""The helm preset: only what an upgrade would put back is Helm's."""

import shlex

from webhook.admission.findings import Action
from webhook.admission.lookups import Lookups
from webhook.admission.ownership import Ownership
from webhook.admission.review import Metadata, Review
from webhook.admission.target import Target
from webhook.policy.protect import ProtectRule
from webhook.policy.resources import CRDS
from webhook.protect.tool import DeploySource, Tool
from webhook.protect.violation import Violation
from webhook.tools.helm import charts

_MAY_BE_LET_GO = "it has resource-policy: keep, so Helm may have let it go. If not, the next upgrade undoes this"


class Helm(Tool):
    marks = charts.MARKS

    def manages(self, review: Review, stored: Metadata, rule: ProtectRule, owner: str) -> bool:
        is_made_once = review.resource in (CRDS, "namespaces") and charts.is_unreleased(stored)
        return not is_made_once and not charts.is_release_record(review)

    def judge(self, target: Target, violation: Violation) -> Lookups[list[Violation]]:
        name, where = "RELEASE", ""
        if found := charts.release_of(target.stored):
            name, where = shlex.quote(found[0]), f" -n {shlex.quote(found[1])}"
            violation = violation.but(released_with=f"--release {name}{where}")
        if violation.guard == "deletes":
            violation = violation.suggesting(
                f"if `helm status {name}{where}` now says uninstalling, mend it with "
                f"`helm rollback {name} REVISION{where}`, to the revision that it shows"
            )
        if _is_rollout_undo(target, violation):
            violation = violation.but(advice=f"to go back to the last revision, run `helm rollback {name}{where}`")
        violation = yield from charts.as_helm_sees_it(target, violation)
        # Only the release's record, a Secret, says whether the object is still in it.
        return [violation.passing(Action.WAIVE, _MAY_BE_LET_GO) if charts.is_kept(target, violation) else violation]

    def source_of(self, metadata: Metadata, manager: str) -> DeploySource | None:
        release = charts.release_of(metadata)
        return release and DeploySource("Helm", "release", release[0], "the chart or its values")


def _is_rollout_undo(target: Target, violation: Violation) -> bool:
    """It is the one kubectl command that rewrites a Pod template and sends no fieldManager."""
    review = target.review
    in_template = any(conflict.path[:2] == ("f:spec", "f:template") for conflict in violation.conflicts)
    return in_template and not review.field_manager and Ownership(review).claimed_names in ((), ("kubectl",))
