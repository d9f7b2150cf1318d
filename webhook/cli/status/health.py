"""Whether the policy is live, and if not, why."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from webhook.cli.session import Session, own_namespace_in
from webhook.cli.status.follower import Followers, check_followers
from webhook.cli.status.parent_rights import check_parent_rights
from webhook.kube import urls
from webhook.kube.client import ApiError, ClusterError, Object
from webhook.lookups.installed import missing_resources
from webhook.lookups.resolver import AGGREGATION_LABEL
from webhook.policy.exemptions import KUBE_SYSTEM
from webhook.policy.load import POLICY_KEY, policy_text
from webhook.policy.problems import PolicyError
from webhook.policy.rules import Policy
from webhook.registration.stamp import PAUSED, STAMP, Term, added_terms, has_later_stamp, intact_stamp, is_paused
from webhook.registration.webhooks import NAME, accept_policy
from webhook.state import followers, registration
from webhook.state.objects import LAST_GOOD_POLICY, data_of
from webhook.state.probe import send_probe
from webhook.state.replicas import REPLICAS, ReplicaReport


@dataclass
class Health:
    reasons: list[str] = field(default_factory=list)
    """Why it is not ready."""
    warnings: list[str] = field(default_factory=list)
    policy: Policy | None = None
    round_trip: bool = False
    replicas: dict[str, ReplicaReport] = field(default_factory=dict)
    unreadable_parents: list[str] = field(default_factory=list)
    added_terms: list[Term] = field(default_factory=list)
    """What the platform added to the webhooks' namespace selectors."""
    followers: Followers = field(default_factory=Followers)

    @property
    def grant(self) -> str:
        """The ClusterRoles that the webhook and the follower lack. Empty if there are none."""
        wanted = [
            (f"{NAME}-read", AGGREGATION_LABEL, {name: ["get"] for name in self.unreadable_parents}),
            (followers.ACCOUNT, followers.AGGREGATION_LABEL, dict(self.followers.to_grant)),
        ]
        for _, _, verbs in wanted:
            # Both roles reach accounts other than the server's, and the registration holds its secret.
            verbs.pop("mutatingwebhookconfigurations.admissionregistration.k8s.io", None)
        roles = [_cluster_role(prefix, label, verbs) for prefix, label, verbs in wanted if verbs]
        return yaml.safe_dump_all(roles, sort_keys=False, default_flow_style=False)


def _cluster_role(prefix: str, label: str, verbs: dict[str, list[str]]) -> dict[str, Any]:
    plurals: dict[tuple[str, ...], list[str]] = {}
    for name in verbs:
        plurals.setdefault((name.partition(".")[2], *verbs[name]), []).append(name.partition(".")[0])
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        # Named for what it grants, so that a later one does not replace it.
        "metadata": {"name": f"{prefix}-{next(iter(verbs))}", "labels": {label: "true"}},
        "rules": [{"apiGroups": [key[0]], "resources": plurals[key], "verbs": list(key[1:])} for key in plurals],
    }


async def examine(session: Session, namespace: str | None) -> Health:
    health, client = Health(), session.client
    configuration = await client.find(registration.PATH)
    if configuration is None:
        health.reasons.append(
            f"there is no MutatingWebhookConfiguration {NAME}: "
            "apply your install again, or run `kubectl apply -f manifests/base/webhook.yaml`"
        )
        return health
    namespace = own_namespace_in(configuration) if configuration.get("webhooks") or not namespace else namespace
    config_maps = urls.config_maps(namespace)
    if is_paused(configuration):
        health.reasons.append(f"protection is capped at audit: remove {PAUSED} from the webhook configuration")
    await _check_policy(session, namespace, health)
    digest = health.policy.digest if health.policy else None

    await _round_trip(session, namespace, digest, _check_stamp(configuration, health), health)
    entries = await client.find(f"{config_maps}/{REPLICAS.name}")
    health.replicas = REPLICAS.running(entries, client.clock.datetime())
    unknown = sorted(REPLICAS.later(entries) - health.replicas.keys())
    health.warnings += [f"replica {name} is of a newer release; this command cannot tell its state" for name in unknown]
    staying = {name: report for name, report in health.replicas.items() if not report.stopping}
    if not staying and not unknown:
        health.reasons.append(f"no replica is running: kubectl -n {namespace} get pods")
    for name, report in staying.items():
        health.reasons += [f"replica {name} is not ready: {problem}" for problem in report.problems[:1]]
        if digest and report.policy and report.policy != digest:
            why = f": {report.policy_error}" if report.policy_error else ""
            health.reasons.append(f"replica {name} serves policy {report.policy}, not {digest}{why}")

    if health.policy is not None:
        if not health.policy.rules:
            health.warnings.append("there are no rules; `fieldguard init` writes a starter policy")
        health.warnings += await _kube_system_exclusion(session, health.policy, health.added_terms)
        health.warnings += map(str, await missing_resources(health.policy, session.discovery))
        try:
            rights = await check_parent_rights(session, namespace, health.policy)
        except ClusterError as error:
            health.warnings.append(f"could not check that parents can be read: {error}")
        else:
            health.reasons += rights.reasons
            health.warnings += rights.warnings
            health.unreadable_parents = rights.to_grant
        health.followers = await check_followers(session, namespace, health.policy)
        health.unreadable_parents = sorted({*health.unreadable_parents, *health.followers.unreadable_parents})
        health.reasons += health.followers.reasons
        health.warnings += health.followers.warnings
    return health


async def _check_policy(session: Session, namespace: str, health: Health) -> None:
    config_maps = urls.config_maps(namespace)
    try:
        health.policy = accept_policy(policy_text(await session.client.find(f"{config_maps}/{NAME}")))
    except PolicyError as error:
        instead = _in_place_of_bad_policy(await session.client.find(f"{config_maps}/{LAST_GOOD_POLICY}"))
        health.reasons.append(f"the policy is not valid, {instead}: {error}")
        return
    # Only an installation that has had a policy has stored a last good one.
    if not health.policy.text and await session.client.find(f"{config_maps}/{LAST_GOOD_POLICY}"):
        health.reasons.append(
            f"the policy was deleted, so no rule is in force: put it back in the ConfigMap {namespace}/{NAME}"
        )


def _in_place_of_bad_policy(last_good: Object | None) -> str:
    text = data_of(last_good).get(POLICY_KEY)
    if not text:
        return "and no good one is stored, so no rule is in force"
    try:
        accept_policy(text)
    except PolicyError:
        return "and nor is the last good one for this release, so its new replicas stay unready"
    return "so the last good one holds"


def _check_stamp(configuration: Object, health: Health) -> bool:
    """Returns whether a replica has filled in the webhooks."""
    if has_later_stamp(configuration):
        health.warnings.append(
            "a newer release wrote the webhook configuration, and this one leaves it alone. After a rollback: "
            f"kubectl annotate mutatingwebhookconfiguration {NAME} {STAMP}-"
        )
        return bool(configuration.get("webhooks"))
    if intact_stamp(configuration) is None:
        return False
    health.added_terms = added_terms(configuration)
    health.warnings += [
        f"no rule applies in namespaces where {term['key']} is {' or '.join(term['values'])}: "
        "the platform, or someone else, added that to the webhooks' namespaceSelector"
        for term in health.added_terms
    ]
    return True


async def _kube_system_exclusion(session: Session, policy: Policy, terms: list[Term]) -> list[str]:
    """Says so if the platform keeps our webhooks out of kube-system, though rules name it."""
    rules = [json.dumps(rule.name) for rule in (*policy.protect, *policy.observe) if rule.names_kube_system]
    if not (rules and terms):
        return []
    labels = {"kubernetes.io/metadata.name": KUBE_SYSTEM}
    with suppress(ApiError):  # A user who may not read the namespace still learns of a term that names it.
        namespace = await session.client.get(urls.resource_path("", "v1", "namespaces", "", KUBE_SYSTEM))
        labels = namespace["metadata"]["labels"]
    if not any(labels.get(term["key"]) in term["values"] for term in terms):
        return []
    named = ", ".join(rules)
    return [f"the platform has excluded {KUBE_SYSTEM} from the webhooks, so these rules do nothing there: {named}"]


async def _round_trip(session: Session, namespace: str, digest: str | None, is_intact: bool, health: Health) -> None:
    """Send a dry run through the webhook, which answers with the policies that it serves and is registered for."""
    try:
        answer = await send_probe(session.client, namespace)
    except ApiError as error:
        health.reasons.append(f"the dry run that proves the webhook was refused: {error}")
        return
    health.round_trip = bool(answer)
    if not is_intact:
        health.reasons.append("no replica has filled in the webhook configuration")
    elif not answer:
        health.reasons.append("the API server cannot reach the webhook: check the Pods, and firewalls on port 8443")
    elif digest and answer.get("registered") != digest:
        health.reasons.append(f"the API server still filters by policy {answer.get('registered')}, not {digest}")
    elif digest and answer.get("serving") != digest:
        health.reasons.append(f"the replica that answered serves policy {answer.get('serving')}, not {digest}")
