"""One pass over the cluster's metadata. It keeps the problems, and not the objects."""

import difflib
from collections import Counter
from dataclasses import dataclass, field

from webhook.admission.verdict import Settings
from webhook.cli.scan.coverage import coverage_of
from webhook.cli.scan.held import Holdings
from webhook.cli.scan.lookups import Lookups
from webhook.cli.scan.problems import Problem
from webhook.cli.scan.unlabelled import Children
from webhook.cli.scan.ways_out import ways_out
from webhook.cli.session import Scope, Session
from webhook.kube.client import Object
from webhook.kube.discovery import ApiResource
from webhook.policy.inherit import InheritRule
from webhook.policy.protect import ProtectRule
from webhook.policy.scope import Rule

Key = tuple[str, str, str]


@dataclass
class Scan:
    rules: list[Rule]
    covered: Counter[str] = field(default_factory=Counter)
    """The number of objects under each rule."""
    managers: set[str] = field(default_factory=set)
    objects: dict[Key, tuple[ApiResource, Object, list[Problem]]] = field(default_factory=dict)
    """Those with problems, each cut down to its name."""

    def add(self, resource: ApiResource, obj: Object, problem: Problem) -> None:
        namespace, name = obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
        named = {"metadata": {"namespace": namespace, "name": name}}
        self.objects.setdefault((namespace, resource.name, name), (resource, named, []))[2].append(problem)

    def warnings(self) -> list[str]:
        idle = (rule for rule in self.rules if not self.covered[rule.name])
        return [f'rule "{rule.name}" covers no object{self._hint(rule)}' for rule in idle]

    def _hint(self, rule: Rule) -> str:
        if not isinstance(rule, ProtectRule) or rule.only_through:
            return ""
        if seen := sorted(name for name in self.managers if name in rule.managers):
            return f'; the manager "{seen[0]}" exists, but not on an object that the rule guards'
        # A preset's names are spelled right, so only a very like one is worth a mention.
        likeness = [
            (difflib.SequenceMatcher(None, pattern.lower(), name.lower()).ratio(), name)
            for pattern in rule.managers.patterns
            for name in self.managers
        ]
        ratio, nearest = max(likeness, default=(-1, ""))
        return f'; the nearest manager name that exists is "{nearest}"' if ratio >= (0.85 if rule.preset else 0) else ""


async def sweep(session: Session, settings: Settings, scope: Scope, rules: list[Rule]) -> Scan:
    scan = Scan(rules)
    lookups = Lookups(session, "" if scope.all_namespaces else scope.namespace or "")
    protect = [rule for rule in rules if isinstance(rule, ProtectRule)]
    inherit = [rule for rule in rules if isinstance(rule, InheritRule)]
    holdings, children = Holdings(session, settings, lookups), Children(session, settings, lookups, inherit)

    def is_wanted(resource: ApiResource) -> bool:
        return any(resource.name in rule.resources for rule in rules) or any(
            resource.name in rule.parents for rule in inherit
        )

    async for resource, obj in session.select(scope, wanted=is_wanted):
        coverage = await coverage_of(resource, obj, settings, lookups)
        scan.managers.update(entry.manager for entry in coverage.metadata.managed_fields or () if entry.manager)
        if covering := [rule for rule in protect if rule in coverage.entries]:
            scan.covered.update(rule.name for rule in covering)
            for problem in (*await holdings.problems(coverage, covering), *ways_out(session, coverage, covering)):
                scan.add(resource, obj, problem)
        await children.add(resource, obj, coverage.metadata)
    async for resource, obj, problem in children.problems():
        scan.add(resource, obj, problem)
    scan.covered += children.covered
    return scan
