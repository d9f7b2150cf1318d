"""Whether fieldguard may read the parents that its inherit rules need. Part of `fieldguard status`.

Only the policy decides what is needed. Anyone can write any owner reference, so a finding about an unreadable owner is
never a reason to grant a right. It is a warning, unless a controller is being refused its children.
"""

from dataclasses import dataclass, field

from webhook.admission.messages import plain
from webhook.admission.review import UserInfo
from webhook.cli.session import Session
from webhook.kube import urls
from webhook.kube.discovery import ApiResource
from webhook.lookups.access import is_allowed
from webhook.policy.exemptions import CONTROL_PLANE_USERS
from webhook.policy.globs import Globs
from webhook.policy.rules import Policy
from webhook.registration.webhooks import NAME
from webhook.state.findings import Row, read_findings
from webhook.state.objects import FINDINGS

MAX_NAMESPACES = 5
"""For each resource, rights are checked in this many of the namespaces where a read failed."""
RETRY_SECONDS = 20 * 60
"""A controller that was refused tries again within this time."""

_FAILED_READS = ("unreadable", "denied", "would-deny")


@dataclass
class ParentRights:
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    to_grant: list[str] = field(default_factory=list)


def service_account(namespace: str, name: str) -> UserInfo:
    groups = ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"]
    return UserInfo(f"system:serviceaccount:{namespace}:{name}", groups=groups)


async def check_parent_rights(session: Session, namespace: str, policy: Policy) -> ParentRights:
    rights = ParentRights()
    if not policy.inherit:
        return rights
    served = [each for each in await session.discovery.everything() if "get" in each.verbs]
    patterns = Globs(pattern for rule in policy.inherit for pattern in rule.parents.patterns if pattern != "*")
    named = {each.name for each in served if each.name in patterns}
    if any(rule.through_claims and not rule.only_from_namespace for rule in policy.inherit):
        named.add("statefulsets.apps")
    failures = await _failed_reads(session, namespace, policy, served)

    account = service_account(namespace, NAME)
    for name in sorted(named | failures.keys()):
        plural, _, group = name.partition(".")
        attributes = {"verb": "get", "group": group, "resource": plural}
        rows = failures.get(name, {})
        places = list(rows)[:MAX_NAMESPACES] or [""]
        closed = [ns for ns in places if not await is_allowed(session.client, attributes | {"namespace": ns}, account)]
        # A Role in some namespaces is a fair way to grant a named parent.
        if name in named and closed == places:
            problem = f"fieldguard may not get {name}, so their children inherit nothing"
            if name == "secrets":
                problem += "; grant that only with a Role, where it is needed"
            else:
                rights.to_grant.append(name)
            rights.reasons.append(problem)
        elif closed:
            blocked = [rows[ns] for ns in closed if _is_blocking(rows[ns], policy, session.client.clock.now())]
            if blocked:
                rights.reasons.append(_refusal(blocked[0]))
            else:
                rights.warnings.append(_doubt(name, rows[closed[0]]))
    return rights


def _is_blocking(row: Row, policy: Policy, now: float) -> bool:
    is_by_controller = row.user.startswith("system:serviceaccount:") or row.user in CONTROL_PLANE_USERS
    rules = (rule for rule in policy.inheriting(row.resource, row.namespace) if rule.name == row.rule)
    still_blocks = any(rule.required and rule.mode == "enforce" and rule.depends_on(row.forbidden) for rule in rules)
    return row.outcome == "denied" and is_by_controller and still_blocks and now - row.last < RETRY_SECONDS


def _refusal(row: Row) -> str:
    return (
        f'rule "{row.rule}" is required, and stops "{plain(row.user, 100)}" from creating {row.resource} in '
        f"{row.namespace or 'the cluster scope'}: fieldguard may not get {row.forbidden or row.owner}, which own them. "
        "If these are real parents, add them to `parents`, and `status` prints the ClusterRole. "
        "If not, name only the real ones in `parents`"
    )


def _doubt(name: str, row: Row) -> str:
    child = plain(f"{row.resource} {row.namespace}/{row.name}", 200)
    return (
        f'fieldguard may not get {name}, which "{plain(row.user, 100)}" gave as the owner of {child}. '
        f'Anyone can name any owner. If these are parents, or lead to one, add {name} to `parents` in rule "{row.rule}"'
    )


async def _failed_reads(
    session: Session, namespace: str, policy: Policy, served: list[ApiResource]
) -> dict[str, dict[str, Row]]:
    """The findings about owners that could not be read, by the owner's resource and then by namespace, worst first."""
    findings = read_findings(await session.client.find(f"{urls.config_maps(namespace)}/{FINDINGS}"))
    rules = {rule.name for rule in policy.inherit}
    failures: dict[str, dict[str, Row]] = {}
    now = session.client.clock.now()
    for row in sorted(
        findings.rows if findings else (), key=lambda row: (not _is_blocking(row, policy, now), -row.last)
    ):
        if row.inheritance and row.rule in rules and row.outcome in _FAILED_READS:
            # An older row holds only the owner's kind.
            names = {row.forbidden} if row.forbidden else {each.name for each in served if each.kind == row.owner}
            if len(names) == 1:
                failures.setdefault(names.pop(), {}).setdefault(row.namespace, row)
    return failures
