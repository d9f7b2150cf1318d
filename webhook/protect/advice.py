"""What to do instead of a stopped write. That depends on who makes it."""

import json
from collections.abc import Sequence

from webhook.admission.messages import plain
from webhook.admission.review import Review
from webhook.policy.globs import Globs
from webhook.policy.presets import PRESETS
from webhook.protect.objection import Objection
from webhook.protect.ownership import Ownership
from webhook.protect.requester import borrows_the_name

MAX_SUGGESTED_FIELDS = 3

_DEPLOY_TOOLS = Globs(name for preset in PRESETS.values() if not preset.only_through for name in preset.managers)


def ways_forward(objection: Objection, fields: Sequence[str], review: Review, ownership: Ownership) -> list[str]:
    ways = _ways(objection, fields, review, ownership)
    if not borrows_the_name(objection.rule, ownership):
        return ways
    who, entry = plain(ownership.claimed_names[0], 64), f"writers: {{users: [{json.dumps(review.user)}]}}"
    return [f'if you really are "{who}", add to rule "{objection.rule.name}": {entry}', *ways]


def _ways(objection: Objection, fields: Sequence[str], review: Review, ownership: Ownership) -> list[str]:
    rule, owner = objection.rule, plain(objection.owner, 64)
    usual = objection.advice or rule.advice or f'make the change through "{owner}", or leave these fields as they are'
    if objection.guard == "deletes":
        usual = objection.instead_of_deleting or f'remove it from what "{owner}" deploys'
    if rule.only_through:
        return [usual, *objection.ways]
    if owner in _DEPLOY_TOOLS and any(
        name in _DEPLOY_TOOLS and name not in rule.managers for name in ownership.claimed_names
    ):
        return [f"if it is moving to another tool, end the old claim: {objection.release_command(review)}", usual]
    if review.is_by_service_account:
        # A controller cannot edit Git. Whoever reads its log needs the policy's entry.
        entry = _allow_entry(objection, fields, review)
        return [f'if this account should do this, add to rule "{rule.name}": allow: [{entry}]']
    return [usual, *objection.ways]


def _allow_entry(objection: Objection, fields: Sequence[str], review: Review) -> str:
    keys = {"users": [review.user], "resources": [review.resource]}
    if objection.guard != "deletes":
        # Too many to name are named by their first step, such as `.spec`.
        tops = sorted({"." + take.path[0][2:] for take in objection.takes})
        keys["fields"] = list(fields) if len(fields) <= MAX_SUGGESTED_FIELDS else tops
    return "{" + ", ".join(f"{key}: {json.dumps(values)}" for key, values in keys.items()) + "}"
