"""`guards: [deletes]`: an outsider deletes an object that a protected manager deploys."""

from collections.abc import Collection, Sequence
from functools import partial

from webhook.admission.cel import FALSE, any_of_many
from webhook.admission.check import Check, Write
from webhook.admission.findings import Finding, Take
from webhook.admission.questions import Asking, Found, ReadObject
from webhook.admission.review import metadata_of
from webhook.admission.verdict import Settings
from webhook.policy.protect import ProtectRule
from webhook.protect.deployed import among_deployers, deployers, is_deployed_under
from webhook.protect.judging import Tools, judged
from webhook.protect.objection import Objection
from webhook.protect.ownership import Ownership
from webhook.protect.requester import is_outsider_in_scope


def check(tools: Tools) -> Check[ProtectRule]:
    return Check(
        "delete",
        "DELETE",
        lambda settings: settings.policy.guarding("deletes"),
        partial(_run, tools),
        _condition,
        Settings.protect_job,
    )


def _run(tools: Tools, write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review = write.review
    ownership = Ownership(review)
    objections = [
        Objection.of(rule, [Take(entry, (), None)], write.settings, "deletes")
        for rule, entry in deployers(write, rules, ownership, tools)
    ]
    if objections and review.namespace:
        namespace = yield ReadObject("", "namespaces", "", review.namespace, "v1")
        if isinstance(namespace, Found) and metadata_of(namespace.value).deletion_timestamp:
            return []
    return (yield from judged(write, ownership, objections, tools))


def _condition(rules: Sequence[ProtectRule]) -> str:
    by_rule = ((is_deployed_under(rule), *is_outsider_in_scope(rule, FALSE)) for rule in rules)
    return among_deployers(any_of_many(by_rule))
