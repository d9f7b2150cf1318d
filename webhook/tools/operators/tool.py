"""The operators preset: it denies what a described operator undoes, and only warns of the rest."""

from collections.abc import Sequence

from webhook.admission.findings import Action, Conflict
from webhook.admission.lookups import Lookups
from webhook.admission.review import Metadata
from webhook.admission.target import Target
from webhook.fields.entries import Entry
from webhook.fields.paths import ANNOTATIONS, LABELS, LAST_APPLIED, REPLICAS, Path, is_item
from webhook.fields.values import ABSENT
from webhook.policy.globs import Globs
from webhook.policy.operators import PARENT_NAME, Descriptions, Edits, Fate
from webhook.protect.deployed import NOT_CONTENT
from webhook.protect.lineage import Owner
from webhook.protect.parents import holds
from webhook.protect.pipeline.pause import lineage_under
from webhook.protect.tool import Tool
from webhook.protect.violation import Violation

_FORGED = "the annotation now passes for the operator's, so the fields that it names are no longer guarded"


class Operators(Tool):
    def screen(self, target: Target, violation: Violation) -> Lookups[list[Violation]]:
        yield from ()
        return [violation.passing(Action.WAIVE, _FORGED) if violation.guard == "marks" else violation]

    def judge(self, target: Target, violation: Violation) -> Lookups[list[Violation]]:
        lineage = yield from lineage_under(target, violation)
        if not lineage:  # The scaled object could not be read, or the object names itself as its owner.
            return [violation] if violation.action is Action.WAIVE else []
        parent, known = lineage[0], violation.rule.operators
        maker = None if violation.guard == "changes" else _maker(known, target, parent)
        if maker is not None:
            violation = violation.but(owner=maker.manager)
        by_fate: dict[tuple[Fate, str], list[Conflict]] = {}
        for conflict in violation.conflicts:
            fate = _fate(known, target, parent, violation.guard, maker or conflict.entry, conflict)
            by_fate.setdefault(fate, []).append(conflict)
        return [
            _meeting(violation.but(conflicts=conflicts), fate, operator, parent)
            for (fate, operator), conflicts in by_fate.items()
            if fate not in (Fate.LASTS, Fate.ROUTINE)
        ]


def _maker(known: Descriptions, target: Target, parent: Owner) -> Entry | None:
    """An addition takes nothing from anyone, so its fate depends on how the operator writes the object."""

    def rank(entry: Entry) -> tuple[bool, ...]:
        described = known.edits(parent.resource, target.review.resource, entry.manager)
        is_described = any(not operator.managers.matches_all for operator, _ in described)
        return is_described, holds(entry, parent.reference), entry.operation == "Apply"

    entries = [entry for entry in target.stored.managed_fields or () if not entry.subresource and any(rank(entry)[:2])]
    return max(entries, key=rank, default=None)


def _fate(
    known: Descriptions, target: Target, parent: Owner, guard: str, entry: Entry, conflict: Conflict
) -> tuple[Fate, str]:
    """With the name of the operator of which that is known."""
    paths = [target.replicas, REPLICAS] if target.replicas else [target.path_of(conflict)]
    if guard == "additions":
        paths = [_new_item(target, path) for path in paths]
    is_removal = guard == "changes" and target.values(paths[0])[1] is ABSENT
    resource = target.review.resource
    if described := described_fate(known, resource, target.stored, parent, guard, entry, paths, is_removal):
        return described
    # Most operators leave an added label alone, and put back one of their own.
    is_own_mark = guard == "changes" and paths[0][:2] in (LABELS, ANNOTATIONS)
    may_matter = guard == "deletes" or is_own_mark or paths[0][0] not in NOT_CONTENT
    return Fate.UNSURE if parent.is_custom and may_matter else Fate.LASTS, ""


def _new_item(target: Target, path: Path) -> Path:
    """A new sidecar has one fate. What becomes of an env var in another container says nothing of its own."""
    items = (path[: index + 1] for index, step in enumerate(path) if is_item(step))
    return next((item for item in items if target.values(item)[0] is ABSENT), path)


def described_fate(
    known: Descriptions,
    resource: str,
    stored: Metadata,
    parent: Owner,
    guard: str,
    entry: Entry,
    paths: Sequence[Path],
    is_removal: bool = False,
) -> tuple[Fate, str] | None:
    """Of one field, known by any of these paths, with the operator's name. `entry` is the operator's."""
    if LAST_APPLIED in paths:
        return Fate.ROUTINE, ""  # kubectl's own record, which an entry about all annotations does not mean.
    for operator, edits in known.edits(parent.resource, resource, entry.manager):
        if not any(edits.covers(guard, path, entry.operation, is_removal) for path in paths) or not _fits(
            edits, stored, parent
        ):
            continue
        if edits.when_parent and parent.body is None:
            return Fate.UNSURE, operator.name
        if all(test.is_set_on(parent.body or {}) for test in edits.when_parent):
            return edits.fate, operator.name
    return None


def _fits(edits: Edits, stored: Metadata, parent: Owner) -> bool:
    if not edits.when_labels.items() <= (stored.labels or {}).items():
        return False
    if edits.when_name:
        names = Globs(each.replace(PARENT_NAME, parent.reference.name) for each in edits.when_name.patterns)
        if stored.name not in names:
            return False
    if not edits.same_annotation:
        return True
    own, parents = ((each.annotations or {}).get(edits.same_annotation) for each in (stored, parent.metadata))
    return own is not None and own == parents


def _meeting(violation: Violation, fate: Fate, operator: str, parent: Owner) -> Violation:
    if violation.guard == "deletes" and violation.rule.warns_of_deletes:
        if fate is Fate.UNDONE:
            return violation.passing(Action.WARN, f"{operator} makes the object again")
        return violation.doubting(*([f"{operator} trips over that"] if fate is Fate.HARMFUL else []))
    if fate is Fate.UNDONE:
        return violation.noting(f"{operator} undoes such an edit")
    if fate is Fate.HARMFUL:
        return violation.noting(f"{operator} does not undo such an edit, and trips over it")
    if fate is Fate.REPLACED:
        return violation.passing(Action.WARN, f"{operator} replaces the object when {parent.title} changes")
    return violation.doubting()
