import signal
from contextlib import suppress
from typing import Annotated

import typer

from webhook.cli import terminal
from webhook.cli.demo.tour import Tour
from webhook.cli.failures import Failure
from webhook.sandbox.binaries import DEFAULT_KUBERNETES, SandboxError, kubernetes
from webhook.sandbox.control_plane import control_plane
from webhook.sandbox.installation import Installation


def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Leave the cluster up to play with, until Ctrl-C.")] = False,
    version: Annotated[
        str | None, typer.Option("--kubernetes", metavar="VERSION", help=f"Default: {DEFAULT_KUBERNETES}.")
    ] = None,
) -> None:
    """Show it working on a real control plane, started on this machine."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        kubernetes(version)
        terminal.say(("Starting etcd, kube-apiserver and kube-controller-manager on loopback ...", "dim"))
        with control_plane(version) as plane:
            terminal.say(("Applying manifests/ and starting fieldguard under its own service account ...", "dim"))
            installation = Installation(plane)
            installation.start_replica().wait_ready()
            Tour(installation).run()
            if keep:
                terminal.say()
                terminal.say(("The cluster is up until Ctrl-C. In another terminal:", "bold"))
                terminal.say(f"  export KUBECONFIG={plane.kubeconfig}")
                terminal.say(f"  export PATH={plane.programs}:{Tour.scripts}:$PATH")
                with suppress(KeyboardInterrupt):
                    signal.pause()
    except SandboxError as error:
        raise Failure(str(error)) from None
