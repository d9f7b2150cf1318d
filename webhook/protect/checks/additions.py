"""`guards: [additions]`: an outsider sets a field that nobody owned, on an object that a protected manager deploys."""

from collections.abc import Collection, Sequence

from webhook.admission.cel import (
    TRUE,
    Terms,
    all_of,
    any_of,
    any_of_many,
    literal,
    literals,
    negate,
)
from webhook.admission.check import Signal, needs_no_lookups
from webhook.admission.ownership import Ownership
from webhook.admission.review import Review
from webhook.admission.terms import MAY_WRITE_MORE
from webhook.admission.verdict import Job
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.fields.paths import Path
from webhook.fields.patterns import Pattern
from webhook.fields.values import ABSENT, same
from webhook.policy.presets import Protects
from webhook.policy.protect import ProtectRule
from webhook.protect import except_fields
from webhook.protect.check import OutsidersWrite, ProtectCheck, guarding
from webhook.protect.conditions.entries import adds_to_own_entry
from webhook.protect.conditions.signals import ADDS_CONTENT, adds_metadata
from webhook.protect.deployed import IS_CONTENT, MAY_DEPLOY, among_deployers, is_deployed_under
from webhook.protect.parents import has_parent_minding_metadata
from webhook.protect.protected import is_child_under
from webhook.protect.requester import allowances, is_blocked_in_an_outage
from webhook.protect.violation import Violation


def added_leaves(review: Review, ownership: Ownership) -> list[Path]:
    """The fields that nobody owned, and that the requester has given a new value. A changed default is one."""
    return [path for path in _unowned_gains(review, ownership) if _is_set(review, path)]


def _unowned_gains(review: Review, ownership: Ownership) -> list[Path]:
    taken = {path for identity in review.old_entries for path, _ in review.lost(identity)}
    unowned = []
    for path, is_leaf in ownership.gained:
        if not is_leaf or path in taken:
            continue
        stored = ownership.value_path(path)
        if not any(old.reaches(stored) for old in review.old_entries.values()):
            unowned.append(stored)
    return unowned


def _is_set(review: Review, path: Path) -> bool:
    before, after = review.values(path)
    return after is not ABSENT and not same(before, after)


@needs_no_lookups
def _additions(write: OutsidersWrite) -> list[Violation]:
    review, ownership = write.review, write.ownership
    leaves = _unowned_gains(review, ownership)
    violations = []
    for rule, entry in write.deployers().items() if leaves else ():
        if not (counted := [path for path in leaves if _counts(rule, path) and _is_set(review, path)]):
            continue
        if blocks := _blocks(counted, review, _told_apart(write, rule, entry)):
            violations.append(Violation.at(rule, entry, blocks, "additions"))
    return violations


def _told_apart(write: OutsidersWrite, rule: ProtectRule, entry: Entry) -> list[Pattern]:
    """The fields that a later step may treat differently from the block that they are in."""
    allowed = (pattern for each in allowances(rule, write.review, write.ownership) for pattern in each.fields or ())
    return [
        *(rule.fields or ()),
        *rule.except_fields,
        *rule.routine,
        *allowed,
        *(rule.operators.fields if rule.protects is Protects.OPERATORS else ()),
        *except_fields.excepted(write.review.old, [entry])[0],
    ]


def _counts(rule: ProtectRule, path: Path) -> bool:
    if path[0] == "f:metadata":
        # An override is asked for through annotations, so adding those must pass.
        return rule.guards_added_metadata and not path[-1].startswith("f:fieldguard.io/")
    return path[0] != "f:status" and not any(pattern.covers(path) for pattern in rule.routine)


def _blocks(leaves: list[Path], review: Review, patterns: list[Pattern]) -> Collection[Path]:
    """A new sidecar is one addition, and is reverted whole, unless one of the patterns reaches into it."""
    blocks: dict[Path, None] = {}
    for path in leaves:
        value = review.objects[0]
        for depth in range(1, len(path) + 1):
            value = review.locator.child(value, path[depth - 1])
            is_new = value is ABSENT and path[0] != "f:metadata"
            if is_new and not any(len(each.steps) > depth and each.overlaps(path[:depth]) for each in patterns):
                break
        blocks[path[:depth]] = None
    return blocks


def _may_count_metadata(rules: Sequence[ProtectRule]) -> str:
    """CEL. Without `fields` that name metadata, it counts only on the children of operators that remove it."""
    counting = [rule for rule in rules if rule.guards_added_metadata]
    if any(rule.fields for rule in counting):
        return TRUE
    return all_of(is_child_under(counting), has_parent_minding_metadata(counting))


def _signals(rule: ProtectRule) -> list[Signal]:
    # A deploy tool's entry always deploys. Another manager may hold no more than a finalizer.
    content = ADDS_CONTENT if rule.preset else ADDS_CONTENT._replace(also=MAY_DEPLOY)
    return [content, adds_metadata(_may_count_metadata([rule]))] if rule.guards_added_metadata else [content]


def _condition(rules: Sequence[ProtectRule]) -> str:
    def under(rule: ProtectRule) -> Terms:
        uncounted: sets.FieldSet = (
            {"f:status": {}} if rule.guards_added_metadata else {"f:status": {}, "f:metadata": {}}
        )
        for pattern in (*rule.routine, *rule.except_fields):
            if pattern.steps and pattern.field_prefix == pattern.steps:
                sets.add(uncounted, pattern.field_prefix)
        adds_what_counts = negate(_lies_within("mine.fieldsV1", uncounted))
        return is_deployed_under(rule), *is_blocked_in_an_outage(rule), adds_what_counts

    by_rule = among_deployers(any_of_many(map(under, rules)))
    counts_metadata = _may_count_metadata(rules)
    is_wanted_part = any_of(IS_CONTENT, all_of("part == 'f:metadata'", counts_metadata))
    return all_of(
        "!has(request.subResource)", any_of(MAY_WRITE_MORE, counts_metadata), adds_to_own_entry(is_wanted_part, by_rule)
    )


def _lies_within(node: str, fields: sets.FieldSet) -> str:
    """CEL: every field in `node` is at or beneath a member of `fields`."""
    ends = [".", *(step for step, branch in fields.items() if sets.is_member(branch))]
    deeper = (
        all_of(f"step == {literal(step)}", _lies_within(f"{node}[{literal(step)}]", branch))
        for step, branch in fields.items()
        if step not in ends
    )
    return all_of(f"size({node}) > 0", f"{node}.all(step, {any_of(f'step in {literals(ends)}', *deeper)})")


CHECK = ProtectCheck(
    "addition",
    _additions,
    guarding("additions"),
    subresources=("", "status"),
    asks_tool=True,
    signals=_signals,
    condition=_condition,
    job=Job.ENFORCE,
    may_revert=True,
)
