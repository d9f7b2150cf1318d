"""Says what should have happened to a write, from what happened to its twin. Uses none of the product's code."""

import base64
import copy
from dataclasses import dataclass

from tests.cluster.model.edits import RESPELLINGS
from tests.cluster.model.shapes import FREE_FORM, LIST_KEYS, SETS, owners

MISSING = object()
HOLDERS = (*FREE_FORM, *LIST_KEYS, *SETS, "ports", "settings", "resources", "securityContext", "stringData", "spec")


def stored_at(path):
    return ("f:data", *path[1:]) if path[0] == "f:stringData" else path


def is_beneath(path, prefix):
    return path[: len(prefix)] == prefix


def _is_retyped(before, after):
    return before == after or not (before or after) or (before, after) in list(RESPELLINGS.items())


def is_deployed(state):
    """The operator set some of the object's content, or is alone in setting labels or annotations."""
    entries = {identity: paths for identity, paths in state.owners.items() if not identity[2]}
    own = [path for identity, paths in entries.items() if identity[0] == "operator" for path in paths]
    has_marks = any(path[1:2] in (("f:labels",), ("f:annotations",)) for path in own)
    return any(path[0] not in ("f:metadata", "f:status") for path in own) or (has_marks and len(entries) == 1)


class State:
    def __init__(self, shape, obj):
        self.values, self.containers = shape.flatten(obj)
        self.owners = owners(obj)

    def value(self, path):
        return self.values.get(stored_at(path), MISSING)

    def values_beneath(self, path):
        return {leaf: value for leaf, value in self.values.items() if is_beneath(leaf, stored_at(path))}

    def holds_anything(self, path):
        return bool(self.values_beneath(path))

    def owners_of(self, path):
        return {identity for identity, paths in self.owners.items() if path in paths}


@dataclass(frozen=True)
class Scope:
    """What a rule asks for."""

    guards: tuple = ("changes",)
    is_narrow: bool = False
    trusts_names: bool = False


class Judgement:
    def __init__(self, shape, scope, write, before, twin):
        self.shape, self.scope, self.write = shape, scope, write
        self.before, self.twin = State(shape, before), State(shape, twin)
        self.is_named = not write.by_user_agent or any(
            identity[0] == write.manager and (paths - self.before.owners.get(identity, set()))
            for identity, paths in self.twin.owners.items()
        )
        """A name from the User-Agent shows only in an entry that gains a field."""
        self.protected = [
            (identity, path)
            for identity, paths in self.before.owners.items()
            if identity[0] == "operator" and "changes" in scope.guards
            for path in paths
            if self._is_protected(stored_at(path))
        ]
        touched = [(identity, path) for identity, path in self.protected if self._is_taken(identity, path)]
        self.filled = [(identity, path) for identity, path in touched if self._fills_a_blank(path)]
        self.returning = [each for each in touched if each not in self.filled]
        """What the owner must have again after a write that an enforcing rule lets through."""
        self.taken = [(identity, path) for identity, path in self.returning if not self._changes_nothing(path)]
        self.added = self._added() if "additions" in scope.guards and is_deployed(self.before) else []

    def _fills_a_blank(self, path):
        before, after = self.before.value(path), self.twin.value(path)
        kinds = (str, list, dict) if self.shape.versions else str
        is_filled = before in (MISSING, "", [], {}) and isinstance(after, kinds) and len(after) > 0
        return is_filled and self.write.user.startswith("system:serviceaccount:")

    def _changes_nothing(self, path):
        before, after = self.before.values_beneath(path), self.twin.values_beneath(path)
        if self.write.subresource:
            return False
        if before == after and (path in self.before.containers) == (path in self.twin.containers):
            return self._is_gained(path)
        if not self._may_be_typed():
            return False
        gone = [each for each in self.before.containers - self.twin.containers if is_beneath(path, each)]
        if any(value for each in gone for value in self.before.values_beneath(each).values()):
            return False
        return all(_is_retyped(before.get(leaf), after.get(leaf)) for leaf in before.keys() | after.keys())

    def _may_be_typed(self):
        """kubectl has no Go types for a custom resource, so it means what it sends."""
        return bool(self.shape.versions) and not (self.is_named and self.write.manager.startswith("kubectl"))

    def _is_gained(self, path):
        gainers = self.twin.owners_of(path) - self.before.owners_of(path)
        return self.write.purpose != "migrate" and any(identity[0] == self.write.manager for identity in gainers)

    def _added(self):
        """What nobody owned, and the requester has set: a value, or an empty block."""
        owned = {stored_at(path) for paths in self.before.owners.values() for path in paths}
        changed = [path for path, value in self.twin.values.items() if value != self.before.value(path)]
        empty = [path for path in self.twin.containers - self.before.containers if not self.twin.holds_anything(path)]
        return [
            path
            for path in changed + empty
            if path[0] != "f:metadata"
            and not self.write.subresource
            and self._is_protected(path)
            and not (self._may_be_typed() and self._changes_nothing(path))
            and not any(is_beneath(each, path) for each in owned)
            and (self._is_gained(path) or self._is_gained(("f:stringData", *path[1:])))
        ]

    def _block(self, path):
        """An addition goes with all that the write made to hold it, such as a sidecar with its defaults."""
        prefixes = (path[:depth] for depth in range(1, len(path)))
        return next((prefix for prefix in prefixes if prefix not in self.before.containers), path)

    def _is_protected(self, path):
        if not self.scope.is_narrow:
            return path[0] != "f:status"
        return any(is_beneath(path, each) for each in self.shape.narrow) and not is_beneath(path, self.shape.excepted)

    def _is_holder(self, path):
        return path[-1][0] == "k" or path[-1][2:] in HOLDERS or path in self.before.containers

    def _is_taken(self, identity, path):
        # `flux migrate` moves an entry to another version, which gives an updater a new identity.
        moved = self.twin.owners.get((*identity[:3], self.write.version), set())
        kept = self.twin.owners.get(identity, moved)
        is_lost = path not in kept
        if not self._is_holder(path):
            return is_lost or self.before.value(path) != self.twin.value(path)
        # Owning a map is owning that it exists. It may come and go with the keys of others.
        lost_beneath = self.before.owners[identity] - kept
        speaks_for_itself = not any(other != path and is_beneath(other, path) for other in lost_beneath)
        return is_lost and speaks_for_itself and self.before.holds_anything(path) == self.twin.holds_anything(path)

    def _unit(self, path):
        """What has to come back for `path` to: a removed item or block does so whole."""
        for depth in range(1, len(path)):
            prefix = path[:depth]
            is_gone = prefix in self.before.containers and prefix not in self.twin.containers
            if is_gone and path[depth][0] == "f" and prefix[-1][2:] not in FREE_FORM:
                return prefix
        return path

    def check_revert(self, stored):
        after, before, twin = State(self.shape, stored), self.before, self.twin
        leaves = [path for _, path in self.returning if not self._is_holder(path)]
        units = [self._unit(stored_at(path)) for path in leaves]
        changed = [self._unit(stored_at(p)) for p in leaves if before.value(p) != twin.value(p)]
        changed += [unit for unit in units if unit in before.containers] + [p for p in leaves if p != stored_at(p)]
        blocks = [self._block(path) for path in self.added]
        units, changed = units + blocks, changed + blocks

        for identity, path in self.protected:
            if (identity, path) in self.returning or not (self._is_holder(path) or (identity, path) in self.filled):
                assert path in after.owners.get(identity, ()), f"{identity} did not get {path} back"
        for path in before.values.keys() | twin.values.keys() | after.values.keys():
            expected = before if any(is_beneath(path, unit) for unit in units) else twin
            assert after.value(path) == expected.value(path), f"wrong value at {path}"

        if not twin.owners and after.values == before.values:
            assert after.owners == before.owners, "a wipe that changed nothing else was not a no-op"
            return
        for path in {path for state in (before, twin, after) for paths in state.owners.values() for path in paths}:
            if any(is_beneath(each, unit) for unit in changed for each in (path, stored_at(path))):
                # An applier that has dropped the field from its manifest need not get it back.
                dropper = {(self.write.manager, "Apply", "", "")} - twin.owners_of(path)
                differing = after.owners_of(path) ^ before.owners_of(path)
                assert differing <= (dropper & before.owners_of(path) if self.write.verb == "apply" else set()), (
                    f"wrong owners of {path}"
                )
            elif not self._is_holder(path):
                returned = {identity for identity, taken in self.returning if taken == path}
                # Nobody comes to share a field that goes back, or its owner's next apply would conflict.
                others = twin.owners_of(path) & before.owners_of(path) if returned else twin.owners_of(path)
                assert after.owners_of(path) == others | returned, f"owners of {path} differ from the twin's"

    def undoes_all(self, stored):
        """Nothing is left of the write: no value, no claim, and no new order of items, which nobody owns."""
        after, before, twin = State(self.shape, stored), self.before, self.twin
        is_in_order = [p for p in twin.values if p in before.values] == [p for p in before.values if p in twin.values]
        has_same_values = (after.values, after.containers) == (before.values, before.containers)
        return is_in_order and has_same_values and after.owners == before.owners

    @property
    def is_beyond_telling(self):
        """A removed map was owned only for existing, and nobody owned what it held: it reads as atomic."""
        everyones = {path for state in (self.before, self.twin) for paths in state.owners.values() for path in paths}
        return any(
            path in self.before.containers
            and path[-1][2:] not in (*FREE_FORM, "finalizers")
            and path not in self.twin.owners.get(identity, ())
            and self.before.values_beneath(path) != self.twin.values_beneath(path)
            and not any(other != path and is_beneath(other, path) for other in everyones)
            for identity, path in self.protected
        )

    def owners_manifest(self, stored):
        """What the owner would apply: its protected fields, at the values that they had."""
        obj = copy.deepcopy(self.shape.base)
        obj["metadata"]["name"] = stored["metadata"]["name"]
        paths = {
            path for identity, path in self.protected if identity[1] == "Apply" and (identity, path) not in self.filled
        }
        required, now = State(self.shape, obj).values, State(self.shape, stored)
        for slot in self.shape.slots:
            value = self.before.value(slot.path)
            if value is not MISSING and slot.path in paths:
                slot.put(obj, base64.b64decode(value).decode() if slot.parts[0] == "stringData" else value)
            elif slot.path in required and now.value(slot.path) is not MISSING:
                slot.put(obj, now.value(slot.path))
        return obj
