"""Children that lack a key or have a stale one, and whether `backfill` would mend that."""

import json
import re
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

import msgspec
from cachetools import LRUCache

from webhook.admission.lookups import Found, Lookup, Lookups, ReadOwner
from webhook.admission.review import Metadata
from webhook.admission.verdict import Settings
from webhook.cli import terminal
from webhook.cli.scan.differences import Difference, Differences, place_of
from webhook.cli.scan.problems import ScanProblem
from webhook.cli.scan.resolver import ScanResolver
from webhook.cli.session import Session, as_arguments
from webhook.inherit.ancestry import Ancestor, Ancestry
from webhook.inherit.drift import NO_ANCESTOR_HAS_IT, Drift, covering, drift_of, may_differ
from webhook.inherit.maps import MAPS
from webhook.inherit.origins import MANIFEST, manifest_metadata
from webhook.inherit.parents import Child, is_left_alone
from webhook.inherit.sources import Relation
from webhook.kube.client import Object
from webhook.kube.discovery import ApiResource
from webhook.policy.inherit import InheritRule

KEPT_LINES = 256

_STALE = {
    "outdated": "its ancestor has another value now",
    "unsupplied": "no ancestor has it any more",
    "record": "it has an entry of fieldguard's that can make an apply fail",
}
_NAMES_A_PARENT = re.compile(r"(owner|owning|parent)(?!.*namespace)|primary-resource$|[-/]name$")


class Children:
    """Parents come from the scan's own listing where they can, as one read for each would take most of its time."""

    def __init__(
        self, session: Session, settings: Settings, resolver: ScanResolver, rules: Sequence[InheritRule]
    ) -> None:
        self.covered: Counter[str] = Counter()
        """The children of each rule."""
        self.unsure: set[str] = set()
        """The UIDs of the children for which a look-up failed."""
        self._session = session
        self._settings = settings
        self._lookups = resolver
        self._rules = rules
        self._copies_manifest = any(MANIFEST in rule.keys["annotations"] for rule in rules)
        self._listed: dict[tuple[str, str, str, str], tuple[ApiResource, bytes]] = {}
        self._doubtful: list[tuple[ApiResource, bytes, list[InheritRule]]] = []
        self._with_keys: list[tuple[ApiResource, bytes, list[InheritRule]]] = []
        """The children that have a label or an annotation which their rules pass on."""
        self._lines: LRUCache[tuple[object, ...], list[Ancestor]] = LRUCache(KEPT_LINES)
        """Siblings share their ancestors, and a listing has them side by side."""
        self._parentless: dict[tuple[InheritRule, str], Metadata | None] = {}
        """For each rule and each type of child, an example. None once any of that type has had a parent."""

    async def add(self, resource: ApiResource, obj: Object, metadata: Metadata) -> tuple[str, ...]:
        """Returns the names of the rules that cover it."""
        if not self._rules:
            return ()
        namespace, kept = obj["metadata"].get("namespace", ""), (resource, _essentials(obj, self._copies_manifest))
        self._listed[resource.group, resource.kind, namespace, metadata.name] = kept
        child = Child(resource.name, namespace, metadata)
        rules = [
            rule
            for rule in await self._lookups.run(covering(child, self._settings), self._from_listing)
            if rule in self._rules
        ]
        self.covered.update(rule.name for rule in rules)
        reaching = [rule for rule in self._settings.policy.inheriting(resource.name, namespace) if rule in self._rules]
        if reaching and may_differ(rules, child):
            self._doubtful.append((*kept, rules))
        if keyed := [rule for rule in rules if any(key in rule.keys[m.name] for m in MAPS for key in m.of(metadata))]:
            self._with_keys.append((*kept, keyed))
        for rule in [] if is_left_alone(child, self._settings) else reaching:
            if rule in rules:
                self._parentless[rule, resource.name] = None
            elif resource.name in rule.resources.exact and rule.namespace_selector is None:
                self._parentless.setdefault((rule, resource.name), metadata)
        return tuple(rule.name for rule in rules)

    async def problems(self) -> AsyncIterator[tuple[ApiResource, Object, ScanProblem]]:
        for resource, encoded, rules in self._doubtful:
            obj = msgspec.json.decode(encoded)
            child = Child.of(resource.name, obj)
            asking = drift_of(child, rules, resource.api_version, self._settings)
            failures = self._lookups.failures
            found = await self._lookups.run(asking, self._from_listing)
            if self._lookups.failures > failures:
                self.unsure.add(obj["metadata"]["uid"])
            for drift in found:
                if drift.rule in self._rules:
                    problem = self._problem(resource, obj, drift)
                    if drift.obstacle == NO_ANCESTOR_HAS_IT:
                        problem = replace(problem, top=await self._top_of(drift.rule, child, resource))
                    yield resource, obj, problem
        for (rule, name), example in self._parentless.items():
            if example is not None:
                terminal.warn(f'rule "{rule.name}": none of the {name} has an ancestor. {_link_for(example)}')

    async def differences(self) -> list[Difference]:
        found = Differences()
        for resource, encoded, rules in self._with_keys:
            itself = Ancestor.of(Found(msgspec.json.decode(encoded), resource.name, resource.kind), Relation.OWNER)
            for rule in rules:
                ancestors = await self._ancestors(rule, Child(resource.name, itself.namespace, itself.metadata))
                found.add(rule, [itself, *(each for each in ancestors if each.resource in rule.parents)])
        return list(found)

    async def _top_of(self, rule: InheritRule, child: Child, resource: ApiResource) -> str:
        if ancestors := await self._ancestors(rule, child):
            return place_of(ancestors[-1].name, ancestors[-1].namespace)
        return f"Namespace/{child.namespace}" if child.namespace else resource.name

    async def _ancestors(self, rule: InheritRule, child: Child) -> list[Ancestor]:
        """Nearest first, and without the namespace."""
        owners = tuple(owner.uid for owner in child.metadata.owner_references or ())
        is_shared = owners and not rule.links and child.resource != "persistentvolumeclaims"
        key = (rule, child.namespace, owners if is_shared else child.metadata.uid)
        if (ancestors := self._lines.get(key)) is None:
            ancestors = self._lines[key] = await self._lookups.run(_all_of(Ancestry(rule, child)), self._from_listing)
        return ancestors

    def _problem(self, resource: ApiResource, obj: Object, drift: Drift) -> ScanProblem:
        flags = ["--prune", "--apply"] if drift.kind == "unsupplied" else ["--apply"]
        command = self._session.command("backfill", *as_arguments(resource, obj), *flags)
        if drift.kind in _STALE and drift.obstacle:
            summary = f"{_STALE[drift.kind]}, and it is left as it is, as {drift.obstacle}"
            return ScanProblem("stale", drift.rule.name, "", drift.fields, summary)
        if drift.kind in _STALE:
            return ScanProblem("stale", drift.rule.name, "", drift.fields, _STALE[drift.kind], command)
        if drift.obstacle:
            summary, command = f"backfill would not mend it, as {drift.obstacle}", ""
        else:
            summary = "backfill would mend it" + ("" if drift.rule.mode == "enforce" else " once the rule enforces")
        return ScanProblem("unlabelled", drift.rule.name, "", drift.fields, summary, command)

    def _from_listing(self, owner: Lookup) -> Found | None:
        if not isinstance(owner, ReadOwner) or owner.whole:
            return None
        for namespace in (owner.namespace, ""):
            if kept := self._listed.get((owner.api_version.rpartition("/")[0], owner.kind, namespace, owner.name)):
                return Found(msgspec.json.decode(kept[1]), kept[0].name, kept[0].kind)
        return None


def _all_of(ancestry: Ancestry) -> Lookups[list[Ancestor]]:
    ancestors = []
    while ancestor := (yield from ancestry.next_parent()):
        ancestors.append(ancestor)
    return ancestors


def _link_for(example: Metadata) -> str:
    fields = [target.spelled(key) for target in MAPS for key in target.of(example) if _NAMES_A_PARENT.search(key)]
    # A key that only ends in `name` is the weakest guess.
    field = min(fields, key=lambda field: not re.search("own|parent|primary", field), default=".metadata.labels.KEY")
    return f"If a field names their parent, add a link, such as links: [{{parent: RESOURCE, name: '{field}'}}]"


def _essentials(obj: Object, keeps_manifest: bool) -> bytes:
    """What inheritance reads of an object: about a tenth of its metadata."""
    metadata = obj["metadata"]
    annotations = metadata.get("annotations") or {}
    if MANIFEST in annotations and not keeps_manifest:
        annotations = annotations | {MANIFEST: json.dumps({"metadata": manifest_metadata(annotations[MANIFEST])})}
    entries = [
        entry | {"fieldsV1": {"f:metadata": (entry.get("fieldsV1") or {}).get("f:metadata", {})}}
        for entry in metadata.get("managedFields") or ()
    ]
    return msgspec.json.encode({"metadata": metadata | {"annotations": annotations, "managedFields": entries}})
