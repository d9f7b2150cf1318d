"""An operator may build two children of one resource in different code, and then undo an edit of only one of them.

An entry speaks for all of a parent's children of one resource. So while some have other label keys than any child on
which an edit of metadata was undone, that edit gets a warning and no denial.
"""

from collections.abc import Sequence

from webhook.admission.findings import Outcome
from webhook.admission.review import Metadata, OwnerReference
from webhook.protect.marks import held_by
from webhook.protect.parents import holds
from webhook.state.findings import Row

_ChildType = tuple[str, str]
"""The kind of a parent, and the resource of its children."""


class UnlikeChildren:
    def __init__(self, rows: Sequence[Row]) -> None:
        undone = (row for row in rows if row.outcome == Outcome.UNDONE and row.field.startswith(".metadata."))
        self._edited = {(row.resource, each.namespace, each.name) for row in undone for each in row.objects}
        self._operators_keys: dict[_ChildType, set[str]] = {}
        self._label_keys: dict[_ChildType, set[tuple[frozenset[str], bool]]] = {}

    def add(self, family: _ChildType, namespace: str, child: Metadata, reference: OwnerReference) -> None:
        operator = (entry for entry in child.managed_fields or () if holds(entry, reference))
        self._operators_keys.setdefault(family, set()).update(held_by(operator, child).labels or ())
        was_edited = (family[1], namespace, child.name) in self._edited
        self._label_keys.setdefault(family, set()).add((frozenset(child.labels or ()), was_edited))

    def exist_in(self, family: _ChildType) -> bool:
        """Only the operator's own label keys count."""
        found = [(keys & self._operators_keys[family], edited) for keys, edited in self._label_keys.get(family, ())]
        variants = {keys for keys, _ in found}
        return len(variants) > 1 and variants != {keys for keys, edited in found if edited}
