"""The `webhooks` of our MutatingWebhookConfiguration, for a policy. Their paths get the secret later."""

from collections.abc import Sequence
from typing import Any

from webhook.admission import cel
from webhook.admission.terms import in_request
from webhook.admission.verdict import Job, Settings
from webhook.decision.checks import CHECKS, Duties, duties_of
from webhook.inherit.check import ON_CREATE
from webhook.inherit.conditions import may_get_an_owner
from webhook.policy.exemptions import SYSTEM_NAMESPACES
from webhook.policy.inherit import InheritRule
from webhook.policy.load import load_policy
from webhook.policy.problems import PolicyError, Problem
from webhook.policy.resources import BUILT_IN_GROUPS
from webhook.policy.rules import Policy
from webhook.policy.scope import Rule, Selector
from webhook.registration.condition import MAX_EXPRESSION, condition
from webhook.registration.paths import Webhook

NAME = "fieldguard"
"""Of the Service, the policy's ConfigMap and the webhook configuration."""
PROBE_NAME = "fieldguard-probe"
SERVICE_PORT = 8443
TIMEOUT_SECONDS = 5

_NAMESPACE_NAME = "kubernetes.io/metadata.name"
_OPERATIONS = ("UPDATE", "CREATE", "DELETE")


def accept_policy(text: str) -> Policy:
    """Load a policy, and refuse one that the API server could not run."""
    policy = load_policy(text)
    late = may_get_an_owner([rule for rule in policy.inherit if rule.required])
    duties = {check: check.rules(Settings(policy)) for check in CHECKS}
    size = max(len(condition(policy, duties, operation, late)) for operation in _OPERATIONS)
    if size > MAX_EXPRESSION:
        advice = "merge rules, or use globs in place of long lists"
        raise PolicyError(
            Problem(None, "", f"its filter takes {size} characters of the {MAX_EXPRESSION} allowed: {advice}")
        )
    return policy


def build_webhooks(settings: Settings) -> list[Webhook]:
    """Rules that fail open share their webhooks, as each one that matches makes the API server convert both objects."""
    closing = (Job.ENFORCE, Job.REQUIRE) if settings.policy.fails_closed else (Job.REQUIRE,)
    closed = {job: duties for job in closing if (duties := duties_of(settings, frozenset({job})))}
    open_jobs = [job for job in Job if job not in closed]
    open_duties = duties_of(settings, frozenset(open_jobs))
    required = [rule for rule in settings.policy.inherit if rule.required]
    everywhere = [rule for rule in required if not rule.namespace_selector]
    webhooks = [
        _late_owners(settings, required),
        *_by_operation(settings, "guard", "Ignore", open_jobs, open_duties, may_get_an_owner(everywhere)),
    ]
    # A condition cannot see a namespace's labels, and an outage must not reach namespaces that a rule leaves out.
    for job, duties in closed.items():
        for suffix, selector in _selectors(_rules_in(duties)):
            share = {
                check: [rule for rule in rules if rule.namespace_selector == selector]
                for check, rules in duties.items()
            }
            webhooks += _by_operation(settings, f"{job}{suffix}", "Fail", [job], share)
    return [*filter(None, webhooks), _policy_check(settings)]


def _by_operation(
    settings: Settings,
    name: str,
    failure_policy: str,
    jobs: list[Job],
    duties: Duties,
    created_elsewhere: str = cel.FALSE,
) -> list[Webhook]:
    """Before Kubernetes 1.34 a write pays for the whole length of a condition, so each operation has its own."""
    webhooks: list[Webhook] = []
    for operation in _OPERATIONS:
        share = {check: rules for check, rules in duties.items() if check.operation == operation}
        expression = condition(settings.policy, share, operation, created_elsewhere)
        own_name = f"{name}-{operation.lower()}" if webhooks else name
        if hook := _guard(settings, own_name, failure_policy, jobs, share, expression):
            webhooks.append(hook)
    return webhooks


def _late_owners(settings: Settings, rules: Sequence[InheritRule]) -> Webhook | None:
    """Sees an owner reference that a later webhook adds.

    The API server calls again only a webhook that it has called once. So this one takes the creates that name no owner,
    which is a cost that only `required` asks for. It fails open, as most of them never get one.
    """
    expression = in_request(may_get_an_owner(rules))
    hook = _guard(settings, "late-owners", "Ignore", [Job.INHERIT, Job.REQUIRE], {ON_CREATE: rules}, expression)
    return hook and hook | {"reinvocationPolicy": "IfNeeded"}


def _rules_in(duties: Duties) -> list[Rule]:
    return [rule for rules in duties.values() for rule in rules]


def _selectors(rules: Sequence[Rule]) -> list[tuple[str, Selector | None]]:
    distinct = dict.fromkeys(rule.namespace_selector for rule in rules)
    return [(f"-{index + 1}" if index else "", selector) for index, selector in enumerate(distinct)]


def _guard(
    settings: Settings, name: str, failure_policy: str, jobs: list[Job], duties: Duties, expression: str
) -> Webhook | None:
    rules = _rules(duties)
    if not rules or expression == cel.FALSE:
        return None
    skipped = {settings.own_namespace, *SYSTEM_NAMESPACES}
    if all(check.is_protection for check in duties):
        skipped |= settings.policy.exempt_namespaces.exact
    namespaces = [(_NAMESPACE_NAME, "NotIn", sorted(skipped)), *_narrowing(_rules_in(duties))]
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
        [_rule(["CREATE", "UPDATE"], "", ["configmaps"], "Namespaced")],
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
    plurals: dict[tuple[str, str, str, str], set[str]] = {}
    for check, rules in duties.items():
        for rule in rules:
            for resources, subresource in check.watches(rule):
                for group, plural in map(_group_and_plural, resources.patterns):
                    # These two hold namespaced objects, so they matter also to a rule that names namespaces.
                    is_container = plural in ("namespaces", "customresourcedefinitions")
                    scope = "Namespaced" if rule.skips_cluster_scope and not is_container else "*"
                    plurals.setdefault((check.operation, group, subresource and f"/{subresource}", scope), set()).add(
                        plural
                    )
    return [
        _rule([operation], group, [name + subresource for name in (["*"] if "*" in names else sorted(names))], scope)
        for (operation, group, subresource, scope), names in sorted(plurals.items())
    ]


def _group_and_plural(pattern: str) -> tuple[str, str]:
    """A rule takes a whole name or `*`. The condition narrows what a glob makes too wide."""
    plural, _, group = pattern.partition(".")
    if "*" in plural:
        # The star crosses dots, so the group may be longer than it looks; but no custom group ends in `.apps`.
        return (group if group and "." not in group and group in BUILT_IN_GROUPS else "*"), "*"
    return ("*" if "*" in group else group), plural


def _rule(operations: list[str], group: str, resources: list[str], scope: str) -> dict[str, Any]:
    return {
        "operations": operations,
        "apiGroups": [group],
        "apiVersions": ["*"],
        "resources": resources,
        "scope": scope,
    }
