"""Which fields a write takes from a manager.

The field manager has already run, so a taken field is one that its owner's entry has lost. Values mislead: some
changes are discarded later, and other webhooks make their own. They count only where ownership cannot tell.
"""

from collections.abc import Set

from webhook.admission.findings import Conflict
from webhook.admission.review import Review
from webhook.fields import outlines, sets
from webhook.fields.entries import MAX_UPDATE_ENTRIES, Entry
from webhook.fields.lazy import lazy
from webhook.fields.paths import Path
from webhook.fields.values import ABSENT, is_empty, same

ANCIENT = "ancient-changes"

# How paths end that are known to be granular, even if nobody owns a key in them.
_GRANULAR = frozenset(("f:metadata", f"f:{name}") for name in ("labels", "annotations", "finalizers"))
_GRANULAR_IN_BUILT_INS = frozenset(
    {("f:data",), ("f:binaryData",), ("f:resources", "f:limits"), ("f:resources", "f:requests")}
)


def was_folded(review: Review) -> bool:
    updates = [entry for entry in review.new_entries.values() if entry.operation == "Update"]
    return len(updates) >= MAX_UPDATE_ENTRIES and any(
        entry.manager == ANCIENT and entry != review.old_entries.get(entry.identity) for entry in updates
    )


class Ownership:
    """How ownership differs between the stored object and the incoming one."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._old = review.old_entries
        self._new = review.new_entries
        self._taken: dict[tuple[int, bool], list[Conflict]] = {}
        self._parent: Path | None = None
        self._parent_nodes: list[outlines.Outline] = []

    @lazy
    def claimed_names(self) -> tuple[str, ...]:
        """The manager name that the requester used. A removal with no `fieldManager` option leaves none."""
        if self._review.field_manager:
            return (self._review.field_manager,)
        return tuple(
            entry.manager
            for entry in self._new.values()
            if self._could_be_requester(entry) and entry.manager != ANCIENT and self._is_fresh(entry)
        )

    def may_be_own_removal(self, entry: Entry) -> bool:
        """A write with no name that looks just as this updater's own removal of a field would."""
        if self.claimed_names or not self._could_be_requester(entry):
            return False
        if entry.identity in self._new:
            return entry != self._new[entry.identity]
        return all(self._values(path)[1] is ABSENT for path in sets.leaves(entry.fields))

    def may_be_own_repeat(self, entry: Entry) -> bool:
        """A write with no name that left no trace, as this updater's second write within one second does."""
        return not self.claimed_names and entry == self._new.get(entry.identity) and self._wrote_as(entry)

    @lazy
    def gained(self) -> list[sets.Member]:
        """The members that are new in the requester's entries."""
        return [
            member
            for identity, entry in self._new.items()
            if entry.manager in self.claimed_names and entry.subresource == self._review.subresource
            for member in self._review.gained(identity)
        ]

    @lazy
    def gained_paths(self) -> Set[Path]:
        return dict(self.gained).keys()

    def taken_from(self, entry: Entry, name_may_be_borrowed: bool) -> list[Conflict]:
        key = (id(entry), name_may_be_borrowed)
        if key not in self._taken:
            self._taken[key] = self._find_takes(entry, name_may_be_borrowed)
        return self._taken[key]

    def _find_takes(self, entry: Entry, name_may_be_borrowed: bool) -> list[Conflict]:
        conflicts = self._lost(entry)
        changed: list[Path] = []
        if name_may_be_borrowed and self._wrote_as(entry):
            changed += self._review.locator.changed_leaves(entry.fields, *self._review.objects)
        elif self._is_untracked:
            # A write to the object itself may show a change of status, which the API server then drops.
            fields = {step: node for step, node in entry.fields.items() if step != "f:status"}
            changed += self._review.locator.changed_leaves(fields, *self._review.objects)
        if self._review.resource == "secrets":
            # `stringData` is owned but stored as `data`, so either can change under the other's owner.
            changed += [path for path in sets.leaves(entry.fields) if self._secret_value_changed(path)]
        if changed:
            seen = {conflict.path for conflict in conflicts}
            fresh = (path for path in dict.fromkeys(changed) if path not in seen)
            conflicts += [Conflict(entry, path, self.value_path(path)) for path in fresh if not self._is_granular(path)]
        return conflicts

    @lazy
    def _is_untracked(self) -> bool:
        """When its field manager fails, Kubernetes 1.37 keeps the stored entries, whatever values have changed."""
        review = self._review
        return not review.subresource and review.old.managed_fields == review.new.managed_fields

    def _lost(self, entry: Entry) -> list[Conflict]:
        successor, lost = self._new.get(entry.identity), self._review.lost(entry.identity)
        if successor is None and entry.operation == "Update" and was_folded(self._review):
            folded = [each.fields for each in self._new.values() if each.manager == ANCIENT]
            # The requester's own entry may have been folded in too, with what it took.
            lost = [
                (path, is_leaf)
                for path, is_leaf in lost
                if not any(sets.contains(fields, path) for fields in folded)
                or (is_leaf and not same(*self._values(path)))
            ]
        # `flux migrate` relabels entries with the current API version, which gives an updater a new identity.
        if successor is None and (relabelled := self._new.get((*entry.identity[:3], self._review.api_version))):
            lost = [member for member in lost if not sets.contains(relabelled.fields, member[0])]
        conflicts = []
        for index, (path, is_leaf) in enumerate(lost):
            if is_leaf and not self._is_granular(path):
                conflicts.append(Conflict(entry, path, self.value_path(path)))
            elif index + 1 < len(lost) and lost[index + 1][0][: len(path)] == path:
                continue  # What it held was lost too, and speaks for it.
            elif self._existence_unchanged(path):
                conflicts.append(Conflict(entry, path, None))
        return conflicts

    def _existence_unchanged(self, path: Path) -> bool:
        """A map comes and goes with other people's keys, and its owner loses it then. That is no theft."""
        before, after = self._values(path)
        return is_empty(before) == is_empty(after)

    def _is_granular(self, path: Path) -> bool:
        """A leaf is a value, or a map whose keys have owners of their own."""
        if path[-2:] in _GRANULAR or (path[-2:] in _GRANULAR_IN_BUILT_INS and not self._review.is_custom):
            return True
        # Leaves come grouped by parent, so the walk to a parent is made once.
        if path[:-1] != self._parent:
            self._parent = path[:-1]
            changed = self._changed_entries
            self._parent_nodes = [node for each in changed if (node := outlines.node_at(each.outline, self._parent))]
        for node in self._parent_nodes:
            leaf = node.get(path[-1])
            if leaf and sets.has_children(outlines.opened(leaf)):
                return True
        return False

    @lazy
    def _changed_entries(self) -> list[Entry]:
        return [
            entry
            for entries, others in ((self._old, self._new), (self._new, self._old))
            for identity, entry in entries.items()
            if entry != others.get(identity)
        ]

    def _wrote_as(self, entry: Entry) -> bool:
        """The write may have gone into this very entry, which then keeps the fields whose values changed."""
        if self._review.field_manager:
            return entry.manager == self._review.field_manager and entry.subresource == self._review.subresource
        if not self._could_be_requester(entry):
            return False
        if entry != self._new.get(entry.identity):
            return not self.claimed_names or entry.manager in self.claimed_names
        # Times are in seconds: a second write within one leaves no trace.
        is_latest = all((other.time or "") <= (entry.time or "") for other in self._new.values())
        return is_latest and self._review.old.managed_fields == self._review.new.managed_fields

    def _could_be_requester(self, entry: Entry) -> bool:
        """An apply always carries the `fieldManager` option; only an update can go without."""
        return entry.operation == "Update" and entry.subresource == self._review.subresource

    def _is_fresh(self, entry: Entry) -> bool:
        before = self._old.get(entry.identity)
        return before is None or before.time != entry.time or bool(self._review.gained(entry.identity))

    def _secret_value_changed(self, path: Path) -> bool:
        return len(path) == 2 and path[0] in ("f:data", "f:stringData") and not same(*self._values(path))

    def value_path(self, path: Path) -> Path:
        return ("f:data", *path[1:]) if path[0] == "f:stringData" and self._review.resource == "secrets" else path

    def _values(self, path: Path) -> tuple[object, object]:
        return self._review.values(self.value_path(path))
