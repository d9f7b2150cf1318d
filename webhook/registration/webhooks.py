"""The `webhooks` of our MutatingWebhookConfiguration, for a policy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from webhook.admission import cel
from webhook.admission.verdict import ALL_JOBS, Job, Settings, creation_job
from webhook.policy.exemptions import SYSTEM_NAMESPACES
from webhook.policy.globs import Globs
from webhook.policy.load import load_policy
from webhook.policy.problems import PolicyError, Problem
from webhook.policy.resources import BUILT_IN, BUILT_IN_GROUPS
from webhook.policy.rules import InheritRule, Policy, ProtectRule, Rule, Selector
from webhook.registration.condition import Duties, condition

Webhook = dict[str, Any]

NAME = "fieldguard"
"""Of the Service, the policy's ConfigMap and the webhook configuration."""
PROBE_NAME = "fieldguard-probe"
SERVICE_PORT = 8443
TIMEOUT_SECONDS = 5
MAX_EXPRESSION = 100_000
"""The API server refuses a longer one."""

_SCALABLE = frozenset({"deployments.apps", "replicasets.apps", "statefulsets.apps", "replicationcontrollers"})
_NAMESPACE_NAME = "kubernetes.io/metadata.name"


def accept_policy(text: str) -> Policy:
    """Load a policy, and refuse one that the API server could not run."""
    policy = load_policy(text)
    everything = replace(_open_duties(Settings(policy), [], []), keep_updaters=policy.protect)
    size = len(condition(policy, everything))
    if size > MAX_EXPRESSION:
        advice = "merge rules, or use globs in place of long lists"
        raise PolicyError(
            Problem(None, "", f"its filter takes {size} characters of the {MAX_EXPRESSION} allowed: {advice}")
        )
    return policy


def jobs_of(path: str) -> frozenset[Job]:
    """The jobs that a route names. Words from a newer release are passed over."""
    words = path.strip("/").split("/")[1:]
    return frozenset(job for job in Job if job.value in words) if words else ALL_JOBS


def build_webhooks(settings: Settings) -> list[Webhook]:
    """Each webhook that matches costs the API server a conversion of both objects, so all that fails open is one."""
    policy = settings.policy
    closed = [rule for rule in policy.protect if policy.fails_closed and settings.protect_job(rule) is Job.ENFORCE]
    required = [rule for rule in policy.inherit if creation_job(rule) is Job.REQUIRE]
    closed_jobs = {job for job, rules in ((Job.ENFORCE, closed), (Job.REQUIRE, required)) if rules}
    open_jobs = [job for job in Job if job not in closed_jobs]
    webhooks = [_guard(settings, "guard", "Ignore", open_jobs, _open_duties(settings, closed, required))]
    # A condition cannot see a namespace's labels, and an outage must not reach namespaces that a rule leaves out.
    for suffix, selector in _selectors(closed):
        protect = [rule for rule in closed if rule.namespace_selector == selector]
        webhooks.append(_guard(settings, f"enforce{suffix}", "Fail", [Job.ENFORCE], Duties(protect=protect)))
    for suffix, selector in _selectors(required):
        creating = [rule for rule in required if rule.namespace_selector == selector]
        webhooks.append(_guard(settings, f"require{suffix}", "Fail", [Job.REQUIRE], Duties(inherit=creating)))
    return [*filter(None, webhooks), _policy_check(settings)]


def _open_duties(settings: Settings, closed: list[ProtectRule], required: list[InheritRule]) -> Duties:
    policy = settings.policy
    return Duties(
        protect=[rule for rule in policy.protect if rule not in closed],
        preserve=[rule for rule in policy.protect if rule.preset == "flux"],
        keep_updaters=[
            rule for rule in policy.protect if settings.mode_of(rule) == "enforce" and not rule.only_through
        ],
        inherit=[rule for rule in policy.inherit if rule not in required],
        keep_labels=policy.inherit,
    )


def _selectors(rules: Sequence[Rule]) -> list[tuple[str, Selector | None]]:
    distinct = dict.fromkeys(rule.namespace_selector for rule in rules)
    return [(f"-{index + 1}" if index else "", selector) for index, selector in enumerate(distinct)]


def _guard(settings: Settings, name: str, failure_policy: str, jobs: list[Job], duties: Duties) -> Webhook | None:
    rules = _rules(duties)
    expression = condition(settings.policy, duties)
    if not rules or expression == cel.FALSE:
        return None
    skipped = {settings.own_namespace, *SYSTEM_NAMESPACES}
    if not duties.inherit and not duties.keep_labels:
        skipped |= settings.policy.exempt_namespaces.exact
    namespaces = [(_NAMESPACE_NAME, "NotIn", sorted(skipped)), *_narrowing(duties.rules)]
    return _webhook(settings, name, "/".join(["/mutate", *jobs]), failure_policy, rules, namespaces, expression)


def _narrowing(rules: Sequence[Rule]) -> list[tuple[str, str, Sequence[str]]]:
    """What all the rules ask of a namespace. A write elsewhere then costs the API server no CEL at all."""
    common: list[tuple[str, str, Sequence[str]]] = []
    if len({rule.namespace_selector for rule in rules}) == 1 and rules[0].namespace_selector:
        common += rules[0].namespace_selector.requirements
    named = sorted({name for rule in rules for name in rule.namespaces.exact})
    if named and not any(rule.namespaces.wildcards for rule in rules):
        common.append((_NAMESPACE_NAME, "In", named))
    return common


def _policy_check(settings: Settings) -> Webhook:
    """Refuses a bad policy, and answers `fieldguard status`, for which its route names the registered policy."""
    return _webhook(
        settings,
        "policy",
        f"/policy/{settings.policy.digest}",
        "Ignore",
        [_rule(["CREATE", "UPDATE"], "", ["configmaps"])],
        [(_NAMESPACE_NAME, "In", [settings.own_namespace])],
        f"object.metadata.?name.orValue('') in {cel.literals([NAME, PROBE_NAME])}",
    )


def _webhook(
    settings: Settings,
    name: str,
    path: str,
    failure_policy: str,
    rules: list[dict[str, Any]],
    namespaces: list[tuple[str, str, Sequence[str]]],
    expression: str,
) -> Webhook:
    # Every default is spelled out, so that what is stored equals what was sent.
    service = {"namespace": settings.own_namespace, "name": NAME, "port": SERVICE_PORT, "path": path}
    requirements = [
        {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
        for key, operator, values in namespaces
    ]
    return {
        "name": f"{name}.fieldguard.io",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": service},
        "failurePolicy": failure_policy,
        "matchConditions": [{"name": "could-matter", "expression": expression}],
        "matchPolicy": "Equivalent",
        "namespaceSelector": {"matchExpressions": requirements},
        "objectSelector": {},
        "reinvocationPolicy": "Never",
        "rules": rules,
        "sideEffects": "NoneOnDryRun",
        "timeoutSeconds": TIMEOUT_SECONDS,
    }


def _rules(duties: Duties) -> list[dict[str, Any]]:
    plurals: dict[tuple[str, str, str], set[str]] = {}

    def want(operation: str, resources: Globs, subresource: str = "") -> None:
        for group, plural in map(_group_and_plural, resources.patterns):
            plurals.setdefault((operation, group, subresource), set()).add(plural)

    for rule in duties.preserve:
        want("UPDATE", rule.resources)
    for rule in (*duties.protect, *duties.keep_updaters):
        want("UPDATE", Globs(name for name in rule.resources.patterns if name not in BUILT_IN - _SCALABLE), "/scale")
    for rule in duties.protect:
        want("UPDATE", rule.resources)
        if "pods" in rule.resources:
            want("UPDATE", Globs(["pods"]), "/resize")
        if rule.guards_status:
            want("UPDATE", rule.resources, "/status")
    for operation, inheriting in (("CREATE", duties.inherit), ("UPDATE", duties.keep_labels)):
        for each in inheriting:
            want(operation, each.resources)
    return [
        _rule([operation], group, [name + subresource for name in (["*"] if "*" in names else sorted(names))])
        for (operation, group, subresource), names in sorted(plurals.items())
    ]


def _group_and_plural(pattern: str) -> tuple[str, str]:
    """A rule takes a whole name or `*`. The condition narrows what a glob makes too wide."""
    plural, _, group = pattern.partition(".")
    if "*" in plural:
        # The star crosses dots, so the group may be longer than it looks; but no custom group ends in `.apps`.
        return (group if group and "." not in group and group in BUILT_IN_GROUPS else "*"), "*"
    return ("*" if "*" in group else group), plural


def _rule(operations: list[str], group: str, resources: list[str]) -> dict[str, Any]:
    return {"operations": operations, "apiGroups": [group], "apiVersions": ["*"], "resources": resources, "scope": "*"}
