"""An ApplicationSet overwrites the spec, labels and annotations of its Applications, whoever owns them. We warn."""

from collections.abc import Collection, Sequence

from webhook.admission.cel import FALSE, all_of, any_of, any_of_many, exists, if_short
from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, Finding
from webhook.admission.questions import Asking, Found
from webhook.admission.target import read_target, selects_namespace
from webhook.admission.terms import changes_metadata
from webhook.fields.compare import changed_paths
from webhook.fields.paths import Path, render_all
from webhook.policy.globs import Globs
from webhook.policy.protect import ProtectRule
from webhook.protect.ownership import Ownership
from webhook.protect.requester import allowances, is_manager, is_outsider_in_scope
from webhook.tools.argocd.installation import argo_object
from webhook.tools.ignoring import ignorer

APPLICATIONS = "applications.argoproj.io"

_ALWAYS_KEPT = ("notified.notifications.argoproj.io", "argocd.argoproj.io/refresh", "argocd.argoproj.io/hydrate")


def _run(write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review = write.review
    owner = next((each for each in review.old.owner_references or () if each.kind == "ApplicationSet"), None)
    if review.resource != APPLICATIONS or owner is None or review.subresource:
        return []
    ownership, findings = Ownership(review), []
    for rule in rules:
        is_selected = not rule.selector or rule.selector.matches(review.old.labels or {})
        if not (rule.reaches(review.resource, review.namespace) and is_selected) or is_manager(rule, review, ownership):
            continue
        allowed = allowances(rule, review, ownership)
        paths = [
            path
            for path in (yield from _overwritten(write, owner.name))
            if rule.protects((path,), True) and not any(each.covers(path) for each in allowed)
        ]
        if paths and (yield from selects_namespace(rule, review.namespace)):
            where = f"ApplicationSet {review.namespace}/{owner.name}"
            findings.append(
                Finding(
                    rule.name,
                    write.settings.mode_of(rule),
                    Action.WARN,
                    "ApplicationSet",
                    render_all(paths),
                    notes=[f"{where} overwrites this: change its template, or add to its ignoreApplicationDifferences"],
                )
            )
    return findings


def _overwritten(write: Write, name: str) -> Asking[list[Path]]:
    review = write.review
    answer = yield argo_object("applicationsets", review.namespace, name)
    spec = answer.value.get("spec") or {} if isinstance(answer, Found) else {}
    if answer is None or (spec.get("syncPolicy") or {}).get("applicationsSync") in ("create-only", "create-delete"):
        return []
    rules = [each for each in spec.get("ignoreApplicationDifferences") or () if each.get("name") in (None, review.name)]
    pointers, expressions = (
        [path for each in rules for path in each.get(key) or ()] for key in ("jsonPointers", "jqPathExpressions")
    )
    is_ignored = ignorer((yield from read_target(review)), pointers, expressions)
    preserved = spec.get("preservedFields") or {}
    kept = {
        "labels": preserved.get("labels") or (),
        "annotations": (*_ALWAYS_KEPT, *(preserved.get("annotations") or ())),
    }

    def is_set_back(path: Path) -> bool:
        if path[0] != "f:metadata":
            return path[0] == "f:spec"
        return len(path) == 3 and path[1][2:] in kept and path[2][2:] not in kept[path[1][2:]]

    entries = (*review.old_entries.values(), *review.new_entries.values())
    return [path for path in changed_paths(*review.objects, entries) if is_set_back(path) and not is_ignored(path)]


def _condition(rules: Sequence[ProtectRule]) -> str:
    return all_of(
        "request.resource.resource == 'applications'",
        exists("oldObject.metadata.?ownerReferences.orValue([])", "owner", "owner.kind == 'ApplicationSet'"),
        any_of("oldObject.?spec != object.?spec", changes_metadata("labels"), changes_metadata("annotations")),
        if_short(any_of_many(is_outsider_in_scope(rule, FALSE) for rule in rules)),
    )


CHECK = Check(
    "argocd-applicationset",
    "UPDATE",
    lambda settings: [
        rule for rule in settings.policy.guarding("changes", "argocd") if rule.reaches_resource(APPLICATIONS)
    ],
    _run,
    _condition,
    watches=lambda _rule: [(Globs([APPLICATIONS]), "")],
)
