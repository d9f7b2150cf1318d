"""The one place where findings and modes become a denial, a patch, warnings and records."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from webhook.admission import patches
from webhook.admission.check import Write
from webhook.admission.findings import (
    AT_THE_PARENT,
    Action,
    AddMetadata,
    Conflict,
    Finding,
    GiveBack,
    Outcome,
    RemoveMetadata,
    SetOwners,
)
from webhook.admission.lookups import Lookups
from webhook.admission.ownership import Ownership
from webhook.admission.review import Review
from webhook.admission.target import read_target
from webhook.admission.verdict import Patch, Settings, Verdict
from webhook.decision import wording
from webhook.fields.paths import pointer_token
from webhook.protect.revert.entries import Reverted, revert
from webhook.protect.revert.values import Irreversible
from webhook.tools.registry import read_source_of_truth

_GIVING_BACK = (Action.REVERT, Action.REPAIR)


def as_sent(review: Review, settings: Settings, now: float) -> Write:
    new = review.new
    metadata = {"labels": new.labels, "annotations": new.annotations}
    return Write(review, Ownership(review), settings, now, new.managed_fields or [], metadata)


class Decision:
    """Grows with each check's findings. Only a rule that enforces changes the write."""

    def __init__(self, write: Write) -> None:
        self.write = write
        """As edited so far."""
        self.denied: list[Finding] = []
        self._sent_entries = write.entries
        self._patch: Patch = []

    def add(self, findings: Sequence[Finding]) -> Lookups[None]:
        reverted = None
        modes = {finding.mode for finding in findings if finding.action in _GIVING_BACK}
        if "enforce" in modes:
            reverted, findings = yield from _try_reverts(self.write.review, findings, enforcing=True)
        if modes - {"enforce"}:  # The other modes try too, as they must say whether enforcing would revert or deny.
            _, findings = yield from _try_reverts(self.write.review, findings, enforcing=False)
        self.write = replace(self.write, earlier=[*self.write.earlier, *findings])
        enforced = [finding for finding in findings if finding.mode == "enforce"]
        self.denied += [finding for finding in enforced if finding.action is Action.DENY]
        if reverted is not None:
            self._patch += patches.between(reverted.sent, reverted.values)
            metadata = self.write.metadata
            if "metadata" in reverted.values:
                metadata = {name: reverted.values["metadata"].get(name) for name in metadata}
            self.write = replace(self.write, entries=reverted.entries, metadata=metadata)
        added: dict[str, dict[str, str]] = {}
        for finding in enforced:
            match finding.edit:
                case SetOwners(entries) if not self.write.review.is_flattened:
                    self.write = replace(self.write, entries=entries)
                case AddMetadata(name, values):
                    added.setdefault(name, {}).update(values)
                case RemoveMetadata(name, keys):
                    self._remove_metadata(name, keys)
        for name, values in added.items():
            self._add_metadata(name, values)

    def _add_metadata(self, name: str, values: Mapping[str, str]) -> None:
        present = self.write.metadata[name]
        self._patch += patches.adding_metadata(name, present, values)
        self.write = replace(self.write, metadata={**self.write.metadata, name: {**(present or {}), **values}})

    def _remove_metadata(self, name: str, keys: Sequence[str]) -> None:
        present = self.write.metadata[name] or {}
        self._patch += [{"op": "remove", "path": f"/metadata/{name}/{pointer_token(k)}"} for k in keys if k in present]
        kept = {key: value for key, value in present.items() if key not in keys}
        self.write = replace(self.write, metadata={**self.write.metadata, name: kept})

    def verdict(self) -> Lookups[Verdict]:
        review = self.write.review
        records = [finding for finding in self.write.earlier if finding.action is not Action.REPAIR]
        if records and (review.old.owner_references or not review.shows_the_object):
            records = yield from _with_ancestors(review, records)
        messages = self.write.settings.policy.messages
        reverts: list[str] = []
        others: list[str] = []
        # A warning tells what becomes of a write, and nothing becomes of one that is denied.
        for finding in () if self.denied else wording.with_doubts_joined(records):
            if finding.mode != "audit":
                (reverts if finding.outcome is Outcome.REVERTED else others).extend(wording.warnings(finding, messages))
        # Only so many warnings reach the client, and what was reverted must be among them.
        warnings = list(dict.fromkeys(reverts + others))
        subject = None
        if records and not review.shows_the_object:
            target = yield from read_target(review)
            subject = (target.kind, target.stored.uid)
        if self.denied:
            denied = [finding for finding in records if finding.outcome is Outcome.DENIED]
            return Verdict(wording.denial(review, denied, messages), [], warnings, records, subject)
        patch = self._patch
        if self.write.entries is not self._sent_entries:
            patch = patch + patches.of_entries(self._sent_entries, self.write.entries)
        return Verdict(None, patch, warnings, records, subject)


def _with_ancestors(review: Review, findings: list[Finding]) -> Lookups[list[Finding]]:
    """Whatever someone will read about an owned object says where the change belongs."""
    completed = []
    for finding in findings:
        truth = None
        if wording.is_read_by_someone(finding):
            target = yield from read_target(review)
            truth = yield from read_source_of_truth(target.kind, target.stored, review.namespace, finding.parent)
        if truth is not None:
            ways = [truth.advice if way == AT_THE_PARENT else way for way in finding.ways]
            sentence = truth.sentence if finding.outcome is Outcome.DENIED else truth.short_sentence
            finding = replace(finding, ways=ways, belonging=sentence)
        completed.append(finding)
    return completed


def _try_reverts(
    review: Review, findings: Sequence[Finding], enforcing: bool
) -> Lookups[tuple[Reverted | None, Sequence[Finding]]]:
    """Reverts are made together. They become denials beside a denial, or if they cannot be made safely."""
    giving_back = _GIVING_BACK if enforcing else (Action.REVERT,)
    actions = [each.action if (each.mode == "enforce") == enforcing else None for each in findings]
    conflicts: list[Conflict] = []
    for finding, action in zip(findings, actions, strict=True):
        if action in giving_back and isinstance(finding.edit, GiveBack):
            conflicts += finding.edit.conflicts
    if not conflicts:
        return None, findings
    notes = []
    if Action.DENY not in actions:
        try:
            return (yield from revert(review, conflicts)), findings
        except Irreversible as why:
            notes = [f"it cannot be reverted, because {why}"]
    return None, [
        replace(each, action=Action.DENY, notes=(*each.notes, *notes)) if action is Action.REVERT else each
        for each, action in zip(findings, actions, strict=True)
    ]
