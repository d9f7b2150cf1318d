"""The requester's ServiceAccount. Whoever makes one writes its marks, so what they excuse is always recorded."""

from webhook.admission.lookups import Found, Lookups, ReadObject
from webhook.admission.review import Metadata, Review, metadata_of


def read_own_account(review: Review, home: str) -> Lookups[Metadata | None]:
    """None unless the requester is an account of the namespace `home`, or of the object's."""
    namespace, _, name = review.user.removeprefix("system:serviceaccount:").partition(":")
    if not review.is_by_service_account or namespace not in (home, review.namespace):
        return None
    answer = yield ReadObject("", "serviceaccounts", namespace, name, "v1")
    return metadata_of(answer.value) if isinstance(answer, Found) else None
