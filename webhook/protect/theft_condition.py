"""When the API server must call the theft check. Cheap tests that end the matter for an innocent write come first.

Names: `o` and `n` are the old and new managedFields, `e` an old entry, `m` its manager, `f` and `g` its fields before
and after, and `fm` the fieldManager option.
"""

from collections.abc import Sequence

from webhook.admission.cel import FALSE, TRUE, all_of, any_of, bind, exists, literal, matches, negate
from webhook.admission.terms import (
    FIELD_MANAGER,
    NEW_ENTRIES,
    OLD_ENTRIES,
    SUBRESOURCE,
    agree,
    in_request,
    is_among,
    reaches,
    selects,
    text_of,
)
from webhook.fields.paths import REPLICAS, Path
from webhook.policy.globs import Globs
from webhook.policy.rules import ProtectRule

# Past this the condition could run out of budget, which is a denial under Fail. It calls us instead.
_MANY_KEYS = 2000


def condition(rules: Sequence[ProtectRule]) -> str:
    same_second = all_of(
        "fm == ''",
        "e.?operation.orValue('') == 'Update'",
        f"n.all(x, {text_of('x', 'time')} <= {text_of('e', 'time')})",
        "o == n",
        "object != oldObject",
    )
    borrowed = all_of(any_of("fm == m", same_second), f"{text_of('e', 'subresource')} == {SUBRESOURCE}")
    secret = all_of(
        "request.resource.resource == 'secrets'",
        "oldObject.?data != object.?data",
        exists(
            "['f:data','f:stringData'].map(d, e.?fieldsV1[?d].orValue({}))",
            "keys",
            f"size(keys) > {_MANY_KEYS} || keys.exists(k, k != '.' && "
            "oldObject.?data[?k.substring(2)] != object.?data[?k.substring(2)])",
        ),
    )
    successor = all_of(
        agree("x", "e", "manager", "operation", "subresource"),
        f"(e.?operation.orValue('') == 'Apply' || {agree('x', 'e', 'apiVersion')})",
    )
    by_rule = any_of(*map(_takes_under, rules))
    if any(_field_prefixes(rule) for rule in rules):
        after = f"n.filter(x, {successor}).map(x, x.?fieldsV1.orValue({{}}))"
        by_rule = bind(by_rule, f="e.?fieldsV1.orValue({})", gs=after, g="size(gs) == 0 ? {} : gs[size(gs) - 1]")
    checks_names = not all(rule.trusts_name for rule in rules)
    has_secrets = any("secrets" in rule.resources for rule in rules)
    # Nearly every write ends at this line, so it binds no names: each would cost a loop.
    values_may_tell = any_of(
        f"{FIELD_MANAGER} in [e.manager, e.?operation.orValue('') == 'Update' ? '' : e.manager]"
        if checks_names
        else FALSE,
        "request.resource.resource == 'secrets'" if has_secrets else FALSE,
    )
    in_detail = bind(
        all_of("(lost || borrowed || secret)", in_request(by_rule)),
        m="e.manager",
        fm=FIELD_MANAGER,
        o=OLD_ENTRIES,
        n=NEW_ENTRIES,
        lost=any_of(negate(values_may_tell), "!(e in n)"),
        borrowed=borrowed if checks_names else FALSE,
        secret=secret if has_secrets else FALSE,
    )
    is_suspect = any_of(values_may_tell, f"!(e in {NEW_ENTRIES})")
    return exists(OLD_ENTRIES, "e", all_of(is_managed_by(rules), is_suspect, in_detail))


def is_managed_by(rules: Sequence[ProtectRule]) -> str:
    managers = Globs(pattern for rule in rules for pattern in rule.managers.patterns)
    return all_of("has(e.manager)", matches("e.manager", managers))


def _takes_under(rule: ProtectRule) -> str:
    prefixes = _field_prefixes(rule)
    if prefixes is not None:
        # A name borrowed through the User-Agent changes values, and the entry keeps their fields.
        refreshed = FALSE if rule.trusts_name else f"(fm == '' && {text_of('e', 'operation')} == 'Update')"
        lost = all_of("lost", any_of("sub == 'scale'", refreshed, *map(_lost_under, prefixes)))
    else:
        lost = "lost"
    allowed = (
        all_of(
            any_of(is_among(each.subjects), all_of("fm != ''", matches("fm", each.managers))),
            TRUE if each.fields is None else "sub == 'scale'",
        )
        for each in rule.allow
        if each.covers(REPLICAS)
    )
    return all_of(
        matches("m", rule.managers),
        reaches(rule),
        any_of(lost, "secret", FALSE if rule.trusts_name else "borrowed"),
        TRUE if rule.guards_status else "sub != 'status'",
        f"{text_of('e', 'subresource')} == {literal(rule.only_through)}" if rule.only_through else TRUE,
        any_of("sub == 'scale'", selects(rule.selector)),
        negate(any_of(is_among(rule.writers), _named_as(rule), *allowed)),
    )


def _field_prefixes(rule: ProtectRule) -> list[Path] | None:
    """The parts of an entry that can hold the rule's fields, two steps deep; None for all of it."""
    if rule.fields is None:
        return None
    prefixes = [pattern.field_prefix[:2] for pattern in rule.fields]
    if any(prefix[:1] in (("f:data",), ("f:stringData",)) for prefix in prefixes):
        prefixes += [("f:data",), ("f:stringData",)]
    return prefixes if all(prefixes) else None


def _lost_under(prefix: Path) -> str:
    steps = [f"[?{literal(step)}]" for step in prefix]
    differs = f"f{''.join(steps)} != g{''.join(steps)}"
    # The first step may be an atomic value, with the rule's field inside it.
    return any_of(differs, f"size(f{steps[0]}.orValue([0])) == 0") if len(steps) > 1 else differs


def _named_as(rule: ProtectRule) -> str:
    if not rule.trusts_name:
        return FALSE
    own_entry_moved = all_of(
        matches(text_of("x", "manager"), rule.managers),
        f"{text_of('x', 'operation')} == 'Update' && {text_of('x', 'subresource')} == sub && !(x in o)",
        any_of(
            f"!o.exists(y, {agree('x', 'y', 'manager', 'time')})",
            f"n.all(y, {agree('x', 'y', 'manager')} || y in o)",
        ),
    )
    by_user_agent = FALSE if rule.always_named else exists("n", "x", own_entry_moved)
    return f"(fm == '' ? {by_user_agent} : {matches('fm', rule.managers)})"
