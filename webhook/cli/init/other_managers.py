"""The managers that no preset knows: which of them `init` proposes a rule for, and why not the others."""

import re
from collections import Counter, defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from functools import lru_cache

from webhook.admission.manager_names import CONTROL_PLANE, account_name, is_named_after
from webhook.kube.client import Object
from webhook.policy.globs import Globs
from webhook.policy.people import BUILT_IN_PEOPLE
from webhook.policy.presets import PRESETS

MAX_RULES = 20

_PEOPLE = Globs(
    [
        *BUILT_IN_PEOPLE.names.patterns,
        *("Go-http-client", "OpenAPI-Generator", "Python-urllib", "python-requests", "unknown", ""),
    ]
)
_BOOKKEEPERS = Globs(["before-first-apply", "ancient-changes", "fieldguard*"])
_PRESET_PARTS = Globs(
    [
        *(name for preset in PRESETS.values() for name in preset.managers),
        *(account_name(user) for preset in PRESETS.values() for user in preset.writers or ()),
        "gotk-*",
    ]
)
_COMPANIONS = sorted({user for preset in PRESETS.values() for each in preset.companions for user in each.users})
# A version such as -v2, _1.4.2 or /v0.3.1-rc1, or a build's hash. It takes the rest of the name with it.
_VERSION = re.compile(r"(?:(?<=[-_./ @]v)\d+\b|(?<![\d.])\d+\.\d+|(?<=[-_./ @])(?=[a-f]*\d)[0-9a-f]{7,}\b).*")


@lru_cache(maxsize=1024)
def unversioned(manager: str) -> str:
    """A rule for one version would deny the next one's writes."""
    return _VERSION.sub("*", manager)


@lru_cache(maxsize=1024)
def why_left_out(manager: str) -> str | None:
    if manager in _PEOPLE:
        return "people's tools and client libraries"
    if manager in CONTROL_PLANE or manager in _BOOKKEEPERS or manager.startswith("kube-"):
        return "the cluster's own"
    # Helm, for one, deploys as "helm" and keeps its books as "Helm". A rule for one name would stop the other.
    if manager.lower() in _PRESET_PARTS:
        return "parts of a tool that has a preset"
    if is_named_after(manager, _COMPANIONS):
        return "companions, which share their fields with a deploy tool"
    if "*" in manager or not manager.isprintable() or not re.search("[^v\\W_]", unversioned(manager)):
        return "names that a rule cannot match safely"
    return None


def holds_content(entry: Object) -> bool:
    return not entry.get("subresource") and bool(entry.get("fieldsV1", {}).keys() - {"f:metadata", "f:status"})


@dataclass
class Candidate:
    """One program's names, and the number of objects on which they were seen, by resource."""

    names: set[str] = field(default_factory=set)
    seen: Counter[str] = field(default_factory=Counter)


class OtherManagers:
    def __init__(self) -> None:
        self._seen: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._left_out: dict[str, str] = {}
        self._together: set[str] = set()

    def add(self, resource: str, entries: list[Object], is_bookkeeping: bool) -> None:
        names = set()
        for entry in entries:
            manager = entry.get("manager", "")
            if why := why_left_out(manager):
                self._left_out[manager] = why
            elif is_bookkeeping:
                self._left_out.setdefault(unversioned(manager), "they only write Helm's release records")
            elif not holds_content(entry):
                self._left_out.setdefault(unversioned(manager), "they only set metadata, status or scale")
            else:
                names.add(unversioned(manager))
        for name in names:
            self._seen[name][resource] += 1
            if len(names) > 1 and any(_family(name) == _family(other) for other in names - {name}):
                self._together.add(name)

    def proposal(self, operators: Set[str], parents: Set[str]) -> tuple[list[Candidate], dict[str, list[str]]]:
        """The largest candidates, and the names left out, by the reason.

        A rule by name would deny an operator: under its other names, and on the parents, to which it may write too.
        """
        families = {_family(unversioned(name)) for name in operators if not why_left_out(name)}
        proposed: dict[str, Counter[str]] = {}
        reasons = dict(self._left_out)
        for name, seen in self._seen.items():
            if _family(name) in families:
                reasons[name] = "operators, which the preset knows by their owner references"
            elif beside_parents := Counter({each: count for each, count in seen.items() if each not in parents}):
                proposed[name] = beside_parents
            else:
                reasons[name] = "they only write what an operator may write too"
        programs: defaultdict[tuple[bool, str], Candidate] = defaultdict(Candidate)
        for name, seen in sorted(proposed.items()):
            # Like names on one object are one program's, and under separate rules they would stop each other.
            candidate = programs[name in self._together, _family(name) if name in self._together else name]
            candidate.names.add(name)
            candidate.seen |= seen
        ranked = sorted(programs.values(), key=lambda candidate: -candidate.seen.total())
        left_out: defaultdict[str, list[str]] = defaultdict(list)
        for name, why in sorted(reasons.items()):
            if name not in proposed:
                left_out[why].append(name)
        for candidate in ranked[MAX_RULES:]:
            left_out[f"seen on fewer objects than the first {MAX_RULES}"] += sorted(candidate.names)
        return ranked[:MAX_RULES], left_out


def _family(name: str) -> str:
    return re.split(r"[-_./ ]", name.lower())[0]
