"""The helm preset: only what an upgrade would put back is Helm's."""

from webhook.admission.check import asks_nothing
from webhook.admission.target import Target
from webhook.protect.objection import Objection, Tool
from webhook.protect.ownership import Ownership

RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
CRDS = "customresourcedefinitions.apiextensions.k8s.io"

_DEFAULTS = "Helm 3 owns the server's defaults too, so the chart may not set this; a hand edit of a default would last"


def is_from_crds_folder(target: Target) -> bool:
    """Helm installs these once, and never marks, upgrades or removes them."""
    return target.review.resource == CRDS and RELEASE_NAME not in (target.stored.annotations or {})


def is_release_record(target: Target) -> bool:
    """Helm's own bookkeeping, which every program that runs Helm updates."""
    review = target.review
    return review.resource in ("secrets", "configmaps") and review.name.startswith("sh.helm.release.v1.")


def with_doubt(objection: Objection) -> Objection:
    """A client-side install owns what the server filled in, and we cannot read the chart."""
    is_unsure = objection.guard == "changes" and objection.takes[0].entry.operation == "Update"
    return objection.noting(_DEFAULTS) if is_unsure else objection


class Helm(Tool):
    @asks_nothing
    def judge(self, target: Target, objection: Objection) -> list[Objection]:
        if is_from_crds_folder(target) or is_release_record(target):
            return []
        annotations = target.stored.annotations or {}
        if RELEASE_NAME in annotations and RELEASE_NAMESPACE in annotations:
            release = f"{annotations[RELEASE_NAME]} -n {annotations[RELEASE_NAMESPACE]}"
            objection = objection.but(released_with=f"--release {release}")
        else:
            release = "RELEASE"
        if _is_rollout_undo(target, objection):
            objection = objection.but(advice=f"to go back to the last revision, run `helm rollback {release}`")
        return [with_doubt(objection)]


def _is_rollout_undo(target: Target, objection: Objection) -> bool:
    """It is the one kubectl command that rewrites a Pod template and sends no fieldManager."""
    review = target.review
    in_template = any(take.path[:2] == ("f:spec", "f:template") for take in objection.takes)
    return in_template and not review.field_manager and Ownership(review).claimed_names in ((), ("kubectl",))
