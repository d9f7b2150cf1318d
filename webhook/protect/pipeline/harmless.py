"""Takes that only look like takes."""

from webhook.admission.findings import Conflict
from webhook.admission.ownership import Ownership
from webhook.admission.target import Target
from webhook.fields.compare import same_content
from webhook.fields.paths import Path
from webhook.fields.round_trips import is_round_trip, is_zero
from webhook.fields.values import ABSENT, same


def fills_a_blank(target: Target, conflict: Conflict) -> bool:
    """The owner left room for a controller, as with `tls.crt: ""`. The API server leaves out an empty text.

    In a built-in resource an empty map or list means something: `podSelector: {}` selects every Pod.
    """
    blank, value = target.values(target.path_of(conflict))
    kinds = (str, list, dict) if target.review.is_custom else str
    return (blank is ABSENT or blank in (None, "", [], {})) and isinstance(value, kinds) and bool(value)


def changes_nothing(target: Target, ownership: Ownership, conflict: Conflict) -> bool:
    """Such a write passes, and under `enforce` the owner gets its field back as it spelled it."""
    review = target.review
    if review.subresource == "status" and review.is_custom and conflict.path[0] != "f:status":
        return True  # A custom resource discards metadata sent through `/status`, yet moves its ownership.
    if review.subresource == "scale":
        return False
    path = target.path_of(conflict)
    before, after = target.values(path)
    if same(before, after):
        # A forced apply takes all that the server has normalised, such as `minReadySeconds: 0`.
        is_readable = before is not ABSENT or conflict.entry.api_version == review.api_version
        return conflict.path in ownership.gained_paths and (is_readable or same_content(*target.objects))
    # kubectl has no types for custom resources, so it means what it sends.
    may_be_typed = review.is_custom and not any(name.startswith("kubectl") for name in ownership.claimed_names)
    return may_be_typed and is_round_trip(before, after) and not _goes_with_more(target, path)


def _goes_with_more(target: Target, path: Path) -> bool:
    """The field is gone because a block or an item around it is, which held more than zeros."""
    parents = (target.values(path[:depth]) for depth in range(1, len(path)))
    return any(after is ABSENT and not is_zero(before) for before, after in parents)
