"""Inheritance at admission: a new child gets its keys, a dropped key is put back, and we mend a child on request."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, AddMetadata, Edit, Finding, RemoveMetadata, SetOwners
from webhook.admission.questions import Asking
from webhook.admission.review import Metadata, Review
from webhook.admission.verdict import Job, Settings
from webhook.inherit import record
from webhook.inherit.conditions import lacks_a_key, needs_an_update
from webhook.inherit.copying import inheritances
from webhook.inherit.maps import ANNOTATIONS, LABELS, MAPS, MetadataMap, edited
from webhook.inherit.mending import Wish, plan_for
from webhook.inherit.origins import OWNER_REFERENCES, Origin, origins
from webhook.inherit.parents import Child, rules_for
from webhook.inherit.reporting import findings_of, unreadable
from webhook.policy.inherit import InheritRule

_WISHES = {wish.value: wish for wish in Wish}

Keys = dict[MetadataMap, list[str]]


def _on_create(write: Write, rules: Collection[InheritRule]) -> Asking[list[Finding]]:
    review, findings = write.review, list[Finding]()
    child = _child_in(review)
    due = [] if review.subresource else _with_rivals(rules_for(child, write.settings), rules)
    for target in MAPS:
        if any(rule.keys[target.name].wanted for rule in due):
            current = write.metadata[target.name] or {}
            closed = current.keys() - _provisional(target, review.new)
            for each in (yield from inheritances(due, target, child, current, closed)):
                findings += findings_of(each, target, current, review)
    added = {target: list(_changes(findings, target)) for target in MAPS}
    return _with_record(write, findings, added) if any(added.values()) else findings


def _on_update(write: Write, _rules: Collection[InheritRule]) -> Asking[list[Finding]]:
    review = write.review
    if review.subresource or review.is_stale or review.old.deletion_timestamp:
        return []
    if review.field_manager in _WISHES:
        return (yield from _mend(write, _WISHES[review.field_manager]))
    child, findings = _child_in(review), list[Finding]()
    rules = rules_for(child, write.settings)
    ours: Keys = {}
    for target in MAPS:
        if not any(rule.keys[target.name].wanted for rule in rules):
            continue
        current, stored = write.metadata[target.name] or {}, target.of(review.old)
        dropped = stored.keys() - current.keys() - target.keys_owned_by(review.old.managed_fields)
        for each in (yield from inheritances(rules, target, child, current, current.keys(), dropped)):
            findings += findings_of(each, target, current, review)
            if each.rule.mode == "enforce":
                # Putting back an unrecorded value does not make it ours, unless the rule follows.
                keys = (key for key, value in each.values.items() if each.rule.follows or stored.get(key) != value)
                ours.setdefault(target, []).extend(keys)
    is_in_order = not (record.is_lost(review.old, review.new) or record.is_misplaced(review.old, review.api_version))
    if any(ours.values()) or (not is_in_order and any(rule.mode == "enforce" for rule in rules)):
        return _with_record(write, findings, ours)
    return findings


def _mend(write: Write, wish: Wish) -> Asking[list[Finding]]:
    review, findings = write.review, list[Finding]()
    child = _child_in(review)
    if review.old.managed_fields and not review.new.managed_fields:
        # The API server drops all entries from an update if one is in a version that is gone. Ours may be that one.
        findings.append(_repair(SetOwners(review.old.managed_fields)))
        write = replace(write, entries=review.old.managed_fields)
        child = child._replace(metadata=replace(review.new, managed_fields=write.entries))
    plan = yield from plan_for(child, review.api_version, write.settings, wish)
    findings += [unreadable(rule, ancestor, failed, LABELS) for rule, ancestor, failed in plan.failures]
    for each in plan.mendings:
        findings += _repairs(each.standing.target, each.values, each.removed)
    ours = {each.standing.target: [*each.values, *each.adopted] for each in plan.mendings}
    return _with_record(write, findings, ours) if plan.is_needed else findings


def _child_in(review: Review) -> Child:
    return Child(review.resource, review.namespace, review.new, lambda: review.objects[1])


def _with_record(write: Write, findings: list[Finding], ours: Keys) -> list[Finding]:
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
    """This webhook's rules, and the `required` ones before them that could supply the same keys.

    Those have a webhook of their own, which is called later and so would find its keys taken.
    """
    due: list[InheritRule] = []
    for rule in reversed(reaching):
        if rule in own or (_blocks(rule) and any(map(rule.may_overlap, due))):
            due.insert(0, rule)
    return due


def _provisional(target: MetadataMap, child: Metadata) -> set[str]:
    """What we copied earlier in this request, if another webhook may have added the owner since."""
    names_owners = any(entry.reaches(OWNER_REFERENCES) for entry in child.managed_fields or ())
    if names_owners or not (child.owner_references and record.has_record(child)):
        return set()
    return {key for key, origin in origins(target, child, target.of(child)).items() if origin is Origin.INHERITED}


def _rules(settings: Settings) -> Sequence[InheritRule]:
    return settings.policy.inherit


def _blocks(rule: InheritRule) -> bool:
    return rule.required and rule.mode == "enforce"


def _creation_job(_settings: Settings, rule: InheritRule) -> Job:
    return Job.REQUIRE if _blocks(rule) else Job.INHERIT


ON_CREATE = Check("inherit-on-create", "CREATE", _rules, _on_create, lacks_a_key, _creation_job, is_protection=False)
ON_UPDATE = Check(
    "inherit-on-update",
    "UPDATE",
    _rules,
    _on_update,
    needs_an_update,
    lambda _settings, _rule: Job.INHERIT,
    is_protection=False,
)
