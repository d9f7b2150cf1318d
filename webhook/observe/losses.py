"""Which of a manager's values a write puts an end to."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from webhook.admission.check import Write
from webhook.admission.findings import Conflict
from webhook.admission.lookups import Found, Lookups
from webhook.admission.ownership import Ownership
from webhook.admission.review import Review
from webhook.admission.target import Target
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.fields.lazy import lazy
from webhook.fields.paths import LAST_APPLIED, Path, is_item
from webhook.fields.round_trips import is_round_trip
from webhook.fields.values import ABSENT, is_empty, same
from webhook.protect.parents import REFERENCES
from webhook.tools.flux.ignore import ignored_by
from webhook.tools.flux.objects import KUSTOMIZATION, KUSTOMIZE_MANAGER
from webhook.tools.services import outlasts_removal

_ADOPTED = "it took the fields over, and its next apply keeps only what its manifest has"


class Loss(NamedTuple):
    taker: str
    """The manager name of the write, if it has one."""
    paths: list[Path]
    notes: Sequence[str] = ()


class _Emptied(Target):
    """The object, as if the write removed all of it. Ignore rules can be asked only about what a write changes."""

    @lazy
    def objects(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self.review.objects[0], {}

    def values(self, path: Path) -> tuple[Any, Any]:
        return self.review.values(path)[0], ABSENT


def losses(write: Write, target: Target, ownership: Ownership, entry: Entry) -> Lookups[Loss]:
    review = write.review
    conflicts = [
        conflict for conflict in ownership.taken_from(entry, name_may_be_borrowed=False) if conflict.value_path
    ]
    # A protect rule may have put some back. Through `/scale` it does so under another API version.
    kept = [each.fields for each in write.entries if each.identity[:3] == entry.identity[:3]]
    conflicts = [conflict for conflict in conflicts if not any(sets.contains(fields, conflict.path) for fields in kept)]
    changed = [
        _removed_item(target, entry, target.path_of(conflict)) for conflict in conflicts if _changes(target, conflict)
    ]
    if not changed and (adopter := _adopter(review, entry)):
        return Loss(adopter.manager, (yield from _doomed(target, entry, adopter, conflicts)), [_ADOPTED])
    return Loss(next(iter(ownership.claimed_names), ""), changed)


def _changes(target: Target, conflict: Conflict) -> bool:
    before, after = target.values(target.path_of(conflict))
    # Flux drops this annotation in its clean-up patch, which changes nothing else.
    if conflict.path == LAST_APPLIED or same(before, after):
        return False
    # On a program's own child, a blank is an edit like any other.
    is_made_by_another = target.stored.owner_references and not conflict.entry.reaches(REFERENCES)
    if (is_empty(before) or before == "") and not is_empty(after) and not is_made_by_another:
        return False  # It was left blank for the program to fill in.
    return not (target.review.is_custom and not target.replicas and is_round_trip(before, after))


def _removed_item(target: Target, entry: Entry, path: Path) -> Path:
    """A list item that the manager added, such as a sidecar, is one loss and not one for each of its fields."""
    return next((item for item in _own_items(entry, path) if target.values(item)[1] is ABSENT), path)


def _own_items(entry: Entry, path: Path) -> list[Path]:
    """The list items on the way to this path that the entry holds, outermost first."""
    items = (path[: index + 1] for index, step in enumerate(path) if is_item(step))
    return [item for item in items if sets.contains(entry.fields, item)]


def _adopter(review: Review, entry: Entry) -> Entry | None:
    """The applier, as it was before, into which this write merges the whole entry.

    Flux does that to kubectl's entries just before it applies, and Argo CD to those of a client-side apply. The apply
    that undoes the edit then looks like any other, so this is the last moment at which the edit has a name. A tool
    that has never applied the object is only moving in.
    """
    if review.subresource or entry.identity in review.new_entries:
        return None
    held = {path for path in sets.leaves(entry.fields) if LAST_APPLIED[: len(path)] != path}
    for identity, before in review.old_entries.items():
        after = review.new_entries.get(identity)
        is_grown_applier = before.operation == "Apply" and after is not None and after != before
        if after and is_grown_applier and all(sets.subtree(after.fields, path) is not None for path in held):
            return before
    return None


def _doomed(target: Target, entry: Entry, adopter: Entry, conflicts: list[Conflict]) -> Lookups[list[Path]]:
    """What the adopter also held is in its manifest already, with the same value."""
    paths = [
        next((item for item in _own_items(entry, conflict.path) if not adopter.reaches(item)), target.path_of(conflict))
        for conflict in conflicts
        if not adopter.reaches(conflict.path) and not outlasts_removal(target.review.resource, conflict.path)
    ]
    owner = KUSTOMIZATION.named_by(target.stored) if paths and adopter.manager == KUSTOMIZE_MANAGER else None
    answer = (yield owner) if owner else None
    ignoring = (answer.value.get("spec") or {}).get("ignore") if isinstance(answer, Found) else None
    is_ignored = ignored_by(ignoring, _Emptied(target.review, target.kind, target.stored, target.incoming))
    return [path for path in paths if not is_ignored(path)]
