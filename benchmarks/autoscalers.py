"""What the look-up of an object's autoscaler costs in a namespace that has many."""

import json
from statistics import median

from benchmarks.figures import heading, ratio
from benchmarks.rig import Rig, deployment, path_of

SIZES = {"few": 1, "many": 2000}
_SCALES = 50


def run(rig: Rig, rounds: int) -> None:
    heading("A scale that the hpa preset reverts")
    rig.installation.set_policy(json.dumps({"mode": "enforce", "protect": [{"name": "hpa", "preset": "hpa"}]}))
    for namespace, count in SIZES.items():
        rig.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}}).ok()
        rig.apply(deployment("web-0"), namespace)
        for name in (f"web-{index}" for index in range(count)):
            spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}, "maxReplicas": 9}
            path = f"/apis/autoscaling/v2/namespaces/{namespace}/horizontalpodautoscalers"
            rig.api.call("POST", path, {"metadata": {"name": name}, "spec": spec}).ok()
    timer = rig.api_timer()

    def seconds(namespace: str) -> float:
        path = f"{path_of(deployment('web-0'), namespace)}/scale"
        took = timer.seconds("PATCH", path, b'{"spec":{"replicas":1}}', "merge")
        assert json.loads(timer.last_body)["spec"]["replicas"] == 2
        return took

    taken = [
        {namespace: median(seconds(namespace) for _ in range(_SCALES)) for namespace in SIZES} for _ in range(rounds)
    ]
    few, many = ([each[namespace] for each in taken] for namespace in SIZES)
    ratio(f"Among 2,000 autoscalers ({median(many) * 1000:.1f} ms), against one", many, few)
