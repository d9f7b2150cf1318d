"""What is valid in an inherit rule, and probably not meant."""

from collections.abc import Iterator

from webhook.policy.exemptions import NEVER_CHILDREN
from webhook.policy.globs import Globs
from webhook.policy.markers import marker_reason
from webhook.policy.problems import MATCHES_NOTHING, Remark
from webhook.policy.rules import InheritRule


def of_inherit(rule: InheritRule) -> Iterator[Remark]:
    if rule.resources.all_within(Globs(NEVER_CHILDREN)):
        yield ("children",), f"these never inherit, {MATCHES_NOTHING}"
    labels = rule.keys["labels"]
    if labels.wanted.all_within(labels.excepted):
        yield ("exceptLabels",), f"it takes away all of labels, {MATCHES_NOTHING}"
    for index, key in enumerate(labels.wanted.patterns):
        reason = marker_reason(key)
        if reason and "*" in key:
            yield ("labels", index), f"{key!r} matches only markers, and a glob never copies those"
        elif reason and key in labels:
            yield ("labels", index), f"{key!r} is a marker and will be copied: {reason}"
