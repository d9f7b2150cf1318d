"""How far one edit can be generalised, going by what an operator's children look like.

An operator may build two children of one resource in different code, and may look after only some keys of a map.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from webhook.admission.review import Metadata, OwnerReference
from webhook.cli.report.evidence import Evidence
from webhook.cli.report.rule_text import is_literal
from webhook.fields.entries import Entry
from webhook.fields.outlines import node_at
from webhook.fields.paths import ANNOTATIONS, LABELS, Path
from webhook.policy.globs import Globs
from webhook.policy.operators import PARENT_NAME, Fate
from webhook.protect.marks import held_by
from webhook.protect.parents import holds
from webhook.state.objects import seconds_of

MAX_ENTRIES = 50
MAX_NAMES = 12
"""Beyond this, the names are taken to be random, and not worth listing."""

_DATA: Path = ("f:data",)
_ROUTING = (("f:spec", "f:ports"), ("f:spec", "f:selector"))
NEVER_REWRITTEN = ("pods", "persistentvolumeclaims")
"""An operator can only patch these, so it chooses which keys to look after."""
_SELDOM_REWRITTEN = (*NEVER_REWRITTEN, "serviceaccounts")
_COMPARED_BY_DATA = ("configmaps", "secrets")
"""Many operators write these again only when their data differs, or when they cannot find them."""
_CONFIGURATION_FILE = re.compile(r"\.(cfg|cnf|conf|ini|json|properties|toml|xml|ya?ml)(\.gz)?$")
_FINGERPRINT = re.compile(r"hash|checksum|digest", re.IGNORECASE)
_RANDOM_SUFFIX = re.compile(r"-(?=[a-z]*[0-9])[a-z0-9]{5,}$")
_SET_ONCE = re.compile(r"(?i:creat|timestamp)|[a-z]At$|[-_]at$")


@dataclass
class _Role:
    """The children that have one name, apart from their parent's."""

    label_keys: set[str] = field(default_factory=set)
    data_keys: set[str] = field(default_factory=set)
    is_headless: bool = False


class ChildType:
    """The children of one resource, under all parents of one kind."""

    def __init__(self, resource: str) -> None:
        self.entries: list[Entry] = []
        """Some of the operator's."""
        self._resource = resource
        self._roles: dict[str, _Role] = {}
        # The keys that the operator holds on any child.
        self._label_keys: set[str] = set()
        self._annotation_keys: set[str] = set()
        self._keys_naming_parent: set[str] = set()
        self._is_patched = False
        """The operator has written one of them again since it created it."""

    def add(self, child: Metadata, parent: OwnerReference, created: float, lost_labels: list[str]) -> str:
        """Returns the child's role, which is its name as `whenName` takes it. People removed `lost_labels`."""
        operator = [entry for entry in child.managed_fields or () if holds(entry, parent)]
        self.entries += operator[: MAX_ENTRIES - len(self.entries)]
        self._is_patched |= any(seconds_of(entry.time) > created + 1 for entry in operator)
        held = held_by(operator, child)
        self._label_keys.update(held.labels or ())
        self._annotation_keys.update(held.annotations or ())
        self._keys_naming_parent.update(key for key, value in (held.labels or {}).items() if value == parent.name)

        whole_word = rf"(?<![a-z0-9]){re.escape(parent.name)}(?![a-z0-9])"
        name = re.sub(whole_word, PARENT_NAME, child.generate_name or child.name, count=1)
        name = f"{name}*" if child.generate_name else _RANDOM_SUFFIX.sub("-*", name)
        role = self._roles.setdefault(name, _Role())
        role.label_keys.update(child.labels or (), lost_labels)
        role.is_headless |= any(entry.reaches(("f:spec", "f:clusterIP")) for entry in operator)
        for entry in child.managed_fields or () if self._resource == "secrets" else ():
            for path in (_DATA, ("f:stringData",)):
                role.data_keys.update(step[2:] for step in node_at(entry.outline, path) or () if step != ".")
        return name

    def label_keys(self, role: str) -> frozenset[str]:
        return frozenset(self._roles[role].label_keys & self._label_keys)

    def narrowed(self, evidence: Evidence, edited: Iterable[str]) -> Iterator[Evidence]:
        """Once for each group of like children that has one of the `edited` roles."""
        groups: dict[object, list[str]] = {}
        for role in sorted(self._roles):
            groups.setdefault(self._likeness(role, evidence.path), []).append(role)
        if len(groups) < 2:
            yield self._within_its_map(evidence, list(self._roles))
            return
        edited = set(edited)
        for roles in groups.values():
            seen, others = [role for role in roles if role in edited], self._roles.keys() - roles
            listed = roles if seen and len(roles) <= MAX_NAMES else seen
            if names := tuple(role for role in listed if _tells_apart(role, others)):
                yield self._within_its_map(evidence, roles)._replace(names=names)

    def _likeness(self, role: str, path: Path) -> object:
        if self._is_applied:
            return None
        if self._resource != "services":
            return self.label_keys(role)
        # Labels tell nothing here, as the same code gives Services different ones for monitors to select.
        # A Service that gets an address is patched, to keep that address. A headless one is often written whole.
        return path[0] == "f:spec" and path[:2] not in _ROUTING and self._roles[role].is_headless

    @property
    def _is_applied(self) -> bool:
        """A server-side apply puts back all that the operator sets, whichever code built it."""
        return bool(self.entries) and all(entry.operation == "Apply" for entry in self.entries)

    def _within_its_map(self, evidence: Evidence, roles: list[str]) -> Evidence:
        if evidence.guard == "additions":
            return evidence
        spared = tuple((*evidence.path[:2], f"f:{key}") for key in sorted(self._exceptions(evidence)))
        # An operator that leaves a changed password alone still generates a new one in place of a removed one.
        is_changed_secret = (self._resource, evidence.guard, evidence.path[:-1]) == ("secrets", "changes", _DATA)
        return evidence._replace(
            is_typical=evidence.is_typical and self._is_typical(evidence, roles),
            spared=spared,
            spares_removals=is_changed_secret and evidence.fate is Fate.LASTS,
        )

    def _exceptions(self, evidence: Evidence) -> Iterable[str]:
        """The keys of its map that are likely to have the opposite fate."""
        where = evidence.path[:-1]
        if evidence.fate is Fate.UNDONE:
            return filter(_SET_ONCE.search, self._annotation_keys) if where == ANNOTATIONS else ()
        keys = {LABELS: self._label_keys, ANNOTATIONS: self._annotation_keys}.get(where, set())
        if where == LABELS and self._resource in _COMPARED_BY_DATA:
            # It would not have invented a label that names the parent, unless it finds the child by that.
            return [key for key in self._keys_naming_parent if not key.startswith("app.kubernetes.io/")]
        minds_some = self._is_patched and self._resource in _SELDOM_REWRITTEN
        return [key for key in keys if minds_some and _is_in_domain(key, evidence.parent)]

    def _is_typical(self, evidence: Evidence, roles: list[str]) -> bool:
        where, key = evidence.path[:-1], evidence.path[-1][2:]
        if evidence.fate is Fate.LASTS:
            return not (where == ANNOTATIONS and _SET_ONCE.search(key))
        if where == _DATA and self._resource == "secrets":
            # Whichever keys are put back, a generated password is not.
            keys = [each for role in roles for each in self._roles[role].data_keys]
            return bool(keys) and all(map(_CONFIGURATION_FILE.search, keys))
        if where not in (LABELS, ANNOTATIONS) or self._is_applied:
            return True
        if where == ANNOTATIONS:
            # An operator may notice only the hash that it compares.
            return not (self._resource in NEVER_REWRITTEN or _FINGERPRINT.search(key))
        return not (self._resource in _SELDOM_REWRITTEN or self.finds_by(evidence.path))

    def finds_by(self, path: Path) -> bool:
        """Whether the operator may write the child anew only because it misses it under this label."""
        return self._resource in _COMPARED_BY_DATA and path[:-1] == LABELS and path[-1][2:] in self._keys_naming_parent


def _is_in_domain(key: str, parent: str) -> bool:
    """Whether the operator invented this key, as it did `cnpg.io/role` under a `Cluster.postgresql.cnpg.io`."""
    domain, slash, _ = key.partition("/")
    return bool(slash) and parent.endswith(f".{domain}")


def _tells_apart(role: str, others: set[str]) -> bool:
    return is_literal(role.removesuffix("*")) and not Globs([role]).any_of(others)
