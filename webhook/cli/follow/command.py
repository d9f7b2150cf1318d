from typing import Annotated

import typer

from webhook.cli.flags import Context, KubeconfigFlag
from webhook.follower import lifecycle
from webhook.kube.credentials import Connection, pod_namespace
from webhook.policy.exemptions import DEFAULT_NAMESPACE


def follow(
    kubeconfig: KubeconfigFlag = None,
    context: Context = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help=f"Our own. Default: the Pod's, else {DEFAULT_NAMESPACE}.")
    ] = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on. Default: all.")] = None,
    http_port: Annotated[int, typer.Option(min=1, max=65535, help="For /healthz, /readyz and /metrics.")] = 8080,
) -> None:
    """Run the follower, which carries parents' changes down to their children."""
    own = namespace or pod_namespace() or DEFAULT_NAMESPACE
    raise typer.Exit(lifecycle.run(Connection(kubeconfig, context), own, host, http_port))
