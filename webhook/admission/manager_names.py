"""What a field manager's name says about who wrote. managedFields records no users, so this is all there is."""

import re
from collections.abc import Iterable
from functools import lru_cache

from webhook.policy.globs import Globs

CONTROL_PLANE = Globs(
    [
        *("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubeadm", "k3s", "kubelite"),
        *("cloud-controller-manager", "clusterrole-aggregation-controller", "api-priority-and-fairness-*"),
    ]
)
_LIBRARIES = Globs(
    [
        "main",
        "app",
        "Go-http-client",
        "OpenAPI-Generator",
        "fabric8*",
        "okhttp",
        "kopf",
        "kr8s",
        "node-fetch",
        "unknown",
    ]
)
_COMMON_WORDS = {
    "controller",
    "operator",
    "manager",
    "kube",
    "system",
    "default",
    "service",
    "account",
    "cert",
    "argo",
    "argocd",
}


@lru_cache(maxsize=1024)
def _words(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z][a-z0-9]+", name.lower())) - _COMMON_WORDS


def is_distinctive(manager: str) -> bool:
    """False for a name that a library gives to every program, and that says nothing of the account."""
    return bool(_words(manager)) and manager not in _LIBRARIES


def is_service_account(user: str) -> bool:
    return user.startswith("system:serviceaccount:")


def account_name(user: str) -> str:
    return user.rpartition(":")[2]


def is_named_after(manager: str, users: Iterable[str]) -> bool:
    """A controller's manager name and its account nearly always share a word, as `keda` and `keda-operator` do."""
    return any(name == manager or _words(name) & _words(manager) for name in map(account_name, users))
