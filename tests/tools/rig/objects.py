"""Where an object lives, and short ways to make one."""

import yaml

PLURALS = {
    "Ingress": "ingresses",
    "GitRepository": "gitrepositories",
    "HelmRepository": "helmrepositories",
    "NetworkPolicy": "networkpolicies",
    "Prometheus": "prometheuses",
}
CLUSTER_SCOPED = {"APIService", "Namespace", "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding"}


def make(api_version, kind, name, namespace=None, **body):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata | body.pop("metadata", {}), **body}


def plural_of(obj):
    return PLURALS.get(obj["kind"], f"{obj['kind'].lower()}s")


def collection_of(obj, namespace=None):
    version = obj["apiVersion"]
    scope = "" if obj["kind"] in CLUSTER_SCOPED else f"/namespaces/{namespace or obj['metadata']['namespace']}"
    return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural_of(obj)}"


def url_of(obj, namespace=None):
    return f"{collection_of(obj, namespace)}/{obj['metadata']['name']}"


def condition(obj, kind):
    return next((each for each in obj.get("status", {}).get("conditions") or [] if each["type"] == kind), {})


class _Loader(yaml.CSafeLoader):
    """A bare `=`, as in the CRDs of prometheus-operator, is text."""


_Loader.add_constructor("tag:yaml.org,2002:value", _Loader.construct_yaml_str)


def read_yaml(path):
    return [document for document in yaml.load_all(path.read_text(), _Loader) if document]


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data):
        return True


def to_yaml(manifests):
    return yaml.dump_all(manifests, Dumper=_Dumper)
