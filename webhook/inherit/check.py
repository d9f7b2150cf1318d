"""Inheritance at admission: a new child gets its keys, a dropped key is put back, and we sync a child on request."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, AddMetadata, Edit, Finding, RemoveMetadata, SetOwners
from webhook.admission.lookups import Lookups
from webhook.admission.review import Metadata, Review
from webhook.admission.verdict import Job, Settings
from webhook.inherit import conditions, jobs, record
from webhook.inherit.copying import Inheritance, inheritances
from webhook.inherit.maps import ANNOTATIONS, LABELS, MAPS, MetadataMap, edited
from webhook.inherit.origins import OWNER_REFERENCES, Origin, origins
from webhook.inherit.parents import Child, rules_for, rules_reaching
from webhook.inherit.plan import SyncMode, plan_for
from webhook.inherit.reporting import findings_of, left_out, unreadable
from webhook.inherit.selection import obstacles
from webhook.inherit.sources import ValueSource
from webhook.inherit.updating import due_on_update
from webhook.policy.globs import Globs
from webhook.policy.inherit import InheritRule

_SYNC_MODES = {mode.value: mode for mode in SyncMode}

_SourcesByMap = dict[MetadataMap, dict[str, ValueSource | None]]


def _fill_new_child(write: Write, rules: Collection[InheritRule]) -> Lookups[list[Finding]]:
    if any(rule.blocks for rule in rules) and _is_critical_pod(write.review):
        rules = [rule for rule in rules if not rule.blocks]
    return (yield from _fill(write, rules))


def _fill_critical_pod(write: Write, rules: Collection[InheritRule]) -> Lookups[list[Finding]]:
    """The cluster may need this Pod to recover, so `required` never blocks it, and its webhook fails open."""
    return (yield from _fill(write, rules)) if _is_critical_pod(write.review) else []


def _fill(write: Write, rules: Collection[InheritRule]) -> Lookups[list[Finding]]:
    review, findings, ours = write.review, list[Finding](), _SourcesByMap()
    child = _child_in(review)
    due = [] if review.subresource else _with_rivals(rules_for(child, write.settings), rules)
    for target in MAPS:
        if not any(rule.keys[target.name].wanted for rule in due):
            continue
        current = write.metadata[target.name] or {}
        closed = current.keys() - _provisional(target, review.new)
        for each in (yield from inheritances(due, target, child, current, closed)):
            if target is LABELS:
                yield from _move_nothing(each, child, review, edited(current, _changes(findings, target)))
            may_block = bool(each.failures) and not _is_critical_pod(review)
            found = findings_of(each, current, review, may_block)
            # A rival's own webhook reports what it could not do.
            findings += [one for one in found if each.rule in rules or one.edit or one.action is Action.DENY]
            if each.is_enforced and each.supplied:
                ours.setdefault(target, {}).update((key, supply.source) for key, supply in each.supplied.items())
    if not ours:
        return findings
    if jobs.shows_template_labels(review):
        findings.append(_repair(jobs.keeping_labels(review, LABELS in ours)))
    return _with_record(write, findings, ours)


def _move_nothing(each: Inheritance, child: Child, review: Review, labels: dict[str, str]) -> Lookups[None]:
    """A new Pod may come under a Service or a NetworkPolicy: that is what its keys were named for."""
    values = each.values
    each.leave_out((yield from obstacles(child, labels, values, may_reselect=values.keys())))
    if not review.new.name and jobs.shows_template_labels(review):
        each.leave_out(dict.fromkeys(each.supplied, jobs.NO_NAME_YET))


def _keep_keys(write: Write, _rules: Collection[InheritRule]) -> Lookups[list[Finding]]:
    review = write.review
    if review.subresource or review.is_stale or review.old.deletion_timestamp:
        return []
    if review.field_manager in _SYNC_MODES:
        return (yield from _sync(write, _SYNC_MODES[review.field_manager]))
    child, findings, ours = _child_in(review), list[Finding](), _SourcesByMap()
    if not (rules := rules_reaching(child, write.settings)):
        return []
    for target in MAPS:
        current, stored = write.metadata[target.name] or {}, target.of(review.old)
        for each in (yield from due_on_update(rules, target, child, current, review.old)):
            findings += findings_of(each, current, review)
            for key, supply in each.supplied.items() if each.is_enforced else ():
                # Putting back an unrecorded value does not make it ours, unless the rule follows.
                if supply.source and (each.rule.follows or stored.get(key) != supply.value):
                    ours.setdefault(target, {})[key] = supply.source
    is_in_order = not (record.is_lost(review.old, review.new) or record.is_misplaced(review.old, review.api_version))
    if ours or (not is_in_order and any(rule.mode == "enforce" for rule in rules)):
        return _with_record(write, findings, ours)
    return findings


def _sync(write: Write, mode: SyncMode) -> Lookups[list[Finding]]:
    review, findings = write.review, list[Finding]()
    child = _child_in(review)
    if review.old.managed_fields and not review.new.managed_fields:
        # The API server drops all entries from an update if one is in a version that is gone. Ours may be that one.
        findings.append(_repair(SetOwners(review.old.managed_fields)))
        write = replace(write, entries=review.old.managed_fields)
        child = child._replace(metadata=replace(review.new, managed_fields=write.entries))
    plan = yield from plan_for(child, review.api_version, write.settings, mode)
    findings += [unreadable(rule, ancestor, failed, LABELS) for rule, ancestor, failed in plan.failures]
    findings += left_out(plan.left_out)
    for each in plan.maps:
        findings += _repairs(each.target, each.values, each.removed)
    return _with_record(write, findings, plan.sources) if plan.is_needed else findings


def _child_in(review: Review) -> Child:
    return Child(review.resource, review.namespace, review.new, lambda: review.objects[1], review.operation == "CREATE")


def _is_critical_pod(review: Review) -> bool:
    if review.resource != "pods" or review.subresource:
        return False
    return (review.specs[1].get("spec") or {}).get("priorityClassName") in conditions.SYSTEM_PRIORITY_CLASSES


def _with_record(write: Write, findings: list[Finding], ours: record.Sources) -> list[Finding]:
    """Adds the edits that bring the record up to date with these findings."""
    review = write.review
    maps = {target.name: edited(write.metadata[target.name], _changes(findings, target)) for target in MAPS}
    result = replace(review.new, managed_fields=write.entries, **maps)
    entries, notes = record.rewritten(review.api_version, review.old, result, ours)
    written = {name: note for name, note in notes.items() if note}
    repairs = _repairs(ANNOTATIONS, written, [name for name in notes if name not in written])
    return findings + repairs + ([_repair(SetOwners(entries))] if entries != write.entries else [])


def _changes(findings: Iterable[Finding], target: MetadataMap) -> dict[str, str | None]:
    changes: dict[str, str | None] = {}
    for finding in findings:
        match finding.edit if finding.mode == "enforce" else None:
            case AddMetadata(target.name, values):
                changes.update(values)
            case RemoveMetadata(target.name, keys):
                changes.update(dict.fromkeys(keys))
    return changes


def _repairs(target: MetadataMap, values: dict[str, str], removed: list[str]) -> list[Finding]:
    adding = [_repair(AddMetadata(target.name, values))] if values else []
    return adding + ([_repair(RemoveMetadata(target.name, removed))] if removed else [])


def _repair(edit: Edit) -> Finding:
    return Finding("", "enforce", Action.REPAIR, "", edit=edit, is_inheritance=True)


def _with_rivals(reaching: Sequence[InheritRule], own: Collection[InheritRule]) -> list[InheritRule]:
    """This webhook's rules, and the enforcing ones before them that could supply the same keys.

    `required` rules have a webhook of their own. Whichever of the two is called first, the earlier rule must win.
    """
    due: list[InheritRule] = []
    for rule in reversed(reaching):
        if rule in own or (rule.mode == "enforce" and any(map(rule.may_overlap, due))):
            due.insert(0, rule)
    return due


def _provisional(target: MetadataMap, child: Metadata) -> set[str]:
    """What we copied earlier in this request, if another webhook may have added the owner since."""
    if not (child.owner_references and record.has_record(child)):
        return set()
    if any(entry.reaches(OWNER_REFERENCES) for entry in child.managed_fields or ()):
        return set()
    return {key for key, origin in origins(target, child, target.of(child)).items() if origin is Origin.INHERITED}


def _rules(settings: Settings) -> Sequence[InheritRule]:
    return settings.policy.inherit


def _rules_that_block_pods(settings: Settings) -> Sequence[InheritRule]:
    return [rule for rule in settings.policy.inherit if rule.blocks and rule.reaches_resource("pods")]


def _creation_job(_settings: Settings, rule: InheritRule) -> Job:
    return Job.REQUIRE if rule.blocks else Job.INHERIT


def _open_job(_settings: Settings, _rule: InheritRule) -> Job:
    return Job.INHERIT


ON_CREATE = Check(
    "inherit-on-create", "CREATE", _rules, _fill_new_child, conditions.lacks_a_key, _creation_job, is_protection=False
)
ON_CRITICAL_POD = Check(
    "inherit-on-critical-pod",
    "CREATE",
    _rules_that_block_pods,
    _fill_critical_pod,
    conditions.critical_pod_lacks_a_key,
    _open_job,
    watches=lambda _rule: [(Globs(["pods"]), "")],
    is_protection=False,
)
ON_UPDATE = Check(
    "inherit-on-update", "UPDATE", _rules, _keep_keys, conditions.needs_an_update, _open_job, is_protection=False
)
