"""Keeps a protected updater's entry out of `ancient-changes`.

Past ten updaters the API server folds the oldest into that one entry, which would end their protection for good.
"""

from collections.abc import Collection, Sequence

from webhook.admission.cel import all_of, exists, negate
from webhook.admission.check import Check, Write, needs_no_lookups
from webhook.admission.findings import Action, Finding, SetOwners
from webhook.admission.ownership import ANCIENT, was_folded
from webhook.admission.terms import agree
from webhook.admission.verdict import Settings
from webhook.fields import entries as managed
from webhook.fields import outlines, sets
from webhook.fields.entries import MAX_UPDATE_ENTRIES, Entry
from webhook.fields.paths import Path
from webhook.policy.protect import ProtectRule
from webhook.protect.protected import protecting

ROOM = 2
"""Entries left free for writes that we never see, such as the control plane's."""


def _members(entry: Entry) -> list[Path]:
    return [path for path, _ in outlines.difference(entry.fields, {})]


@needs_no_lookups
def _kept_out_of_the_fold(write: Write, rules: Collection[ProtectRule]) -> list[Finding]:
    review, entries = write.review, write.entries
    if len(review.old_entries) < MAX_UPDATE_ENTRIES or review.subresource or not was_folded(review):
        return []

    def ancient_for(entry: Entry) -> Entry | None:
        return managed.by_identity(entries).get((ANCIENT, "Update", "", entry.api_version))

    saved = None
    for entry in review.old_entries.values():
        rule = next((each for each in protecting(write, entry) if each in rules), None)
        ancient = ancient_for(entry)
        if not rule or not ancient or entry.operation != "Update" or entry.identity in review.new_entries:
            continue
        if paths := [path for path in _members(entry) if sets.contains(ancient.fields, path)]:
            entries, saved = managed.move(entries, {ancient.identity: paths}, entry), (rule, entry, ancient)
    if saved is None:
        return []

    rule, kept, ancient = saved
    # A subresource's updater, such as a controller's status, would soon be back.
    for entry in sorted(entries, key=lambda entry: entry.time or ""):
        if sum(each.operation == "Update" for each in entries) <= MAX_UPDATE_ENTRIES - ROOM:
            break
        is_spare = (
            entry.identity[1:] == ancient.identity[1:] and entry.manager != ANCIENT and not protecting(write, entry)
        )
        if is_spare and entry.identity in review.old_entries:
            entries = managed.move(entries, {entry.identity: _members(entry)}, ancient)
    return [Finding(rule.name, "enforce", Action.REPAIR, kept.manager, edit=SetOwners(entries))]


def _condition(_rules: Sequence[ProtectRule]) -> str:
    is_still_there = exists(
        "new", "other", agree("other", "entry", "manager", "operation", "subresource", "apiVersion")
    )
    return all_of(f"size(old) >= {MAX_UPDATE_ENTRIES}", exists("guarded", "entry", negate(is_still_there)))


def _enforcing(settings: Settings) -> list[ProtectRule]:
    return [rule for rule in settings.policy.protect if settings.mode_of(rule) == "enforce"]


CHECK = Check("folding", "UPDATE", _enforcing, _kept_out_of_the_fold, _condition)
