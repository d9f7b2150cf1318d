"""Whether a follower runs for the rules that follow, and has the rights that they need. Part of `fieldguard status`."""

from dataclasses import dataclass, field

from webhook.cli.session import Session
from webhook.cli.status.follower_survey import operators_types
from webhook.cli.status.parent_rights import service_account
from webhook.inherit.followed_types import FollowedTypes
from webhook.kube import urls
from webhook.kube.client import ApiError
from webhook.lookups.access import is_allowed
from webhook.policy.rules import Policy
from webhook.registration.webhooks import NAME
from webhook.state.followers import ACCOUNT, FOLLOWERS, FollowerReport

MAX_NAMES = 5
NEVER_GRANTED = ("secrets", "mutatingwebhookconfigurations.admissionregistration.k8s.io")
"""Whoever can read the registration can call the webhook."""


@dataclass
class Followers:
    running: dict[str, FollowerReport] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    to_grant: dict[str, list[str]] = field(default_factory=dict)
    """The verbs that each type needs."""
    unreadable_parents: list[str] = field(default_factory=list)
    """The follower only asks the webhook to relabel a child, so the webhook has to read these too."""


async def check_followers(session: Session, namespace: str, policy: Policy) -> Followers:
    followed = FollowedTypes(policy)
    if not followed.rules:
        return Followers()
    entries = await session.client.find(f"{urls.config_maps(namespace)}/{FOLLOWERS.name}")
    found = Followers(FOLLOWERS.running(entries, session.client.clock.datetime()))
    if not found.running and FOLLOWERS.later(entries):
        found.warnings.append("the follower is of a newer release; this command cannot tell its state")
    elif not found.running:
        found.reasons.append(
            f'rule "{followed.rules[0].name}" follows, and no follower is running, so a parent\'s changes reach '
            "no child: add the component manifests/components/follower, or set the chart's follower.enabled"
        )
    current = [report for report in found.running.values() if report.policy == policy.digest]
    if found.running and not current:
        found.reasons.append(f"no follower goes by policy {policy.digest} yet")
    # One that was killed stays listed for a while.
    for report in sorted(current, key=lambda report: report.time)[-1:]:
        await _check_types(session, namespace, policy, report.closed_types, found)
    return found


async def _check_types(
    session: Session, namespace: str, policy: Policy, closed: dict[str, int], found: Followers
) -> None:
    """A right is asked for if the policy names the type, or if an operator's child really needs it."""
    followed = FollowedTypes(policy)
    forbidden = {name for name, code in closed.items() if code == 403}
    for name in sorted(closed.keys() - forbidden):
        found.warnings.append(f"the follower cannot watch {name}: the API server answers {closed[name]}")
    named = set(filter(followed.names, forbidden))
    ancestors, children = set[str](), set[str]()
    if forbidden - named or any(rule.resources.matches_all for rule in followed.rules):
        ancestors, children = await operators_types(session, namespace, policy.digest, followed)
    for name in sorted(named | ancestors | children):
        verbs = ["get", "list", "watch", *["patch"] * (name in children or followed.names_as_child(name))]
        if name in NEVER_GRANTED:
            found.warnings.append(f"the follower has no rights on {name}, so their keys do not follow: use `backfill`")
        elif not await _may(session, namespace, ACCOUNT, name, verbs, if_unknown=name not in forbidden):
            found.reasons.append(f"the follower needs to {', '.join(verbs)} {name}, and may not")
            found.to_grant[name] = verbs
        elif name in forbidden:
            found.reasons.append(f"the follower has yet to take up its rights on {name}")
    for name in sorted(name for name in ancestors if not followed.names(name)):
        if not await _may(session, namespace, NAME, name, ["get"], if_unknown=True):
            found.reasons.append(f"fieldguard may not get {name}, so their children inherit nothing")
            found.unreadable_parents.append(name)
    if others := sorted(forbidden - named - ancestors - children):
        more = f" and {len(others) - MAX_NAMES} more" if len(others) > MAX_NAMES else ""
        found.warnings.append(
            f"the follower leaves out {', '.join(others[:MAX_NAMES])}{more}, as it lacks the rights. "
            "Name those that matter in `children` or `parents`, and `status` prints the ClusterRole"
        )


async def _may(session: Session, namespace: str, account: str, name: str, verbs: list[str], if_unknown: bool) -> bool:
    """`if_unknown` is the answer for a user who may not ask about another account."""
    user, (plural, _, group) = service_account(namespace, account), name.partition(".")
    try:
        for verb in verbs:
            if not await is_allowed(session.client, {"verb": verb, "group": group, "resource": plural}, user):
                return False
    except ApiError:
        return if_unknown
    return True
