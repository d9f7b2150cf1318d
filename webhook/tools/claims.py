"""Anyone can put a tool's marks on their own object, naming a Kustomization or an Application that is not theirs.

What we then answer must not tell them whether it exists, or is suspended.
"""

from webhook.admission.lookups import AccessReview, Found, Lookups, ReadObject
from webhook.admission.review import Review


def may_be_told(review: Review, owner: ReadObject, claims_the_object: bool) -> Lookups[bool]:
    """False if the owner must look the same as none."""
    # The command line has made the look-up with its own user's rights.
    if claims_the_object or owner.namespace == review.namespace or review.is_simulated:
        return True
    answer = yield AccessReview(owner.group, owner.plural, owner.namespace, owner.name, review.user_info, "get")
    return isinstance(answer, Found) and bool(answer.value.get("allowed"))
