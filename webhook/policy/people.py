"""The manager names under which people write, and the users who are programs. `admission/by_hand.py` applies them.

Without a `fieldManager` option, a manager's name is its User-Agent up to the first slash. For a Go program that sets
none, that is the name of its file.
"""

from collections.abc import Iterable

from webhook.policy.globs import Globs

COMMAND_LINES = ("kubectl*", "oc", "oc.exe", "curl")
"""Scripts use these too. `oc` is in openshift/oc, cmd/oc, and most of its commands send kubectl's names."""

_TOOLS = (
    *COMMAND_LINES,
    *("k9s", "k9s.exe", "lens", "flux", "flux.exe", "flux-client-side-apply"),
    "Mozilla",  # A console that passes the browser's request on.
    "Headlamp*",  # With its version, as in "Headlamp 0.45.0 (linux". Headlamp, backend/pkg/kubeconfig/kubeconfig.go.
    "dashboard",  # Kubernetes Dashboard 2 and 7, modules/common/client/types.go.
    "Freelens",  # Freelens, packages/core/src/common/k8s-api/create-kube-json-api.injectable.ts.
    "GoogleCloudConsole",  # Its source is closed. The name is from objects that GKE's users have published.
    "kubernetes-mcp-server",  # containers/kubernetes-mcp-server 0.0.66, pkg/kubernetes/resources.go.
)
_SHARED = (
    "node-fetch",  # The Node.js client's. Lens and Flux159/mcp-server-kubernetes use it, and so do operators.
    # Rancher's console writes as its user, from the programs that run its controllers. See rancher/steve, pkg/client.
    *("agent", "rancher"),
)

SERVICE_ACCOUNTS = "system:serviceaccount:"
PROGRAM_USERS = Globs(["system:*", "eks:*", "aksService", "acsService", "hcpService"])
"""Service accounts, the control plane, and the users as which platforms run their add-on managers."""
ADMINISTRATOR = "system:admin"
"""A person in spite of the prefix: the user in the kubeconfig that k3s and OpenShift hand out."""
STRANGER = "fieldguard:stranger"
"""The user and the manager name with which commands work out what would happen to a person's write."""


def is_program_user(user: str) -> bool:
    return user in PROGRAM_USERS and user != ADMINISTRATOR


class People:
    def __init__(self, added: Iterable[str] = ()) -> None:
        self.tools = Globs([*_TOOLS, *added])
        """The names that only people's tools use."""
        self.shared = Globs(name for name in _SHARED if name not in self.tools)
        """The names that programs use too."""
        self.names = Globs([*self.tools.patterns, *self.shared.patterns])


BUILT_IN_PEOPLE = People()
"""For a command that has no policy."""
