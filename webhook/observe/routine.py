"""Fields that change hands by design. To record them would bury the real cases, and suggest harmful rules."""

from webhook.admission.review import Review
from webhook.fields.paths import ANNOTATIONS, LAST_APPLIED, REPLICAS, Path
from webhook.fields.patterns import parse_pattern
from webhook.policy.globs import Globs
from webhook.policy.presets import PRESETS
from webhook.policy.protect import Allow, Allowance

BOOKKEEPERS = Globs(["before-first-apply", "ancient-changes", "fieldguard*"])
"""Manager names that stand for no program."""

_BOOKKEEPING = tuple(
    map(
        parse_pattern,
        (
            ".status",
            ".metadata.finalizers",
            '.metadata.annotations["control-plane.alpha.kubernetes.io/leader"]',
            '.metadata.annotations["deployment.kubernetes.io/revision"]',
            # Orders to Argo CD, which it removes once it has carried them out.
            ".operation",
            '.metadata.annotations["argocd.argoproj.io/refresh"]',
            '.metadata.annotations["argocd.argoproj.io/hydrate"]',
        ),
    )
)
_COMPANIONS = tuple(
    Allowance.compile(
        Allow.model_construct(users=each.users, fields=each.fields, resources=each.resources, names=each.names)
    )
    for each in dict.fromkeys(each for preset in PRESETS.values() for each in preset.companions)
)


def is_routine(review: Review, path: Path, is_by_hand: bool) -> bool:
    """A companion such as KEDA or Argo Rollouts is meant to overwrite a deploy tool, but it can still undo a person."""
    is_override = path[:2] == ANNOTATIONS and path[-1].startswith("f:fieldguard.io/override-")
    if path == LAST_APPLIED or is_override or any(pattern.covers(path) for pattern in _BOOKKEEPING):
        return True
    return not is_by_hand and any(
        review.user in each.subjects.users
        and each.reaches(review.resource, review.namespace, review.name)
        and each.covers(REPLICAS if review.subresource == "scale" else path)
        for each in _COMPANIONS
    )
