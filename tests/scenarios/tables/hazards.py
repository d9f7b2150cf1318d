"""Where half a write might be invalid, a rule that reverts denies instead. Each hazard has its harmless neighbour."""

from tests.scenarios.scenario import Scenario, apply, create, denied, patch, remove, reverted, strategic
from tests.support.lab import rule
from tests.support.objects import deployment, in_container, make

APP = '.spec.template.spec.containers[name="app"]'
POD = "/spec/template/spec"
CONTAINER = f"{POD}/containers/0"
REVERTING = [rule(action="revert")]
PROBED = apply(deployment(livenessProbe={"httpGet": {"port": 80}}))
PORTED = apply(deployment(ports=[{"name": "http", "containerPort": 80}]))
LIMITED = apply(deployment(resources={"limits": {"cpu": "1"}}))
PORT = f'{APP}.ports[containerPort=80,protocol="TCP"]'
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}


def hazard(name, given, write, why, *fields):
    return Scenario(name, given, write, [denied(*fields)], REVERTING, says=("cannot be reverted, because", why))


def setting(**values):
    """A JSON patch of the container. In a name, `_` stands for `/` and `end` for the end of a list."""
    paths = {name.replace("_", "/").replace("/end", "/-"): value for name, value in values.items()}
    return patch([{"op": "add", "path": f"{CONTAINER}/{path}", "value": value} for path, value in paths.items()])


def with_spec(**spec):
    manifest = deployment()
    return manifest | {"spec": manifest["spec"] | spec}


SCENARIOS = [
    hazard(
        "value swapped for valueFrom",
        [apply(deployment())],
        strategic(
            in_container(env=[{"name": "A", "value": None, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}])
        ),
        "swaps one field",
        f'{APP}.env[name="A"].value',
    ),
    hazard(
        "one kind of probe swapped for another",
        [PROBED],
        strategic(in_container(livenessProbe={"httpGet": None, "tcpSocket": {"port": 80}})),
        "swaps one field",
        f"{APP}.livenessProbe.httpGet.port",
    ),
    hazard(
        "a port renumbered",
        [PORTED],
        setting(ports_0_containerPort=81),
        "swaps or renames an item",
        f"{PORT}.containerPort",
        f"{PORT}.name",
    ),
    hazard(
        "a container renamed",
        [apply(deployment(env=None))],
        setting(name="renamed"),
        "swaps or renames an item",
        f"{APP}.image",
        f"{APP}.name",
    ),
    Scenario(
        "a container renamed, where only additions are guarded",
        [apply(deployment(env=None))],
        setting(name="renamed"),
        [denied('.spec.template.spec.containers[name="renamed"]')],
        [rule(action="revert", guards=["additions"])],
        says=("cannot be reverted, because", "swaps or renames an item"),
    ),
    Scenario(
        "a probe swapped, where only additions are guarded",
        [PROBED],
        strategic(in_container(livenessProbe={"httpGet": None, "tcpSocket": {"port": 80}})),
        [denied(f"{APP}.livenessProbe.tcpSocket")],
        [rule(action="revert", guards=["additions"])],
        says=("cannot be reverted, because", "swaps one field"),
    ),
    Scenario(
        "one env var may go while another comes",
        [apply(deployment(env=[{"name": "A"}]))],
        setting(env=[{"name": "C"}]),
        [reverted(f'{APP}.env[name="A"].name')],
        REVERTING,
        stored={f"{APP}.env": [{"name": "A"}, {"name": "C"}]},
    ),
    hazard(
        "a port's name reused",
        [PORTED],
        setting(ports_0_name="web", ports_end={"name": "http", "containerPort": 81}),
        "would have one name",
        f"{PORT}.name",
    ),
    hazard(
        "a limit and its request",
        [LIMITED],
        setting(resources={"limits": {"cpu": "4"}, "requests": {"cpu": "2"}}),
        "depend on each other",
        f"{APP}.resources.limits.cpu",
    ),
    Scenario(
        "a limit and another resource's request",
        [LIMITED],
        setting(resources={"limits": {"cpu": "4"}, "requests": {"memory": "1Gi"}}),
        [reverted(f"{APP}.resources.limits.cpu")],
        REVERTING,
        stored={f"{APP}.resources.limits.cpu": "1"},
    ),
    hazard(
        "privileged and allowPrivilegeEscalation",
        [apply(deployment(securityContext={"allowPrivilegeEscalation": False}))],
        setting(securityContext={"allowPrivilegeEscalation": True, "privileged": True}),
        "depend on each other",
        f"{APP}.securityContext.allowPrivilegeEscalation",
    ),
    hazard(
        "a type and its new neighbours",
        [apply(with_spec(strategy={"type": "Recreate"}))],
        patch({"spec": {"strategy": {"type": "RollingUpdate"}}}),
        "depend on each other",
        ".spec.strategy.type",
    ),
    hazard(
        "a mount without its volume",
        [
            apply(deployment()),
            patch({"spec": {"template": {"spec": {"volumes": [{"name": "v", "emptyDir": {}}]}}}}),
            apply(deployment(volumeMounts=[{"name": "v", "mountPath": "/v"}])),
        ],
        remove(f"{CONTAINER}/volumeMounts", f"{POD}/volumes"),
        "without its volume",
        f'{APP}.volumeMounts[mountPath="/v"].mountPath',
        f'{APP}.volumeMounts[mountPath="/v"].name',
    ),
    hazard(
        "a block that several managers share",
        [PROBED, strategic(in_container(livenessProbe={"periodSeconds": 3}))],
        remove(f"{CONTAINER}/livenessProbe"),
        "several managers",
        f"{APP}.livenessProbe.httpGet.port",
    ),
    hazard(
        "a list with duplicate keys",
        [create(deployment(env=[{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]))],
        setting(env_1_value="3"),
        "more than once",
        f'{APP}.env[name="A"]',
    ),
    hazard(
        "a version that lacks the owner's path",
        [
            apply(
                make(
                    "autoscaling/v1",
                    "HorizontalPodAutoscaler",
                    "web",
                    spec={"scaleTargetRef": TARGET, "maxReplicas": 5, "targetCPUUtilizationPercentage": 50},
                )
            )
        ],
        patch(
            [{"op": "replace", "path": "/spec/metrics/0/resource/target/averageUtilization", "value": 90}],
            version="autoscaling/v2",
        ),
        "owned as autoscaling/v1",
        ".spec.targetCPUUtilizationPercentage",
    ),
]
