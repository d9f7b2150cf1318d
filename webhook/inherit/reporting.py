"""The findings for what one rule found among a child's ancestors."""

from collections.abc import Iterator, Mapping, Sequence

from webhook.admission.findings import Action, AddMetadata, Finding
from webhook.admission.messages import listed, plain
from webhook.admission.questions import Failed
from webhook.admission.review import Review
from webhook.fields.paths import render
from webhook.inherit.copying import Inheritance
from webhook.inherit.maps import MetadataMap
from webhook.inherit.parents import OPT_OUT
from webhook.policy.inherit import InheritRule
from webhook.policy.presets import PEOPLES_TOOLS


def findings_of(
    inheritance: Inheritance, target: MetadataMap, current: Mapping[str, str], review: Review
) -> Iterator[Finding]:
    rule, is_blocked = inheritance.rule, False
    for ancestor, failed in inheritance.failures.items():
        blocks = rule.required and review.operation == "CREATE" and rule.depends_on(failed.forbidden)
        is_blocked |= blocks
        yield unreadable(rule, ancestor, failed, target, Action.DENY if blocks else Action.UNREADABLE)
    if is_blocked:
        return
    for ancestor, keys in inheritance.too_large.items():
        yield _left_out(rule, ancestor, target, keys)
    for ancestor, supplied in inheritance.by_ancestor.items():
        if values := {key: value for key, value in supplied.items() if current.get(key) != value}:
            yield _copied(rule, ancestor, target, values, review)


def unreadable(
    rule: InheritRule, ancestor: str, failed: Failed, target: MetadataMap, action: Action = Action.UNREADABLE
) -> Finding:
    problem = f'rule "{rule.name}" needs the {target.name} of {plain(ancestor, 100)}: {plain(failed.reason, 400)}'
    if not rule.depends_on(failed.forbidden):
        problem = f'rule "{rule.name}" did not look above {plain(ancestor, 100)}: {plain(failed.reason, 400)}'
    return Finding(
        rule.name,
        rule.mode,
        action,
        ancestor,
        [render(target.path)],
        notes=[failed.reason],
        message=problem,
        forecast=problem,
        is_inheritance=True,
        forbidden=failed.forbidden,
    )


def _left_out(rule: InheritRule, ancestor: str, target: MetadataMap, keys: Sequence[str]) -> Finding:
    note = f"the object's {target.name} would pass the API server's size limit"
    problem = f'left out the {target.noun} {listed(keys, 80)} (rule "{rule.name}"): {note}'
    return Finding(
        rule.name,
        rule.mode,
        Action.WARN,
        ancestor,
        [target.spelled(key) for key in keys],
        notes=[note],
        message=problem,
        forecast=problem,
        is_inheritance=True,
    )


def _copied(rule: InheritRule, ancestor: str, target: MetadataMap, values: dict[str, str], review: Review) -> Finding:
    stored = target.of(review.old)
    is_put_back = any(key in stored for key in values)
    # An operator that replaces its child drops the key at every reconcile, and nobody reads its warnings.
    is_by_program = review.is_by_service_account and review.field_manager not in PEOPLES_TOOLS
    is_routine = rule.mode == "enforce" and is_by_program and values.items() <= stored.items()
    message = forecast = ""
    if (is_put_back and not is_routine) or rule.mode != "enforce":
        what = f'the {target.noun} {listed(list(values), 80)} from {plain(ancestor, 60)} (rule "{rule.name}")'
        message = f'put back {what}; to drop it, annotate {OPT_OUT}="false"' if is_put_back else ""
        forecast = f"enforcing would {'put back' if is_put_back else 'copy'} {what}"
    return Finding(
        rule.name,
        rule.mode,
        Action.RESTORE if is_put_back else Action.INHERIT,
        ancestor,
        [target.spelled(key) for key in values],
        AddMetadata(target.name, values),
        message=message,
        forecast=forecast,
        is_inheritance=True,
        is_routine=is_routine,
    )
