"""What the requester reads: which fields, whose they are, under which rule, and what to do instead."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from webhook.admission.findings import Action, Finding, Outcome
from webhook.admission.messages import listed, plain, short_path
from webhook.admission.review import Review

MAX_DENIED_FIELDS = 20
MAX_WARNED_FIELDS = 5
MAX_WAY = 1000
_EDITS = "edits"
"""Stands for a guard where changes and additions are told together."""

_HEADINGS = {
    "changes": "this write would take fields from the manager that owns them:",
    "additions": "this write would add fields to an object that another manager deploys:",
    "deletes": "this would delete an object that another manager deploys:",
    "marks": "this write would make labels or annotations pass for another manager's:",
}
_NOUNS = {
    _EDITS: "edit of",
    "changes": "change to",
    "additions": "addition of",
    "deletes": "deletion of",
    "marks": "claim on",
}
_VERBS = {"changes": "takes", "additions": "adds", "deletes": "deletes", "marks": "claims"}


def denial(review: Review, denied: Sequence[Finding], messages: Mapping[str, str]) -> str:
    """`messages` holds the policy's own closing words, by rule."""
    closing = dict.fromkeys(line for finding in denied for line in _closing(finding, messages))
    belonging = dict.fromkeys(f"{finding.belonging}." for finding in denied if finding.belonging)
    if denied[-1].message:
        return "\n".join([denied[-1].message, *belonging, *closing])
    lines: list[str] = []
    ways: list[str] = []
    notes: list[str] = []
    total = 0
    for finding in denied:
        whose = _whose(finding)
        lines += [_HEADINGS[finding.guard]] if _HEADINGS[finding.guard] not in lines else []
        lines += [f"  {short_path(path)} {whose}" for path in _shown(finding)[: max(0, MAX_DENIED_FIELDS - total)]]
        total += len(finding.fields)
        ways += finding.ways
        notes += finding.notes
    if total > MAX_DENIED_FIELDS:
        lines.append(f"  and {total - MAX_DENIED_FIELDS} more")
    lines += belonging
    lines += [f"Note: {plain(note, 400)}" for note in list(dict.fromkeys(notes))[:3]]
    lines.append("Ways forward:")
    emergency = f"in an emergency: fieldguard override {review.as_arguments} --reason WHY --for 1h"
    # A command or a policy entry that had to be cut or escaped would no longer do what it says.
    whole = [way for way in dict.fromkeys(ways) if plain(way, MAX_WAY) == way][:3]
    lines += [f"  - {way}" for way in (*whole, emergency) if plain(way, MAX_WAY) == way]
    return "\n".join([*lines, *closing])


def warnings(finding: Finding, messages: Mapping[str, str]) -> list[str]:
    """For a finding that is not denied, and whose rule does more than audit."""
    lines = _warnings(finding)
    return [*lines, *filter(None, [finding.belonging]), *_closing(finding, messages)] if lines else []


def with_doubts_joined(findings: Sequence[Finding]) -> list[Finding]:
    """A write that both changes and adds fields of a child, with no known fate, gets one warning."""
    joined: dict[object, Finding] = {}
    for index, finding in enumerate(findings):
        is_doubt = finding.action is Action.WARN and finding.parent and not (finding.is_sure or finding.message)
        key = (finding.rule, finding.mode) if is_doubt and finding.guard in ("changes", "additions") else index
        if first := joined.get(key):
            guard = first.guard if first.guard == finding.guard else _EDITS
            fields = list(dict.fromkeys([*first.fields, *finding.fields]))
            finding = replace(first, guard=guard, fields=fields, notes=[*first.notes, *finding.notes])
        joined[key] = finding
    return list(joined.values())


def is_read_by_someone(finding: Finding) -> bool:
    """In a denial, a warning, or the Event of an undone edit. What inheritance says names the ancestor already."""
    if finding.is_inheritance or finding.mode == "audit":
        return finding.outcome is Outcome.UNDONE
    return finding.outcome is Outcome.DENIED or bool(_warnings(finding))


def _warnings(finding: Finding) -> list[str]:
    if finding.is_inheritance or finding.message or finding.forecast:
        text = finding.message if finding.mode == "enforce" else finding.forecast
        return [text] if text else []
    fields, whose = _shown(finding), _whose(finding)
    if finding.action is Action.OVERRIDE:
        return [f"override in use: this write {_VERBS[finding.guard]} {listed(fields, 100)} {whose}"]
    if finding.action in (Action.WAIVE, Action.WARN):
        edit = f"the {_NOUNS[finding.guard]} {listed(fields, 100)}"
        if finding.action is Action.WAIVE:
            said = f"{edit} passes, and is recorded"
        elif finding.parent and not finding.is_sure:
            said = f"the operator may undo {edit}, or trip over it"
        else:
            said = f"{edit} {'will' if finding.is_sure else 'may'} not last"
        instead = [f"instead, {finding.ways[0]}"] if finding.parent and finding.action is Action.WARN else []
        return [f"{said} {whose}", *finding.notes, *instead]
    verb = "reverted" if finding.mode == "enforce" else f"enforcing would {finding.action} this {_NOUNS[finding.guard]}"
    lines = [f"{verb} {short_path(path, 110)} {whose}" for path in fields[:MAX_WARNED_FIELDS]]
    if len(fields) > MAX_WARNED_FIELDS:
        lines.append(f"and {len(fields) - MAX_WARNED_FIELDS} more fields {whose}")
    return [*lines, *finding.notes, f"instead, {finding.ways[0]}"]


def event(review: Review, finding: Finding) -> str:
    """What someone reads later, in an Event on the object."""
    # We never learn whether the write was stored. An operator may well create a child that exists already.
    within = "in a request for" if finding.is_inheritance else "of"
    what = f"{finding.outcome}: {listed(finding.fields, 400)} {within} {review.resource}/{review.name}"
    remarks = [*finding.notes, *filter(None, [finding.belonging])]
    if (seen := finding.observed) is None:
        whose = f'(owner "{finding.owner}", {_parent(finding)}rule "{finding.rule}", mode {finding.mode})'
        return f'{what} by "{review.user}" {whose} {"; ".join(remarks)}'.strip()
    after = "" if seen.age is None else f" after {_duration(seen.age)}"
    manager = f'manager "{seen.manager}", ' if seen.manager else ""
    undoer = f'"{review.user}"{after} ({manager}rule "{finding.rule}")'
    return "; ".join([f'{what}, set with "{finding.owner}", was undone by {undoer}', *remarks])


def _duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{int(seconds // length)}{unit}"
    return f"{int(seconds)}s"


def _shown(finding: Finding) -> Sequence[str]:
    return ["the object"] if finding.guard == "deletes" else finding.fields


def _closing(finding: Finding, messages: Mapping[str, str]) -> list[str]:
    return [messages[finding.rule]] if finding.rule in messages and not finding.is_inheritance else []


def _parent(finding: Finding) -> str:
    """Many operators write as `manager`, so the parent's kind tells which one is meant."""
    return f"parent {plain(finding.parent.kind, 64)}, " if finding.parent else ""


def _whose(finding: Finding) -> str:
    return f'(owner "{plain(finding.owner, 64)}", {_parent(finding)}rule "{finding.rule}")'
