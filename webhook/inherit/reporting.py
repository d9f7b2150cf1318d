"""The findings for what one rule found among a child's ancestors."""

from collections.abc import Iterable, Iterator, Mapping

from webhook.admission.findings import Action, AddMetadata, Finding
from webhook.admission.lookups import Failed
from webhook.admission.messages import listed, plain
from webhook.admission.review import Review
from webhook.fields.paths import render
from webhook.inherit.copying import Inheritance, LeftOut
from webhook.inherit.maps import MetadataMap
from webhook.inherit.parents import OPT_OUT
from webhook.policy.inherit import InheritRule
from webhook.policy.people import People


def findings_of(
    inheritance: Inheritance, current: Mapping[str, str], review: Review, may_block: bool = False
) -> Iterator[Finding]:
    rule, target, is_blocked = inheritance.rule, inheritance.target, False
    for ancestor, failed in inheritance.failures.items():
        blocks = may_block and rule.required and rule.depends_on(failed.forbidden)
        is_blocked |= blocks
        yield unreadable(rule, ancestor, failed, target, Action.DENY if blocks else Action.UNREADABLE)
    if is_blocked:
        return
    if inheritance.left_out:
        is_routine = review.operation == "UPDATE" and _is_by_program(review, rule.people)
        yield from left_out(inheritance.left_out.values(), is_routine)
    by_ancestor: dict[str, dict[str, str]] = {}
    for key, supply in inheritance.supplied.items():
        if current.get(key) != supply.value:
            by_ancestor.setdefault(supply.ancestor, {})[key] = supply.value
    for ancestor, values in by_ancestor.items():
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


def left_out(keys: Iterable[LeftOut], is_routine: bool = False) -> Iterator[Finding]:
    """One for all the keys that are left out for the same reason."""
    alike: dict[LeftOut, list[str]] = {}
    for each in keys:
        alike.setdefault(each._replace(key=""), []).append(each.key)
    for (rule, target, _, ancestor, reason, failure), names in alike.items():
        if rule is not None:
            problem = f'left out the {target.noun} {listed(names, 80)} (rule "{rule.name}"): {reason}'
            yield Finding(
                rule.name,
                rule.mode,
                Action.UNREADABLE if failure else Action.WARN,
                ancestor,
                [target.spelled(key) for key in names],
                notes=[reason],
                message=problem,
                forecast=problem,
                is_inheritance=True,
                is_routine=is_routine,
            )


def _is_by_program(review: Review, people: People) -> bool:
    return review.is_by_service_account and review.field_manager not in people.tools


def _copied(rule: InheritRule, ancestor: str, target: MetadataMap, values: dict[str, str], review: Review) -> Finding:
    stored = target.of(review.old)
    is_put_back = any(key in stored for key in values)
    # An operator that replaces its child drops the key at every reconcile, and nobody reads its warnings.
    is_routine = rule.mode == "enforce" and values.items() <= stored.items() and _is_by_program(review, rule.people)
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
