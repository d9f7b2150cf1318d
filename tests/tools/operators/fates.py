"""What the real operator does to each edit, from the children's values alone."""

import signal
import time
from contextlib import contextmanager, nullcontext

from tests.tools.operators.families import children, families
from tests.tools.rig.objects import url_of
from tests.tools.twin import kubectl, oracle
from webhook.sandbox.binaries import SandboxError

_QUIET = 8
"""Seconds in which no further edit was undone."""
_STUCK = 30
"""Seconds in which no further parent became ready, although the operator had time for a later one."""


_EDITS_PER_CHILD = {"flink": 5, "dask": 5}
"""These seldom undo anything, so that edits which share a child seldom have to be tried again."""
_ALWAYS_REWRITTEN = {("rabbitmq", "StatefulSet/"), ("prometheus", "StatefulSet/")}
"""The step `reconcile` writes these in the same way whatever was edited, so many edits can share one."""


def find_fates(parents, cases, upgrade=True):
    """Several edits share a parent. Where one may have decided another's fate, each is tried again alone."""
    began = time.monotonic()
    last = [case for case in cases if _reaches_other_families(case)]
    unclear = _try(parents, _grouped([case for case in cases if case not in last]), upgrade)
    for alone in filter(None, (unclear, last)):
        print(f"  {time.monotonic() - began:.0f} s: trying {len(alone)} edits alone", flush=True)
        _try(parents, [[case] for case in alone], upgrade)
    for case in filter(_misdirects_traffic, cases):
        case.fate = "did harm"


def _misdirects_traffic(case):
    """CloudNativePG tells its primary from its replicas only by the selectors of its Services."""
    return case.operator == "cnpg" and case.fate.startswith("lasted") and case.edit.path[:2] == ("spec", "selector")


def _reaches_other_families(case):
    """Strimzi deletes every Pod in the namespace that a StrimziPodSet selects and does not list."""
    return case.role == "StrimziPodSet/" and case.edit.path[:2] == ("spec", "selector")


def _may_trip(case):
    """Such an edit gets a parent of its own at once. A wrong guess costs only time."""
    path = case.edit.path
    if case.operator == "rabbitmq":
        return path in (("metadata", "labels"), ("data",)) or path[-1] in ("app.kubernetes.io/part-of", "replicas")
    is_certificate = path[0] == "data" and case.role != "Secret/"
    return case.operator == "cnpg" and (is_certificate or (case.role == "Pod/" and path[0] == "spec"))


def _shares_freely(case):
    return (case.operator, case.role) in _ALWAYS_REWRITTEN


def _grouped(cases):
    groups = []
    for case in cases:
        if group := next((group for group in groups if _fits(case, group)), None):
            group.append(case)
        else:
            groups.append([case])
    return groups


def _fits(case, group):
    related = [other for other in group if case.role.startswith(other.role) or other.role.startswith(case.role)]
    return (
        (case.kind, case.was_changed) == (group[0].kind, group[0].was_changed)
        and not (_may_trip(case) or _may_trip(group[0]))
        and len(related) < (5 if _shares_freely(case) else _EDITS_PER_CHILD.get(case.operator, 1))
        and all(other.role == case.role and _are_apart(case.edit.path, other.edit.path) for other in related)
    )


def _are_apart(path, other):
    """Neither holds the other, and neither can move or rename the other's list item."""
    for one, two in ((path, other), (other, path)):
        if one[-1] in oracle.IDENTIFIERS and one[:-1] == two[: len(one) - 1]:
            return False
    return isinstance(next((step for step, its in zip(path, other, strict=False) if step != its), None), str)


def _try(parents, groups, upgrade):
    edited = {parents.new(group[0].kind, group[0].was_changed): group for group in groups}
    controls = [parents.new(kind) for kind in sorted({parent.kind for parent in edited})]
    parents.create([*edited, *controls])
    before = families(parents)
    with _held(parents) if any(_shares_freely(case) for group in groups for case in group) else nullcontext():
        effects = {
            parent: [_edit(parents.rig.api, case, before[parent][case.role]) for case in group]
            for parent, group in edited.items()
        }

    def lost():
        """For each edit, whether it is gone."""
        stored = {_name_of(child): child for child in children(parents)}
        return {
            parent: [
                not _holds(effect or {}, stored.get(_name_of(before[parent][case.role])))
                for case, effect in zip(group, effects[parent], strict=True)
            ]
            for parent, group in edited.items()
        }

    parents.start("reconcile", edited)
    parents.take("upgrade", controls)  # They are behind the others in the operator's queue.
    stuck = parents.never_ready(edited, _STUCK)
    undone, after, unclear = _once_quiet(lost), families(parents), []
    for parent, group in edited.items():
        was_rebuilt = not _uids(before[parent], group) <= _uids(after[parent], group)
        if len(group) > 1 and (parent in stuck or was_rebuilt or None in effects[parent]):
            # What the operator put back in the same object, it put back whatever else happened.
            for case, effect, is_undone in zip(group, effects[parent], undone[parent], strict=True):
                is_alone = _shares_freely(case) or sum(other.role == case.role for other in group) == 1
                if effect and is_undone and is_alone and _uids(before[parent], [case]) == _uids(after[parent], [case]):
                    case.fate = "undone"
                else:
                    unclear.append(case)
            continue
        for case, effect, is_undone in zip(group, effects[parent], undone[parent], strict=True):
            if effect is None:
                raise SandboxError(f"the API server refused on the twin: {case}")
            if is_undone and not _shares_freely(case) and sum(other.role == case.role for other in group) > 1:
                unclear.append(case)
            elif not effect:
                case.fate = "changed nothing"
            else:
                case.fate = "undone" if is_undone else "tripped" if parent in stuck else "lasted"

    if parents.operator == "cnpg":  # It would try these again every second.
        parents.start("pause", stuck)
    if upgrade:
        lasting = [parent for parent, group in edited.items() if any(case.fate == "lasted" for case in group)]
        parents.start("upgrade", lasting)
        parents.never_ready(lasting, 3 * _STUCK)
        for parent, losses in lost().items():
            for case, is_lost in zip(edited[parent], losses, strict=True):
                if case.fate == "lasted" and is_lost:
                    case.fate = "lasted until an upgrade"
    return unclear


@contextmanager
def _held(parents):
    """The operator stands still, so that none of its writes is taken for part of an edit's effect."""
    process = parents.rig.processes[parents.operator]
    process.send(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send(signal.SIGCONT)
    time.sleep(3)  # For its caches.


def _edit(api, case, child):
    """Returns its effect, or None if it was refused."""
    live = api.call("GET", url_of(child))
    reply = kubectl.send(api, case.command, case.edit, live.body) if live.code == 200 else live
    return oracle.effect_of(case, live.body, reply.body) if reply.code == 200 else None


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
