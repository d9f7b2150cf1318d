"""One pass over the cluster's metadata. It keeps the problems, and not the objects."""

import difflib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from webhook.admission.verdict import Settings
from webhook.cli.scan.coverage import coverage_of
from webhook.cli.scan.differences import Difference
from webhook.cli.scan.edited import LiveEdit, live_edits
from webhook.cli.scan.held import HeldFields
from webhook.cli.scan.problems import ScanProblem
from webhook.cli.scan.report_types import is_our_report
from webhook.cli.scan.resolver import ScanResolver
from webhook.cli.scan.unlabelled import Children
from webhook.cli.scan.waivers import overrides_and_waivers
from webhook.cli.selected_labels import warn_of_selected_labels
from webhook.cli.session import Scope, Session
from webhook.kube.client import Object
from webhook.kube.discovery import ApiResource
from webhook.policy.inherit import InheritRule
from webhook.policy.presets import Protects
from webhook.policy.protect import ProtectRule
from webhook.policy.scope import Rule

ScannedKey = tuple[str, str, str]
"""A namespace, a resource and a name."""


def key_of(resource: ApiResource, obj: Object) -> ScannedKey:
    return obj["metadata"].get("namespace", ""), resource.name, obj["metadata"]["name"]


@dataclass
class Scan:
    rules: list[Rule]
    covered: Counter[str] = field(default_factory=Counter)
    """The number of objects under each rule."""
    managers: set[str] = field(default_factory=set)
    objects: dict[ScannedKey, tuple[ApiResource, Object, list[ScanProblem]]] = field(default_factory=dict)
    """Those with problems, each cut down to its name and UID."""
    edits: list[LiveEdit] = field(default_factory=list)
    """Only those that are known to do harm are problems too."""
    differences: list[Difference] = field(default_factory=list)
    """These are no problems, as an object may have a value of its own."""
    passed: Counter[str] = field(default_factory=Counter)
    """For each namespace, the pairs of an object and a rule that covers it with no problem."""
    has_failed_lookups: bool = False
    """A look-up failed for another reason than a missing right, so any problem may be missing."""
    unsure: set[str] = field(default_factory=set)
    """The UIDs of the objects for which a look-up failed, for any reason."""

    def add(self, resource: ApiResource, obj: Object, problem: ScanProblem) -> None:
        named = {"metadata": {key: obj["metadata"].get(key, "") for key in ("namespace", "name", "uid")}}
        self.objects.setdefault(key_of(resource, obj), (resource, named, []))[2].append(problem)

    def count_passes(self, key: ScannedKey, rules: Iterable[str]) -> None:
        failed = {problem.rule for problem in self.objects[key][2]} if key in self.objects else ()
        self.passed[key[0]] += sum(rule not in failed for rule in rules)

    def in_order(self) -> list[tuple[ApiResource, Object, list[ScanProblem]]]:
        return [self.objects[key] for key in sorted(self.objects)]

    def warnings(self) -> list[str]:
        if not self.rules:
            return ["there are no rules; `fieldguard init` writes a starter policy"]
        idle = (rule for rule in self.rules if not self.covered[rule.name])
        return [f'rule "{rule.name}" covers no object{self._hint(rule)}' for rule in idle]

    def _hint(self, rule: Rule) -> str:
        if not isinstance(rule, ProtectRule) or rule.protects is Protects.REPLICAS:
            return ""
        if rule.protects.is_about_children and not rule.managers:
            return "; none has such a parent in an owner reference that a program has set"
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
    resolver = ScanResolver(session, "" if scope.all_namespaces else scope.namespace or "")
    protect = [rule for rule in rules if isinstance(rule, ProtectRule)]
    inherit = [rule for rule in rules if isinstance(rule, InheritRule)]
    held_fields, children = HeldFields(session, settings, resolver), Children(session, settings, resolver, inherit)

    def is_wanted(resource: ApiResource) -> bool:
        return any(resource.name in rule.resources for rule in rules) or any(
            resource.name in rule.parents for rule in inherit
        )

    inheriting: list[tuple[ScannedKey, tuple[str, ...]]] = []
    async for resource, obj in session.select(scope, wanted=is_wanted):
        if is_our_report(resource, obj):
            continue  # A report that counted itself would never be removed.
        failures = resolver.failures
        coverage = await coverage_of(resource, obj, settings, resolver)
        scan.managers.update(entry.manager for entry in coverage.metadata.managed_fields or () if entry.manager)
        if covering := [rule for rule in protect if rule in coverage.entries]:
            scan.covered.update(rule.name for rule in covering)
            edits = await live_edits(coverage, covering, resolver, session.client.clock.datetime())
            scan.edits += edits
            for problem in (
                *await held_fields.problems(coverage, covering, edits),
                *overrides_and_waivers(session, coverage, covering),
            ):
                scan.add(resource, obj, problem)
            scan.count_passes(key_of(resource, obj), (rule.name for rule in covering))
        if rule_names := await children.add(resource, obj, coverage.metadata):
            inheriting.append((key_of(resource, obj), rule_names))
        if resolver.failures > failures:
            scan.unsure.add(obj["metadata"]["uid"])
    async for resource, obj, problem in children.problems():
        scan.add(resource, obj, problem)
    for key, rule_names in inheriting:
        scan.count_passes(key, rule_names)
    scan.edits.sort(key=lambda edit: (edit.identity["namespace"], edit.title))
    scan.differences = await children.differences()
    scan.covered += children.covered
    scan.unsure |= children.unsure
    scan.has_failed_lookups = resolver.has_failed
    await warn_of_selected_labels(session, settings, scope, inherit)
    return scan
