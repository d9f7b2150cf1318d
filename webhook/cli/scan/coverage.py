"""Which protect rules cover an object, by the server's own tests."""

from dataclasses import dataclass, field

from webhook.admission.findings import Action
from webhook.admission.review import Metadata, metadata_of
from webhook.admission.target import selects_namespace
from webhook.admission.verdict import Settings
from webhook.cli.scan.resolver import ScanResolver
from webhook.decision.simulate import stance, stranger_at
from webhook.fields.entries import Entry
from webhook.kube.client import Object
from webhook.kube.discovery import ApiResource
from webhook.policy.exemptions import NEVER_SENT
from webhook.policy.parents import group_of, is_custom_group
from webhook.policy.presets import Protects
from webhook.policy.protect import ProtectRule
from webhook.protect.exemptions import is_exempt
from webhook.protect.lineage import Owner, read_lineage
from webhook.protect.protected import rules_for


@dataclass
class Coverage:
    resource: ApiResource
    obj: Object
    metadata: Metadata
    entries: dict[ProtectRule, list[Entry]] = field(default_factory=dict)
    """For each rule that covers the object, the entries that it protects. An autoscaler may have none."""
    waivers: dict[ProtectRule, str] = field(default_factory=dict)
    """Why a rule lets hand edits pass for now."""
    lineage: list[Owner] = field(default_factory=list)
    """For the child of a custom resource."""

    @property
    def namespace(self) -> str:
        return str(self.obj["metadata"].get("namespace", ""))


async def coverage_of(resource: ApiResource, obj: Object, settings: Settings, resolver: ScanResolver) -> Coverage:
    coverage = Coverage(resource, obj, metadata_of(obj))
    metadata, namespace, name = coverage.metadata, coverage.namespace, resource.name
    candidates: dict[ProtectRule, list[Entry]] = {}
    for entry in metadata.managed_fields or ():
        for rule in rules_for(settings.policy, name, namespace, metadata, entry):
            if rule.protects is not Protects.REPLICAS and (entry.subresource != "status" or rule.guards_status):
                candidates.setdefault(rule, []).append(entry)
    for rule in settings.policy.guarding("changes") if namespace else ():
        if (
            rule.protects is Protects.REPLICAS
            and await resolver.is_autoscaled(resource, obj)
            and rule.reaches(name, namespace)
        ):
            candidates[rule] = []
    if not candidates or metadata.deletion_timestamp or name in NEVER_SENT:
        return coverage
    review = stranger_at(resource.plural, obj)
    is_operators = any(is_custom_group(group_of(each.api_version)) for each in metadata.owner_references or ())
    for rule, entries in () if is_exempt(review, settings) else candidates.items():
        if rule.selector and not rule.selector.matches(metadata.labels or {}):
            continue
        if rule.namespace_selector and not await resolver.run(selects_namespace(rule, namespace)):
            continue
        # A built-in parent cannot be paused, and to read that of every ReplicaSet would take most of a scan's time.
        if not entries or (rule.protects is Protects.OPERATORS and not (is_operators or rule.paused_when)):
            coverage.entries[rule] = entries
            continue
        for entry in entries:
            for violation in await resolver.run(stance(review, metadata, rule, entry)):
                if violation.conflicts:
                    coverage.entries.setdefault(rule, []).append(entry)
                    if violation.action is Action.WAIVE:
                        coverage.waivers[rule] = violation.notes[0]
    if coverage.entries and is_operators:
        coverage.lineage = await resolver.run(read_lineage(metadata, namespace))
    return coverage
