"""`helm uninstall` first marks the release as going, and only then meets the denial of its deletes.

Left so, the next upgrade fails with "no deployed releases". So the mark is denied too, which Helm passes over.
"""

from webhook.admission.check import Signal, needs_no_lookups
from webhook.fields.entries import Entry
from webhook.policy.globs import Globs
from webhook.protect.check import Concern, OutsidersWrite, ProtectCheck
from webhook.protect.violation import Violation
from webhook.tools.helm.charts import is_release_record

_MARKS_AS_GOING = Signal("object.metadata.?labels.?status.orValue('') == 'uninstalling'", needs_entry=False)


@needs_no_lookups
def _uninstall(write: OutsidersWrite) -> list[Violation]:
    review, violations = write.review, []
    before, after = ((side.labels or {}).get("status") for side in (review.old, review.new))
    for rule in write.rules() if before != after == "uninstalling" and is_release_record(review) else ():
        why = f'only the writers of rule "{rule.name}" may uninstall a release'
        violations.append(
            Violation.on_object(rule, Entry("helm")).but(message=why, forecast=f"enforcing would deny it: {why}")
        )
    return violations


CHECK = ProtectCheck(
    "helm-uninstall",
    _uninstall,
    # A selector is about the release's objects, and its record does not show their labels.
    lambda rule: "deletes" in rule.guards and not rule.selector,
    Concern.OBJECT,
    resources=lambda rule: Globs(filter(rule.reaches_resource, ("secrets", "configmaps"))),
    signals=lambda _rule: [_MARKS_AS_GOING],
)
