"""What to do instead of a stopped write. That depends on who makes it."""

import json
from collections.abc import Sequence

from webhook.admission.findings import AT_THE_PARENT
from webhook.admission.messages import plain
from webhook.admission.review import Review
from webhook.admission.target import Target
from webhook.policy.presets import DEPLOY_TOOLS, PEOPLES_TOOLS
from webhook.protect.objection import Objection
from webhook.protect.ownership import Ownership
from webhook.protect.requester import borrows_the_name

MAX_SUGGESTED_FIELDS = 3


def ways_forward(objection: Objection, fields: Sequence[str], target: Target, ownership: Ownership) -> list[str]:
    review, ways = target.review, _ways(objection, fields, target, ownership)
    if not borrows_the_name(objection.rule, objection.owner, ownership):
        return ways
    who, entry = plain(ownership.claimed_names[0], 64), f"writers: {{users: [{json.dumps(review.user)}]}}"
    return [f'if you really are "{who}", add to rule "{objection.rule.name}": {entry}', *ways]


def _usual_way(objection: Objection, target: Target) -> str:
    rule, owner = objection.rule, plain(objection.owner, 64)
    is_by_a_tool = rule.preset or objection.owner in DEPLOY_TOOLS or objection.owner in PEOPLES_TOOLS
    is_operators = target.stored.owner_references and (rule.goes_by_owner or rule.covers_operators or not is_by_a_tool)
    if objection.guard == "deletes":
        at_the_source = AT_THE_PARENT if is_operators else f'remove it from what "{owner}" deploys'
        return objection.instead_of_deleting or at_the_source
    if is_operators:
        return AT_THE_PARENT
    return objection.advice or rule.advice or f'make the change through "{owner}", or leave these fields as they are'


def _ways(objection: Objection, fields: Sequence[str], target: Target, ownership: Ownership) -> list[str]:
    rule, owner, review, usual = objection.rule, objection.owner, target.review, _usual_way(objection, target)
    if rule.only_through:
        return [usual, *objection.ways]
    if owner in DEPLOY_TOOLS and any(
        name in DEPLOY_TOOLS and name != owner and name not in rule.managers for name in ownership.claimed_names
    ):
        return [f"if it is moving to another tool, end the old claim: {objection.release_command(review)}", usual]
    if review.is_by_service_account:
        # A controller cannot edit Git. Whoever reads its log needs the policy's entry.
        entry = _allow_entry(objection, fields, review)
        allowing = f'if this account should do this, add to rule "{rule.name}": allow: [{entry}]'
        return [usual, *objection.ways, allowing] if rule.trusts_programs else [allowing]
    return [usual, *objection.ways]


def _allow_entry(objection: Objection, fields: Sequence[str], review: Review) -> str:
    keys = {"users": [review.user], "resources": [review.resource]}
    if objection.guard != "deletes":
        # Too many to name are named by their first step, such as `.spec`.
        tops = sorted({"." + take.path[0][2:] for take in objection.takes})
        keys["fields"] = list(fields) if len(fields) <= MAX_SUGGESTED_FIELDS else tops
    return "{" + ", ".join(f"{key}: {json.dumps(values)}" for key, values in keys.items()) + "}"
