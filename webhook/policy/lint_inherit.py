"""What is valid in an inherit rule, and probably not meant."""

from collections.abc import Iterator

from webhook.policy.exemptions import NEVER_CHILDREN
from webhook.policy.globs import Globs
from webhook.policy.inherit import InheritRule, Keys, ParentLink
from webhook.policy.markers import marker_reason
from webhook.policy.problems import MATCHES_NOTHING, Remark

_CLUSTER_SCOPED = frozenset({"persistentvolumes", "nodes", "volumeattachments.storage.k8s.io"})
"""The built-in children in no namespace that are likely to have a link."""
_STORAGE = Globs([*_CLUSTER_SCOPED, "persistentvolumeclaims"])


def of_inherit(rule: InheritRule) -> Iterator[Remark]:
    if rule.resources.all_within(Globs(NEVER_CHILDREN)):
        yield ("children",), f"these never inherit, {MATCHES_NOTHING}"
    if rule.resources.matches_all and (rule.from_namespace or rule.required):
        why = "the namespace is a parent of everything in it" if rule.from_namespace else "any object may get an owner"
        advice = "name children, such as [pods, persistentvolumeclaims]"
        yield ("parents" if rule.from_namespace else "required",), f"{why}, so every create calls fieldguard: {advice}"
    yield from _of_links(rule)
    for name, keys in rule.keys.items():
        yield from _of_keys(name, keys)


def _of_links(rule: InheritRule) -> Iterator[Remark]:
    unscoped = ", ".join(sorted(rule.resources.exact & _CLUSTER_SCOPED))
    if unscoped and rule.skips_cluster_scope:
        why = "are in no namespace, so a rule that names or selects namespaces never reaches them"
        yield ("children",), f"{unscoped} {why}: give them a rule of their own"
    for index, link in enumerate(rule.links):
        if _leads_tenants_anywhere(rule, link):
            harm = f"whoever can write this field, in any namespace, can read the rule's keys of all {link.parent}"
            apart = unscoped or "any cluster-scoped children"
            advice = f"name the rule's namespaces, and give {apart} a rule of their own that names none"
            yield ("links", index, "namespace"), f"{harm}: {advice}"
        if rule.resources.matches_all and not link.is_in_metadata:
            why = "any object may have a field outside labels and annotations"
            yield ("links", index), f"{why}, so every create calls fieldguard: name children"


def _leads_tenants_anywhere(rule: InheritRule, link: ParentLink) -> bool:
    """A tenant writes no cluster-scoped object, and a claim has no `claimRef`."""
    if link.namespace is None or not rule.namespaces.matches_all or rule.namespace_selector is not None:
        return False
    is_claim_ref = link.namespace.steps[:2] == ("f:spec", "f:claimRef")
    return not rule.resources.all_within(_STORAGE if is_claim_ref else Globs(_CLUSTER_SCOPED))


def _of_keys(name: str, keys: Keys) -> Iterator[Remark]:
    exceptions = f"except{name.title()}"
    if keys.wanted.all_within(keys.excepted):
        yield (exceptions,), f"it takes away all of {name}, so the rule copies none"
    if keys.excepted and not keys.wanted:
        yield (exceptions,), f"the rule has no {name}, so this does nothing"
    for index, key in enumerate(keys.wanted.patterns):
        reason = marker_reason(key, name)
        if reason and "*" in key:
            yield (name, index), f"{key!r} matches only markers, and a glob never copies those"
        elif reason and key in keys:
            yield (name, index), f"{key!r} is a marker and will be copied: {reason}"
