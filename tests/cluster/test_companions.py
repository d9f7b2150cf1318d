"""Each companion in presets.yaml may change its fields, and no other. The table is written apart from that file."""

import base64
import functools
from typing import Any, NamedTuple

import pytest

from tests.support.argocd import serving
from tests.support.lab import FLUX, KEDA, assert_denied, assert_untouched
from tests.support.objects import crd, deployment, make
from tests.tools.rig.objects import plural_of, url_of
from webhook.fields.patterns import parse_pattern
from webhook.policy.globs import Globs
from webhook.policy.presets import PRESETS

ACCOUNT = "system:serviceaccount:"
ROLLOUTS = [f"{ACCOUNT}argo-rollouts:argo-rollouts"]
MESHES = ("flagger-system", "istio-system", "appmesh-system", "projectcontour", "kong-mesh-system")
FLAGGER = [f"{ACCOUNT}{namespace}:flagger" for namespace in MESHES]
CAINJECTOR = [f"{ACCOUNT}cert-manager:cert-manager-cainjector"]
UPDATER = [f"{ACCOUNT}argocd:argocd-image-updater{suffix}" for suffix in ("", "-controller")]
OPENSHIFT = [f"{ACCOUNT}openshift-infra:serviceaccount-pull-secrets-controller"]
CERTIFICATES = object()
"""Stands for two values that the API server accepts as a `caBundle`."""


def custom(api_version, kind):
    return make(api_version, kind, "thing", spec={})


def api_service(group):
    spec = {"group": group, "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100}
    spec["service"] = {"namespace": "default", "name": "absent"}
    return make("apiregistration.k8s.io/v1", "APIService", f"v1beta1.{group}", spec=spec)


def converted_crd():
    definition = crd("companions.example.com", "Part")
    client = {"service": {"namespace": "default", "name": "absent"}}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": client}
    definition["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    return definition


SERVICE = make("v1", "Service", "thing", spec={"ports": [{"port": 80}]})
DAEMON_SET = make("apps/v1", "DaemonSet", "thing", spec={k: deployment()["spec"][k] for k in ("selector", "template")})
INGRESS = make("networking.k8s.io/v1", "Ingress", "thing", spec={})
SCALED_OBJECT = custom("keda.sh/v1alpha1", "ScaledObject")
ROUTES = [custom("gateway.networking.k8s.io/v1", f"{protocol}Route") for protocol in ("HTTP", "GRPC", "TCP", "TLS")]
APPLICATION = custom("argoproj.io/v1alpha1", "Application")
NUMBERS, TEXTS, MAPS, NAMED = (2, 3), ("a", "b"), ({"app": "a"}, {"app": "b"}), ([{"name": "a"}], [{"name": "b"}])


class Row(NamedTuple):
    users: list[str]
    manifest: dict[str, Any]
    fields: list[str]
    values: Any = NAMED
    """In Git, and from the companion."""


TABLE = [
    Row([KEDA, "system:vpa-recommender", *ROLLOUTS, *FLAGGER], deployment(), [".spec.replicas"], NUMBERS),
    Row([KEDA], SCALED_OBJECT, [".metadata.finalizers"], (["example.com/a"], [])),
    Row([KEDA], SCALED_OBJECT, ['.metadata.labels["scaledobject.keda.sh/name"]'], TEXTS),
    Row([KEDA, *CAINJECTOR], api_service("external.metrics.k8s.io"), [".spec.caBundle"], CERTIFICATES),
    Row([*ROLLOUTS, *FLAGGER], SERVICE, [".spec.selector"], MAPS),
    Row(ROLLOUTS, SERVICE, ['.metadata.annotations["argo-rollouts.argoproj.io/managed-by-rollouts"]'], TEXTS),
    Row(ROLLOUTS, custom("argoproj.io/v1alpha1", "Rollout"), [".spec.replicas"], NUMBERS),
    Row(ROLLOUTS, custom("networking.istio.io/v1", "VirtualService"), [".spec.http", ".spec.tls", ".spec.tcp"]),
    Row(ROLLOUTS, custom("networking.istio.io/v1", "DestinationRule"), [".spec.subsets"]),
    Row(ROLLOUTS, custom("traefik.io/v1alpha1", "TraefikService"), [".spec.weighted.services"]),
    Row(ROLLOUTS, custom("traefik.containo.us/v1alpha1", "TraefikService"), [".spec.weighted.services"]),
    Row(ROLLOUTS, custom("apisix.apache.org/v2", "ApisixRoute"), [".spec.http"]),
    Row(ROLLOUTS, custom("appmesh.k8s.aws/v1beta2", "VirtualRouter"), [".spec.routes"]),
    Row(ROLLOUTS, custom("appmesh.k8s.aws/v1beta2", "VirtualNode"), [".spec.podSelector.matchLabels"], MAPS),
    Row(ROLLOUTS, INGRESS, [".spec.rules"], ([{"host": "a.example.com"}], [{"host": "b.example.com"}])),
    *(Row(ROLLOUTS, route, [".spec.rules"]) for route in ROUTES),
    *(Row(ROLLOUTS, route, ['.metadata.labels["rollouts.argoproj.io/gatewayapi-canary"]'], TEXTS) for route in ROUTES),
    Row(FLAGGER, DAEMON_SET, [".spec.template.spec.nodeSelector"], MAPS),
    Row(FLAGGER, SERVICE, [".spec.ports"], ([{"port": 80}], [{"port": 81}])),
    Row(FLAGGER, SCALED_OBJECT, ['.metadata.annotations["autoscaling.keda.sh/paused-replicas"]'], TEXTS),
    Row(FLAGGER, custom("serving.knative.dev/v1", "Service"), [".spec.traffic"]),
    Row(CAINJECTOR, converted_crd(), [".spec.conversion.webhook.clientConfig.caBundle"], CERTIFICATES),
    Row(UPDATER, APPLICATION, [".spec.source.helm.parameters", ".spec.source.kustomize.images"]),
    Row(UPDATER, APPLICATION, [".spec.source.plugin.env", ".spec.sources"]),
    Row(OPENSHIFT, make("v1", "ServiceAccount", "thing"), [".imagePullSecrets", ".secrets"]),
]


def resource_of(manifest):
    return f"{plural_of(manifest)}.{manifest['apiVersion'].rpartition('/')[0]}".rstrip(".")


def nested(field, value):
    return functools.reduce(lambda inner, step: {step[2:]: inner}, reversed(parse_pattern(field).steps), value)


def merged(left, right):
    if not (isinstance(left, dict) and isinstance(right, dict)):
        return right
    return left | {key: merged(left.get(key), value) for key, value in right.items()}


@pytest.fixture(scope="module")
def _crds(quiet_site):
    kinds = {(row.manifest["apiVersion"], row.manifest["kind"]) for row in TABLE if row.manifest.get("spec") == {}}
    kinds.remove((INGRESS["apiVersion"], "Ingress"))
    definitions = [crd(version.split("/")[0], kind, version.split("/")[1:]) for version, kind in kinds]
    for definition in definitions:  # A group under k8s.io is refused without this.
        definition["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, for a test"}
    with serving(quiet_site.plane, definitions):
        yield


@pytest.mark.usefixtures("_crds")
@pytest.mark.parametrize("row", TABLE, ids=lambda row: f"{resource_of(row.manifest)} {row.fields[0]}")
def test_its_fields_pass_and_another_does_not(lab, row):
    lab.policy({"name": "flux", "preset": "flux"})
    authority = lab.plane.ca_file.read_bytes()
    in_git, changed = (
        row.values
        if row.values is not CERTIFICATES
        else (base64.b64encode(authority * count).decode() for count in (1, 2))
    )
    parts = [nested(".metadata.labels.team", "a"), *(nested(field, in_git) for field in row.fields)]
    thing = lab.thing(functools.reduce(merged, parts, row.manifest))
    thing.path = url_of(row.manifest, lab.namespace)
    thing.apply(user=FLUX, manager="kustomize-controller").ok()

    def write(user, field, value):
        return thing.patch(nested(field, value), user=user, manager="companion", dryRun="All")

    try:
        for field in row.fields:
            assert_denied(write(f"{ACCOUNT}elsewhere:stranger", field, changed), "add to the allow list")
            for user in row.users:
                assert_untouched(write(user, field, changed))
        for user in row.users:
            assert_denied(write(user, ".metadata.labels.team", "b"), ".metadata.labels.team")
    finally:  # An APIService with no server behind it would spoil discovery for other tests.
        thing.patch({"metadata": {"finalizers": None}}, user=FLUX).ok()
        lab.api.call("DELETE", thing.path).ok()


def test_a_companion_is_held_to_its_resources(lab):
    lab.policy({"name": "flux", "preset": "flux"})
    gadget = make("example.com/v1", "Gadget", "thing", spec={"selector": "a", "replicas": 1})
    thing = lab.applied(gadget, user=FLUX, manager="kustomize-controller")
    for field in ("selector", "replicas"):
        assert_denied(thing.patch({"spec": {field: 2}}, user=ROLLOUTS[0], manager="companion"), f".spec.{field}")


@pytest.mark.parametrize("preset", [name for name, preset in PRESETS.items() if preset.managers])
def test_the_table_covers_every_user_resource_and_field(preset):
    assert PRESETS[preset].companions == PRESETS["flux"].companions
    for companion in PRESETS[preset].companions:
        tried = {
            (user, resource_of(row.manifest), field)
            for row in TABLE
            for user in set(row.users) & set(companion.users)
            for field in set(row.fields) & set(companion.fields)
            if resource_of(row.manifest) in Globs(companion.resources or ["*"])
        }
        assert {(user, field) for user, _, field in tried} == {
            (user, field) for user in companion.users for field in companion.fields
        }
        for pattern in companion.resources or ():
            assert Globs([pattern]).any_of(resource for _, resource, _ in tried)
