import textwrap
from contextlib import suppress

from webhook.cli import terminal
from webhook.cli.flags import AllNamespaces, Context, Format, KubeconfigFlag, OnlyNamespace, Output, SelectorFlag
from webhook.cli.init.operators import OperatorSurvey
from webhook.cli.init.starter import Survey
from webhook.cli.session import Scope, Session, own_namespace_in, run
from webhook.inherit.proposal import Proposal
from webhook.inherit.selectors import SELECTING
from webhook.kube import urls
from webhook.kube.client import ApiError
from webhook.kube.credentials import Connection
from webhook.policy.load import POLICY_KEY, load_policy, policy_text
from webhook.policy.problems import PolicyError
from webhook.registration.webhooks import NAME

_FIRST_POLICY = "# Read it, then: kubectl apply -f THIS_FILE && fieldguard status --wait"
_SECOND_POLICY = """\
# A policy is installed already, and this file would replace all of its rules.
# Compare the two, and copy what you want: kubectl diff -f THIS_FILE"""
_CONFIG_MAP = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {name}
  namespace: {namespace}
data:
  {key}: |
{policy}"""
_ROLE = """\
---
# Lets fieldguard read these parents: to see a pause, to inherit from them, and
# to say what deploys them. It can then read all that is in them.
"""


async def _has_rules(session: Session, own_namespace: str) -> bool:
    """Whether applying the starter would replace someone's work. A user who may not read it cannot apply over it."""
    try:
        stored = await session.client.find(f"{urls.config_maps(own_namespace)}/{NAME}")
        return bool(load_policy(policy_text(stored)).rules)
    except PolicyError:
        return True
    except ApiError:
        return False


async def _read_selectors(session: Session, namespace: str, proposal: Proposal) -> None:
    """Of all objects, whatever -l says: the proposed rule would reach the Pods of all of them."""
    served = {each.name: each for each in await session.discovery.everything()}
    for name in filter(served.__contains__, SELECTING):
        try:
            async for obj in session.client.pages(served[name].path(namespace)):
                proposal.add_selector(name, obj)
        except ApiError:
            proposal.unlisted.append(name)


def init(
    namespace: OnlyNamespace = None,
    all_namespaces: AllNamespaces = False,
    selector: SelectorFlag = None,
    output: Output = Format.TEXT,
    kubeconfig: KubeconfigFlag = None,
    context: Context = None,
) -> None:
    """Print a starter policy in audit mode, from who manages fields in the cluster."""
    scope = Scope([], namespace, all_namespaces or namespace is None, selector)

    async def look(session: Session) -> tuple[str, str, str, bool]:
        own_namespace = own_namespace_in(await session.configuration())
        operators = OperatorSurvey(await session.discovery.everything())
        survey = Survey(own_namespace, None if scope.all_namespaces else namespace, operators)
        async for resource, obj in session.select(scope):
            survey.add(resource.name, obj["metadata"])
        if namespace and not scope.all_namespaces:
            # Its labels may be worth inheriting, but a tenant often may not read it.
            with suppress(ApiError):
                found = await session.client.get(urls.resource_path("", "v1", "namespaces", "", namespace))
                survey.inheritance.add("namespaces", found["metadata"])
        await _read_selectors(session, "" if scope.all_namespaces else namespace or "", survey.inheritance)
        await survey.namesakes.find_administrators(session.client)
        return (
            own_namespace,
            survey.policy(),
            operators.role(survey.inheritance.linked_parents),
            await _has_rules(session, own_namespace),
        )

    own_namespace, policy, role, has_rules = run(Connection(kubeconfig, context), look)
    if output is Format.JSON:
        metadata = {"name": NAME, "namespace": own_namespace}
        terminal.print_json(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {POLICY_KEY: policy}}
        )
    else:
        print(_SECOND_POLICY if has_rules else _FIRST_POLICY)
        indented = textwrap.indent(policy, "    ")
        print(_CONFIG_MAP.format(name=NAME, namespace=own_namespace, key=POLICY_KEY, policy=indented), end="")
        print(role and _ROLE + role, end="")
