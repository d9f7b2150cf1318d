"""The CEL for `check.py`: the writes in which a child could get a key."""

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
    if_short,
    literal,
    literals,
    matches,
    negate,
)
from webhook.admission.terms import FIELD_MANAGER, NEW_ENTRIES, OLD_ENTRIES, changes_metadata, reaches, text_of
from webhook.inherit import parents
from webhook.inherit.maps import ANNOTATIONS, MAPS, MetadataMap
from webhook.inherit.parents import MIRROR_POD, OPT_OUT
from webhook.inherit.plan import SyncMode
from webhook.inherit.record import NOTE, NOTES
from webhook.policy.exemptions import NEVER_CHILDREN, NEVER_SENT
from webhook.policy.globs import Globs
from webhook.policy.inherit import BACKFILL_MANAGER, RECORD_MANAGER, InheritRule
from webhook.policy.resources import BUILT_IN_GROUPS

# An expression may cost 1,000,000 of the API server's units. Each dropped key is tried against each rule, so an object
# with more keys than this share can pay for is sent to us untested.
_BUDGET = 300_000
_COST_OF_A_RULE = 100
_MANY_KEYS = 100

SYSTEM_PRIORITY_CLASSES = ("system-cluster-critical", "system-node-critical")
_IS_MAIN_RESOURCE = "!has(request.subResource)"
_IS_NO_MIRROR_POD = f"!object.metadata.?annotations[?{literal(MIRROR_POD)}].hasValue()"
_IS_CRITICAL_POD = all_of(
    "resource == 'pods'",
    _IS_MAIN_RESOURCE,
    f"object.?spec.?priorityClassName.orValue('') in {literals(SYSTEM_PRIORITY_CLASSES)}",
)


def lacks_a_key(rules: Sequence[InheritRule]) -> str:
    """A webhook has either the rules that block a child, or those that do not."""
    blocks_pods = all(rule.blocks for rule in rules) and any(rule.reaches_resource("pods") for rule in rules)
    return all_of(_is_child_that_lacks(rules), negate(_IS_CRITICAL_POD) if blocks_pods else TRUE)


def critical_pod_lacks_a_key(rules: Sequence[InheritRule]) -> str:
    return all_of(_IS_CRITICAL_POD, if_short(_is_child_that_lacks(rules)))


def _is_child_that_lacks(rules: Sequence[InheritRule]) -> str:
    return _as_child(rules, _lacking(rules), parents.condition(rules))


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
    return _as_child(rules, all_of(is_due, is_stored), "has(object.metadata)", negate(names_owners))


def needs_an_update(rules: Sequence[InheritRule]) -> str:
    is_asked = f"{FIELD_MANAGER}.startsWith({literal(SyncMode.FILL)})"
    following = [rule for rule in rules if rule.follows]
    lacks = all_of(parents.condition(following), _lacking(following), _IS_NO_MIRROR_POD)
    # These two need no parent, as an object that has outlived its own keeps its keys and its record.
    drops = (_drops_from(target, rules) for target in MAPS)
    enforcing = [rule for rule in rules if rule.mode == "enforce"]
    upsets = all_of(_upsets_the_record(enforcing), if_short(any_of_many(map(reaches, enforcing))))
    return all_of(any_of(is_asked, all_of(any_of(*drops, lacks, upsets), _may_inherit(rules))), _IS_MAIN_RESOURCE)


def _upsets_the_record(rules: Sequence[InheritRule]) -> str:
    """As `record.is_lost` and `record.is_misplaced`."""
    is_record = f"{text_of('e', 'manager')} == {literal(RECORD_MANAGER)}"
    names = [name for rule in rules for name in rule.resources.patterns]
    is_custom = f"!(request.resource.group in {literals(sorted(BUILT_IN_GROUPS))})"
    if all("*" not in name and name.partition(".")[2] in BUILT_IN_GROUPS for name in names):
        is_custom = FALSE
    is_amiss = any_of(
        all_of(is_record, any_of(is_custom, negate(exists(NEW_ENTRIES, "e", is_record)))),
        f"{text_of('e', 'manager')} == {literal(BACKFILL_MANAGER)}",
    )
    before, after = (f"{side}.metadata.?annotations[?k]" for side in ("oldObject", "object"))
    loses_note = exists(literals(NOTES), "k", f"{before}.hasValue() && {before} != {after}")
    return any_of(exists(OLD_ENTRIES, "e", is_amiss), all_of(changes_metadata(ANNOTATIONS.name), loses_note))


def _lacking(rules: Sequence[InheritRule]) -> str:
    """The caller has tested for a parent under any of the rules, so only a narrower rule has to test again."""
    shared = parents.condition(rules)
    return any_of_many(
        (*reaches(rule), TRUE if (own := parents.condition([rule])) == shared else own, _lacks(rule)) for rule in rules
    )


def _lacks(rule: InheritRule) -> str:
    def lacks(target: MetadataMap) -> str:
        keys, values = rule.keys[target.name], f"object.metadata.{target.name}"
        named = sorted(key for key in keys.wanted.exact if key in keys)
        if keys.wanted.wildcards or not named:
            return TRUE if keys.wanted.wildcards else FALSE
        return any_of(f"!has({values})", exists(literals(named), "k", f"!(k in {values})"))

    return any_of(*map(lacks, MAPS))


def _drops_from(target: MetadataMap, among: Sequence[InheritRule]) -> str:
    if not (rules := [rule for rule in among if rule.keys[target.name].wanted]):
        return FALSE

    def passes_on(rule: InheritRule) -> Terms:
        keys = rule.keys[target.name]
        through_glob = all_of(matches("k", keys.wanted), "!marker") if keys.wanted.wildcards else FALSE
        named = matches("k", Globs(keys.wanted.exact))
        return *reaches(rule), any_of(named, through_glob), negate(matches("k", keys.excepted))

    wanted = bind(any_of_many(map(passes_on, rules)), marker=matches("k", rules[0].keys[target.name].markers))
    before, after = (f"{side}.metadata.?{target.name}" for side in ("oldObject", "object"))
    is_owned = exists(OLD_ENTRIES, "e", f"e.?fieldsV1[?'f:metadata'][?'f:{target.name}'][?('f:' + k)].hasValue()")
    dropped = exists(f"{before}.orValue({{}})", "k", all_of(f"!(k in {after}.orValue({{}}))", wanted, negate(is_owned)))
    # A regular expression costs more with each character of its own.
    most = min(_MANY_KEYS, _BUDGET // (_COST_OF_A_RULE * len(rules) + 3 * len(wanted)))
    return all_of(changes_metadata(target.name), any_of(f"size({before}.orValue({{}})) > {most}", dropped))


def _as_child(rules: Sequence[InheritRule], body: str, *quick_tests: str) -> str:
    return all_of(*quick_tests, _may_inherit(rules), _IS_NO_MIRROR_POD, _IS_MAIN_RESOURCE, body)


def _may_inherit(rules: Sequence[InheritRule]) -> str:
    never = Globs(name for name in NEVER_CHILDREN if any(rule.reaches_resource(name) for rule in rules))
    is_opted_out = f"object.metadata.?annotations[?{literal(OPT_OUT)}].orValue('').lowerAscii() == 'false'"
    return all_of(negate(is_opted_out), negate(matches("resource", never)))
