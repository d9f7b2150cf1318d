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
    families = _surveys[session][1]
    ancestors, children = set[str](), set[str]()
    for rule in followed.rules:
        children |= set(filter(followed.is_child, families.operators_children(rule.reaches)))
        above = () if rule.only_from_namespace else families.custom_ancestors(rule.reaches)
        ancestors |= set(filter(rule.depends_on, above))
        ancestors |= set(filter(rule.depends_on, _above_claims(rule, families)))
    return ancestors, children


def _above_claims(rule: InheritRule, families: Families) -> set[str]:
    """A claim's StatefulSet is no owner of it, and a volume's claim is in any namespace."""
    if rule.only_from_namespace or not rule.through_claims:
        return set()
    starts = {"statefulsets.apps", *(link.parent for link in rule.links)}
    return families.custom_ancestors(
        lambda resource, namespace: (
            resource in starts and namespace in rule.namespaces and namespace not in rule.except_namespaces
        )
    )


async def _survey(session: Session, namespace: str, followed: FollowedTypes) -> Families:
    """Lists the children's types, then those of their owners, and so on up."""
    families = Families(namespace)
    served = {(each.group, each.kind): each for each in await session.discovery.everything() if "list" in each.verbs}
    due = [kind for kind, each in served.items() if followed.is_child(each.name) or followed.is_no_owner(each.name)]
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
