"""Inheritance at admission: a new child gets its keys, and an update that drops one gets it back."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, AddMetadata, Finding
from webhook.admission.messages import listed, plain
from webhook.admission.questions import Asking
from webhook.admission.review import Metadata
from webhook.admission.verdict import Job, Settings
from webhook.fields import outlines
from webhook.fields.paths import render
from webhook.inherit import record
from webhook.inherit.conditions import drops_a_key, lacks_a_key
from webhook.inherit.copying import Inheritance, inheritances
from webhook.inherit.maps import ANNOTATIONS, MAPS, MetadataMap
from webhook.inherit.parents import OPT_OUT, Child, rules_for
from webhook.inherit.record import Origin, origins
from webhook.policy.inherit import InheritRule

_OWNER_REFERENCES = ("f:metadata", "f:ownerReferences")


def _run(write: Write, rules: Collection[InheritRule]) -> Asking[list[Finding]]:
    review = write.review
    creating = review.operation == "CREATE"
    child = Child(review.resource, review.namespace, review.new)
    reaching = rules_for(child, write.settings)
    if not reaching or review.subresource or (not creating and (review.is_stale or review.old.deletion_timestamp)):
        return []
    due = _with_rivals(reaching, rules)
    findings: list[Finding] = []
    for target in MAPS:
        if not any(rule.keys[target.name].wanted for rule in due):
            continue
        current = write.metadata[target.name] or {}
        if creating:
            closed, dropped = current.keys() - _provisional(target, review.new), None
        else:
            closed = set(current)
            dropped = target.of(review.old).keys() - closed - target.keys_owned_by(review.old.managed_fields)
        if creating or dropped:
            for each in (yield from inheritances(due, target, child, current, closed, dropped)):
                findings += _findings(each, target, current, creating)
    return findings + _note(write, findings) if review.is_custom else findings


def _note(write: Write, findings: Sequence[Finding]) -> list[Finding]:
    """Keeps the record up to date where it is an annotation. The decision itself sees to the one in managedFields."""
    review = write.review
    edits = [each.edit for each in findings if each.mode == "enforce" and isinstance(each.edit, AddMetadata)]
    sent = record.own_note(review.new) if edits and record.can_record(review.new) else None
    if sent is None:
        return []
    note, annotations = sent or record.own_note(review.old) or "", dict(write.metadata["annotations"] or {})
    for target in MAPS:
        added = {key: value for edit in edits if edit.name == target.name for key, value in edit.values.items()}
        new = {key: value for key, value in added.items() if target.of(review.old).get(key) != value}
        note = record.noting(note, write.entries, review.api_version, target, new)
        annotations |= added if target is ANNOTATIONS else {}
    if note in (sent, "") or not record.has_room(annotations, note):
        return []
    edit = AddMetadata(ANNOTATIONS.name, {record.NOTE: note})
    return [Finding(findings[0].rule, "enforce", Action.REPAIR, "", edit=edit, is_inheritance=True)]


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
    claims = (outlines.node_at(entry.outline, _OWNER_REFERENCES) for entry in child.managed_fields or ())
    if not (child.owner_references and record.has_record(child)) or any(claim is not None for claim in claims):
        return set()
    return {key for key, origin in origins(target, child, target.of(child)).items() if origin is Origin.INHERITED}


def _findings(
    inheritance: Inheritance, target: MetadataMap, current: Mapping[str, str], creating: bool
) -> Iterator[Finding]:
    rule = inheritance.rule
    blocks = rule.required and creating
    for owner, failed in inheritance.failures.items():
        problem = f'rule "{rule.name}" needs the {target.name} of {plain(owner, 100)}: {plain(failed.reason, 400)}'
        yield Finding(
            rule.name,
            rule.mode,
            Action.DENY if blocks else Action.UNREADABLE,
            owner,
            [render(target.path)],
            notes=[failed.reason],
            message=problem,
            forecast=problem,
            is_inheritance=True,
            forbidden=failed.forbidden,
        )
    if blocks and inheritance.failures:
        return
    for ancestor, keys in inheritance.too_large.items():
        note = f"the object's {target.name} would pass the API server's size limit"
        problem = f'left out the {target.noun} {listed(keys, 80)} (rule "{rule.name}"): {note}'
        paths = [target.spelled(key) for key in keys]
        yield Finding(
            rule.name,
            rule.mode,
            Action.WARN,
            ancestor,
            paths,
            notes=[note],
            message=problem,
            forecast=problem,
            is_inheritance=True,
        )
    for ancestor, supplied in inheritance.by_ancestor.items():
        if not (values := {key: value for key, value in supplied.items() if current.get(key) != value}):
            continue
        message = forecast = ""
        if not creating or rule.mode != "enforce":
            what = f'the {target.noun} {listed(list(values), 80)} from {plain(ancestor, 60)} (rule "{rule.name}")'
            message = "" if creating else f'put back {what}; to drop it, annotate {OPT_OUT}="false"'
            forecast = f"enforcing would {'copy' if creating else 'put back'} {what}"
        yield Finding(
            rule.name,
            rule.mode,
            Action.INHERIT if creating else Action.RESTORE,
            ancestor,
            [target.spelled(key) for key in values],
            AddMetadata(target.name, values),
            message=message,
            forecast=forecast,
            is_inheritance=True,
        )


def _rules(settings: Settings) -> Sequence[InheritRule]:
    return settings.policy.inherit


def _blocks(rule: InheritRule) -> bool:
    return rule.required and rule.mode == "enforce"


def _creation_job(_settings: Settings, rule: InheritRule) -> Job:
    return Job.REQUIRE if _blocks(rule) else Job.INHERIT


ON_CREATE = Check("CREATE", _rules, _run, lacks_a_key, _creation_job, is_protection=False)
ON_UPDATE = Check("UPDATE", _rules, _run, drops_a_key, lambda _settings, _rule: Job.INHERIT, is_protection=False)
