"""The writes that no protect rule looks at, in Python and in CEL."""

from webhook.admission.by_hand import is_surely_by_hand
from webhook.admission.cel import all_of, any_of, literal, matches
from webhook.admission.review import Review
from webhook.admission.terms import REQUEST_NAMESPACE, is_among
from webhook.admission.verdict import Settings
from webhook.policy import exemptions
from webhook.policy.globs import Globs
from webhook.policy.rules import Policy


def is_exempt(review: Review, settings: Settings) -> bool:
    namespace = review.request_namespace
    return (
        review.old.deletion_timestamp is not None
        or review.is_stale
        or review.resource in exemptions.UNPROTECTED_RESOURCES
        or namespace == settings.own_namespace
        or namespace == exemptions.NODE_LEASES
        or (namespace == exemptions.KUBE_SYSTEM and not _is_hand_edit_inside(review, settings.policy))
        or (bool(namespace) and namespace in settings.policy.exempt_namespaces)
        or review.user in exemptions.CONTROL_PLANE_USERS
        or settings.policy.exempt.include(review.user, review.groups)
    )


def _is_hand_edit_inside(review: Review, policy: Policy) -> bool:
    """The Namespace itself stays exempt."""
    return bool(review.namespace) and is_surely_by_hand(review, policy.people)


def condition(policy: Policy) -> str:
    """The system namespaces are missing here, as each webhook's `namespaceSelector` deals with them."""
    accounts = Globs(exemptions.CONTROL_PLANE_ACCOUNTS)
    prefix = exemptions.ACCOUNT_PREFIX
    return any_of(
        matches("user", Globs(exemptions.CONTROL_PLANE_NAMES)),
        all_of(f"user.startsWith({literal(prefix)})", matches(f"user.substring({len(prefix)})", accounts)),
        matches("resource", Globs(exemptions.UNPROTECTED_RESOURCES)),
        all_of(f"{REQUEST_NAMESPACE} != ''", matches(REQUEST_NAMESPACE, policy.exempt_namespaces)),
        is_among(policy.exempt),
    )
