"""Whether the policy is live, and if not, why."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import yaml

from webhook.admission.review import UserInfo
from webhook.cli.session import Session, own_namespace_in
from webhook.cluster import registration, urls
from webhook.cluster.access import is_allowed
from webhook.cluster.client import ApiError, ClusterError
from webhook.cluster.facts import AGGREGATION_LABEL, forbidden_resource
from webhook.cluster.findings import read_ledger
from webhook.cluster.installed import missing_resources
from webhook.cluster.replicas import ReplicaReport, running_replicas
from webhook.cluster.state import FINDINGS, REPLICAS
from webhook.policy.load import policy_text
from webhook.policy.problems import PolicyError
from webhook.policy.rules import Policy
from webhook.registration.stamp import PAUSED, intact_stamp, is_paused
from webhook.registration.webhooks import NAME, PROBE_NAME, accept_policy


@dataclass
class Health:
    reasons: list[str] = field(default_factory=list)
    """Why it is not ready."""
    warnings: list[str] = field(default_factory=list)
    policy: Policy | None = None
    round_trip: bool = False
    replicas: dict[str, ReplicaReport] = field(default_factory=dict)
    unreadable_parents: list[str] = field(default_factory=list)

    @property
    def grant(self) -> str:
        """The ClusterRole that would make the parents readable."""
        groups: dict[str, list[str]] = {}
        for name in self.unreadable_parents:
            groups.setdefault(name.partition(".")[2], []).append(name.partition(".")[0])
        # Named for what it grants, so that a later one does not replace it.
        metadata = {"name": f"{NAME}-read-{self.unreadable_parents[0]}", "labels": {AGGREGATION_LABEL: "true"}}
        rules = [{"apiGroups": [group], "resources": plurals, "verbs": ["get"]} for group, plurals in groups.items()]
        role: dict[str, Any] = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}
        return yaml.safe_dump(role | {"metadata": metadata, "rules": rules}, sort_keys=False, default_flow_style=False)


async def examine(session: Session, namespace: str | None) -> Health:
    health, client = Health(), session.client
    configuration = await client.find(registration.PATH)
    if configuration is None:
        health.reasons.append(f"there is no MutatingWebhookConfiguration {NAME}: kubectl apply -k manifests/")
        return health
    namespace = own_namespace_in(configuration) if configuration.get("webhooks") or not namespace else namespace
    config_maps = urls.config_maps(namespace)
    if is_paused(configuration):
        health.reasons.append(f"protection is capped at audit: remove {PAUSED} from the webhook configuration")
    try:
        health.policy = accept_policy(policy_text(await client.find(f"{config_maps}/{NAME}")))
    except PolicyError as error:
        health.reasons.append(f"the policy is not valid, so the last good one holds: {error}")
    digest = health.policy.digest if health.policy else None

    now = await _round_trip(session, config_maps, digest, intact_stamp(configuration) is not None, health)
    health.replicas = running_replicas(await client.find(f"{config_maps}/{REPLICAS}"), now)
    staying = {name: report for name, report in health.replicas.items() if "shutting down" not in report.problems}
    if not staying:
        health.reasons.append(f"no replica is running: kubectl -n {namespace} get pods")
    for name, report in staying.items():
        health.reasons += [f"replica {name} is not ready: {problem}" for problem in report.problems[:1]]
        if digest and report.policy != digest:
            why = f": {report.policy_error}" if report.policy_error else ""
            health.reasons.append(f"replica {name} serves policy {report.policy}, not {digest}{why}")

    if health.policy is not None:
        if not health.policy.protect and not health.policy.inherit:
            health.warnings.append("there are no rules; `fieldguard init` writes a starter policy")
        health.warnings += map(str, await missing_resources(health.policy, session.discovery))
        try:
            await _check_parents(session, namespace, health.policy, health)
        except ClusterError as error:
            health.warnings.append(f"could not check that parents can be read: {error}")
    return health


async def _round_trip(
    session: Session, config_maps: str, digest: str | None, is_intact: bool, health: Health
) -> datetime:
    """Returns the API server's time, which the replicas' clocks are nearer to than ours may be."""
    try:
        probe = await session.client.send(
            "POST", config_maps, {"metadata": {"name": PROBE_NAME}}, params={"dryRun": "All"}
        )
    except ApiError as error:
        health.reasons.append(f"the dry run that proves the webhook was refused: {error}")
        return datetime.now(UTC)
    answer = probe.get("data")
    health.round_trip = bool(answer)
    if not is_intact:
        health.reasons.append("no replica has filled in the webhook configuration")
    elif not answer:
        health.reasons.append("the API server cannot reach the webhook: check the Pods, and firewalls on port 8443")
    elif digest and answer.get("registered") != digest:
        health.reasons.append(f"the API server still filters by policy {answer.get('registered')}, not {digest}")
    elif digest and answer.get("serving") != digest:
        health.reasons.append(f"the replica that answered serves policy {answer.get('serving')}, not {digest}")
    return datetime.fromisoformat(probe["metadata"]["creationTimestamp"])


async def _check_parents(session: Session, namespace: str, policy: Policy, health: Health) -> None:
    """Those that a rule names must be readable. Those that only turned up as someone's owner must under `required`."""
    if not policy.inherit:
        return
    served = await session.discovery.everything()
    named = [rule.parents for rule in policy.inherit if not rule.parents.matches_all]
    needed = {each.name for each in served if "get" in each.verbs and any(each.name in parents for parents in named)}
    ledger = read_ledger(await session.client.find(f"{urls.config_maps(namespace)}/{FINDINGS}"))
    rules = {rule.name: rule for rule in policy.inherit}
    met: dict[str, str] = {}
    for row in ledger.rows if ledger else ():
        if row.inheritance and row.rule in rules and (name := forbidden_resource(row.detail)):
            met[name] = row.namespace
            needed |= {name} if rules[row.rule].required else set()

    groups = ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"]
    account = UserInfo(f"system:serviceaccount:{namespace}:{NAME}", groups=groups)
    for name in sorted(needed | met.keys()):
        plural, _, group = name.partition(".")
        attributes = {"verb": "get", "group": group, "resource": plural, "namespace": met.get(name, "")}
        if await is_allowed(session.client, attributes, account):
            continue
        problem = f"fieldguard may not get {name}, so their children inherit nothing"
        if name == "secrets":
            problem += "; grant that only with a Role, where it is needed"
        else:
            health.unreadable_parents.append(name)
        (health.reasons if name in needed else health.warnings).append(problem)
