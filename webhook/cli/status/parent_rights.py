"""Whether fieldguard may read the parents that its inherit rules need. Part of `fieldguard status`.

Only the policy decides what is needed. Anyone can write any owner reference, so a finding about an unreadable owner is
a warning, and never a reason to grant a right.
"""

from dataclasses import dataclass, field

from webhook.admission.messages import plain
from webhook.admission.review import UserInfo
from webhook.cli.session import Session
from webhook.kube import urls
from webhook.kube.discovery import ApiResource
from webhook.lookups.access import is_allowed
from webhook.policy.globs import Globs
from webhook.policy.rules import Policy
from webhook.registration.webhooks import NAME
from webhook.state.findings import Row, read_findings
from webhook.state.objects import FINDINGS

MAX_NAMESPACES = 5
"""For each resource, rights are checked in this many of the namespaces where a read failed."""

_FAILED_READS = ("unreadable", "denied", "would-deny")


@dataclass
class ParentRights:
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    to_grant: list[str] = field(default_factory=list)


async def check_parent_rights(session: Session, namespace: str, policy: Policy) -> ParentRights:
    rights = ParentRights()
    if not policy.inherit:
        return rights
    served = [each for each in await session.discovery.everything() if "get" in each.verbs]
    patterns = Globs(pattern for rule in policy.inherit for pattern in rule.parents.patterns if pattern != "*")
    named = {each.name for each in served if each.name in patterns}
    if any(rule.to_claims and rule.parents.patterns != ("namespaces",) for rule in policy.inherit):
        named.add("statefulsets.apps")
    failures = await _failed_reads(session, namespace, policy, served)

    groups = ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"]
    account = UserInfo(f"system:serviceaccount:{namespace}:{NAME}", groups=groups)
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
            row = rows[closed[0]]
            child = plain(f"{row.resource} {row.namespace}/{row.name}", 200)
            rights.warnings.append(
                f'fieldguard may not get {name}, which "{plain(row.user, 100)}" gave as the owner of {child}. '
                f'Anyone can name any owner. If these are real parents, add {name} to `parents` in rule "{row.rule}"'
            )
    return rights


async def _failed_reads(
    session: Session, namespace: str, policy: Policy, served: list[ApiResource]
) -> dict[str, dict[str, Row]]:
    """The findings about owners that could not be read, by the owner's resource and then by namespace, latest first."""
    findings = read_findings(await session.client.find(f"{urls.config_maps(namespace)}/{FINDINGS}"))
    rules = {rule.name for rule in policy.inherit}
    failures: dict[str, dict[str, Row]] = {}
    for row in sorted(findings.rows if findings else (), key=lambda row: -row.last):
        if row.inheritance and row.rule in rules and row.outcome in _FAILED_READS:
            # The first release stored only the owner's kind.
            names = {row.forbidden} if row.forbidden else {each.name for each in served if each.kind == row.owner}
            if len(names) == 1:
                failures.setdefault(names.pop(), {}).setdefault(row.namespace, row)
    return failures
