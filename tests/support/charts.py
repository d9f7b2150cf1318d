"""A small application chart, and the real Helm to deploy it."""

import json

from tests.shipping.helm import Helm
from tests.support.objects import config_map, deployment, make

NAME = "{{ .Release.Name }}"


def manifests(name, namespace, image="app:1"):
    """What the chart renders."""
    role = make("rbac.authorization.k8s.io/v1", "ClusterRole", f"{namespace}-{name}")
    role["rules"] = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}]
    return [deployment(name, image=image), config_map(name), role]


class App:
    def __init__(self, lab, major, folder, name="web", namespace=None):
        self.name, self.namespace = name, namespace or lab.namespace
        self.helm = Helm(major, folder, self.namespace, lab.plane)
        self._chart = folder / "chart"
        (self._chart / "templates").mkdir(parents=True, exist_ok=True)
        (self._chart / "Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")
        for manifest in manifests(NAME, "{{ .Release.Namespace }}", "{{ .Values.image }}"):
            (self._chart / "templates" / f"{manifest['kind']}.yaml").write_text(json.dumps(manifest, indent=1))
        self.things = [lab.thing(manifest, self.namespace) for manifest in manifests(name, self.namespace)]
        self.deployment = self.things[0]

    def upgrade(self, image="app:1"):
        self.helm("upgrade", "--install", self.name, self._chart, "--set", f"image={image}")
        return self
