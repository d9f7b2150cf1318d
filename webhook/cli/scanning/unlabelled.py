"""Children that lack a key which an inherit rule names, and whether `backfill` would give it to them."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence

import msgspec

from webhook.admission.questions import Answer, Asking, Found, ReadOwner
from webhook.admission.review import Metadata, metadata_of
from webhook.admission.target import selects_namespace
from webhook.admission.verdict import Settings
from webhook.cli.scanning.lookups import Lookups
from webhook.cli.scanning.problems import Problem
from webhook.cli.session import Session, as_arguments
from webhook.cluster.client import Object
from webhook.cluster.discovery import ApiResource
from webhook.cluster.facts import step
from webhook.fields.paths import LAST_APPLIED, render
from webhook.inherit.copying import Inheritance, inheritances
from webhook.inherit.maps import MAPS, MetadataMap
from webhook.inherit.parents import may_inherit
from webhook.policy.rules import InheritRule


class Children:
    """Parents come from the scan's own listing where they can, as one read for each would take most of its time."""

    def __init__(self, session: Session, settings: Settings, lookups: Lookups, rules: Sequence[InheritRule]) -> None:
        self.covered: Counter[str] = Counter()
        """The children of each rule."""
        self._session = session
        self._settings = settings
        self._lookups = lookups
        self._rules = rules
        self._listed: dict[tuple[str, str, str, str], tuple[ApiResource, bytes]] = {}
        self._lacking: list[tuple[ApiResource, bytes]] = []

    async def add(self, resource: ApiResource, obj: Object, metadata: Metadata) -> None:
        if not self._rules:
            return
        namespace, kept = obj["metadata"].get("namespace", ""), (resource, _essentials(obj))
        self._listed[resource.group, resource.kind, namespace, metadata.name] = kept
        if metadata.deletion_timestamp or not may_inherit(resource.name, namespace, metadata, self._settings):
            return
        rules = [rule for rule in self._rules if await self._reaches(rule, resource, namespace)]
        self.covered.update(rule.name for rule in rules)
        if any(
            _named_and_absent(rule, target, metadata) or rule.keys[target.name].wanted.wildcards
            for rule in rules
            for target in MAPS
        ):
            self._lacking.append(kept)

    async def problems(self) -> AsyncIterator[tuple[ApiResource, Object, Problem]]:
        for resource, encoded in self._lacking:
            obj = msgspec.json.decode(encoded)
            child, namespace = metadata_of(obj), obj["metadata"].get("namespace", "")
            rules = self._settings.policy.inheriting(resource.name, namespace)
            for target in MAPS:
                found = await self._run(inheritances(rules, target, child, namespace, target.of(child).keys()))
                for each in found:
                    if each.rule in self._rules and await self._reaches(each.rule, resource, namespace):
                        for problem in self._problems(resource, obj, child, target, each, found):
                            yield resource, obj, problem

    def _problems(
        self,
        resource: ApiResource,
        obj: Object,
        child: Metadata,
        target: MetadataMap,
        mine: Inheritance,
        found: list[Inheritance],
    ) -> list[Problem]:
        def problem(keys: list[str], summary: str, command: str = "") -> list[Problem]:
            fields = [render(target.path_of(key)) for key in sorted(keys)]
            return [Problem("unlabelled", mine.rule.name, "", fields, summary, command)] if keys else []

        supplied = {key for each in found for key in each.values}
        unsupplied = [key for key in _named_and_absent(mine.rule, target, child) if key not in supplied]
        when = "" if mine.rule.mode == "enforce" else " once the rule enforces"
        backfill = self._session.command("backfill", *as_arguments(resource, obj), "--apply")
        why = f"{next(iter(mine.failures))} cannot be read" if mine.failures else "no ancestor has it"
        return [
            *problem(list(mine.values), f"backfill would mend it{when}", backfill),
            *problem(unsupplied, f"backfill would not mend it, as {why}"),
        ]

    async def _reaches(self, rule: InheritRule, resource: ApiResource, namespace: str) -> bool:
        return rule.reaches(resource.name, namespace) and bool(
            await self._lookups.run(selects_namespace(rule, namespace))
        )

    async def _run(self, asking: Asking[list[Inheritance]]) -> list[Inheritance]:
        answer: Answer = None
        while True:
            question, result = step(asking, answer)
            if question is None:
                return result or []
            answer = (
                self._from_listing(question) if isinstance(question, ReadOwner) else None
            ) or await self._lookups.answer(question)

    def _from_listing(self, owner: ReadOwner) -> Found | None:
        for namespace in (owner.namespace, ""):
            if kept := self._listed.get((owner.api_version.rpartition("/")[0], owner.kind, namespace, owner.name)):
                return Found(msgspec.json.decode(kept[1]), kept[0].name, kept[0].kind)
        return None


def _named_and_absent(rule: InheritRule, target: MetadataMap, child: Metadata) -> list[str]:
    keys = rule.keys[target.name]
    return [key for key in keys.wanted.exact if key in keys and key not in target.of(child)]


def _essentials(obj: Object) -> bytes:
    """What inheritance reads of an object: about a tenth of its metadata."""
    metadata = obj["metadata"]
    annotations = {
        key: text for key, text in (metadata.get("annotations") or {}).items() if key != LAST_APPLIED[-1][2:]
    }
    entries = [
        entry | {"fieldsV1": {"f:metadata": (entry.get("fieldsV1") or {}).get("f:metadata", {})}}
        for entry in metadata.get("managedFields") or ()
    ]
    return msgspec.json.encode({"metadata": metadata | {"annotations": annotations, "managedFields": entries}})
