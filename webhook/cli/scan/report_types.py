"""The two APIs for reports. Their results have the same keys."""

from dataclasses import dataclass

from webhook.kube import urls
from webhook.kube.client import Object
from webhook.kube.discovery import ApiResource

SOURCE = "fieldguard"
MANAGED_BY = "app.kubernetes.io/managed-by"


@dataclass(frozen=True)
class ReportApi:
    group: str
    version: str
    kind: str
    names_source: bool
    """Whether a report has a `source` of its own, beside those of its results."""

    def kind_in(self, namespace: str) -> str:
        return self.kind if namespace else f"Cluster{self.kind}"

    def plural(self, namespaced: bool) -> str:
        return f"{'' if namespaced else 'cluster'}{self.kind.lower()}s"

    def path_of(self, report: Object) -> str:
        namespace, name = report["metadata"].get("namespace", ""), report["metadata"]["name"]
        return urls.resource_path(self.group, self.version, self.plural(bool(namespace)), namespace, name)


APIS = {
    "policyreport": ReportApi("wgpolicyk8s.io", "v1alpha2", "PolicyReport", names_source=False),
    "openreports": ReportApi("openreports.io", "v1alpha1", "Report", names_source=True),
}
_GROUPS = {api.group for api in APIS.values()}


def is_our_report(resource: ApiResource, obj: Object) -> bool:
    return resource.group in _GROUPS and (obj["metadata"].get("labels") or {}).get(MANAGED_BY) == SOURCE
