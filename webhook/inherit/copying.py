"""A new object gets chosen labels from its ancestors: its own value wins, then the nearest ancestor's own value.

An inherited label has no owner in managedFields. That is how it is told from an object's own.
"""

from collections import deque
from collections.abc import Callable, Set
from dataclasses import dataclass, field

from webhook.admission import patches
from webhook.admission.findings import Finding, outcome_of
from webhook.admission.messages import listed, plain
from webhook.admission.questions import Asking, Failed, Found, ReadOwner
from webhook.admission.review import Metadata, Review, followed_owners, metadata_of
from webhook.admission.verdict import Job, Settings, Verdict, creation_job
from webhook.fields import outlines
from webhook.fields.paths import LABELS, label_path, render
from webhook.policy.exemptions import NEVER_CHILDREN, SYSTEM_NAMESPACES
from webhook.policy.rules import InheritRule
from webhook.protect.objection import selects_namespace

OPT_OUT = "fieldguard.io/inherit"
MIRROR_POD = "kubernetes.io/config.mirror"
MAX_ANCESTORS = 32


@dataclass
class Legacy:
    """What one rule found among the ancestors."""

    labels: dict[str, str] = field(default_factory=dict)
    sources: dict[str, list[str]] = field(default_factory=dict)
    """The keys that each ancestor supplied."""
    failures: dict[str, Failed] = field(default_factory=dict)
    """Why each unreadable owner could not be read."""


def may_inherit(resource: str, namespace: str, metadata: Metadata, settings: Settings) -> bool:
    annotations = metadata.annotations or {}
    return bool(metadata.owner_references) and not (
        resource in NEVER_CHILDREN
        or namespace == settings.own_namespace
        or namespace in SYSTEM_NAMESPACES
        or annotations.get(OPT_OUT, "").lower() == "false"
        or MIRROR_POD in annotations
    )


def inherit(review: Review, settings: Settings, jobs: Set[Job], verdict: Verdict) -> Asking[None]:
    if review.subresource or not may_inherit(review.resource, review.request_namespace, review.new, settings):
        return
    creating = review.operation == "CREATE"
    present = verdict.labels or {}
    dropped = None if creating else (review.old.labels or {}).keys() - present.keys() - owned_labels(review.old)
    if not creating and (not dropped or review.is_stale or review.old.deletion_timestamp):
        return

    added: dict[str, str] = {}
    for rule in settings.policy.inheriting(review.resource, review.namespace):
        if (creation_job(rule) if creating else Job.INHERIT) not in jobs:
            continue
        legacy = yield from find_legacy(rule, review.new, review.namespace, present.keys() | added.keys(), dropped)
        _report(rule, legacy, creating, verdict)
        if rule.mode == "enforce":
            added |= legacy.labels
    if added:
        verdict.patch += patches.adding_labels(present, added)
        verdict.labels = present | added


def find_legacy(
    rule: InheritRule, child: Metadata, namespace: str, present: Set[str], only: Set[str] | None = None
) -> Asking[Legacy]:
    """Reads ancestors, nearest first, and stops when there is nothing left to ask for."""
    legacy = Legacy()

    def is_wanted(key: str) -> bool:
        is_open = key not in present and key not in legacy.labels
        return is_open and (only is None or key in only) and rule.passes_on(key)

    def is_complete() -> bool:
        return not (only is None and rule.labels.wildcards) and not any(map(is_wanted, only or rule.labels.exact))

    if is_complete():
        return legacy
    selected = yield from selects_namespace(rule, namespace)
    if isinstance(selected, Failed):
        legacy.failures[f"Namespace/{namespace}"] = selected
    if selected is not True:
        return legacy

    queue = deque(followed_owners(child))
    seen: set[str] = set()
    while queue and len(seen) < MAX_ANCESTORS and not is_complete():
        owner = queue.popleft()
        if owner.uid in seen:
            continue
        seen.add(owner.uid)
        answer = yield ReadOwner(owner.api_version, owner.kind, namespace, owner.name)
        if isinstance(answer, Failed):
            legacy.failures[f"{owner.kind}/{owner.name}"] = answer
        elif isinstance(answer, Found) and (ancestor := metadata_of(answer.value)).uid == owner.uid:
            if answer.resource in rule.parents and (labels := _own_labels(ancestor, is_wanted)):
                legacy.labels |= labels
                legacy.sources[f"{owner.kind}/{owner.name}"] = list(labels)
            queue += followed_owners(ancestor)
    return legacy


def owned_labels(metadata: Metadata) -> set[str]:
    entries = metadata.managed_fields or ()
    return {step[2:] for entry in entries for step in outlines.node_at(entry.outline, LABELS) or ()}


def inherited_labels(metadata: Metadata) -> set[str]:
    """With no owners an object inherited nothing, and with no managedFields there is no telling."""
    if not (metadata.labels and metadata.owner_references and metadata.managed_fields):
        return set()
    return metadata.labels.keys() - owned_labels(metadata)


def _own_labels(ancestor: Metadata, is_wanted: Callable[[str], bool]) -> dict[str, str]:
    labels = {key: value for key, value in (ancestor.labels or {}).items() if is_wanted(key)}
    inherited = inherited_labels(ancestor) if labels else ()
    return {key: value for key, value in labels.items() if key not in inherited}


def _report(rule: InheritRule, legacy: Legacy, creating: bool, verdict: Verdict) -> None:
    mode = rule.mode
    blocks = rule.required and creating
    for owner, failed in legacy.failures.items():
        reason = failed.reason
        outcome = outcome_of("deny", mode) if blocks else "unreadable"
        verdict.findings.append(
            Finding(rule.name, mode, outcome, owner, [render(LABELS)], reason, True, failed.forbidden)
        )
        problem = f'rule "{rule.name}" needs the labels of {plain(owner, 100)}: {plain(reason, 400)}'
        if outcome == "denied":
            verdict.denial = problem
        elif mode != "audit":
            verdict.warnings.append(problem)
    if blocks and legacy.failures:
        return
    for source, keys in legacy.sources.items():
        fields = [render(label_path(key)) for key in keys]
        outcome = outcome_of("inherit" if creating else "restore", mode)
        verdict.findings.append(Finding(rule.name, mode, outcome, source, fields, is_inheritance=True))
        labels = f'{listed(keys, 80)} from {plain(source, 60)} (rule "{rule.name}")'
        if mode == "warn":
            verdict.warnings.append(f"enforcing would {'copy' if creating else 'put back'} the label {labels}")
        elif outcome == "restored":
            verdict.warnings.append(f'put back the label {labels}; to drop it, annotate {OPT_OUT}="false"')
