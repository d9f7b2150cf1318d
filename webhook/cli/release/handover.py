"""An object's managedFields after one manager's fields go to another, or to nobody."""

from collections.abc import Sequence

import msgspec

from webhook.cli import terminal
from webhook.cli.changes import Change
from webhook.fields import sets
from webhook.fields.entries import Entry, Identity, by_identity, to_json
from webhook.fields.paths import ANNOTATIONS, Path, render_all
from webhook.fields.patterns import Pattern
from webhook.fields.sets import FieldSet
from webhook.protect.override import RELEASE_MANAGER


def releasing(entries: list[Entry], manager: str, new_owner: str | None, only: Sequence[Pattern] = ()) -> Change | None:
    current = by_identity(entries)
    released = []
    for entry in [each for each in current.values() if each.manager == manager]:
        going, staying = _split(entry.fields, only, ()) if only else (entry.fields, {})
        if staying:
            current[entry.identity] = entry.with_fields(staying) if going else entry
        else:
            del current[entry.identity]
        released += [entry.with_fields(going)] if going or not staying else []
    if not released or (manager == RELEASE_MANAGER and not current):
        return None
    for entry in released:
        if new_owner:
            _give(current, entry, new_owner)
    return _change(released, f'"{manager}"', new_owner, entries, list(current.values()) or [_placeholder(released[0])])


def claiming(entries: list[Entry], new_owner: str, paths: Sequence[Path]) -> Change | None:
    """For fields that nobody owns. The new owner must manage the object already."""
    current = by_identity(entries)
    like = next((entry for entry in current.values() if entry.manager == new_owner and not entry.subresource), None)
    fields: FieldSet = {}
    for path in paths:
        if all(sets.subtree(entry.fields, path) is None for entry in current.values()):
            sets.add(fields, path)
    if like is None or not fields:
        return None
    _give(current, like.with_fields(fields), new_owner)
    return _change([like.with_fields(fields)], "nobody", new_owner, entries, list(current.values()))


def _change(
    released: list[Entry], owner: str, new_owner: str | None, before: list[Entry], after: list[Entry]
) -> Change:
    moved = [path for entry in released for path in sets.leaves(entry.fields)]
    paths, patch = render_all(moved), {"managedFields": to_json(after)}
    summary = f"{terminal.counted(len(paths), 'field')} of {owner} to " + (f'"{new_owner}"' if new_owner else "nobody")
    if new_owner is None:
        return Change(summary, {"fields": paths}, patch)
    # A field that the new owner has applied is in its manifest. Any other may be missing from it.
    applied = [entry for entry in before if (entry.manager, entry.operation) == (new_owner, "Apply")]
    at_risk = render_all(path for path in moved if not any(entry.reaches(path) for entry in applied))
    heading = "The next server-side apply may remove these, if its manifest lacks them:"
    remarks = [heading, *(f"  {path}" for path in at_risk)] if at_risk else []
    return Change(summary, {"fields": paths, "mayBeRemoved": at_risk}, patch, remarks=remarks)


def _give(current: dict[Identity, Entry], entry: Entry, new_owner: str) -> None:
    # An apply conflicts even with its own manager's other entries, so the fields join its main entry if they can.
    subresources = ["status"] if entry.subresource == "status" else ["", entry.subresource]
    theirs = [each for each in current.values() if each.manager == new_owner and each.subresource in subresources]
    # Paths hold for one API version only, so they join an entry of their own version or stand alone.
    same_version = [each for each in theirs if each.api_version == entry.api_version]
    if same_version:
        target = min(same_version, key=lambda each: (each.subresource, each.operation))
        fields = target.copy_of_fields()
        sets.merge(fields, entry.fields)
        merged = target.with_fields(fields)
    else:
        merged = msgspec.structs.replace(entry, manager=new_owner, operation="Update" if theirs else entry.operation)
    current[merged.identity] = merged


def _split(fields: FieldSet, patterns: Sequence[Pattern], prefix: Path) -> tuple[FieldSet, FieldSet]:
    """What the patterns cover, and the rest. A map or an item goes with the last of its fields."""
    going: FieldSet = {}
    staying: FieldSet = {}
    for step, node in fields.items():
        path = (*prefix, step)
        reaching = [pattern for pattern in patterns if step != "." and pattern.overlaps(path)]
        if any(pattern.covers(path) for pattern in reaching):
            going[step] = node
            continue
        moved, kept = _split(node, reaching, path) if reaching else ({}, node)
        if moved and not sets.has_children(kept):
            going[step] = node
            continue
        staying[step] = kept
        if moved:
            going[step] = moved
    return going, staying


def _placeholder(like: Entry) -> Entry:
    """With no entry at all, the API server stops tracking owners, and the next apply conflicts on every field."""
    fields: FieldSet = {}
    sets.add(fields, (*ANNOTATIONS, "f:fieldguard.io/released"))
    return Entry(RELEASE_MANAGER, "Update", like.api_version, like.time).with_fields(fields)
