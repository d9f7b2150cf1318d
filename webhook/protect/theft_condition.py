"""When the API server must call the theft check. Cheap tests that end the matter for an innocent write come first.

`old` and `new` are the managedFields before and after. `entry` is an old one, and `had` and `keeps` are its fields
before and after. `option` is the request's fieldManager.
"""

from collections.abc import Sequence

from webhook.admission.cel import (
    FALSE,
    TRUE,
    Terms,
    all_of,
    any_of,
    any_of_many,
    bind,
    exists,
    literal,
    may_match,
    negate,
)
from webhook.admission.terms import NEW_ENTRIES, OLD_ENTRIES, SUBRESOURCE, agree, text_of
from webhook.fields.paths import Path
from webhook.policy.protect import ProtectRule
from webhook.protect import except_fields
from webhook.protect.protected import is_managed_by, is_protected
from webhook.protect.requester import is_outsider_in_scope

# Past this the condition could run out of budget, which is a denial under Fail. It calls us instead.
_MANY_KEYS = 2000

IS_UPDATER = f"{text_of('entry', 'operation')} == 'Update'"
_IS_SECRET = "request.resource.resource == 'secrets'"

# Times are in seconds, so an updater's second write within one leaves managedFields as it was.
_IS_REPEAT = all_of(
    "option == ''",
    IS_UPDATER,
    f"new.all(other, {text_of('other', 'time')} <= {text_of('entry', 'time')})",
    "old == new",
    "object != oldObject",
)
_IS_BORROWED = all_of(
    any_of("option == entry.manager", _IS_REPEAT), f"{text_of('entry', 'subresource')} == {SUBRESOURCE}"
)

# `stringData` is owned but stored as `data`, so a value can change while its entry does not.
_CHANGES_SECRET = all_of(
    _IS_SECRET,
    "oldObject.?data != object.?data",
    exists(
        "['f:data','f:stringData'].map(part, entry.?fieldsV1[?part].orValue({}))",
        "keys",
        f"size(keys) > {_MANY_KEYS} || keys.exists(key, key != '.' && "
        "oldObject.?data[?key.substring(2)] != object.?data[?key.substring(2)])",
    ),
)
_IS_SUCCESSOR = all_of(
    agree("other", "entry", "manager", "operation", "subresource"),
    any_of(f"{text_of('entry', 'operation')} == 'Apply'", agree("other", "entry", "apiVersion")),
)
# Some custom resources have no `/status`, so a controller's status is in the same entry as the rest.
_LOST_BESIDE_STATUS = exists(
    "had",
    "part",
    all_of("part != 'f:status'", any_of("had[?part] != keeps[?part]", all_of("option == ''", IS_UPDATER))),
)


def condition(rules: Sequence[ProtectRule]) -> str:
    by_rule = bind(
        any_of_many(map(_takes_under, rules)),
        had="entry.?fieldsV1.orValue({})",
        successors=f"new.filter(other, {_IS_SUCCESSOR}).map(other, other.?fieldsV1.orValue({{}}))",
        keeps="size(successors) == 0 ? {} : successors[size(successors) - 1]",
    )
    checks_names = not all(rule.trusts_name for rule in rules)
    has_secrets = any("secrets" in rule.resources for rule in rules)
    # Nearly every write ends at this test, so it comes before the names below: each costs a loop.
    values_may_tell = any_of(
        f"(option == '' ? {IS_UPDATER} : option == entry.manager)" if checks_names else FALSE,
        _IS_SECRET if has_secrets else FALSE,
    )
    in_detail = bind(
        all_of("(lost || secret || borrowed)", by_rule),
        lost=any_of(negate(values_may_tell), "!(entry in new)"),
        borrowed=_IS_BORROWED if checks_names else FALSE,
        secret=_CHANGES_SECRET if has_secrets else FALSE,
    )
    is_suspect = any_of(values_may_tell, f"!(entry in {NEW_ENTRIES})")
    return exists(OLD_ENTRIES, "entry", all_of(is_managed_by(rules, may_match), is_suspect, in_detail))


def _takes_under(rule: ProtectRule) -> Terms:
    prefixes = _field_prefixes(rule)
    # A name borrowed through the User-Agent changes values, and the entry keeps their fields.
    refreshed = FALSE if rule.trusts_name else all_of("option == ''", IS_UPDATER)
    if prefixes is not None:
        moved = (*map(_lost_under, prefixes), _differs(except_fields.PATH))
        lost = all_of("lost", any_of("subresource == 'scale'", refreshed, *moved))
    else:
        lost = all_of("lost", TRUE if rule.guards_status else _LOST_BESIDE_STATUS)
    return (
        *is_protected(rule),
        any_of(lost, "secret", FALSE if rule.trusts_name else "borrowed"),
        TRUE if rule.guards_status else "subresource != 'status'",
        f"{text_of('entry', 'subresource')} == {literal(rule.only_through)}" if rule.only_through else TRUE,
        *is_outsider_in_scope(rule),
    )


def _field_prefixes(rule: ProtectRule) -> list[Path] | None:
    """The parts of an entry that can hold the rule's fields, two steps deep; None for all of it."""
    if rule.fields is None:
        return None
    prefixes = [pattern.field_prefix[:2] for pattern in rule.fields]
    if any(prefix[:1] in (("f:data",), ("f:stringData",)) for prefix in prefixes):
        prefixes += [("f:data",), ("f:stringData",)]
    return prefixes if all(prefixes) else None


def _differs(path: Path) -> str:
    steps = "".join(f"[?{literal(step)}]" for step in path)
    return f"had{steps} != keeps{steps}"


def _lost_under(prefix: Path) -> str:
    # The first step may be an atomic value, with the rule's field inside it.
    is_atomic = f"size(had[?{literal(prefix[0])}].orValue([0])) == 0" if len(prefix) > 1 else FALSE
    return any_of(_differs(prefix), is_atomic)
