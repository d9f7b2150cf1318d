"""What is valid in a policy, and probably not meant."""

from collections.abc import Iterator
from itertools import permutations

from webhook.fields.patterns import Pattern
from webhook.policy import model
from webhook.policy.exemptions import (
    CONTROL_PLANE_USERS,
    DEFAULT_NAMESPACE,
    NEVER_CHILDREN,
    SYSTEM_NAMESPACES,
    UNPROTECTED_RESOURCES,
)
from webhook.policy.globs import Globs
from webhook.policy.markers import marker_reason
from webhook.policy.problems import Location, Problem
from webhook.policy.rules import InheritRule, Policy, ProtectRule, Rule

Remark = tuple[Location, str]

_NOTHING = "so the rule matches nothing"


def named_resources(policy: Policy) -> Iterator[tuple[Location, str]]:
    lists: list[tuple[Location, list[str] | None]] = [
        (("protect", index, "resources"), rule.resources) for index, rule in enumerate(policy.document.protect)
    ]
    for index, rule in enumerate(policy.document.inherit):
        lists += [(("inherit", index, "parents"), rule.parents), (("inherit", index, "children"), rule.children)]
    for location, names in lists:
        for position, name in enumerate(names or ()):
            yield (*location, position), name


def lint(policy: Policy) -> list[Problem]:
    remarks: list[Remark] = []
    if not policy.protect and not policy.inherit:
        remarks.append(((), "the policy has no rules"))
    for index, (written, rule) in enumerate(zip(policy.document.protect, policy.protect, strict=True)):
        found = [*_of_any_rule(written, rule, policy.exempt_namespaces), *_of_protect(rule)]
        remarks += [(("protect", index, *key), message) for key, message in found]
    for index, (inherit, compiled) in enumerate(zip(policy.document.inherit, policy.inherit, strict=True)):
        found = [*_of_any_rule(inherit, compiled, Globs()), *_of_inherit(compiled)]
        remarks += [(("inherit", index, *key), message) for key, message in found]
    for rule, other in permutations(policy.protect, 2):
        if blocked := _blocked_writer(rule, other, policy):
            message = f"it protects the same manager as rule {other.name!r}, and would block that rule's {blocked}"
            remarks.append((("protect", policy.protect.index(rule), "writers"), message))
    return sorted((policy.source.problem(*remark) for remark in remarks), key=lambda problem: problem.line or 0)


def _all_within(names: Globs, *covers: Globs) -> bool:
    # A glob that another glob matches as plain text lies wholly inside it.
    return bool(names) and all(any(name in cover for cover in covers) for name in names.patterns)


def _of_any_rule(written: model.Rule, rule: Rule, exempt: Globs) -> Iterator[Remark]:
    for key in ("namespaces", "managers", "resources", "fields", "labels", "parents", "children"):
        if getattr(written, key, None) == []:
            yield (key,), f"the list is empty, {_NOTHING}"
    never = Globs([DEFAULT_NAMESPACE, *SYSTEM_NAMESPACES])
    if rule.skips_cluster_scope and _all_within(rule.namespaces, rule.except_namespaces, exempt, never):
        yield ("namespaces",), f"every namespace here is exempt or excepted, {_NOTHING}"


def _of_protect(rule: ProtectRule) -> Iterator[Remark]:
    if _all_within(rule.resources, Globs(UNPROTECTED_RESOURCES)):
        yield ("resources",), f"Leases and Events are never protected, {_NOTHING}"
    if rule.fields and all(any(_is_beneath(field, other) for other in rule.except_fields) for field in rule.fields):
        yield ("exceptFields",), f"it takes away all of fields, {_NOTHING}"
    if rule.writers.users.matches_all or rule.writers.groups.any_of(["system:authenticated"]):
        yield ("writers",), f"everyone is a writer, {_NOTHING}"
    if not rule.trusts_name and not rule.writers.users and not rule.writers.groups:
        yield ("writers",), "nobody is a writer, so the manager itself is blocked"
    for key, patterns in (("fields", rule.fields or ()), ("exceptFields", rule.except_fields)):
        for index, pattern in enumerate(patterns):
            prefix = pattern.field_prefix
            if len(prefix) > 2 and prefix[0] in ("f:data", "f:stringData", "f:binaryData"):
                name = ".".join(step[2:] for step in prefix[1:])
                yield (key, index), f"if {name!r} is one key, write '.{prefix[0][2:]}[\"{name}\"]'"


def _of_inherit(rule: InheritRule) -> Iterator[Remark]:
    if _all_within(rule.resources, Globs(NEVER_CHILDREN)):
        yield ("children",), f"these never inherit, {_NOTHING}"
    labels = rule.keys["labels"]
    if _all_within(labels.wanted, labels.excepted):
        yield ("exceptLabels",), f"it takes away all of labels, {_NOTHING}"
    for index, key in enumerate(labels.wanted.patterns):
        reason = marker_reason(key)
        if reason and "*" in key:
            yield ("labels", index), f"{key!r} matches only markers, and a glob never copies those"
        elif reason and key in labels:
            yield ("labels", index), f"{key!r} is a marker and will be copied: {reason}"


def _is_beneath(inner: Pattern, outer: Pattern) -> bool:
    return inner.steps[: len(outer.steps)] == outer.steps


def _meet(left: Globs, right: Globs) -> bool:
    return left.any_of(right.patterns) or right.any_of(left.patterns)


def _blocked_writer(rule: ProtectRule, other: ProtectRule, policy: Policy) -> str | None:
    """A writer of `other` whom `rule` would stop from changing that writer's own fields."""
    if rule.trusts_name or not _meet(rule.managers, other.managers) or not _meet(rule.resources, other.resources):
        return None
    if not _meet(rule.namespaces, other.namespaces) or _selectors_exclude(rule, other):
        return None
    if _all_within(other.namespaces, rule.except_namespaces) or _all_within(rule.namespaces, other.except_namespaces):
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
