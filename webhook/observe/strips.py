"""A program removes a field that another program added with an update, and gives no manager name.

managedFields then look just as if the other had removed its own field. So this goes by the account's name, and by
which of the two makes the object. The maker's own removals are common, and make no call.
"""

from webhook.admission.cel import all_of, any_of, exists, matches, negate
from webhook.admission.manager_names import account_name, is_distinctive, is_named_after
from webhook.admission.review import Review
from webhook.admission.terms import NEW_ENTRIES, OLD_ENTRIES, USER, agree, text_of
from webhook.fields.entries import Entry
from webhook.policy.exemptions import ACCOUNT_PREFIX
from webhook.policy.people import SERVICE_ACCOUNTS, People
from webhook.protect.deployed import HAS_CONTENT, NOT_CONTENT
from webhook.protect.parents import REFERENCES, held_references

NAMED_AFTER_ACCOUNT = "the write gave no manager name, so the account's name stands for it"


def stripper_of(entry: Entry, review: Review, people: People) -> str:
    """The remover's likeliest manager name. Empty if the removal may be the entry's own."""
    user = review.user
    if not review.is_by_service_account or user.startswith(ACCOUNT_PREFIX) or entry.manager in user:
        return ""
    others = [each for each in review.old_entries.values() if each.manager != entry.manager and not each.subresource]
    programs = [each for each in others if each.manager and each.manager not in people.tools]
    is_guest = not entry.reaches(REFERENCES) and any(map(_has_content, programs) if _has_content(entry) else others)
    if not (is_guest or any(each.manager in user for each in programs)) or is_own_account(entry.manager, user):
        return ""
    if namesakes := [each.manager for each in programs if is_own_account(each.manager, user)]:
        return max(namesakes, key=len)
    if not is_distinctive(entry.manager):
        return ""  # A name such as `manager` fits any account.
    makers = {each.manager for each in programs if each.reaches(REFERENCES) or not is_distinctive(each.manager)}
    return makers.pop() if len(makers) == 1 else account_name(user)


def is_own_account(manager: str, user: str) -> bool:
    return is_named_after(manager, [user]) or account_name(user).endswith(f"-{manager}")


def _has_content(entry: Entry) -> bool:
    return bool(entry.outline.keys() - NOT_CONTENT)


def may_be_stripped(people: People) -> str:
    """CEL about the stored `entry`, which has changed: true wherever `stripper_of` could name someone."""
    other = text_of("other", "manager")
    is_program = negate(matches(other, people.tools))
    has_content = "other.?fieldsV1.orValue({}).exists(part, !(part in ['f:metadata','f:status']))"
    is_no_maker = f"!{held_references('entry')}.hasValue()"
    is_beside = all_of(
        "other.?manager != entry.?manager && !has(other.subresource)",
        any_of(
            all_of(is_no_maker, negate(HAS_CONTENT)),
            all_of(is_program, any_of(all_of(is_no_maker, has_content), f"{USER}.contains({other})")),
        ),
    )
    return all_of(
        f"{USER}.startsWith('{SERVICE_ACCOUNTS}') && !{USER}.startsWith('{ACCOUNT_PREFIX}')",
        f"!{USER}.contains({text_of('entry', 'manager')}) && !has(oldObject.metadata.deletionTimestamp)",
        negate(
            exists(
                NEW_ENTRIES,
                "mine",
                all_of(
                    agree("mine", "entry", "manager"), "mine.?time != entry.?time", negate(f"(mine in {OLD_ENTRIES})")
                ),
            )
        ),
        exists(OLD_ENTRIES, "other", is_beside),
    )
