"""The types that the follower needs for operators' children, where the policy reaches them by a glob."""

from contextlib import suppress
from weakref import WeakKeyDictionary

from webhook.cli.session import Session
from webhook.inherit.families import Families
from webhook.inherit.followed_types import FollowedTypes
from webhook.kube.client import METADATA_LIST, ApiError
from webhook.policy.inherit import InheritRule
from webhook.policy.parents import group_of

_surveys: WeakKeyDictionary[Session, tuple[str, Families]] = WeakKeyDictionary()
"""With the policy's digest, so that `status --wait` lists the cluster once."""


async def operators_types(
    session: Session, namespace: str, digest: str, followed: FollowedTypes
) -> tuple[set[str], set[str]]:
    """The ancestors to read, and the children to patch, as far as this user may list them."""
    if session not in _surveys or _surveys[session][0] != digest:
        _surveys[session] = digest, await _survey(session, namespace, followed)
    ancestors, children = set[str](), set[str]()
    for rule in followed.rules:
        above, owned = _types_under(rule, _surveys[session][1])
        ancestors.update(filter(rule.depends_on, above))
        children.update(filter(followed.is_child, owned))
    return ancestors, children


def _types_under(rule: InheritRule, families: Families) -> tuple[set[str], set[str]]:
    # No owner reference leads from a claim to its StatefulSet, or from a volume to its claim.
    unowned_steps = {"statefulsets.apps", *(link.parent for link in rule.links)} if rule.through_claims else set()

    def is_in_scope(namespace: str) -> bool:
        selector = rule.namespace_selector
        is_selected = selector is None or selector.matches(families.namespace_labels.get(namespace, {}))
        return is_selected and namespace in rule.namespaces and namespace not in rule.except_namespaces

    def is_child(resource: str, namespace: str) -> bool:
        return rule.reaches(resource, namespace) and (not namespace or is_in_scope(namespace))

    def leads_up(resource: str, namespace: str) -> bool:
        return is_child(resource, namespace) or (resource in unowned_steps and is_in_scope(namespace))

    above = set() if rule.only_from_namespace else families.custom_ancestors(leads_up)
    return above, families.operators_children(is_child)


async def _survey(session: Session, namespace: str, followed: FollowedTypes) -> Families:
    """Lists the children's types, then those of their owners, and so on up."""
    families = Families(namespace)
    served = {(each.group, each.kind): each for each in await session.discovery.everything() if "list" in each.verbs}
    due = [kind for kind, each in served.items() if followed.is_child(each.name) or followed.is_no_owner(each.name)]
    due.append(("", "Namespace"))
    while due:
        if (resource := served.pop(due.pop(), None)) is None or resource.name == "secrets":
            continue
        owners: set[tuple[str, str]] = set()
        with suppress(ApiError):
            async for obj in session.client.pages(resource.path(), None, METADATA_LIST):
                families.add(resource.name, obj["metadata"])
                references = obj["metadata"].get("ownerReferences") or ()
                owners.update((group_of(each["apiVersion"]), each["kind"]) for each in references)
        due += owners
    return families
