"""`helm uninstall` first marks the release as going, and only then meets the denial of its deletes.

Left so, the next upgrade fails with "no deployed releases". So the mark is denied too, which Helm passes over.
"""

from collections.abc import Collection, Sequence

from webhook.admission.cel import FALSE, all_of, any_of_many, if_short
from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, Finding
from webhook.admission.questions import Asking
from webhook.admission.target import selects_namespace
from webhook.policy.globs import Globs
from webhook.policy.protect import ProtectRule
from webhook.protect.ownership import Ownership
from webhook.protect.requester import allowances, is_outsider_in_scope
from webhook.tools.helm.charts import is_release_record


def _run(write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review, findings = write.review, []
    before, after = ((side.labels or {}).get("status") for side in (review.old, review.new))
    for rule in rules if is_release_record(review) and before != after == "uninstalling" else ():
        if (
            rule.reaches(review.resource, review.namespace)
            and not rule.selector
            and not rule.writers.include(review.user, review.groups)
            and all(each.fields is not None for each in allowances(rule, review, Ownership(review)))
            and (yield from selects_namespace(rule, review.namespace)) is True
        ):
            why = f'only the writers of rule "{rule.name}" may uninstall a release'
            findings.append(
                Finding(
                    rule.name,
                    write.settings.mode_of(rule),
                    Action.DENY,
                    "helm",
                    ["."],
                    message=why,
                    forecast=f"enforcing would deny it: {why}",
                    guard="deletes",
                )
            )
    return findings


def _condition(rules: Sequence[ProtectRule]) -> str:
    is_marked = "object.metadata.?labels.?status.orValue('') == 'uninstalling'"
    return all_of(is_marked, if_short(any_of_many(is_outsider_in_scope(rule, FALSE) for rule in rules)))


CHECK = Check(
    "helm-uninstall",
    "UPDATE",
    lambda settings: settings.policy.guarding("deletes", "helm"),
    _run,
    _condition,
    watches=lambda rule: [(Globs(filter(rule.reaches_resource, ("secrets", "configmaps"))), "")],
)
