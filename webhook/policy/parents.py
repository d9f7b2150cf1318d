"""An owner reference names a kind, and a policy names a resource. This goes from one to the other with no look-up."""

import re
from functools import lru_cache

from webhook.policy.resources import BUILT_IN_GROUPS, qualified


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def is_custom_group(group: str) -> bool:
    return "." in group and group not in BUILT_IN_GROUPS


@lru_cache(maxsize=256)
def resources_of(kind: str, group: str) -> tuple[str, ...]:
    """Each plural.group that the kind may have, the likeliest first. A CRD is free to choose yet another."""
    stem = kind.lower()
    plurals = [f"{stem}s", f"{stem}es", stem]
    if stem.endswith(("s", "x", "z", "ch", "sh")):
        plurals.insert(0, f"{stem}es")
    elif stem.endswith("y"):
        plurals.insert(1 if stem[-2:-1] in "aeiou" else 0, f"{stem[:-1]}ies")
    return tuple(qualified(plural, group) for plural in dict.fromkeys(plurals))


def as_parent(resource: str, kind: str) -> str:
    """How `parents` must spell the resource. An irregular plural becomes a glob, as `indices` becomes `index*`."""
    group = resource.partition(".")[2]
    return resource if resource in resources_of(kind, group) else qualified(f"{kind.lower()}*", group)


def certain_parts(pattern: str) -> tuple[str, str]:
    """For the resources that a glob matches: how their lower-case kinds begin, and how their groups end."""
    head = re.split(r"[*.]", pattern)[0]
    return re.sub(r"(ies|ie|i|es|e|s)$", "", head), pattern.rpartition("*")[2].partition(".")[2]
