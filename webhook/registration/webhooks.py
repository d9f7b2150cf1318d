"""The `webhooks` of our MutatingWebhookConfiguration, for a policy. Their paths get the secret later."""

from collections.abc import Callable, Sequence
from typing import Any

from webhook.admission import cel
from webhook.admission.by_hand import surely_by_hand
from webhook.admission.terms import in_request
from webhook.admission.verdict import Job, Settings
from webhook.decision.checks import Duties, duties_of
from webhook.inherit.check import ON_CREATE
from webhook.inherit.conditions import may_get_an_owner
from webhook.policy.exemptions import KUBE_SYSTEM, SYSTEM_NAMESPACES
from webhook.policy.globs import Globs
from webhook.policy.inherit import InheritRule
from webhook.policy.load import load_policy
from webhook.policy.presets import Protects
from webhook.policy.problems import PolicyError, Problem
from webhook.policy.protect import ProtectRule
from webhook.policy.rules import Policy
from webhook.policy.scope import Rule
from webhook.registration import condition
from webhook.registration.paths import Webhook
from webhook.registration.resource_rules import Watch, resource_rule, resource_rules, watches_of

NAME = "fieldguard"
"""Of the Service, the policy's ConfigMap and the webhook configuration."""
PROBE_NAME = "fieldguard-probe"
SERVICE_PORT = 8443
TIMEOUT_SECONDS = 5
KUBE_SYSTEM_TIMEOUT_SECONDS = 2
"""A server that hangs must not hold up the cluster's own programs for long."""

_NamespaceTerm = tuple[str, str, Sequence[str]]
"""Of a namespace selector: a key, an operator and values."""

_NAMESPACE_NAME = "kubernetes.io/metadata.name"
_PROTECTING = [Job.ADVISE, Job.ENFORCE]
_SHARING = (Job.ADVISE, Job.ENFORCE, Job.INHERIT, Job.REQUIRE)


def accept_policy(text: str) -> Policy:
    """Load a policy, and refuse one that the API server could not run."""
    policy = load_policy(text)
    size = max(len(hook["matchConditions"][0]["expression"]) for hook in build_webhooks(Settings(policy)))
    if size > condition.MAX_EXPRESSION:
        advice = "merge rules, or use globs in place of long lists"
        raise PolicyError(
            Problem(None, "", f"its filter takes {size} characters of the {condition.MAX_EXPRESSION} allowed: {advice}")
        )
    return policy


def build_webhooks(settings: Settings) -> list[Webhook]:
    """Rules that fail open share their webhooks, as each one that matches makes the API server convert both objects."""
    policy = settings.policy
    closing = (Job.ENFORCE, Job.REQUIRE) if policy.fails_closed else (Job.REQUIRE,)
    closed = {job: duties for job in closing if (duties := _outside_kube_system(settings, [job]))}
    required = [rule for rule in policy.inherit if rule.required]
    open_jobs = [job for job in _SHARING if job not in closed]
    duties = _outside_kube_system(settings, open_jobs)
    elsewhere = may_get_an_owner([rule for rule in required if not rule.namespace_selector])
    on_update = condition.on_open_update(policy, _for(duties, "UPDATE"))
    webhooks = [
        _late_owners(settings, required),
        *_by_operation(settings, "guard", "Ignore", open_jobs, duties, on_update, elsewhere),
    ]
    for job, duties in closed.items():
        webhooks += _failing_closed(settings, job, duties)
    webhooks += [_status(settings), _relabels(settings), _evictions(settings), *_kube_system(settings)]
    return [*filter(None, webhooks), _policy_check(settings)]


def _outside_kube_system(settings: Settings, jobs: Sequence[Job]) -> Duties:
    return _of_rules(duties_of(settings, frozenset(jobs)), lambda rule: not rule.names_only_kube_system)


def _of_rules(duties: Duties, is_wanted: Callable[[Rule], bool]) -> Duties:
    return {check: wanted for check, rules in duties.items() if (wanted := list(filter(is_wanted, rules)))}


def _for(duties: Duties, operation: str) -> Duties:
    return {check: rules for check, rules in duties.items() if check.operation == operation and rules}


def _by_operation(
    settings: Settings,
    name: str,
    failure_policy: str,
    jobs: list[Job],
    duties: Duties,
    on_update: str,
    elsewhere: str = cel.FALSE,
) -> list[Webhook]:
    """Before Kubernetes 1.34 a write pays for the whole length of a condition, so each operation has its own."""
    expressions = {
        "UPDATE": on_update,
        "CREATE": condition.on_create(settings.policy, _for(duties, "CREATE"), elsewhere),
        "DELETE": condition.on_delete(settings.policy, _for(duties, "DELETE")),
    }
    webhooks: list[Webhook] = []
    for operation, expression in expressions.items():
        own_name = f"{name}-{operation.lower()}" if webhooks else name
        if hook := _guard(settings, own_name, failure_policy, jobs, _for(duties, operation), expression):
            webhooks.append(hook)
    return webhooks


def _failing_closed(settings: Settings, job: Job, duties: Duties) -> list[Webhook | None]:
    """With one more that fails open, for the updates that an outage must not block."""
    policy, is_exact = settings.policy, True
    webhooks: list[Webhook | None] = []
    # A condition cannot see a namespace's labels, and an outage must not reach namespaces that a rule leaves out.
    for index, selector in enumerate(dict.fromkeys(rule.namespace_selector for rule in _rules_in(duties))):
        share = {
            check: [rule for rule in rules if rule.namespace_selector == selector] for check, rules in duties.items()
        }
        on_update = condition.on_exact_update(policy, _for(share, "UPDATE"))
        if len(on_update) > condition.MAX_EXPRESSION:
            on_update, is_exact = condition.on_closed_update_if_too_large(policy, _for(share, "UPDATE")), False
        webhooks += _by_operation(settings, f"{job}-{index + 1}" if index else job, "Fail", [job], share, on_update)
    rest, only_if = _for(duties, "UPDATE"), cel.TRUE
    if is_exact:
        rest = _for({check: [rule for rule in rules if rule.companions] for check, rules in rest.items()}, "UPDATE")
        only_if = cel.matches("user", Globs(user for rule in _rules_in(rest) for user in rule.companion_users.patterns))
    return [
        *webhooks,
        _guard(settings, "unblocked", "Ignore", [job], rest, condition.on_open_update(policy, rest, only_if)),
    ]


def _status(settings: Settings) -> Webhook | None:
    """Every status update pays for this one's condition, which is why it stands apart."""
    rules = [rule for rule in _guarding_metadata(settings.policy) if not rule.names_only_kube_system]
    expression = condition.on_status(settings.policy, rules)
    return _open_protection(settings, "status", _PROTECTING, _status_of(rules), expression, _narrowing(rules))


def _guarding_metadata(policy: Policy) -> list[ProtectRule]:
    return [rule for rule in policy.protect if rule.protects is not Protects.REPLICAS]


def _status_of(rules: Sequence[ProtectRule]) -> list[Watch]:
    return [("UPDATE", rule, rule.resources, "status") for rule in rules]


def _kube_system(settings: Settings) -> list[Webhook]:
    """For the rules that name it. They fail open, protection sees only writes by hand, and no eviction is seen."""
    policy, by_hand = settings.policy, surely_by_hand(settings.policy.people)
    duties = _of_rules(duties_of(settings, frozenset(_PROTECTING)), lambda rule: rule.names_kube_system)
    duties = {check: rules for check, rules in duties.items() if not isinstance(next(iter(rules)), InheritRule)}
    updates, deletes = _for(duties, "UPDATE"), _for(duties, "DELETE")
    rules = [rule for rule in _guarding_metadata(policy) if rule.names_kube_system]
    parts = (
        (KUBE_SYSTEM, watches_of(updates), condition.on_open_update(policy, updates, by_hand)),
        (f"{KUBE_SYSTEM}-delete", watches_of(deletes), condition.on_delete(policy, deletes, by_hand)),
        (f"{KUBE_SYSTEM}-status", _status_of(rules), condition.on_status(policy, rules, by_hand)),
    )
    path = "/".join(["/mutate", *_PROTECTING])
    inside: list[_NamespaceTerm] = [(_NAMESPACE_NAME, "In", [KUBE_SYSTEM])]
    return [
        _webhook(settings, name, path, "Ignore", namespaced, inside, expression)
        | {"timeoutSeconds": KUBE_SYSTEM_TIMEOUT_SECONDS}
        for name, watched, expression in parts
        if (namespaced := [each for each in resource_rules(watched) if each["scope"] == "Namespaced"])
        and expression != cel.FALSE
    ]


def _relabels(settings: Settings) -> Webhook | None:
    duties = _outside_kube_system(settings, [Job.RELABEL])
    return _open_protection(
        settings, "relabels", [Job.RELABEL], watches_of(duties), condition.on_relabel(settings.policy, duties), []
    )


def _evictions(settings: Settings) -> Webhook | None:
    duties = _outside_kube_system(settings, [Job.EVICT])
    return _guard(settings, "evictions", "Ignore", [Job.EVICT], duties, condition.on_create(settings.policy, duties))


def _late_owners(settings: Settings, rules: Sequence[InheritRule]) -> Webhook | None:
    """Sees an owner reference that a later webhook adds.

    The API server calls again only a webhook that it has called once. So this one takes the creates that name no owner,
    which is a cost that only `required` asks for. It fails open, as most of them never get one.
    """
    expression = in_request(may_get_an_owner(rules), settings.policy.people)
    hook = _guard(settings, "late-owners", "Ignore", [Job.INHERIT, Job.REQUIRE], {ON_CREATE: rules}, expression)
    return hook and hook | {"reinvocationPolicy": "IfNeeded"}


def _rules_in(duties: Duties) -> list[Any]:
    return [rule for rules in duties.values() for rule in rules]


def _guard(
    settings: Settings, name: str, failure_policy: str, jobs: list[Job], duties: Duties, expression: str
) -> Webhook | None:
    rules = resource_rules(watches_of(duties))
    if not rules or expression == cel.FALSE:
        return None
    namespaces = [_skipped(settings, all(check.is_protection for check in duties)), *_narrowing(_rules_in(duties))]
    return _webhook(settings, name, "/".join(["/mutate", *jobs]), failure_policy, rules, namespaces, expression)


def _open_protection(
    settings: Settings,
    name: str,
    jobs: list[Job],
    watched: Sequence[Watch],
    expression: str,
    narrowing: list[_NamespaceTerm],
) -> Webhook | None:
    if not (rules := resource_rules(watched)):
        return None
    namespaces = [_skipped(settings, is_protection=True), *narrowing]
    return _webhook(settings, name, "/".join(["/mutate", *jobs]), "Ignore", rules, namespaces, expression)


def _skipped(settings: Settings, is_protection: bool) -> _NamespaceTerm:
    exempt = settings.policy.exempt_namespaces.exact if is_protection else ()
    return _NAMESPACE_NAME, "NotIn", sorted({settings.own_namespace, *SYSTEM_NAMESPACES, *exempt})


def _narrowing(rules: Sequence[Rule]) -> list[_NamespaceTerm]:
    """What all the rules ask of a namespace. A write elsewhere then costs the API server no CEL at all."""
    common: list[_NamespaceTerm] = []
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
        [resource_rule(["CREATE", "UPDATE"], "", ["configmaps"], "Namespaced")],
        [(_NAMESPACE_NAME, "In", [settings.own_namespace])],
        f"object.metadata.?name.orValue('') in {cel.literals([NAME, PROBE_NAME])}",
    )


def _webhook(
    settings: Settings,
    name: str,
    path: str,
    failure_policy: str,
    rules: list[dict[str, Any]],
    namespaces: list[_NamespaceTerm],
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
