"""What Helm does with the objects of a chart, whether a person or Flux runs it."""

from webhook.admission.findings import Action
from webhook.admission.lookups import Lookups
from webhook.admission.review import Metadata, Review
from webhook.admission.target import Target
from webhook.protect.marks import vouched
from webhook.protect.violation import Violation
from webhook.tools.accounts import read_own_account

RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
HOOK = "helm.sh/hook"
RESOURCE_POLICY = "helm.sh/resource-policy"
MARKS = (RELEASE_NAME, RELEASE_NAMESPACE, HOOK, RESOURCE_POLICY)

_DEFAULTS = "Helm 3 owns the server's defaults too, so the chart may not set this; a hand edit of a default would last"


def release_of(metadata: Metadata) -> tuple[str, str] | None:
    annotations = metadata.annotations or {}
    name, namespace = annotations.get(RELEASE_NAME), annotations.get(RELEASE_NAMESPACE)
    return (name, namespace) if name and namespace else None


def is_unreleased(stored: Metadata) -> bool:
    """Helm makes the CRDs of `crds/` and the namespace of `--create-namespace` once, and marks neither."""
    return RELEASE_NAME not in (stored.annotations or {})


def is_release_record(review: Review) -> bool:
    """Helm's own bookkeeping, which every program that runs Helm updates."""
    return review.resource in ("secrets", "configmaps") and review.name.startswith("sh.helm.release.v1.")


def is_kept(target: Target, violation: Violation) -> bool:
    annotations = vouched(violation.rule, target.stored).annotations or {}
    return annotations.get(RESOURCE_POLICY, "").strip().lower() == "keep"


def as_helm_sees_it(target: Target, violation: Violation, heals: bool = False) -> Lookups[Violation]:
    """`heals`: something sets drift back between upgrades."""
    if not violation.stops:
        return violation
    if HOOK in (vouched(violation.rule, target.stored).annotations or {}):
        # A hook is no part of the release, and Helm leaves it for others to delete.
        if violation.guard == "deletes":
            return violation.but(conflicts=[])
        return violation.passing(Action.WARN, "it is a hook, which Helm makes anew each time that it runs")
    if violation.guard == "changes" and target.review.is_custom and not heals:
        # Client-side, Helm patches a custom resource with what the chart changed, and never looks at the live one.
        violation = violation.but(
            conflicts=[conflict for conflict in violation.conflicts if conflict.entry.operation != "Update"]
        )
    if violation.conflicts and (yield from _is_by_the_chart(target)):
        return violation.passing(Action.WAIVE, "the requester is the account of this release, or of a hook")
    # A client-side install owns what the server filled in, and we cannot read the chart.
    is_unsure = violation.guard == "changes" and any(
        conflict.entry.operation == "Update" for conflict in violation.conflicts
    )
    return violation.noting(_DEFAULTS) if is_unsure else violation


def _is_by_the_chart(target: Target) -> Lookups[bool]:
    """As when a pre-delete hook scales the chart's Deployment down. A hook's own objects name no release."""
    release = release_of(target.stored)
    account = (yield from read_own_account(target.review, release[1])) if release else None
    return account is not None and (release_of(account) == release or HOOK in (account.annotations or {}))
