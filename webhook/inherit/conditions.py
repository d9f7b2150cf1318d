"""The CEL for `check.py`: the writes in which a child could get a key."""

from collections.abc import Callable, Sequence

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
    literals,
    matches,
    negate,
)
from webhook.admission.terms import NEW_ENTRIES, OLD_ENTRIES, changes_metadata, reaches, text_of
from webhook.inherit import parents
from webhook.inherit.maps import MAPS, MetadataMap
from webhook.inherit.parents import MIRROR_POD, OPT_OUT
from webhook.inherit.record import NOTE
from webhook.policy.exemptions import NEVER_CHILDREN, NEVER_SENT
from webhook.policy.globs import Globs
from webhook.policy.inherit import RECORD_MANAGER, InheritRule

# Matching this many keys against the markers stays well within the API server's budget. Past it, we are called.
_MANY_KEYS = 100


def lacks_a_key(rules: Sequence[InheritRule]) -> str:
    in_scope = _scope_among(rules)
    return _as_child(any_of_many((*in_scope(rule), _lacks(rule)) for rule in rules), parents.condition(rules))


def may_get_an_owner(rules: Sequence[InheritRule]) -> str:
    """The client named no owner, so another webhook may yet add one, or has done."""
    names_owners = exists(NEW_ENTRIES, "e", "e.?fieldsV1[?'f:metadata'][?'f:ownerReferences'].hasValue()")
    # The namespace may have supplied every key before the owner came.
    has_inherited = any_of(
        exists(NEW_ENTRIES, "e", f"{text_of('e', 'manager')} == {literal(RECORD_MANAGER)}"),
        f"object.metadata.?annotations[?{literal(NOTE)}].hasValue()",
    )
    is_due = any_of_many((*reaches(rule), any_of(_lacks(rule), has_inherited)) for rule in rules)
    is_stored = negate(matches("resource", NEVER_SENT))
    return _as_child(all_of(is_due, is_stored), "has(object.metadata)", negate(names_owners))


def drops_a_key(rules: Sequence[InheritRule]) -> str:
    return any_of(*(_drops_from(target, [rule for rule in rules if rule.keys[target.name].wanted]) for target in MAPS))


def _scope_among(rules: Sequence[InheritRule]) -> Callable[[InheritRule], Terms]:
    """`_as_child` has tested for a parent under any of the rules, so only a narrower rule has to test again."""
    shared = parents.condition(rules)
    return lambda rule: (*reaches(rule), TRUE if (own := parents.condition([rule])) == shared else own)


def _lacks(rule: InheritRule) -> str:
    def lacks(target: MetadataMap) -> str:
        keys, values = rule.keys[target.name], f"object.metadata.{target.name}"
        named = sorted(key for key in keys.wanted.exact if key in keys)
        if keys.wanted.wildcards or not named:
            return TRUE if keys.wanted.wildcards else FALSE
        return any_of(f"!has({values})", exists(literals(named), "k", f"!(k in {values})"))

    return any_of(*map(lacks, MAPS))


def _drops_from(target: MetadataMap, rules: Sequence[InheritRule]) -> str:
    if not rules:
        return FALSE
    in_scope = _scope_among(rules)

    def passes_on(rule: InheritRule) -> Terms:
        keys = rule.keys[target.name]
        through_glob = all_of(matches("k", keys.wanted), "!marker") if keys.wanted.wildcards else FALSE
        named = matches("k", Globs(keys.wanted.exact))
        return *in_scope(rule), any_of(named, through_glob), negate(matches("k", keys.excepted))

    wanted = bind(any_of_many(map(passes_on, rules)), marker=matches("k", rules[0].keys[target.name].markers))
    before, after = (f"{side}.metadata.?{target.name}" for side in ("oldObject", "object"))
    is_owned = exists(OLD_ENTRIES, "e", f"e.?fieldsV1[?'f:metadata'][?'f:{target.name}'][?('f:' + k)].hasValue()")
    dropped = exists(f"{before}.orValue({{}})", "k", all_of(f"!(k in {after}.orValue({{}}))", wanted, negate(is_owned)))
    if any(rule.keys[target.name].wanted.wildcards for rule in rules):
        dropped = any_of(f"size({before}.orValue({{}})) > {_MANY_KEYS}", dropped)
    return _as_child(dropped, changes_metadata(target.name), parents.condition(rules))


def _as_child(body: str, *quick_tests: str) -> str:
    annotations = "object.metadata.annotations"
    is_left_alone = any_of(
        f"{annotations}[?{literal(OPT_OUT)}].orValue('').lowerAscii() == 'false'",
        f"{literal(MIRROR_POD)} in {annotations}",
    )
    return all_of(
        *quick_tests,
        negate(all_of(f"has({annotations})", is_left_alone)),
        "!has(request.subResource)",
        negate(matches("resource", Globs(NEVER_CHILDREN))),
        body,
    )
