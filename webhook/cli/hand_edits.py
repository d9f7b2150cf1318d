"""The hand edits that are still in place on an operator's child, as far as its managedFields show them.

They show neither a removal, nor whether a field was changed or added.
"""

from datetime import datetime
from typing import NamedTuple

from webhook.admission.by_hand import is_persons
from webhook.admission.manager_names import CONTROL_PLANE
from webhook.admission.review import Metadata, followed_owners
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.fields.paths import ANNOTATIONS, LABELS, Path
from webhook.policy.globs import Globs
from webhook.policy.parents import group_of, is_custom_group
from webhook.policy.people import BUILT_IN_PEOPLE, People
from webhook.protect.parents import REFERENCES

_BOOKKEEPING = Globs(["fieldguard.io/*", "kubectl.kubernetes.io/*", "kubernetes.io/change-cause"])


class HandEdit(NamedTuple):
    """All that one person's tool holds on one object."""

    entry: Entry
    paths: list[Path]
    """The leaves that no program holds too."""
    time: datetime | None
    """Of that tool's last edit, so each field is at least this old. A write through `/scale` leaves none."""
    operator: Entry
    """The entry of the program that made the object a child."""
    has_outlived_a_write: bool
    """The operator has changed the object since."""


def live_hand_edits(metadata: Metadata, people: People = BUILT_IN_PEOPLE) -> list[HandEdit]:
    entries = [entry for entry in metadata.managed_fields or () if entry.subresource != "status"]
    if not (persons := [entry for entry in entries if is_persons(entry, entries, people)]):
        return []
    makers = [entry for entry in entries if entry.reaches(REFERENCES)]
    # The control plane makes a StatefulSet's claims, with any owner that the operator put in their template.
    if not any(is_custom_group(group_of(owner.api_version)) for owner in followed_owners(metadata)):
        makers = [entry for entry in makers if entry.manager not in CONTROL_PLANE]
    if not makers:
        return []
    operator = min(makers, key=lambda entry: (entry in persons, entry.manager in CONTROL_PLANE))
    programs = [entry for entry in entries if entry not in persons or entry is operator]
    written = max((entry.time or "" for entry in programs if entry.manager == operator.manager), default="")
    found = []
    for entry in (entry for entry in entries if entry not in programs):
        paths = [
            path
            for path in sets.leaves(entry.fields)
            if _is_content(path) and not any(p.reaches(path) for p in programs)
        ]
        if paths:
            time = datetime.fromisoformat(entry.time) if entry.time else None
            found.append(HandEdit(entry, paths, time, operator, bool(entry.time and entry.time < written)))
    return found


def _is_content(path: Path) -> bool:
    if path[0] != "f:metadata":
        return path[0] != "f:status"
    return len(path) == 3 and path[:2] in (LABELS, ANNOTATIONS) and path[2][2:] not in _BOOKKEEPING
