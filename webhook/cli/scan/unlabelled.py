"""Children that lack a key which an inherit rule names, and whether `backfill` would give it to them."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence

import msgspec

from webhook.admission.questions import Found, Question, ReadOwner
from webhook.admission.review import Metadata
from webhook.admission.verdict import Settings
from webhook.cli.scan.lookups import Lookups
from webhook.cli.scan.problems import Problem
from webhook.cli.session import Session, as_arguments
from webhook.fields.paths import LAST_APPLIED
from webhook.inherit.gaps import Gap, covering, gaps, may_lack
from webhook.inherit.parents import Child
from webhook.kube.client import Object
from webhook.kube.discovery import ApiResource
from webhook.policy.inherit import InheritRule


class Children:
    """Parents come from the scan's own listing where they can, as one read for each would take most of its time."""

    def __init__(self, session: Session, settings: Settings, lookups: Lookups, rules: Sequence[InheritRule]) -> None:
        self.covered: Counter[str] = Counter()
        """The children of each rule."""
        self._session = session
        self._settings = settings
        self._lookups = lookups
        self._rules = rules
        self._copies_annotations = any(rule.keys["annotations"].wanted for rule in rules)
        self._listed: dict[tuple[str, str, str, str], tuple[ApiResource, bytes]] = {}
        self._lacking: list[tuple[ApiResource, bytes]] = []

    async def add(self, resource: ApiResource, obj: Object, metadata: Metadata) -> None:
        if not self._rules:
            return
        namespace, kept = obj["metadata"].get("namespace", ""), (resource, _essentials(obj, self._copies_annotations))
        self._listed[resource.group, resource.kind, namespace, metadata.name] = kept
        child = Child(resource.name, namespace, metadata)
        rules = [
            rule
            for rule in await self._lookups.run(covering(child, self._settings), self._from_listing)
            if rule in self._rules
        ]
        self.covered.update(rule.name for rule in rules)
        if any(may_lack(rule, child) for rule in rules):
            self._lacking.append(kept)

    async def problems(self) -> AsyncIterator[tuple[ApiResource, Object, Problem]]:
        for resource, encoded in self._lacking:
            obj = msgspec.json.decode(encoded)
            for gap in await self._lookups.run(gaps(Child.of(resource.name, obj), self._settings), self._from_listing):
                if gap.rule in self._rules:
                    yield resource, obj, self._problem(resource, obj, gap)

    def _problem(self, resource: ApiResource, obj: Object, gap: Gap) -> Problem:
        if gap.obstacle:
            summary, command = f"backfill would not mend it, as {gap.obstacle}", ""
        else:
            summary = "backfill would mend it" + ("" if gap.rule.mode == "enforce" else " once the rule enforces")
            command = self._session.command("backfill", *as_arguments(resource, obj), "--apply")
        return Problem("unlabelled", gap.rule.name, "", gap.fields, summary, command)

    def _from_listing(self, owner: Question) -> Found | None:
        if not isinstance(owner, ReadOwner):
            return None
        for namespace in (owner.namespace, ""):
            if kept := self._listed.get((owner.api_version.rpartition("/")[0], owner.kind, namespace, owner.name)):
                return Found(msgspec.json.decode(kept[1]), kept[0].name, kept[0].kind)
        return None


def _essentials(obj: Object, all_annotations: bool) -> bytes:
    """What inheritance reads of an object: about a tenth of its metadata."""
    metadata = obj["metadata"]
    annotations = {
        key: text
        for key, text in (metadata.get("annotations") or {}).items()
        if all_annotations or key != LAST_APPLIED[-1][2:]
    }
    entries = [
        entry | {"fieldsV1": {"f:metadata": (entry.get("fieldsV1") or {}).get("f:metadata", {})}}
        for entry in metadata.get("managedFields") or ()
    ]
    return msgspec.json.encode({"metadata": metadata | {"annotations": annotations, "managedFields": entries}})
