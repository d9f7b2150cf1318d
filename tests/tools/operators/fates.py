"""What the real operator does to each edit, from the children's values alone."""

import time

from tests.tools.operators.families import children, families
from tests.tools.rig.objects import url_of
from tests.tools.twin import kubectl, oracle

_QUIET = 8
"""Seconds in which no further edit was undone."""
_STUCK = 40
"""Seconds in which no further parent became ready, although the operator had time for a later one."""


def find_fates(parents, cases, upgrade=True):
    """Edits of different children share a parent. Where one may have decided another's fate, each is tried alone."""
    unclear = _try(parents, _grouped(cases), upgrade)
    if unclear:
        _try(parents, [[case] for case in unclear], upgrade)


def _grouped(cases):
    groups = []
    for case in cases:
        group = next((group for group in groups if all(_are_apart(case, other) for other in group)), None)
        if group:
            group.append(case)
        else:
            groups.append([case])
    return groups


def _are_apart(one, other):
    is_same_parent = (one.kind, one.was_changed) == (other.kind, other.was_changed)
    return is_same_parent and not one.role.startswith(other.role) and not other.role.startswith(one.role)


def _try(parents, groups, upgrade):
    edited = {parents.new(group[0].kind, group[0].was_changed): group for group in groups}
    controls = [parents.new(kind) for kind in sorted({parent.kind for parent in edited})]
    parents.create([*edited, *controls])
    before = families(parents)
    effects = {
        parent: [_edit(parents.rig.api, case, before[parent][case.role]) for case in group]
        for parent, group in edited.items()
    }

    def lost():
        """The roles whose edit is gone, by parent."""
        stored = {_name_of(child): child for child in children(parents)}
        return {
            parent: {
                case.role
                for case, effect in zip(group, effects[parent], strict=True)
                if not _holds(effect, stored.get(_name_of(before[parent][case.role])))
            }
            for parent, group in edited.items()
        }

    parents.start("reconcile", edited)
    parents.take("upgrade", controls)  # They are behind the others in the operator's queue.
    stuck = parents.never_ready(edited, _STUCK)
    undone, after, unclear = _once_quiet(lost), families(parents), []
    for parent, group in edited.items():
        was_rebuilt = not _uids(before[parent], group) <= _uids(after[parent], group)
        if len(group) > 1 and (parent in stuck or was_rebuilt):
            unclear += group
            continue
        for case, effect in zip(group, effects[parent], strict=True):
            is_undone = case.role in undone[parent]
            case.fate = "undone" if is_undone else "tripped" if parent in stuck else "lasted"
            case.fate = case.fate if effect else "changed nothing"

    if upgrade:
        lasting = [parent for parent, group in edited.items() if any(case.fate == "lasted" for case in group)]
        parents.start("upgrade", lasting)
        parents.never_ready(lasting, _STUCK)
        for parent, roles in lost().items():
            for case in edited[parent]:
                if case.fate == "lasted" and case.role in roles:
                    case.fate = "lasted until an upgrade"
    return unclear


def _edit(api, case, child):
    """The reply shows the edit, which the operator may undo before it could be read back."""
    live = api.get(url_of(child))
    reply = kubectl.send(api, case.command, case.edit, live).ok()
    return oracle.effect(live, case.edit.applied_to(live) if case.command == "scale" else reply)


def _name_of(child):
    return child["kind"], child["metadata"]["name"]


def _holds(effect, child):
    return child is not None and oracle.holds(effect, child)


def _uids(family, group):
    return {family[case.role]["metadata"]["uid"] for case in group if case.role in family}


def _once_quiet(read):
    last = read()
    for _ in range(20):
        time.sleep(_QUIET)
        if (now := read()) == last:
            break
        last = now
    return last
