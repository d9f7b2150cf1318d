import textwrap
from contextlib import suppress

from webhook.cli import terminal
from webhook.cli.flags import AllNamespaces, Context, Format, Kubeconfig, OnlyNamespace, Output, Selector
from webhook.cli.init.operators import Operators
from webhook.cli.init.starter import Survey
from webhook.cli.session import Scope, Session, own_namespace_in, run
from webhook.kube import urls
from webhook.kube.client import ApiError
from webhook.kube.credentials import Target
from webhook.policy.load import POLICY_KEY
from webhook.registration.webhooks import NAME

_CONFIG_MAP = """\
# Read it, then: kubectl apply -f THIS_FILE && fieldguard status --wait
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


def init(
    namespace: OnlyNamespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print a starter policy in audit mode, from who manages fields in the cluster."""
    scope = Scope([], namespace, all_namespaces or namespace is None, selector)

    async def look(session: Session) -> tuple[str, str, str]:
        own_namespace = own_namespace_in(await session.configuration())
        operators = Operators(await session.discovery.everything())
        survey = Survey(own_namespace, None if scope.all_namespaces else namespace, operators)
        async for resource, obj in session.select(scope):
            survey.add(resource.name, obj["metadata"])
        if namespace and not scope.all_namespaces:
            # Its labels may be worth inheriting, but a tenant often may not read it.
            with suppress(ApiError):
                found = await session.client.get(urls.resource_path("", "v1", "namespaces", "", namespace))
                survey.inheritance.add("namespaces", found["metadata"])
        return own_namespace, survey.policy(), operators.role()

    own_namespace, policy, role = run(Target(kubeconfig, context), look)
    if output is Format.JSON:
        metadata = {"name": NAME, "namespace": own_namespace}
        terminal.print_json(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {POLICY_KEY: policy}}
        )
    else:
        indented = textwrap.indent(policy, "    ")
        print(_CONFIG_MAP.format(name=NAME, namespace=own_namespace, key=POLICY_KEY, policy=indented), end="")
        print(role and _ROLE + role, end="")
