"""The objects that a decision may look up: taken from the cluster when recording, and searched when replaying."""

from tests.tools.rig.objects import plural_of, url_of
from webhook.admission.lookups import (
    AccessReview,
    Found,
    ListAutoscalers,
    ListObjects,
    ReadObject,
    ReadOwner,
    Together,
)
from webhook.policy.resources import qualified

_OWNERS = (
    "/apis/kustomize.toolkit.fluxcd.io/v1/kustomizations",
    "/apis/helm.toolkit.fluxcd.io/v2/helmreleases",
    "/apis/argoproj.io/v1alpha1/applications",
    "/apis/argoproj.io/v1alpha1/applicationsets",
)
_PROJECTS = "/apis/argoproj.io/v1alpha1/appprojects"
_WIDGETS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com"


def snapshot(api, request, deployer=None):
    """All that bears on this request's namespace. Each deployer is named after the namespace that it deploys to."""
    namespace = request.get("namespace", "")

    def listed(url, **params):
        reply = api.call("GET", url, **params)
        if reply.code == 404:  # That tool has not been installed.
            return []
        kind = {"apiVersion": reply.ok()["apiVersion"], "kind": reply.body["kind"].removesuffix("List")}
        return [kind | item for item in reply.body["items"]]

    found = listed("/api/v1/namespaces", fieldSelector=f"metadata.name={namespace}")
    found += [owner for url in _OWNERS for owner in listed(url, fieldSelector=f"metadata.name={deployer or namespace}")]
    if any(each["kind"] == "Application" for each in found):
        found += listed(_PROJECTS)
        found += listed("/api/v1/namespaces/argocd/configmaps", fieldSelector="metadata.name=argocd-cm")
    if namespace:
        found += listed(f"/apis/autoscaling/v2/namespaces/{namespace}/horizontalpodautoscalers")
        found += listed(f"/api/v1/namespaces/{namespace}/serviceaccounts")
    found = [_without_history(obj) for obj in found]
    resource = request["resource"]
    if resource["resource"] == "widgets":
        found.append(_without_history(api.get(_WIDGETS)))
    if request.get("subResource") == "scale":
        collection = f"/apis/{resource['group']}/{resource['version']}/namespaces/{namespace}/{resource['resource']}"
        found.append(api.get(f"{collection}/{request['name']}"))
        return [*found, *_ancestors(api, found[-1], namespace)]
    return [*found, *_ancestors(api, request["oldObject"] or request["object"], namespace)]


def _ancestors(api, child, namespace):
    for reference in child["metadata"].get("ownerReferences", []):
        reply = api.call("GET", url_of(reference | {"metadata": reference}, namespace))
        if reply.code != 404:
            yield reply.ok()
            yield from _ancestors(api, reply.body, namespace)


def _without_history(obj):
    return obj | {"metadata": {key: value for key, value in obj["metadata"].items() if key != "managedFields"}}


def look_up(objects, lookup):
    match lookup:
        case Together():
            return None
        case AccessReview():
            return Found({"allowed": lookup.verb == "get"})
        case ListObjects(_, plural):
            return Found({"items": [obj for obj in objects if plural_of(obj) == plural]})
        case ListAutoscalers():
            return Found({"items": [obj for obj in objects if obj["kind"] == "HorizontalPodAutoscaler"]})
        case ReadOwner(api_version, kind, namespace, name, whole):
            plural = plural_of({"kind": kind})
            return look_up(objects, ReadObject(api_version.rpartition("/")[0], plural, namespace, name, whole=whole))
        case ReadObject(group, plural, namespace, name):
            for obj in objects:
                metadata = obj["metadata"]
                where = (obj["apiVersion"].rpartition("/")[0], plural_of(obj), metadata.get("namespace", ""))
                if (*where, metadata["name"]) == (group, plural, namespace, name):
                    return Found(obj if lookup.whole else {"metadata": metadata}, qualified(plural, group), obj["kind"])
            return None
    raise NotImplementedError(f"teach the recording to answer {lookup}")
