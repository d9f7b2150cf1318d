"""What to do instead of a stopped write. That depends on who makes it."""

import json
from collections.abc import Sequence

from webhook.admission.findings import AT_THE_PARENT
from webhook.admission.messages import plain
from webhook.admission.ownership import Ownership
from webhook.admission.review import Review
from webhook.admission.target import Target
from webhook.fields.paths import render
from webhook.policy.presets import DEPLOY_TOOLS, Protects
from webhook.policy.protect import Trusts
from webhook.protect.requester import borrows_the_name
from webhook.protect.violation import Violation

MAX_SUGGESTED_FIELDS = 3


def ways_forward(violation: Violation, fields: Sequence[str], target: Target, ownership: Ownership) -> list[str]:
    review, ways = target.review, _ways(violation, fields, target, ownership)
    if not borrows_the_name(violation.rule, violation.owner, ownership):
        return ways
    who, user = plain(ownership.claimed_names[0], 64), json.dumps(review.user)
    adding = f'if "{who}" itself signs in as {user}, add that to writers.users of rule "{violation.rule.name}"'
    # A user may be the tool's cloud identity, but is more often a person who borrows its name.
    return [adding, *ways] if review.is_by_service_account else [ways[0], adding, *ways[1:]]


def _usual_way(violation: Violation, target: Target) -> str:
    rule, owner = violation.rule, plain(violation.owner, 64)
    is_by_a_tool = rule.preset or violation.owner in DEPLOY_TOOLS or violation.owner in rule.people.tools
    is_operators = target.stored.owner_references and (rule.protects.is_about_children or not is_by_a_tool)
    if violation.guard == "deletes":
        at_the_source = AT_THE_PARENT if is_operators else f'remove it from what "{owner}" deploys'
        return violation.instead_of_deleting or at_the_source
    if is_operators:
        return AT_THE_PARENT
    return violation.advice or rule.advice or f'make the change through "{owner}", or leave these fields as they are'


def _ways(violation: Violation, fields: Sequence[str], target: Target, ownership: Ownership) -> list[str]:
    rule, owner, review, usual = violation.rule, violation.owner, target.review, _usual_way(violation, target)
    if rule.protects is Protects.REPLICAS:
        return [usual, *violation.ways]
    if owner in DEPLOY_TOOLS and any(
        name in DEPLOY_TOOLS and name != owner and name not in rule.managers for name in ownership.claimed_names
    ):
        return [f"if it is moving to another tool, end the old claim: {violation.release_command(review)}", usual]
    if review.is_by_service_account:
        # A controller cannot edit Git. Whoever reads its log needs the policy's entry.
        entry = _allow_entry(violation, fields, review)
        allowing = f'if this account should do this, add to the allow list of rule "{rule.name}": {entry}'
        return [usual, *violation.ways, allowing] if rule.trusts is Trusts.PROGRAMS else [allowing]
    return [usual, *violation.ways]


def _allow_entry(violation: Violation, fields: Sequence[str], review: Review) -> str:
    """It reaches no other namespace, and where it must be wider than the write, no other object."""
    keys = {"users": [review.user], "resources": [review.resource]}
    if review.namespace:
        keys["namespaces"] = [review.namespace]
    if violation.guard != "deletes" and len(fields) <= MAX_SUGGESTED_FIELDS:
        keys["fields"] = list(fields)
    else:
        keys["names"] = [review.name]
        if violation.guard != "deletes":  # Too many to name are named by their first step, such as `.spec`.
            keys["fields"] = sorted({render(conflict.path[:1]) for conflict in violation.conflicts})
    return "{" + ", ".join(f"{key}: {json.dumps(values)}" for key, values in keys.items()) + "}"
