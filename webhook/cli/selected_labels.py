"""Names each Service, NetworkPolicy and PodDisruptionBudget that selects on a label that new Pods inherit."""

from collections.abc import Sequence

from webhook.admission.lookups import Answer, Lookup
from webhook.admission.review import Metadata
from webhook.admission.target import selects_namespace
from webhook.admission.verdict import Settings
from webhook.cli import terminal
from webhook.cli.failures import explain
from webhook.cli.session import Scope, Session, describe
from webhook.inherit.parents import Child, rules_reaching
from webhook.inherit.selectors import POD_SELECTORS, selected_keys
from webhook.kube.client import ApiError
from webhook.policy.inherit import InheritRule


async def warn_of_selected_labels(
    session: Session, settings: Settings, scope: Scope, rules: Sequence[InheritRule]
) -> None:
    """Of `scope`, only the namespaces count."""
    if not (rules := [rule for rule in rules if rule.reaches_resource("pods") and rule.keys["labels"].wanted]):
        return
    answers: dict[Lookup, Answer] = {}
    for name in POD_SELECTORS:
        try:
            async for resource, obj in session.select(Scope([name], scope.namespace, scope.all_namespaces), whole=True):
                pod, keys = Child("pods", obj["metadata"]["namespace"], Metadata()), selected_keys(name, obj)
                for rule in (rule for rule in rules_reaching(pod, settings) if rule in rules):
                    given = sorted(key for key in keys if key in rule.keys_for("pods")["labels"])
                    is_in_scope = await session.resolver.run(selects_namespace(rule, pod.namespace), answers=answers)
                    if given and is_in_scope:
                        keys -= set(given)
                        terminal.warn(f"{describe(resource, obj)} {_selects_on(given, rule)}")
        except ApiError as error:
            terminal.warn(f"cannot tell which {name} select on an inherited label: {explain(error)}")


def _selects_on(keys: Sequence[str], rule: InheritRule) -> str:
    gives = "gives" if rule.mode == "enforce" else "would give"
    whom = "new and running Pods" if rule.reselects else "new Pods"
    return f'selects on the label {", ".join(keys)}, which rule "{rule.name}" {gives} to {whom}'
