"""Whether a write is by hand, and whether a stored entry is a person's, in Python and in CEL."""

from collections.abc import Iterable

from webhook.admission.cel import all_of, any_of, exists, literal, matches, negate
from webhook.admission.review import Review
from webhook.fields.entries import Entry
from webhook.fields.outlines import node_at
from webhook.policy.exemptions import ACCOUNT_PREFIX
from webhook.policy.globs import Globs
from webhook.policy.people import (
    ADMINISTRATOR,
    COMMAND_LINES,
    PROGRAM_USERS,
    SERVICE_ACCOUNTS,
    STRANGER,
    People,
    is_program_user,
)

_COMMAND_LINES = Globs(COMMAND_LINES)
_POD_NAME = "authentication.kubernetes.io/pod-name"
"""Among a user's extras if its token is a Pod's."""

_IS_SERVICE_ACCOUNT = f"user.startsWith({literal(SERVICE_ACCOUNTS)})"
IS_PROGRAM_USER = all_of(matches("user", PROGRAM_USERS), f"user != {literal(ADMINISTRATOR)}")
_IS_FRESH = "!old.exists(other, mine.?manager == other.?manager && mine.?time == other.?time)"
_NAMES_USED = f"(option == '' ? new.filter(mine, {_IS_FRESH}).map(mine, mine.?manager.orValue('')) : [option])"


def is_by_hand(review: Review, people: People) -> bool:
    """By a user who is no program, with any tool; or by a service account, with a person's tool."""
    if review.is_by_service_account:
        return people.tools.any_of(review.names_used)
    return not is_program_user(review.user)


def is_surely_by_hand(review: Review, people: People) -> bool:
    """As `is_by_hand`, but an unknown name is a program's whoever uses it, and so is kubectl in a script.

    A platform's program may sign in as any user, and some add-on managers are a loop around `kubectl apply`.
    """
    if review.is_simulated and review.user == STRANGER:
        return True
    names = review.names_used
    if not review.is_by_service_account:
        # A second write within a second leaves the time of its entry as it was.
        names = names or [entry.manager for identity, entry in review.new_entries.items() if review.gained(identity)]
        return not is_program_user(review.user) and (not names or people.names.any_of(names))
    may_be_script = review.user.startswith(ACCOUNT_PREFIX) or _POD_NAME in (review.user_info.extra or ())
    return people.tools.any_of(names) and not (may_be_script and _COMMAND_LINES.any_of(names))


def is_persons(entry: Entry, entries: Iterable[Entry] | None, people: People) -> bool:
    """`entries` are all of the object's. A name that serves both sides is a program's if it has set an owner."""
    if entry.manager not in people.shared:
        return entry.manager in people.tools
    return not any(
        each.manager == entry.manager and node_at(each.outline, ("f:metadata", "f:ownerReferences"))
        for each in entries or ()
    )


def may_be_by_hand(people: People) -> str:
    """CEL: true wherever `is_by_hand` is. It leaves a platform's users to the server, which keeps it short."""
    return any_of(negate(_IS_SERVICE_ACCOUNT), exists(_NAMES_USED, "tool", matches("tool", people.tools)))


def surely_by_hand(people: People) -> str:
    """CEL: true wherever `is_surely_by_hand` is."""

    def uses(names: Globs) -> str:
        return exists(_NAMES_USED, "tool", matches("tool", names))

    may_be_script = any_of(
        f"user.startsWith({literal(ACCOUNT_PREFIX)})", f"request.userInfo.?extra[?{literal(_POD_NAME)}].hasValue()"
    )
    by_account = all_of(uses(people.tools), negate(all_of(may_be_script, uses(_COMMAND_LINES))))
    by_user = all_of(negate(IS_PROGRAM_USER), any_of(f"size({_NAMES_USED}) == 0", uses(people.names)))
    return f"({_IS_SERVICE_ACCOUNT} ? {by_account} : {by_user})"


def persons(entry: str, people: People) -> str:
    """CEL, as `is_persons`, about the stored entry of this name."""
    manager = f"{entry}.?manager.orValue('')"
    has_set_an_owner = exists(
        "old",
        "other",
        f"other.?manager == {entry}.?manager && other.?fieldsV1[?'f:metadata'][?'f:ownerReferences'].hasValue()",
    )
    return any_of(matches(manager, people.tools), all_of(matches(manager, people.shared), negate(has_set_an_owner)))
