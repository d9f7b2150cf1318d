"""What the requester reads about taken fields: which, whose, under which rule, and what to do instead."""

from collections.abc import Sequence

from webhook.admission.findings import Action, Finding
from webhook.admission.messages import listed, plain, short_path
from webhook.admission.review import Review

MAX_DENIED_FIELDS = 20
MAX_WARNED_FIELDS = 5


def denial(review: Review, denied: Sequence[Finding]) -> str:
    if denied[-1].message:
        return denied[-1].message
    lines = ["this write would take fields from the manager that owns them:"]
    ways: list[str] = []
    notes: list[str] = []
    total = 0
    for finding in denied:
        whose = _whose(finding)
        lines += [f"  {short_path(path)} {whose}" for path in finding.fields[: max(0, MAX_DENIED_FIELDS - total)]]
        total += len(finding.fields)
        ways += finding.ways
        notes += finding.notes
    if total > MAX_DENIED_FIELDS:
        lines.append(f"  and {total - MAX_DENIED_FIELDS} more")
    lines += [f"Note: {plain(note, 400)}" for note in list(dict.fromkeys(notes))[:3]]
    lines.append("Ways forward:")
    lines += [f"  - {plain(way, 200)}" for way in list(dict.fromkeys(ways))[:3]]
    target = plain(f"{review.resource}/{review.name}" + (f" -n {review.namespace}" if review.namespace else ""), 400)
    lines.append(f"  - in an emergency: fieldguard override {target} --reason WHY --for 1h")
    return "\n".join(lines)


def warnings(finding: Finding) -> list[str]:
    """For a finding that is not denied, and whose rule does more than audit."""
    fields, whose = finding.fields, _whose(finding)
    if finding.message or not finding.ways or finding.action is Action.REPAIR:
        text = finding.message if finding.mode == "enforce" else finding.forecast
        return [text] if text else []
    if finding.action is Action.OVERRIDE:
        return [f"override in use: this write takes {listed(fields, 100)} {whose}"]
    verb = "reverted " if finding.mode == "enforce" else f"enforcing would {finding.action} this change to "
    lines = [f"{verb}{short_path(path, 110)} {whose}" for path in fields[:MAX_WARNED_FIELDS]]
    if len(fields) > MAX_WARNED_FIELDS:
        lines.append(f"and {len(fields) - MAX_WARNED_FIELDS} more fields {whose}")
    return [*lines, *finding.notes, f"instead, {finding.ways[0]}"]


def _whose(finding: Finding) -> str:
    return f'(owner "{plain(finding.owner, 64)}", rule "{finding.rule}")'
