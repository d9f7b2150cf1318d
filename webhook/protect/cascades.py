"""`guards: [deletes]`: the ways to have Kubernetes delete an object, with no delete that we could stop.

The garbage collector deletes an object whose owners are gone. A namespace or a CRD takes its objects with it.
"""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from webhook.admission.cel import FALSE, all_of, any_of_many, if_short, matches, negate
from webhook.admission.check import Check, Watched, Write
from webhook.admission.findings import Action, Finding, Take
from webhook.admission.questions import Asking
from webhook.admission.review import Metadata, Review
from webhook.admission.terms import changes_metadata, is_among
from webhook.admission.verdict import Settings
from webhook.fields.paths import render
from webhook.policy.globs import Globs
from webhook.policy.protect import ProtectRule
from webhook.policy.resources import CRDS
from webhook.protect.deployed import among_deployers, deployers, is_deployed_under
from webhook.protect.judging import Tools, judged
from webhook.protect.objection import Objection
from webhook.protect.ownership import Ownership
from webhook.protect.requester import allowances, is_outsider_in_scope

_OWNERS = ("f:metadata", "f:ownerReferences")
_COLLECTED = "the garbage collector deletes the object when its owners are gone, and fieldguard cannot stop that"
_CONTAINERS = Globs(["namespaces", CRDS])


def checks(tools: Tools) -> tuple[Check[ProtectRule], ...]:
    return (
        Check(
            "new-owner",
            "UPDATE",
            _rules,
            partial(_new_owners, tools),
            _changes_owners,
            Settings.protect_job,
            needs_protected_entry=True,
        ),
        Check("container-delete", "DELETE", _rules, _container, _deletes_a_container, watches=_containers),
    )


def _rules(settings: Settings) -> list[ProtectRule]:
    return settings.policy.guarding("deletes")


def _owners_of(metadata: Metadata) -> set[tuple[str, ...]]:
    return {(each.api_version, each.kind, each.name, each.uid) for each in metadata.owner_references or ()}


def _new_owners(tools: Tools, write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review = write.review
    before, after = _owners_of(review.old), _owners_of(review.new)
    # An object lives while any of its owners does, so one more beside those that it had changes nothing.
    if review.subresource or not after or (before and before <= after):
        return []
    ownership, objections = Ownership(review), []
    for rule, entry in deployers(write, rules, ownership, tools):
        if not any(each.covers(_OWNERS) for each in allowances(rule, review, ownership)):
            objection = Objection.of(rule, [Take(entry, _OWNERS, None)], write.settings, "deletes").noting(_COLLECTED)
            objection = objection.but(instead_of_deleting="leave its owner references as they are")
            objections.append(objection)
    findings = []
    for finding in (yield from judged(write, ownership, objections, tools)):
        # Many controllers adopt an object that was deployed for them.
        is_adoption = finding.action is Action.DENY and review.is_by_service_account
        action = Action.WAIVE if is_adoption else finding.action
        findings.append(replace(finding, action=action, fields=[render(_OWNERS)], guard="additions"))
    return findings


def _changes_owners(rules: Sequence[ProtectRule]) -> str:
    by_rule = any_of_many((is_deployed_under(rule), *is_outsider_in_scope(rule, FALSE)) for rule in rules)
    return all_of("has(object.metadata.ownerReferences)", changes_metadata("ownerReferences"), among_deployers(by_rule))


def _containers(_rule: ProtectRule) -> Watched:
    return [(_CONTAINERS, "")]


def _container(write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    """It only warns: telling whether a guarded object is inside would take a list of every type."""
    yield from ()
    review, findings = write.review, []
    for rule in rules if review.resource in _CONTAINERS else ():
        is_allowed = any(each.fields is None for each in allowances(rule, review, Ownership(review)))
        is_trusted = rule.writers.include(review.user, review.groups) or (
            rule.trusts_programs and not review.is_by_hand
        )
        if _may_hold(review, rule) and not is_allowed and not is_trusted:
            why = f'{review.resource}/{review.name} takes its objects with it, and rule "{rule.name}" may guard some'
            findings.append(
                Finding(
                    rule.name,
                    write.settings.mode_of(rule),
                    Action.WAIVE,
                    "",
                    ["."],
                    notes=["it takes its objects with it, and some may be guarded"],
                    message=why,
                    forecast=why,
                    guard="deletes",
                )
            )
    return findings


def _may_hold(review: Review, rule: ProtectRule) -> bool:
    if review.resource == CRDS:
        return rule.reaches_resource(review.name)
    is_selected = not rule.namespace_selector or rule.namespace_selector.matches(review.old.labels or {})
    return is_selected and review.name in rule.namespaces and review.name not in rule.except_namespaces


def _deletes_a_container(rules: Sequence[ProtectRule]) -> str:
    is_outsider = any_of_many((negate(is_among(rule.writers)),) for rule in rules)
    return all_of(matches("resource", _CONTAINERS), if_short(is_outsider))
