"""What is valid in a policy, and probably not meant."""

from collections.abc import Iterator
from itertools import groupby, permutations

from webhook.fields.paths import REPLICAS
from webhook.fields.patterns import Item, Pattern
from webhook.policy import sections
from webhook.policy.exemptions import (
    CONTROL_PLANE_USERS,
    DEFAULT_NAMESPACE,
    NEVER_SENT,
    NODE_LEASES,
    SYSTEM_NAMESPACES,
    UNPROTECTED_RESOURCES,
)
from webhook.policy.globs import Globs
from webhook.policy.inherit import Inherit
from webhook.policy.lint_inherit import of_inherit
from webhook.policy.presets import DEPLOY_TOOLS, Protects
from webhook.policy.problems import MATCHES_NOTHING, Location, Problem, Remark
from webhook.policy.protect import Protect, ProtectRule, Trusts
from webhook.policy.resources import BUILT_IN, SCALABLE
from webhook.policy.rules import Policy
from webhook.policy.scope import Rule, Selector

MAX_COMPARISONS = 2_000_000
"""Comparing each rule with each other one takes time by the square of the policy's size, so it stops here."""

_NEVER_OWNED = {
    ("f:apiVersion",),
    ("f:kind",),
    *(
        ("f:metadata", f"f:{name}")
        for name in ("name", "namespace", "uid", "generation", "creationTimestamp", "resourceVersion", "managedFields")
    ),
}


def named_resources(policy: Policy) -> Iterator[tuple[Location, str]]:
    lists: list[tuple[Location, list[str] | None]] = [
        (("protect", index, "resources"), rule.resources) for index, rule in enumerate(policy.document.protect)
    ]
    lists += [(("protect", index, "parents"), rule.parents) for index, rule in enumerate(policy.document.protect)]
    for index, rule in enumerate(policy.document.inherit):
        lists += [(("inherit", index, "parents"), rule.parents), (("inherit", index, "children"), rule.children)]
        lists.append((("inherit", index, "exceptChildren"), rule.except_children))
    lists += [(("observe", index, "resources"), rule.resources) for index, rule in enumerate(policy.document.observe)]
    for location, names in lists:
        for position, name in enumerate(names or ()):
            yield (*location, position), name


def lint(policy: Policy) -> list[Problem]:
    remarks: list[Remark] = []
    if not policy.rules:
        remarks.append(((), "the policy has no rules"))
    for index, (written, rule) in enumerate(zip(policy.document.protect, policy.protect, strict=True)):
        found = [
            *_of_any_rule(written, rule, policy.exempt_namespaces),
            *_never_acts(written, rule, policy),
            *_of_protect(rule),
        ]
        remarks += [(("protect", index, *key), message) for key, message in found]
    for index, (inherit, compiled) in enumerate(zip(policy.document.inherit, policy.inherit, strict=True)):
        found = [*_of_any_rule(inherit, compiled, Globs()), *of_inherit(compiled)]
        remarks += [(("inherit", index, *key), message) for key, message in found]
    for index, pair in enumerate(zip(policy.document.observe, policy.observe, strict=True)):
        remarks += [(("observe", index, *key), message) for key, message in _of_any_rule(*pair, Globs())]
    for index, pattern in enumerate(policy.document.people):
        if program := min(filter(Globs([pattern]).__contains__, DEPLOY_TOOLS.exact), default=None):
            remarks.append((("people", index), f"it matches {program!r}, whose writes would count as a person's"))
    remarks += _between_rules(policy)
    return sorted((policy.source.problem(*remark) for remark in remarks), key=lambda problem: problem.line or 0)


def _between_rules(policy: Policy) -> Iterator[Remark]:
    sizes, comparisons = list(map(_size_of, policy.protect)), 0
    for (index, rule), (other_index, other) in permutations(enumerate(policy.protect), 2):
        # Most rules name their managers exactly, and two sets are quick to tell apart.
        mine, theirs = rule.managers, other.managers
        may_meet = mine.wildcards or theirs.wildcards or not mine.exact.isdisjoint(theirs.exact)
        comparisons += sizes[index] * sizes[other_index] if may_meet else 1
        if comparisons > MAX_COMPARISONS:
            yield ("protect", index), "the policy is too large to compare the rules from here on with the others"
            return
        if may_meet and _meet(mine, theirs) and (blocked := _blocked_writer(rule, other, policy)):
            message = f"it protects the same manager as rule {other.name!r}, and would block that rule's {blocked}"
            yield ("protect", index, "writers"), message


def _size_of(rule: ProtectRule) -> int:
    lists = (rule.managers, rule.resources, rule.namespaces, rule.writers.users, rule.writers.groups)
    return sum(len(each.patterns) for each in lists) + len(rule.fields or ()) + len(rule.allow)


def _of_any_rule(written: sections.WrittenRule, rule: Rule, exempt: Globs) -> Iterator[Remark]:
    lists = ["namespaces", "managers", "guards", "resources", "fields", "parents", "children"]
    if isinstance(written, Inherit) and not (written.labels or written.annotations):
        lists += ["labels", "annotations"]
    for key in lists:
        if getattr(written, key, None) == []:
            yield (key,), f"the list is empty, {MATCHES_NOTHING}"
    key = "children" if isinstance(written, Inherit) else "resources"
    for index, name in enumerate(rule.resources.patterns):
        if name in NEVER_SENT:
            yield (key, index), f"the API server never sends a change of {name} to a webhook"
    if rule.resources.all_within(rule.except_resources):
        yield (key,), f"every resource here is excepted, {MATCHES_NOTHING}"
    for name, selector in (
        ("selector", getattr(rule, "selector", None)),
        ("namespaceSelector", rule.namespace_selector),
    ):
        if selector is not None and _contradicts_itself(selector):
            yield (name,), f"no labels can meet all of it, {MATCHES_NOTHING}"
    never = Globs([DEFAULT_NAMESPACE, *(SYSTEM_NAMESPACES if isinstance(written, Inherit) else [NODE_LEASES])])
    if rule.skips_cluster_scope and rule.namespaces.all_within(rule.except_namespaces, exempt, never):
        yield ("namespaces",), f"every namespace here is exempt or excepted, {MATCHES_NOTHING}"


def _contradicts_itself(selector: Selector) -> bool:
    for key, requirements in groupby(sorted(selector.requirements), lambda each: each[0]):
        part = Selector(tuple(requirements))
        # No label value is "/", so it stands for every value that the selector does not name.
        values = ["/", *(value for _, _, named in part.requirements for value in named)]
        if not any(map(part.matches, [{}, *({key: value} for value in values)])):
            return True
    return False


def _never_acts(written: Protect, rule: ProtectRule, policy: Policy) -> Iterator[Remark]:
    everyone = [(("exempt",), policy.exempt)] + [
        (("allow", index), each.subjects)
        for index, each in enumerate(rule.allow)
        if each.fields is None and all(globs.matches_all for globs in (each.namespaces, each.resources, each.names))
    ]
    for location, subjects in everyone:
        if subjects.users.matches_all or "system:authenticated" in subjects.groups:
            yield location, f"it lets everyone through, {MATCHES_NOTHING}"
    if rule.trusts is Trusts.NAME and rule.managers.matches_all:
        yield ("managers",), f"without writers every name is trusted, {MATCHES_NOTHING}"
    if rule.fields and all(field.steps[:2] in _NEVER_OWNED for field in rule.fields):
        yield ("fields",), f"no manager ever owns these, {MATCHES_NOTHING}"
    if not rule.fields and any(not pattern.steps for pattern in rule.except_fields):
        yield ("exceptFields",), f"it takes away every field, {MATCHES_NOTHING}"
    if rule.protects is Protects.REPLICAS:
        if rule.resources.all_within(Globs(BUILT_IN - SCALABLE)):
            yield ("resources",), f"none of these can be scaled, {MATCHES_NOTHING}"
        elif rule.resources.all_within(Globs(BUILT_IN)) and not rule.guards_field((REPLICAS,), True):
            yield ("fields",), f"this preset guards only .spec.replicas, {MATCHES_NOTHING}"
        if set(written.guards) - rule.guards:
            yield ("guards",), "an autoscaler deploys nothing, so only changes can be guarded"


def _of_protect(rule: ProtectRule) -> Iterator[Remark]:
    if rule.resources.all_within(Globs(UNPROTECTED_RESOURCES)):
        yield ("resources",), f"Leases and Events are never protected, {MATCHES_NOTHING}"
    excepted = {pattern.steps for pattern in rule.except_fields}
    if rule.fields and all(_has_a_prefix_in(field, excepted) for field in rule.fields):
        yield ("exceptFields",), f"it takes away all of fields, {MATCHES_NOTHING}"
    if rule.writers.users.matches_all or rule.writers.groups.any_of(["system:authenticated"]):
        yield ("writers",), f"everyone is a writer, {MATCHES_NOTHING}"
    stops_programs = "changes" in rule.guards and not rule.names_only_kube_system
    if rule.trusts is Trusts.NAME and not rule.preset and stops_programs and not rule.managers.matches_all:
        yield (
            ("managers",),
            "a removal names no manager, so without writers another controller can remove fields unseen",
        )
    if rule.trusts is Trusts.WRITERS and not (rule.writers.users or rule.writers.groups):
        yield ("writers",), "nobody is a writer, so the manager itself is blocked"
    for key, patterns in (("fields", rule.fields or ()), ("exceptFields", rule.except_fields)):
        for index, pattern in enumerate(patterns):
            prefix = pattern.field_prefix
            if len(prefix) > 2 and prefix[0] in ("f:data", "f:stringData", "f:binaryData"):
                name = ".".join(step[2:] for step in prefix[1:])
                yield (key, index), f"if {name!r} is one key, write '.{prefix[0][2:]}[\"{name}\"]'"


def _has_a_prefix_in(field: Pattern, prefixes: set[tuple[str | Item, ...]]) -> bool:
    return any(field.steps[:depth] in prefixes for depth in range(len(field.steps) + 1))


def _is_beneath(inner: Pattern, outer: Pattern) -> bool:
    return inner.steps[: len(outer.steps)] == outer.steps


def _meet(left: Globs, right: Globs) -> bool:
    return left.any_of(right.patterns) or right.any_of(left.patterns)


def _blocked_writer(rule: ProtectRule, other: ProtectRule, policy: Policy) -> str | None:
    """A writer of `other` whom `rule` would stop from changing that writer's own fields."""
    if rule.trusts is not Trusts.WRITERS or not _meet(rule.resources, other.resources):
        return None
    if rule.parents and other.parents and not _meet(rule.parents, other.parents):
        return None
    if rule.names_only_kube_system or other.names_only_kube_system:  # No program is blocked there.
        return None
    if not _meet(rule.namespaces, other.namespaces) or _selectors_exclude(rule, other):
        return None
    if other.namespaces.all_within(rule.except_namespaces) or rule.namespaces.all_within(other.except_namespaces):
        return None
    if rule.fields and other.fields:
        pairs = [(a, b) for a in rule.fields for b in other.fields]
        if not any(_is_beneath(a, b) or _is_beneath(b, a) for a, b in pairs):
            return None
    passing = [rule.writers, policy.exempt, *(each.subjects for each in rule.allow if each.fields is None)]
    for user in other.writers.users.patterns:
        if user not in CONTROL_PLANE_USERS and not any(each.include(user, _groups_of(user)) for each in passing):
            return f"writer {user!r}"
    for group in other.writers.groups.patterns:
        if not any(group in each.groups for each in passing):
            return f"writers in group {group!r}"
    return None


def _groups_of(user: str) -> list[str]:
    if not user.startswith("system:serviceaccount:"):
        return ["system:authenticated"]
    return ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{user.split(':')[2]}"]


def _selectors_exclude(rule: ProtectRule, other: ProtectRule) -> bool:
    return any(
        key == other_key and operator == other_operator == "In" and not set(values) & set(other_values)
        for mine, theirs in ((rule.selector, other.selector), (rule.namespace_selector, other.namespace_selector))
        if mine and theirs
        for key, operator, values in mine.requirements
        for other_key, other_operator, other_values in theirs.requirements
    )
