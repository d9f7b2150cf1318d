from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from webhook.cli.failures import Failure
from webhook.cli.flags import Context, KubeconfigFlag, duration_option
from webhook.kube.credentials import Connection, pod_namespace
from webhook.policy.exemptions import DEFAULT_NAMESPACE
from webhook.registration.webhooks import SERVICE_PORT
from webhook.server import lifecycle
from webhook.server.options import Options

SHORTEST_LIFETIME = timedelta(seconds=24)
"""A certificate's last third must be long enough to publish the next CA."""


def serve(
    kubeconfig: KubeconfigFlag = None,
    context: Context = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help=f"Our own. Default: the Pod's, else {DEFAULT_NAMESPACE}.")
    ] = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on. Default: all.")] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="For admission reviews, over HTTPS.")] = SERVICE_PORT,
    http_port: Annotated[int, typer.Option(min=1, max=65535, help="For /healthz, /readyz and /metrics.")] = 8080,
    tls_dir: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Serve tls.crt and tls.key from here, with no own CA."),
    ] = None,
    client_ca: Annotated[
        Path | None, typer.Option(help="Accept only callers with a client certificate from this CA.")
    ] = None,
    ca_lifetime: timedelta = duration_option(default="1825d", help="Of a CA that it makes."),
    certificate_lifetime: timedelta = duration_option(default="30d", help="Of each serving certificate."),
    shutdown_delay: timedelta = duration_option(default="5s", help="How long it serves on after SIGTERM."),
) -> None:
    """Run the admission webhook."""
    if min(ca_lifetime, certificate_lifetime) < SHORTEST_LIFETIME:
        raise Failure(f"a CA and a certificate must each last {SHORTEST_LIFETIME.seconds}s at least")
    options = Options(
        target=Connection(kubeconfig, context),
        namespace=namespace or pod_namespace() or DEFAULT_NAMESPACE,
        host=host,
        port=port,
        http_port=http_port,
        tls_dir=tls_dir,
        client_ca=client_ca,
        ca_lifetime=ca_lifetime,
        certificate_lifetime=certificate_lifetime,
        shutdown_delay=shutdown_delay,
    )
    raise typer.Exit(lifecycle.run(options))
