"""The cluster as a case finds it: objects go on, and it goes back to an earlier state.

No controller runs, so an object changes only when a case writes it.
"""

import copy
import time

from webhook.cli.test.definitions import CRD, served_types, wait_until_served
from webhook.cli.test.model import Writer
from webhook.kube import urls
from webhook.kube.client import Object
from webhook.kube.discovery import ApiResource
from webhook.lookups.resolver import AGGREGATION_LABEL
from webhook.policy.load import suggest
from webhook.registration.webhooks import NAME
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.processes import wait_for
from webhook.sandbox.snapshot import Snapshot

WRITERS = "fieldguard:test-writers"
"""Everyone in a case is in this group, so that the policy decides and not RBAC."""
CACHE_SECONDS = 0.05
"""The API server reads namespaces and RBAC from caches. It gives them this long itself when it misses a namespace."""

_RBAC = "rbac.authorization.k8s.io"
_CLUSTER_ROLES = urls.resource_path(_RBAC, "v1", "clusterroles")
_VERBS = ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "bind", "escalate"]


def groups_of(writer: Writer) -> list[str]:
    """Impersonation adds a service account's own groups only if it is given no others."""
    parts = writer.user.split(":")
    is_account = len(parts) == 4 and parts[:2] == ["system", "serviceaccount"]
    own = ["system:serviceaccounts", f"system:serviceaccounts:{parts[2]}"] if is_account else []
    return [*writer.groups, *own, WRITERS]


def has_crds(changes: list[str]) -> bool:
    return any(key.startswith("/registry/apiextensions.k8s.io/") for key in changes)


def has_fieldguard(changes: list[str]) -> bool:
    """Its Events are named after it too, but it never reads them."""
    return any(NAME in key and not key.startswith("/registry/events/") for key in changes)


def title_of(obj: Object) -> str:
    return f"{obj['kind']}/{obj['metadata'].get('name', '')}"


class Stage:
    def __init__(self, plane: ControlPlane) -> None:
        self._api = api = plane.api
        named = {"metadata": {"name": WRITERS}}
        api.call(
            "POST", _CLUSTER_ROLES, named | {"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": _VERBS}]}
        ).ok()
        binding = {
            "roleRef": {"kind": "ClusterRole", "name": WRITERS},
            "subjects": [{"kind": "Group", "name": WRITERS}],
        }
        api.call("POST", urls.resource_path(_RBAC, "v1", "clusterrolebindings"), named | binding).ok()
        self.add_namespace("default")
        self._types = self._built_in = served_types(api)

    def restore(self, snapshot: Snapshot) -> list[str]:
        """To a moment with no CRDs, or with those of now."""
        changes = snapshot.restore()
        if has_crds(changes):
            wait_for("the CRDs of a case to go", lambda: set(served_types(self._api)) == set(self._built_in))
            self._types = self._built_in
        return changes

    def add_namespace(self, name: str) -> None:
        reply = self._api.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        if reply.code != 409:
            reply.ok()

    def give(self, obj: Object, writer: Writer, manager: str | None = None, create: bool = False) -> None:
        if obj["kind"].endswith("WebhookConfiguration"):
            raise SandboxError("leave it out, as no other webhook runs here")
        resource, metadata = self._type_of(obj), obj["metadata"]
        namespace = metadata.get("namespace") or "default"
        if resource.namespaced and namespace != "default":
            self.add_namespace(namespace)
        if not create and not metadata.get("name"):
            raise SandboxError("an object with no name needs `create: true`")
        stored = self._api.call(
            "POST" if create else "PATCH",
            resource.path(namespace, None if create else str(metadata["name"])),
            self.with_owners(obj, namespace),
            patch=None if create else "apply",
            user=writer.user,
            groups=groups_of(writer),
            fieldManager=manager or ("kubectl-create" if create else "kubectl"),
            fieldValidation="Strict",
            force=None if create else "true",
        ).ok()
        if resource.kind == CRD:
            wait_until_served(self._api, stored)
            self._types = served_types(self._api)
        if resource.name == f"clusterroles.{_RBAC}":
            self._aggregate_roles()
        if resource.group == _RBAC or resource.name == "namespaces":
            time.sleep(CACHE_SECONDS)

    def with_owners(self, obj: Object, namespace: str) -> Object:
        """Fills in the UID of each owner reference that has none."""
        obj = copy.deepcopy(obj)
        owners = obj["metadata"].get("ownerReferences")
        for owner in owners if isinstance(owners, list) else ():
            if isinstance(owner, dict) and not owner.get("uid"):
                reply = self._api.call("GET", self._type_of(owner).path(namespace, str(owner.get("name") or "")))
                if reply.code == 404:
                    raise SandboxError(f"its owner {owner['kind']}/{owner['name']} is no earlier object in {namespace}")
                owner["uid"] = reply.ok()["metadata"]["uid"]
        return obj

    def find(self, type_and_name: str, namespace: str) -> Object | None:
        """In any namespace, but this one first."""
        word, name = type_and_name.split("/")
        types = self._types if any(each.answers_to(word) for each in self._types) else served_types(self._api)
        resource = next((each for each in types if each.answers_to(word)), None)
        if resource is None:
            raise SandboxError(f"the cluster has no type {word!r}{_nearest(word, [each.plural for each in types])}")
        listed = self._api.get(resource.path(), fieldSelector=f"metadata.name={name}")["items"]
        found: list[Object] = [each for each in listed if each["metadata"].get("namespace") == namespace] or listed
        if len(found) > 1:
            raise SandboxError(f"{type_and_name} is in several namespaces: name one to kubectl with -n")
        return found[0] if found else None

    def _type_of(self, obj: Object) -> ApiResource:
        version, kind = obj.get("apiVersion"), str(obj.get("kind"))
        for each in self._types:
            if (each.api_version, each.kind) == (version, kind):
                return each
        known = _nearest(f"{version} {kind}", [f"{each.api_version} {each.kind}" for each in self._types])
        raise SandboxError(f"the cluster has no type {version} {kind}: add its CRD to `given`{known}")

    def _aggregate_roles(self) -> None:
        """The controller manager's job on a real cluster."""
        roles = self._api.get(_CLUSTER_ROLES, labelSelector=f"{AGGREGATION_LABEL}=true")["items"]
        rules = [rule for role in roles for rule in role.get("rules") or ()]
        self._api.call("PATCH", f"{_CLUSTER_ROLES}/fieldguard-parents", {"rules": rules}, patch="merge").ok()


def _nearest(word: str, choices: list[str]) -> str:
    advice = suggest(word, choices)
    return advice if "did you mean" in advice else ""
