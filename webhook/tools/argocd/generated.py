"""An ApplicationSet overwrites the spec, labels and annotations of its Applications, whoever owns them. We warn."""

from webhook.admission.cel import any_of
from webhook.admission.check import Signal
from webhook.admission.findings import Action
from webhook.admission.lookups import Found, Lookups
from webhook.admission.review import Review
from webhook.admission.target import read_target
from webhook.admission.terms import changes_metadata
from webhook.fields.compare import changed_paths
from webhook.fields.entries import Entry
from webhook.fields.paths import Path
from webhook.policy.globs import Globs
from webhook.protect.check import OutsidersWrite, ProtectCheck
from webhook.protect.violation import Violation
from webhook.tools.argocd.installation import argo_object
from webhook.tools.ignoring import ignorer

APPLICATIONS = "applications.argoproj.io"

_ALWAYS_KEPT = ("notified.notifications.argoproj.io", "argocd.argoproj.io/refresh", "argocd.argoproj.io/hydrate")
_IS_GENERATED = Signal(
    "resource == 'applications.argoproj.io' && has(oldObject.metadata.ownerReferences)",
    any_of("oldObject.?spec != object.?spec", changes_metadata("labels"), changes_metadata("annotations")),
    needs_entry=False,
)


def _overwritten_edit(write: OutsidersWrite) -> Lookups[list[Violation]]:
    review = write.review
    owner = next((each for each in review.old.owner_references or () if each.kind == "ApplicationSet"), None)
    if review.resource != APPLICATIONS or owner is None or not (rules := write.rules()):
        return []
    paths = yield from _overwritten(review, owner.name)
    where = f"ApplicationSet {review.namespace}/{owner.name}"
    why = f"{where} overwrites this: change its template, or add to its ignoreApplicationDifferences"
    return [Violation.at(rule, Entry(owner.kind), paths).passing(Action.WARN, why) for rule in rules if paths]


def _overwritten(review: Review, name: str) -> Lookups[list[Path]]:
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


CHECK = ProtectCheck(
    "argocd-applicationset",
    _overwritten_edit,
    lambda rule: "changes" in rule.guards and rule.reaches_resource(APPLICATIONS),
    resources=lambda _rule: Globs([APPLICATIONS]),
    signals=lambda _rule: [_IS_GENERATED],
)
