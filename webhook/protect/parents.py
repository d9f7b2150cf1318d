"""Whether an object is a child that a rule covers, in Python and in CEL. It goes by the stored owner references."""

from collections.abc import Sequence

from webhook.admission.cel import FALSE, TRUE, all_of, any_of, exists, literal, matches
from webhook.admission.review import Metadata, OwnerReference
from webhook.fields.entries import Entry
from webhook.fields.outlines import node_at
from webhook.fields.paths import Path
from webhook.policy.globs import Globs
from webhook.policy.parents import certain_parts, group_of, is_custom_group, resources_of
from webhook.policy.presets import Protects
from webhook.policy.protect import ProtectRule
from webhook.policy.resources import BUILT_IN

REFERENCES: Path = ("f:metadata", "f:ownerReferences")
_STORED = "oldObject.metadata.?ownerReferences.orValue([])"


def covering_references(rule: ProtectRule, resource: str, stored: Metadata) -> list[OwnerReference]:
    return [each for each in stored.owner_references or () if _covers(rule, resource, each)]


def _covers(rule: ProtectRule, resource: str, reference: OwnerReference) -> bool:
    group = group_of(reference.api_version)
    names = resources_of(reference.kind, group)
    if rule.parents is None or not rule.parents.any_of(names):
        return False
    is_operators = is_custom_group(group) or resource in rule.operators.built_in_children.get(names[0], ())
    return is_operators or rule.protects is not Protects.OPERATORS


def holds(entry: Entry, reference: OwnerReference) -> bool:
    return f'k:{{"uid":"{reference.uid}"}}' in (node_at(entry.outline, REFERENCES) or ())


def has_set(manager: str, reference: OwnerReference, stored: Metadata) -> bool:
    return any(entry.manager == manager and holds(entry, reference) for entry in stored.managed_fields or ())


def parent_under(rule: ProtectRule, resource: str, stored: Metadata, manager: str) -> OwnerReference | None:
    """Anyone can add a reference, so one that the protected manager has set comes first, and then the controller."""
    references = covering_references(rule, resource, stored)
    return max(references, key=lambda each: (has_set(manager, each, stored), bool(each.controller)), default=None)


def has_parent(rule: ProtectRule) -> str:
    """CEL: true if `covering_references` could find one."""
    if rule.parents is None:
        return TRUE
    if rule.protects is Protects.OPERATORS and rule.parents.matches_all:
        children = Globs(name for names in rule.operators.built_in_children.values() for name in names.patterns)
        is_covered = any_of("ref.apiVersion.contains('.')", matches("resource", children))
    else:
        is_covered = any_of(*map(_may_name, rule.parents.patterns))
    references = exists(_STORED, "ref", is_covered)
    return FALSE if references == FALSE else any_of("subresource == 'scale'", references)


def has_parent_minding_metadata(rules: Sequence[ProtectRule]) -> str:
    """CEL. A whole custom group stands for each of its kinds, which keeps this short."""
    names = dict.fromkeys(name for rule in rules for name in rule.operators.parents_minding_metadata)
    widened = (name if name in BUILT_IN else f"*.{certain_parts(name)[1]}" for name in names)
    return exists(_STORED, "ref", any_of(*map(_may_name, widened)))


def _may_name(pattern: str) -> str:
    kind, group = certain_parts(pattern)
    return all_of(
        f"ref.kind.lowerAscii().startsWith({literal(kind)})" if kind else TRUE,
        f"ref.apiVersion.contains({literal(group + '/')})" if group else TRUE,
    )


def held_references(entry: str) -> str:
    """CEL, an optional: the owner references that the entry of this name holds."""
    return f"{entry}.?fieldsV1[?'f:metadata'][?'f:ownerReferences']"
