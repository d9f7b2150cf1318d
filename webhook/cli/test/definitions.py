"""The types that the test's cluster serves, and stand-ins for the CRDs of Flux and Argo CD."""

from collections.abc import Iterable

from webhook.kube.client import Object
from webhook.kube.discovery import ApiResource
from webhook.sandbox.api import Api
from webhook.sandbox.processes import wait_for

CRD = "CustomResourceDefinition"

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_TOOL_KINDS = {
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): ["ks"],
    ("helm.toolkit.fluxcd.io", "HelmRelease"): ["hr"],
    ("argoproj.io", "Application"): ["app", "apps"],
    ("argoproj.io", "AppProject"): ["appproj", "appprojs"],
}
"""With their short names. The presets read these objects, and need no schema for that."""


def served_types(api: Api) -> list[ApiResource]:
    """As kubectl asks for them: in every version, the preferred one first."""
    return [
        ApiResource(
            group["metadata"].get("name", ""),
            version["version"],
            each["resource"],
            each["responseKind"]["kind"],
            each["scope"] == "Namespaced",
            tuple(each.get("verbs") or ()),
            tuple(each.get("shortNames") or ()),
        )
        for root in ("/api", "/apis")
        for group in api.get(root, accept=_AGGREGATED)["items"]
        for version in group["versions"]
        for each in version.get("resources") or ()
        if each.get("responseKind")
    ]


def wait_until_served(api: Api, crd: Object) -> None:
    spec, name = crd["spec"], crd["metadata"]["name"]
    wanted = {(name, version["name"]) for version in spec["versions"] if version["served"]}
    wait_for(f"the CRD {name}", lambda: wanted <= {(each.name, each.version) for each in served_types(api)})
    # The API server holds each create for 2 s while a CRD is new, for the sake of other API servers.
    path = f"/apis/{crd['apiVersion']}/customresourcedefinitions/{name}/status"
    aged = [each | {"lastTransitionTime": "2001-01-01T00:00:00Z"} for each in api.get(path)["status"]["conditions"]]
    api.call("PATCH", path, {"status": {"conditions": aged}}, patch="merge").ok()


def stand_ins(objects: Iterable[Object]) -> list[Object]:
    """A CRD for each tool's kind that these objects use and do not define."""
    versions: dict[tuple[str, str], set[str]] = {}
    defined = set()
    for obj in objects:
        group, _, version = str(obj.get("apiVersion")).rpartition("/")
        if (group, obj["kind"]) in _TOOL_KINDS:
            versions.setdefault((group, obj["kind"]), set()).add(version)
        elif obj["kind"] == CRD:
            defined.add(obj["metadata"].get("name"))
    made = (_stand_in(group, kind, sorted(names)) for (group, kind), names in sorted(versions.items()))
    return [crd for crd in made if crd["metadata"]["name"] not in defined]


def _stand_in(group: str, kind: str, versions: list[str]) -> Object:
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural, "shortNames": _TOOL_KINDS[group, kind]},
        "versions": [
            {"name": name, "served": True, "storage": name == versions[0], "schema": schema} for name in versions
        ],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": CRD,
        "metadata": {"name": f"{plural}.{group}"},
        "spec": spec,
    }
