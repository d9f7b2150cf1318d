"""CEL for the ways in which a write can affect a protected entry. `entry` is that entry, as it was stored.

`old` and `new` are the managedFields before and after, and `option` is the request's fieldManager.
"""

from webhook.admission.cel import TRUE, all_of, any_of, exists, negate
from webhook.admission.terms import IS_FRESH, agree, is_latest, is_updater, text_of

# Past this the condition could run out of budget, which is a denial under Fail. It calls us instead.
_MANY_KEYS = 2000
IS_SECRET = "request.resource.resource == 'secrets'"

IS_REPEAT = all_of(
    "option == ''",
    is_updater("entry"),
    f"{text_of('entry', 'subresource')} == subresource",
    is_latest("entry"),
    "old == new",
    "object != oldObject",
)
"""Times are in seconds, so a second write within one, under the entry's name, leaves managedFields as it was."""

CHANGES_SECRET = all_of(
    IS_SECRET,
    "oldObject.?data != object.?data",
    exists(
        "['f:data','f:stringData'].map(part, entry.?fieldsV1[?part].orValue({}))",
        "keys",
        f"size(keys) > {_MANY_KEYS} || keys.exists(key, key != '.' && "
        "oldObject.?data[?key.substring(2)] != object.?data[?key.substring(2)])",
    ),
)
"""`stringData` is owned but stored as `data`, so a value can change while its entry does not."""

# A program that changes its own field twice within a second leaves no trace either, and that must cost no call.
_IS_REQUESTERS_OWN = exists(
    "new",
    "mine",
    all_of(
        "mine.?fieldsV1[?part][?key].hasValue()",
        f"(option == '' ? {is_updater('mine')} : {text_of('mine', 'manager')} == option)",
        is_latest("mine"),
    ),
)
_WAS, _NOW = "oldObject[?part.substring(2)]", "object[?part.substring(2)]"
_KEY_DIFFERS = any_of(
    *(f"type({side}.orValue({{}})) != map" for side in (_WAS, _NOW)),
    f"{_WAS}[?key.substring(2)] != {_NOW}[?key.substring(2)]",
)
_PART_DIFFERS = all_of(
    "part != 'f:status'",
    any_of("part == 'f:metadata'", f"{_WAS} != {_NOW}"),
    any_of(
        "size(entry.fieldsV1[part]) == 0",
        f"size(entry.fieldsV1[part]) > {_MANY_KEYS}",
        exists(
            "entry.fieldsV1[part]",
            "key",
            all_of("key != '.'", _KEY_DIFFERS, any_of("option.startsWith('kubectl')", negate(_IS_REQUESTERS_OWN))),
        ),
    ),
)
CHANGES_UNTRACKED = all_of(
    "subresource == ''",
    negate(exists("new", "mine", IS_FRESH)),
    exists("entry.?fieldsV1.orValue({})", "part", _PART_DIFFERS),
    "old == new",
)
"""When its field manager fails, Kubernetes 1.37 keeps the stored entries, so only the values show what changed."""


def adds_to_own_entry(is_wanted_part: str, then: str = TRUE) -> str:
    """The requester's entry, `mine`, has changed in a wanted `part`, such as `f:spec`, and `then` holds."""
    is_mine = f"(option == '' ? {is_updater('mine')} : {text_of('mine', 'manager')} == option)"
    is_as_before = all_of(
        agree("mine", "other", "manager", "operation", "subresource", "apiVersion"),
        "other.?fieldsV1[?part] == mine.fieldsV1[?part]",
    )
    has_changed = exists(
        "mine.?fieldsV1.orValue({})", "part", all_of(is_wanted_part, negate(exists("old", "other", is_as_before)))
    )
    return exists("new", "mine", all_of(is_mine, "!has(mine.subresource)", has_changed, then))
