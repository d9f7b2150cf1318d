"""Reviews of our own ConfigMap: a bad policy is refused at `kubectl apply`, and a probe is answered."""

import asyncio
from contextlib import suppress

from webhook.admission.review import BadReview, Review
from webhook.admission.verdict import Settings, Verdict
from webhook.kube.client import ClusterError
from webhook.kube.discovery import Discovery
from webhook.lookups.installed import missing_resources
from webhook.policy.lint import lint
from webhook.policy.load import policy_text
from webhook.policy.problems import PolicyError
from webhook.registration.webhooks import NAME, PROBE_NAME, accept_policy

DISCOVERY_SECONDS = 1


async def check_policy(review: Review, settings: Settings, registered: str, discovery: Discovery) -> Verdict:
    if review.resource != "configmaps" or review.namespace != settings.own_namespace:
        return Verdict()
    if review.name == PROBE_NAME and review.dry_run:
        answer = {"serving": settings.policy.digest, "registered": registered}
        return Verdict(patch=[{"op": "add", "path": "/data", "value": answer}])
    old, new = review.objects
    if not isinstance(new.get("data") or {}, dict):
        raise BadReview("not a ConfigMap: `data` is not an object")
    # A label or a finalizer may change on a bad policy.
    if review.name != NAME or (old and all(old.get(key) == new.get(key) for key in ("data", "binaryData"))):
        return Verdict()
    try:
        policy = await asyncio.to_thread(accept_policy, policy_text(new))
    except PolicyError as error:
        return Verdict(denial=f"the policy is not valid: {error}")
    problems = await asyncio.to_thread(lint, policy)
    with suppress(ClusterError, TimeoutError):
        problems += await asyncio.wait_for(missing_resources(policy, discovery), DISCOVERY_SECONDS)
    return Verdict(warnings=[str(problem) for problem in problems])
