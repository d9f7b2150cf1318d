"""Someone who is not a protected manager may not take its fields. This finds the cases; `modes` acts on them."""

from collections.abc import Set
from dataclasses import dataclass

from webhook.admission.questions import Asking, Failed
from webhook.admission.review import Review
from webhook.admission.verdict import Job, Settings, Verdict
from webhook.fields.paths import REPLICAS, Path
from webhook.policy.exemptions import CONTROL_PLANE_USERS, SYSTEM_NAMESPACES, UNPROTECTED_RESOURCES
from webhook.policy.rules import ProtectRule
from webhook.protect.objection import Case, Subject, read_subject, selects_namespace
from webhook.protect.override import read_override
from webhook.protect.ownership import Ownership, Take
from webhook.protect.scale import read_replicas_path
from webhook.tools import flux, hpa

GUARDED_SUBRESOURCES = ("", "scale", "resize")


@dataclass(slots=True)
class Charges:
    cases: list[Case]
    subject: Subject
    replicas: Path | None
    """For `/scale`, the scaled object's own path to its replicas."""

    def shown(self, take: Take) -> Path:
        return self.replicas or take.value_path or take.path


def is_exempt(review: Review, settings: Settings) -> bool:
    namespace = review.request_namespace
    return (
        review.old.deletion_timestamp is not None
        or review.is_stale
        or review.resource in UNPROTECTED_RESOURCES
        or namespace == settings.own_namespace
        or namespace in SYSTEM_NAMESPACES
        or (bool(namespace) and namespace in settings.policy.exempt_namespaces)
        or review.user in CONTROL_PLANE_USERS
        or settings.policy.exempt.include(review.user, review.groups)
    )


def find_charges(
    review: Review, settings: Settings, jobs: Set[Job], ownership: Ownership, verdict: Verdict, now: float
) -> Asking[Charges | None]:
    suspected = _suspect(review, settings, jobs, ownership)
    if not suspected:
        return None
    replicas = (yield from read_replicas_path(review)) if review.subresource == "scale" else None
    for case in suspected:
        case.takes = _protected(case, review, ownership, replicas)
    suspected = [case for case in suspected if case.takes]
    if not suspected:
        return None

    subject = yield from read_subject(review)
    if subject.stored.deletion_timestamp is not None:
        return None
    cases = []
    for case in suspected:
        if (yield from _applies(case, review, subject, settings, verdict)):
            cases.append(case)
    if not cases:
        return None

    override = yield from read_override(review, subject, now)
    if override is not None:
        for case in cases:
            if override.granted:
                case.action, case.notes = "override", []
            case.notes.append(override.detail)
    return Charges(cases, subject, replicas)


def _suspect(review: Review, settings: Settings, jobs: Set[Job], ownership: Ownership) -> list[Case]:
    cases: dict[tuple[str, str], Case] = {}
    for entry in review.old_entries.values():
        for rule in settings.policy.protecting(entry.manager, entry.subresource, review.resource, review.namespace):
            is_guarded = review.subresource in GUARDED_SUBRESOURCES or (
                review.subresource == "status" and rule.guards_status
            )
            if not is_guarded or settings.protect_job(rule) not in jobs or _is_manager(rule, review, ownership):
                continue
            if takes := ownership.taken_from(entry, name_may_be_borrowed=not rule.trusts_name):
                case = Case(rule, entry.manager, [], settings.mode_of(rule), rule.action)
                cases.setdefault((rule.name, entry.manager), case).takes.extend(takes)
    return list(cases.values())


def _is_manager(rule: ProtectRule, review: Review, ownership: Ownership) -> bool:
    if rule.writers.include(review.user, review.groups):
        return True
    if not rule.trusts_name:
        return False
    if ownership.claimed_names or rule.always_named:
        return rule.managers.any_of(ownership.claimed_names)
    entries = review.old_entries.values()
    return any(entry.manager in rule.managers and ownership.may_be_own_removal(entry) for entry in entries)


def _protected(case: Case, review: Review, ownership: Ownership, replicas: Path | None) -> list[Take]:
    allowances = [
        allowance
        for allowance in case.rule.allow
        if allowance.subjects.include(review.user, review.groups)
        or (allowance.managers and allowance.managers.any_of(ownership.claimed_names))
    ]
    protected = []
    for take in case.takes:
        names = (replicas, REPLICAS) if replicas else (take.path, take.value_path or take.path)
        if case.rule.protects(names, take.value_path is not None) and not (
            allowances and any(allowance.covers(name) for allowance in allowances for name in names)
        ):
            protected.append(take)
    return protected


def _applies(case: Case, review: Review, subject: Subject, settings: Settings, verdict: Verdict) -> Asking[bool]:
    rule = case.rule
    unknown = None
    if rule.selector is not None:
        unknown = subject.unreadable
        if not unknown and not rule.selector.matches(subject.stored.labels or {}):
            return False
    selected = yield from selects_namespace(rule, review.namespace)
    if not selected:
        return False
    if isinstance(selected, Failed):
        unknown = selected.reason

    if unknown and not rule.preset and not settings.policy.fails_closed:
        # The object may not be the rule's at all, so the failure policy decides.
        case.notes.append(f"not enforced, as the rule's selector could not be checked: {unknown}")
        case.mode = "warn" if case.mode == "enforce" else case.mode
    elif failure := unknown or subject.unreadable:
        case.notes.append(f"protection stays, as a look-up failed: {failure}")

    if rule.preset == "flux":
        return (yield from flux.still_applies(review, subject, case, verdict))
    if rule.preset == "hpa":
        return (yield from hpa.still_applies(review, subject, case))
    return True
