"""One number for all that inheritance reads of an object, so that any other change of it costs nothing."""

from collections.abc import Hashable
from functools import lru_cache

from webhook.follower.reading import ObjectMeta
from webhook.inherit.maps import ANNOTATIONS, LABELS, MAPS, MetadataMap
from webhook.inherit.origins import Origin, origins
from webhook.inherit.parents import OPT_OUT
from webhook.policy.inherit import metadata_key
from webhook.policy.rules import Policy

_SELECTED = ("namespaces", "persistentvolumeclaims")
"""A rule selects the first by any of its labels, and a StatefulSet the second."""


class Digests:
    def __init__(self, policy: Policy) -> None:
        self._rules = [rule for rule in policy.inherit if rule.is_followed]
        fields = [field for rule in policy.inherit for link in rule.links for field in link.all_fields]
        self._link_keys = list(dict.fromkeys(filter(None, map(metadata_key, fields))))
        self._passing_all_on = {"namespaces", *(link.parent for rule in self._rules for link in rule.links)}
        self._is_wanted = lru_cache(maxsize=4096)(self._wants)

    def as_ancestor(self, resource: str, meta: ObjectMeta) -> int:
        """What it has inherited is left out, if its children get that from further up."""
        return self._digest(resource, meta, with_inherited=resource in self._passing_all_on)

    def as_child(self, resource: str, meta: ObjectMeta) -> int:
        return hash((self._digest(resource, meta, with_inherited=True), ANNOTATIONS.of(meta).get(OPT_OUT)))

    def _digest(self, resource: str, meta: ObjectMeta, with_inherited: bool) -> int:
        parts: list[Hashable] = [meta.uid, *((owner.uid, owner.controller) for owner in meta.owner_references or ())]
        parts += ((getattr(meta, name) or {}).get(key) for name, key in self._link_keys)
        parts.append(meta.linked_parents)
        if resource in _SELECTED:
            parts.append(frozenset(LABELS.of(meta).items()))
        for target in MAPS:
            values = target.of(meta)
            if keys := sorted(key for key in values if self._is_wanted(target, key)):
                parts += (
                    (target.name, key, values[key], origin)
                    for key, origin in origins(target, meta, keys).items()
                    if with_inherited or origin is not Origin.INHERITED
                )
        return hash(tuple(parts))

    def _wants(self, target: MetadataMap, key: str) -> bool:
        return any(key in rule.keys[target.name] for rule in self._rules)
