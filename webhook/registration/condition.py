"""The condition under which the API server calls us: only when the answer could be other than a plain allow.

It may call too often, never too seldom; the model-based test holds it to that. Under `Fail` each needless call is a
write that an outage blocks, so it also leaves out all that it can tell is exempt or allowed. Cheap tests that end the
matter for an innocent write come first.

Names: `o` and `n` are the old and new managedFields, `e` an old entry, `m` its manager, `f` and `g` its fields before
and after, `fm` the fieldManager option, `r`, `ns` and `sub` the resource, namespace and subresource, `u` the user.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from webhook.admission import cel
from webhook.admission.cel import FALSE, TRUE, all_of, any_of, bind, exists, literal, matches, negate
from webhook.fields.paths import REPLICAS, Path
from webhook.inherit.copying import MIRROR_POD, OPT_OUT
from webhook.policy import exemptions
from webhook.policy.globs import Globs
from webhook.policy.markers import MARKERS
from webhook.policy.rules import InheritRule, Policy, ProtectRule, Rule, Selector, Subjects
from webhook.tools.flux import KUSTOMIZE_MANAGER
from webhook.tools.flux_sweep import SWEPT_PREFIX

# Past these sizes the condition could run out of budget, which is a denial under Fail. It calls us instead.
_MANY_KEYS = 2000
_MANY_ENTRIES = 100

_OLD_ENTRIES = "oldObject.metadata.?managedFields.orValue([])"
_NEW_ENTRIES = "object.metadata.?managedFields.orValue([])"
_OLD_LABELS = "oldObject.metadata.?labels.orValue({})"
_NEW_LABELS = "object.metadata.?labels.orValue({})"
_OPTION = "request.?options.?fieldManager.orValue('')"
_SUBRESOURCE = "request.?subResource.orValue('')"
_REQUEST_NAMESPACE = "request.?namespace.orValue('')"
_RESOURCE = "request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)"


def _of(entry: str, key: str) -> str:
    return f"{entry}.?{key}.orValue('')"


def _agree(left: str, right: str, *keys: str) -> str:
    return all_of(*(f"{left}.?{key} == {right}.?{key}" for key in keys))


def _in_request(body: str) -> str:
    namespace = f"r == 'namespaces' ? '' : {_REQUEST_NAMESPACE}"
    return bind(body, r=_RESOURCE, ns=namespace, sub=_SUBRESOURCE, u="request.userInfo.?username.orValue('')")


@dataclass(frozen=True)
class Duties:
    """The rules for which one webhook is called, by what it does under them."""

    protect: Sequence[ProtectRule] = ()
    preserve: Sequence[ProtectRule] = ()
    keep_updaters: Sequence[ProtectRule] = ()
    inherit: Sequence[InheritRule] = ()
    keep_labels: Sequence[InheritRule] = ()

    @property
    def rules(self) -> list[Rule]:
        return [*self.protect, *self.preserve, *self.keep_updaters, *self.inherit, *self.keep_labels]


def condition(policy: Policy, duties: Duties) -> str:
    suspected = any_of(
        _theft(duties.protect), _kubectl_addition(duties.preserve), _scale_to_the_same(duties.keep_updaters)
    )
    if suspected != FALSE:
        suspected = any_of(f"size({_OLD_ENTRIES}) > {_MANY_ENTRIES}", suspected)
    on_update = any_of(all_of(suspected, negate(_exempt(policy))), _dropped_label(duties.keep_labels))
    settled = any_of(
        "oldObject.metadata.?deletionTimestamp.orValue(null) != null",
        bind(
            "v.matches('^[1-9]') && v != oldObject.metadata.?resourceVersion.orValue('')",
            v="object.metadata.?resourceVersion.orValue('')",
        ),
    )
    on_update, on_create = all_of(on_update, negate(settled)), _new_child(duties.inherit)
    return FALSE if on_update == on_create == FALSE else f"oldObject == null ? {on_create} : {on_update}"


def _theft(rules: Sequence[ProtectRule]) -> str:
    same_second = all_of(
        "fm == ''",
        "e.?operation.orValue('') == 'Update'",
        f"n.all(x, {_of('x', 'time')} <= {_of('e', 'time')})",
        "o == n",
        "object != oldObject",
    )
    borrowed = all_of(any_of("fm == m", same_second), f"{_of('e', 'subresource')} == {_SUBRESOURCE}")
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
        _agree("x", "e", "manager", "operation", "subresource"),
        f"(e.?operation.orValue('') == 'Apply' || {_agree('x', 'e', 'apiVersion')})",
    )
    by_rule = any_of(*map(_takes_under, rules))
    if any(_field_prefixes(rule) for rule in rules):
        after = f"n.filter(x, {successor}).map(x, x.?fieldsV1.orValue({{}}))"
        by_rule = bind(by_rule, f="e.?fieldsV1.orValue({})", gs=after, g="size(gs) == 0 ? {} : gs[size(gs) - 1]")
    checks_names = not all(rule.trusts_name for rule in rules)
    has_secrets = any("secrets" in rule.resources for rule in rules)
    # Nearly every write ends at this line, so it binds no names: each would cost a loop.
    values_may_tell = any_of(
        f"{_OPTION} in [e.manager, e.?operation.orValue('') == 'Update' ? '' : e.manager]" if checks_names else FALSE,
        "request.resource.resource == 'secrets'" if has_secrets else FALSE,
    )
    in_detail = bind(
        all_of("(lost || borrowed || secret)", _in_request(by_rule)),
        m="e.manager",
        fm=_OPTION,
        o=_OLD_ENTRIES,
        n=_NEW_ENTRIES,
        lost=any_of(negate(values_may_tell), "!(e in n)"),
        borrowed=borrowed if checks_names else FALSE,
        secret=secret if has_secrets else FALSE,
    )
    is_suspect = any_of(values_may_tell, f"!(e in {_NEW_ENTRIES})")
    return exists(_OLD_ENTRIES, "e", all_of(_is_managed_by(rules), is_suspect, in_detail))


def _is_managed_by(rules: Sequence[ProtectRule]) -> str:
    managers = Globs(pattern for rule in rules for pattern in rule.managers.patterns)
    return all_of("has(e.manager)", matches("e.manager", managers))


def _takes_under(rule: ProtectRule) -> str:
    prefixes = _field_prefixes(rule)
    if prefixes is not None:
        # A name borrowed through the User-Agent changes values, and the entry keeps their fields.
        refreshed = FALSE if rule.trusts_name else f"(fm == '' && {_of('e', 'operation')} == 'Update')"
        lost = all_of("lost", any_of("sub == 'scale'", refreshed, *map(_lost_under, prefixes)))
    else:
        lost = "lost"
    allowed = (
        all_of(
            any_of(_is_among(each.subjects), all_of("fm != ''", matches("fm", each.managers))),
            TRUE if each.fields is None else "sub == 'scale'",
        )
        for each in rule.allow
        if each.covers(REPLICAS)
    )
    return all_of(
        matches("m", rule.managers),
        _reaches(rule),
        any_of(lost, "secret", FALSE if rule.trusts_name else "borrowed"),
        TRUE if rule.guards_status else "sub != 'status'",
        f"{_of('e', 'subresource')} == {literal(rule.only_through)}" if rule.only_through else TRUE,
        any_of("sub == 'scale'", _selects(rule.selector)),
        negate(any_of(_is_among(rule.writers), _named_as(rule), *allowed)),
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
        matches(_of("x", "manager"), rule.managers),
        f"{_of('x', 'operation')} == 'Update' && {_of('x', 'subresource')} == sub && !(x in o)",
        any_of(
            f"!o.exists(y, {_agree('x', 'y', 'manager', 'time')})",
            f"n.all(y, {_agree('x', 'y', 'manager')} || y in o)",
        ),
    )
    by_user_agent = FALSE if rule.always_named else exists("n", "x", own_entry_moved)
    return f"(fm == '' ? {by_user_agent} : {matches('fm', rule.managers)})"


def _kubectl_addition(rules: Sequence[ProtectRule]) -> str:
    is_unchanged = exists(_OLD_ENTRIES, "y", _agree("x", "y", "manager", "fieldsV1"))
    return all_of(
        f"{_OPTION}.startsWith({literal(SWEPT_PREFIX)})",
        exists(_OLD_ENTRIES, "e", f"{_of('e', 'manager')} == {literal(KUSTOMIZE_MANAGER)}"),
        exists(_NEW_ENTRIES, "x", f"{_of('x', 'manager')} == {_OPTION} && !{is_unchanged}"),
        _in_request(all_of("sub == ''", any_of(*(all_of(_reaches(r), _selects(r.selector)) for r in rules)))),
    )


def _scale_to_the_same(rules: Sequence[ProtectRule]) -> str:
    updater = f"{_of('e', 'operation')} == 'Update' && !has(e.subresource) && e in {_NEW_ENTRIES}"
    return all_of(f"{_SUBRESOURCE} == 'scale'", exists(_OLD_ENTRIES, "e", all_of(_is_managed_by(rules), updater)))


def _exempt(policy: Policy) -> str:
    accounts = Globs(exemptions.CONTROL_PLANE_ACCOUNTS)
    prefix = exemptions.ACCOUNT_PREFIX
    return _in_request(
        any_of(
            matches("u", Globs(exemptions.CONTROL_PLANE_NAMES)),
            all_of(f"u.startsWith({literal(prefix)})", matches(f"u.substring({len(prefix)})", accounts)),
            matches("r", Globs(exemptions.UNPROTECTED_RESOURCES)),
            all_of(f"{_REQUEST_NAMESPACE} != ''", matches(_REQUEST_NAMESPACE, policy.exempt_namespaces)),
            _is_among(policy.exempt),
        )
    )


def _new_child(rules: Sequence[InheritRule]) -> str:
    def lacks_a_label(rule: InheritRule) -> str:
        named = sorted(filter(rule.passes_on, rule.labels.exact))
        if rule.labels.wildcards or not named:
            return TRUE if rule.labels.wildcards else FALSE
        lacks_one = exists(cel.literals(named), "k", "!(k in object.metadata.labels)")
        return any_of("!has(object.metadata.labels)", lacks_one)

    return _as_child(any_of(*(all_of(_reaches(rule), lacks_a_label(rule)) for rule in rules)))


def _dropped_label(rules: Sequence[InheritRule]) -> str:
    def passes_on(rule: InheritRule) -> str:
        through_glob = all_of(matches("k", rule.labels), "!marker") if rule.labels.wildcards else FALSE
        named = matches("k", Globs(rule.labels.exact))
        return all_of(_reaches(rule), any_of(named, through_glob), negate(matches("k", rule.except_labels)))

    wanted = any_of(*map(passes_on, rules))
    if any(rule.labels.wildcards for rule in rules):
        wanted = bind(wanted, marker=matches("k", MARKERS))
    is_owned = exists(_OLD_ENTRIES, "e", "e.?fieldsV1[?'f:metadata'][?'f:labels'][?('f:' + k)].hasValue()")
    dropped = exists(_OLD_LABELS, "k", all_of(f"!(k in {_NEW_LABELS})", wanted, negate(is_owned)))
    return _as_child(dropped, "oldObject.metadata.?labels != object.metadata.?labels")


def _as_child(body: str, quick_test: str = TRUE) -> str:
    annotations = "object.metadata.annotations"
    is_left_alone = any_of(
        f"{annotations}[?{literal(OPT_OUT)}].orValue('').lowerAscii() == 'false'",
        f"{literal(MIRROR_POD)} in {annotations}",
    )
    return all_of(
        "has(object.metadata) && has(object.metadata.ownerReferences)",
        quick_test,
        negate(all_of(f"has({annotations})", is_left_alone)),
        "!has(request.subResource)",
        _in_request(all_of(negate(matches("r", Globs(exemptions.NEVER_CHILDREN))), body)),
    )


def _reaches(rule: Rule) -> str:
    namespaced = all_of(matches("ns", rule.namespaces), negate(matches("ns", rule.except_namespaces)))
    scope = all_of("ns != ''", namespaced) if rule.skips_cluster_scope else any_of("ns == ''", namespaced)
    return all_of(matches("r", rule.resources), scope)


def _is_among(subjects: Subjects) -> str:
    groups = exists("request.userInfo.?groups.orValue([])", "x", matches("x", subjects.groups))
    return any_of(matches("u", subjects.users), groups)


def _selects(selector: Selector | None) -> str:
    def holds(key: str, operator: str, values: tuple[str, ...]) -> str:
        label = f"oldObject.metadata.?labels[?{literal(key)}]"
        # No label value is "/", so it can stand for a missing one.
        found = f"{label}.orValue('/') in {cel.literals(values)}" if values else f"{label}.hasValue()"
        return found if operator in ("In", "Exists") else negate(found)

    return all_of(*(holds(*requirement) for requirement in selector.requirements)) if selector else TRUE
