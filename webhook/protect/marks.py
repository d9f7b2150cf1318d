"""Labels and annotations that steer a check. Anyone can write one, so it is evidence only in its tool's entry."""

from collections.abc import Iterable

from msgspec.structs import replace

from webhook.admission.review import Metadata
from webhook.fields.entries import Entry
from webhook.fields.outlines import node_at
from webhook.fields.paths import ANNOTATIONS, LABELS, Path
from webhook.policy.protect import ProtectRule


def held_by(entries: Iterable[Entry], metadata: Metadata) -> Metadata:
    """The metadata with only the labels and annotations that these entries hold."""
    entries = [entry for entry in entries if not entry.subresource]

    def held(path: Path, values: dict[str, str] | None) -> dict[str, str]:
        steps = {step for entry in entries for step in node_at(entry.outline, path) or ()}
        return {key: value for key, value in (values or {}).items() if f"f:{key}" in steps}

    return replace(metadata, labels=held(LABELS, metadata.labels), annotations=held(ANNOTATIONS, metadata.annotations))


def vouched(rule: ProtectRule, stored: Metadata) -> Metadata:
    """With only what the rule's managers wrote. `forgery.py` keeps outsiders from adding to that."""
    return held_by((entry for entry in stored.managed_fields or () if entry.manager in rule.managers), stored)
