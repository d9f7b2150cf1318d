"""The theft check's exact condition, for rules that fail closed. The tests that end an innocent write come first.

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
)
from webhook.admission.terms import agree, is_updater, text_of
from webhook.fields.paths import Path
from webhook.policy.protect import ProtectRule, Trusts
from webhook.protect import except_fields
from webhook.protect.conditions.entries import CHANGES_SECRET, CHANGES_UNTRACKED, IS_REPEAT
from webhook.protect.protected import is_managed_by, is_protected
from webhook.protect.requester import is_blocked_in_an_outage

_IS_BORROWED = any_of(f"option == entry.manager && {text_of('entry', 'subresource')} == subresource", IS_REPEAT)
_IS_SUCCESSOR = all_of(
    agree("other", "entry", "manager", "operation", "subresource"),
    any_of(f"{text_of('entry', 'operation')} == 'Apply'", agree("other", "entry", "apiVersion")),
)
# Some custom resources have no `/status`, so a controller's status is in the same entry as the rest.
_LOST_BESIDE_STATUS = exists(
    "had",
    "part",
    all_of("part != 'f:status'", any_of("had[?part] != keeps[?part]", all_of("option == ''", is_updater("entry")))),
)


def condition(rules: Sequence[ProtectRule]) -> str:
    by_rule = bind(
        any_of_many(map(_takes_under, rules)),
        had="entry.?fieldsV1.orValue({})",
        successors=f"new.filter(other, {_IS_SUCCESSOR}).map(other, other.?fieldsV1.orValue({{}}))",
        keeps="size(successors) == 0 ? {} : successors[size(successors) - 1]",
    )
    in_detail = bind(
        all_of("(lost || unseen || borrowed)", by_rule),
        lost="!(entry in new)",
        borrowed=FALSE if all(rule.trusts is Trusts.NAME for rule in rules) else _IS_BORROWED,
        unseen=any_of(
            CHANGES_SECRET if any("secrets" in rule.resources for rule in rules) else FALSE, CHANGES_UNTRACKED
        ),
    )
    return exists("old", "entry", all_of(is_managed_by(rules, may_match), in_detail))


def _takes_under(rule: ProtectRule) -> Terms:
    prefixes = _field_prefixes(rule)
    # A name borrowed through the User-Agent changes values, and the entry keeps their fields.
    refreshed = FALSE if rule.trusts is Trusts.NAME else all_of("option == ''", is_updater("entry"))
    if prefixes is not None:
        moved = (*map(_lost_under, prefixes), _differs(except_fields.PATH))
        lost = all_of("lost", any_of("subresource == 'scale'", refreshed, *moved))
    else:
        lost = all_of("lost", TRUE if rule.guards_status else _LOST_BESIDE_STATUS)
    return (
        *is_protected(rule),
        any_of(lost, "unseen", FALSE if rule.trusts is Trusts.NAME else "borrowed"),
        TRUE if rule.guards_status else "subresource != 'status'",
        *is_blocked_in_an_outage(rule, "subresource == 'scale'"),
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
