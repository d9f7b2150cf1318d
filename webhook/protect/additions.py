"""`guards: [additions]`: an outsider sets a field that nobody owned, on an object that a protected manager deploys."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from webhook.admission.cel import (
    FALSE,
    Terms,
    all_of,
    any_of,
    any_of_many,
    exists,
    literal,
    literals,
    negate,
)
from webhook.admission.check import Check, Write
from webhook.admission.findings import Finding, Take
from webhook.admission.questions import Asking
from webhook.admission.review import Review
from webhook.admission.terms import FIELD_MANAGER, MAY_WRITE_MORE, NEW_ENTRIES, OLD_ENTRIES, agree, text_of
from webhook.admission.verdict import Settings
from webhook.fields import sets
from webhook.fields.paths import Path
from webhook.fields.patterns import Pattern
from webhook.fields.values import ABSENT, same
from webhook.policy.operators import described_fields
from webhook.policy.protect import ProtectRule
from webhook.protect import except_fields
from webhook.protect.deployed import IS_CONTENT, among_deployers, deployers, is_deployed_under
from webhook.protect.judging import Tools, judged
from webhook.protect.objection import Objection
from webhook.protect.ownership import Ownership
from webhook.protect.parents import has_parent_minding_metadata
from webhook.protect.protected import is_child_under
from webhook.protect.requester import allowances, is_outsider_in_scope


def check(tools: Tools) -> Check[ProtectRule]:
    return Check(
        "addition",
        "UPDATE",
        lambda settings: settings.policy.guarding("additions"),
        partial(_run, tools),
        _condition,
        Settings.protect_job,
        may_revert=True,
        needs_protected_entry=True,
    )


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


def _run(tools: Tools, write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review = write.review
    ownership = Ownership(review)
    leaves = [] if review.subresource else _unowned_gains(review, ownership)
    objections = []
    for rule, entry in deployers(write, rules, ownership, tools) if leaves else ():
        if not (counted := [path for path in leaves if _counts(rule, path) and _is_set(review, path)]):
            continue
        allowed = (pattern for each in allowances(rule, review, ownership) for pattern in each.fields or ())
        patterns = [
            *(rule.fields or ()),
            *rule.except_fields,
            *rule.routine,
            *allowed,
            *(described_fields() if rule.covers_operators else ()),
            *except_fields.excepted(review.old, [entry])[0],
        ]
        if takes := [Take(entry, path, path) for path in _blocks(counted, review, patterns)]:
            objections.append(Objection.of(rule, takes, write.settings, "additions"))
    return judged(write, ownership, objections, tools)


def _names_metadata(rule: ProtectRule) -> bool:
    return any(pattern.steps[:1] == ("f:metadata",) for pattern in rule.fields or ())


def _counts_metadata(rule: ProtectRule) -> bool:
    """Some operators remove a label that was added to their child."""
    return _names_metadata(rule) or (rule.covers_operators and rule.fields is None)


def _counts(rule: ProtectRule, path: Path) -> bool:
    if path[0] == "f:metadata":
        # An override is asked for through annotations, so adding those must pass.
        return _counts_metadata(rule) and not path[-1].startswith("f:fieldguard.io/")
    return path[0] != "f:status" and not any(pattern.covers(path) for pattern in rule.routine)


def _blocks(leaves: list[Path], review: Review, patterns: list[Pattern]) -> Iterable[Path]:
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


def adds_to_entry(is_wanted_part: str, then: str) -> str:
    """CEL: the requester's entry, `mine`, has changed in a wanted `part`, and `then` holds."""
    is_updater, is_named = (
        f"{text_of('mine', 'operation')} == 'Update'",
        f"{text_of('mine', 'manager')} == {FIELD_MANAGER}",
    )
    is_mine = f"({FIELD_MANAGER} == '' ? {is_updater} : {is_named})"
    is_as_before = all_of(
        agree("mine", "other", "manager", "operation", "subresource", "apiVersion"),
        "other.?fieldsV1[?part] == mine.fieldsV1[?part]",
    )
    has_changed = exists(
        "mine.?fieldsV1.orValue({})", "part", all_of(is_wanted_part, negate(exists(OLD_ENTRIES, "other", is_as_before)))
    )
    return exists(NEW_ENTRIES, "mine", all_of(is_mine, "!has(mine.subresource)", has_changed, then))


def _condition(rules: Sequence[ProtectRule]) -> str:
    def under(rule: ProtectRule) -> Terms:
        uncounted: sets.FieldSet = {"f:status": {}} if _counts_metadata(rule) else {"f:status": {}, "f:metadata": {}}
        for pattern in (*rule.routine, *rule.except_fields):
            if pattern.steps and pattern.field_prefix == pattern.steps:
                sets.add(uncounted, pattern.field_prefix)
        adds_what_counts = negate(_lies_within("mine.fieldsV1", uncounted))
        return is_deployed_under(rule), *is_outsider_in_scope(rule, FALSE), adds_what_counts

    by_rule = all_of("!has(request.subResource)", among_deployers(any_of_many(map(under, rules))))
    if any(map(_names_metadata, rules)):
        return adds_to_entry("part != 'f:status'", by_rule)
    is_child = is_child_under([rule for rule in rules if _counts_metadata(rule)])
    is_wanted_part = any_of(IS_CONTENT, all_of(is_child, "part != 'f:status'", has_parent_minding_metadata()))
    return all_of(any_of(MAY_WRITE_MORE, is_child), adds_to_entry(is_wanted_part, by_rule))


def _lies_within(node: str, fields: sets.FieldSet) -> str:
    """CEL: every field in `node` is at or beneath a member of `fields`."""
    ends = [".", *(step for step, branch in fields.items() if sets.is_member(branch))]
    deeper = (
        all_of(f"step == {literal(step)}", _lies_within(f"{node}[{literal(step)}]", branch))
        for step, branch in fields.items()
        if step not in ends
    )
    return all_of(f"size({node}) > 0", f"{node}.all(step, {any_of(f'step in {literals(ends)}', *deeper)})")
