"""Whether a follower runs for the rules that follow, and has the rights that they need. Part of `fieldguard status`."""

from dataclasses import dataclass, field

from webhook.cli.session import Session
from webhook.inherit.followed_types import FollowedTypes
from webhook.kube import urls
from webhook.policy.rules import Policy
from webhook.state.followers import FOLLOWERS, FollowerReport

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
        _check_types(report.closed_types, followed, found)
    return found


def _check_types(closed: dict[str, int], followed: FollowedTypes, found: Followers) -> None:
    """As for the webhook's parents, only the policy decides what is granted."""
    unnamed = []
    for name, code in sorted(closed.items()):
        verbs = ["get", "list", "watch", *["patch"] * followed.is_child(name)]
        if code != 403:
            found.warnings.append(f"the follower cannot watch {name}: the API server answers {code}")
        elif not followed.names(name):
            unnamed.append(name)
        elif name in NEVER_GRANTED:
            found.warnings.append(f"the follower has no rights on {name}, so their keys do not follow: use `backfill`")
        else:
            found.reasons.append(f"the follower needs to {', '.join(verbs)} {name}, and may not")
            found.to_grant[name] = verbs
    if unnamed:
        more = f" and {len(unnamed) - MAX_NAMES} more" if len(unnamed) > MAX_NAMES else ""
        found.warnings.append(
            f"the follower leaves out {', '.join(unnamed[:MAX_NAMES])}{more}, as it lacks the rights. "
            "Name those that matter in `children` or `parents`, and `status` prints the ClusterRole"
        )
