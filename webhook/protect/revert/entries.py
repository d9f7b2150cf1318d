"""Gives taken fields back: the value, and the ownership. The value alone would leave the field with the requester."""

from typing import Any

import msgspec

from webhook.admission.findings import Conflict
from webhook.admission.lookups import Lookups
from webhook.admission.ownership import ANCIENT, was_folded
from webhook.admission.review import Review
from webhook.admission.target import read_target
from webhook.fields import outlines, sets
from webhook.fields.compare import same_content
from webhook.fields.entries import Entry, Identity, in_api_order
from webhook.fields.paths import Path, render
from webhook.fields.values import ABSENT, same
from webhook.protect.revert.schema_rules import doubt_about
from webhook.protect.revert.values import Irreversible, Rollback
from webhook.protect.scale import in_parents_versions


class Reverted(msgspec.Struct):
    sent: dict[str, Any]
    """The incoming object, or only its `spec` if the rest stays as it is."""
    values: dict[str, Any]
    """What to store in its place, but for managedFields."""
    entries: list[Entry]


def revert(review: Review, conflicts: list[Conflict]) -> Lookups[Reverted]:
    """Raises Irreversible."""
    if review.is_flattened:
        raise Irreversible("the object is nested too deeply")
    _require_same_version(review, conflicts)

    def has_one_owner(path: Path) -> bool:
        entries = review.old_entries.values()
        return len({entry.manager for entry in entries if sets.has_children(sets.subtree(entry.fields, path))}) <= 1

    paths = [conflict.value_path for conflict in conflicts if conflict.value_path]
    is_within_spec = {path[0] for path in paths} == {"f:spec"} and all(review.specs) and not review.is_custom
    old, new = review.specs if is_within_spec else review.objects
    rollback = Rollback(old, new, paths, has_one_owner, review.locator)
    if review.subresource == "scale":
        target = yield from read_target(review)
        return Reverted(new, rollback.result, in_parents_versions(target, list(review.old_entries.values())))
    if review.is_custom and (doubt := (yield from doubt_about(review, rollback.mixes))):
        raise Irreversible(doubt)
    entries = _restored_entries(review, conflicts, rollback)
    # A wipe, or a fold that only the requester's new entry caused, is undone for everyone if nothing else changed.
    only_lost = not review.new_entries or (was_folded(review) and not _gained(review, entries))
    if only_lost or _is_only_redated(review, entries):
        stored, sent = review.objects
        if same_content(stored, sent | rollback.result if is_within_spec else rollback.result):
            entries = list(review.old_entries.values())
    return Reverted(new, rollback.result, entries)


def _require_same_version(review: Review, conflicts: list[Conflict]) -> None:
    """An entry's paths are those of its own API version, and may mean nothing in the request's."""
    if review.subresource == "scale":
        return
    content_changed: bool | None = None
    for entry, path, value_path in conflicts:
        successor = review.new_entries.get(entry.identity, entry)
        if successor.api_version != entry.api_version:
            raise Irreversible(f"the write moves its owner's entry from {entry.api_version} to {successor.api_version}")
        if entry.api_version == review.api_version or value_path is None:
            continue
        before, after = review.values(value_path)
        if before is ABSENT or same(before, after):
            if content_changed is None:
                content_changed = not same_content(*review.objects)
            if content_changed:
                raise Irreversible(f"{render(path)} is owned as {entry.api_version}, and this is {review.api_version}")


def _restored_entries(review: Review, conflicts: list[Conflict], rollback: Rollback) -> list[Entry]:
    # Every apply of a Secret's stringData counts as a change, so it cannot be shared: it goes back whole.
    replaced = rollback.replaced + [
        conflict.path for conflict in conflicts if conflict.value_path not in (None, conflict.path)
    ]
    if review.resource == "secrets":
        # A claim on the other spelling would let the requester's next apply set the value unseen.
        replaced += [("f:stringData", *path[1:]) for path in rollback.replaced if path[0] == "f:data"]
    put_back = set(replaced)
    unchanged = [conflict.path for conflict in conflicts if conflict.path not in put_back]
    lost: dict[Identity, list[Path]] = {}
    for conflict in conflicts:
        lost.setdefault(conflict.entry.identity, []).append(conflict.path)

    entries = []
    for identity, latest in (review.old_entries | review.new_entries).items():
        before, after = review.old_entries.get(identity), review.new_entries.get(identity)
        if before is not None and after is not None and before.fields_v1 == after.fields_v1:
            entries.append(before if identity in lost else after)
            continue
        if before is not None and identity in lost and _lost_only(review, identity, lost[identity]):
            entries.append(before)
            continue
        if before is not None and identity not in lost and _gained_only(review, identity, put_back):
            entries.append(before)
            continue
        was = before.fields if before else {}
        fields = after.copy_of_fields() if after else {}
        is_requesters_apply = identity not in lost and identity[:2] == (review.field_manager, "Apply")
        for path in replaced:
            branch = sets.subtree(was, path)
            if branch is None:
                sets.prune(fields, path)
            # An applier that has dropped a field from its manifest does not want it back. A review does not say
            # whether the write is an apply, but an apply leaves a dropped field in place while another manager owns it.
            elif not is_requesters_apply or sets.subtree(fields, path) is not None or _is_shared(review, before, path):
                sets.graft(fields, path, sets.copy(branch))
        # A field can change hands with its value unchanged, as when another webhook rewrites it to what it was.
        for path in unchanged:
            if not sets.contains(was, path):
                sets.discard(fields, path)
        taken = lost.get(identity, [])
        parents = {path[:depth] for path in {path[:-1] for path in taken} for depth in range(1, len(path) + 1)}
        for path in (*taken, *parents, *rollback.recreated):
            if sets.contains(was, path):
                sets.add(fields, path)
        if before is not None and fields == was:
            entries.append(before)
        elif fields:
            entries.append(after if after is not None and fields == after.fields else latest.with_fields(fields))
    # A no-op keeps the old order, or the API server does not see it as one.
    return entries if entries == list(review.old_entries.values()) else in_api_order(entries)


def _is_only_redated(review: Review, entries: list[Entry]) -> bool:
    """A requester that already shared the field gains nothing by changing it, yet its entry gets a new time."""
    for entry in entries:
        was = review.old_entries.get(entry.identity)
        if was is None or (was.api_version, was.fields_v1) != (entry.api_version, entry.fields_v1):
            return False
    return len(entries) == len(review.old_entries) and entries != list(review.old_entries.values())


def _is_shared(review: Review, own: Entry | None, path: Path) -> bool:
    return any(entry is not own and sets.contains(entry.fields, path) for entry in review.old_entries.values())


def _lost_only(review: Review, identity: Identity, taken: list[Path]) -> bool:
    """The usual case for an owner, whose entry can then go back as the bytes that it came as."""
    # Under another name, a write adds to this entry only by editing managedFields. That is undone too.
    is_others = review.field_manager not in ("", identity[0])
    return dict(review.lost(identity)).keys() <= set(taken) and (is_others or not review.gained(identity))


def _gained_only(review: Review, identity: Identity, put_back: set[Path]) -> bool:
    """The usual case for a requester that has written before."""
    gained = review.gained(identity)
    return bool(gained) and dict(gained).keys() <= put_back and not review.lost(identity)


def _gained(review: Review, entries: list[Entry]) -> bool:
    def old_fields(entry: Entry) -> sets.FieldSet:
        return review.old_entries[entry.identity].fields if entry.identity in review.old_entries else {}

    return any(outlines.difference(entry.fields, old_fields(entry)) for entry in entries if entry.manager != ANCIENT)
