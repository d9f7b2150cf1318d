"""The demo's scenes. Every result on the screen is the output of a real command."""

import json
import shlex
import subprocess
import sysconfig
from typing import Any

from webhook.cli import terminal
from webhook.sandbox.api import EDITORS
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.installation import FIELDGUARD, MANIFESTS, Installation
from webhook.sandbox.processes import wait_for

OPERATOR = "system:serviceaccount:shop:operator"
POLICY = """\
mode: {mode}
protect:
  - name: shop
    managers: [shop-operator]
    writers: {{users: ["{operator}"]}}
    action: {action}
inherit:
  - name: attribution
    labels: [team, "flink.apache.org/*"]
    children: [flinkdeployments.flink.apache.org]
"""
WEB = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "web"},
    "spec": {
        "replicas": 2,
        "selector": {"matchLabels": {"app": "web"}},
        "template": {
            "metadata": {"labels": {"app": "web"}},
            "spec": {"containers": [{"name": "app", "image": "web:1"}]},
        },
    },
}
EVERY_POD_AND_CLAIM = """\
  - name: cost
    labels: [team]
    parents: ["*", namespaces]
    children: [pods, persistentvolumeclaims]
"""
ANY_OPERATOR = """\
mode: enforce
observe: [{name: all}]
protect:
  - {name: operators, preset: operators}
"""
_VOLUME = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
UPLOADS = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "uploads"}, "spec": _VOLUME}
DATABASE = {
    "apiVersion": "apps/v1",
    "kind": "StatefulSet",
    "metadata": {"name": "db", "labels": {"team": "data"}},
    "spec": {
        "serviceName": "db",
        "selector": {"matchLabels": {"app": "db"}},
        "template": {
            "metadata": {"labels": {"app": "db"}},
            "spec": {"containers": [{"name": "db", "image": "db:1"}]},
        },
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": _VOLUME}],
    },
}
FLINK = "flink.apache.org"
_IMAGE_AND_LABELS = "custom-columns=IMAGE:.spec.template.spec.containers[0].image,LABELS:.metadata.labels"
_TEAMS = "custom-columns=KIND:.kind,NAME:.metadata.name,TEAM:.metadata.labels.team"


def _flink_definition(kind: str) -> dict[str, Any]:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": FLINK,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": f"{kind.lower()}s"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    metadata = {"name": f"{kind.lower()}s.{FLINK}"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": spec,
    }


class Tour:
    scripts = sysconfig.get_path("scripts")

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._plane = installation.plane

    def run(self) -> None:
        self._prepare()
        self._scene("1. In audit mode a theft goes through, and is recorded", "audit", "deny", show_policy=True)
        self._as_alice("set image deploy/web app=web:hotfix")
        self._as_alice(f"get deploy/web -o {_IMAGE_AND_LABELS}")
        wait_for("the finding", lambda: json.loads(self._fieldguard("report -o json").stdout)["findings"])
        self._show("fieldguard report", self._fieldguard("report"))

        self._apply_as_operator(WEB)
        self._scene("2. In enforce mode the same theft is denied", "enforce", "deny")
        self._as_alice("set image deploy/web app=web:hotfix")
        self._as_alice(f"get deploy/web -o {_IMAGE_AND_LABELS}")

        self._scene("3. With action: revert, the rest of a mixed patch goes through", "enforce", "revert")
        containers = [{"name": "app", "image": "web:hotfix"}]
        patch = {"metadata": {"labels": {"debug": "true"}}, "spec": {"template": {"spec": {"containers": containers}}}}
        self._as_alice(f"patch deploy/web -p {shlex.quote(json.dumps(patch))}")
        self._as_alice(f"get deploy/web -o {_IMAGE_AND_LABELS}")
        self._show("fieldguard owners deploy/web", self._fieldguard("owners deploy/web"), until="        resources:")

        self._heading("4. A blue/green child inherits team, and not the canary marker")
        self._create_blue_green()
        self._as_alice("get flinkbluegreendeployments --show-labels")
        self._as_alice("get flinkdeployments --show-labels")

        self._heading("5. With one rule, every Pod and every volume claim carries team")
        self._attribute_a_namespace()

        self._heading("6. With follow: true, they follow when a parent's label changes")
        self._follow_a_parent()

        self._heading("7. An edit of an operator's child names the parent, and what was undone becomes a rule")
        self._learn_from_an_operator()

    def _learn_from_an_operator(self) -> None:
        self._installation.set_policy(ANY_OPERATOR)
        for line in ANY_OPERATOR.splitlines():
            terminal.say((f"  {line}", "dim"))
        parent = self._plane.api.get(f"/apis/{FLINK}/v1beta1/namespaces/default/flinkdeployments/orders-blue")
        owner = {key: parent[key] for key in ("apiVersion", "kind")} | {"controller": True}
        owner |= {key: parent["metadata"][key] for key in ("name", "uid")}
        child = WEB | {"metadata": {"name": "orders", "ownerReferences": [owner]}}
        self._apply_as_operator(child)
        self._as_alice("set image deploy/orders app=web:hotfix")
        terminal.say(("The operator reconciles.", "dim"))
        self._apply_as_operator(child)
        undone = "get events --field-selector=reason=Undone --no-headers -o custom-columns=:.message"
        wait_for("the Event", lambda: self._plane.kubectl(*undone.split()).stdout.strip())
        self._as_alice(undone)
        wait_for(
            "the finding", lambda: json.loads(self._fieldguard("report --outcome=undone -o json").stdout)["findings"]
        )
        self._show("fieldguard report --suggest", self._fieldguard("report --suggest"))
        merged = json.loads(self._fieldguard("report --suggest --merge -o json").stdout)
        self._installation.set_policy(merged["data"]["policy.yaml"])
        terminal.say(("That entry is merged into the policy.", "dim"))
        self._as_alice("set image deploy/orders app=web:hotfix")

    def _attribute_a_namespace(self) -> None:
        policy = POLICY.format(mode="enforce", action="revert", operator=OPERATOR)
        self._installation.set_policy(policy + EVERY_POD_AND_CLAIM)
        for line in EVERY_POD_AND_CLAIM.splitlines():
            terminal.say((line, "dim"))
        self._plane.kubectl("create", "namespace", "shop")
        self._as_alice("label namespace shop team=shop")
        what = "the Deployment web, the claim uploads, and the StatefulSet db, which alone has a team: data"
        terminal.say_wrapped((f"The operator creates {what}.", "dim"))
        for manifest in (WEB, UPLOADS, DATABASE):
            self._apply_as_operator(manifest, "shop")
        wait_for("the controllers", lambda: len(self._plane.api.get("/api/v1/namespaces/shop/pods")["items"]) == 3)
        self._as_alice(f"get pods,pvc -n shop -o {_TEAMS}")

    def _follow_a_parent(self) -> None:
        policy = POLICY.format(mode="enforce", action="revert", operator=OPERATOR)
        self._installation.set_policy(policy + EVERY_POD_AND_CLAIM + "    follow: true\n")
        terminal.say(("Starting the follower under its own service account ...", "dim"))
        self._installation.start_follower().wait_ready()
        self._as_alice("label namespace shop team=checkout --overwrite")
        stale = ("get", "pods,pvc", "-n", "shop", "-l", "team=shop", "-o", "name")
        wait_for("the follower", lambda: not self._plane.kubectl(*stale).stdout)
        self._as_alice(f"get pods,pvc -n shop -o {_TEAMS}")

    def _prepare(self) -> None:
        kubectl = self._plane.kubectl
        for kind in ("FlinkBlueGreenDeployment", "FlinkDeployment"):
            kubectl("apply", "-f", "-", stdin=json.dumps(_flink_definition(kind)))
        kubectl("apply", "-f", MANIFESTS / "components" / "flink" / "rbac.yaml")
        kubectl("wait", "--for=condition=Established", "crd", "--all")
        can_i = ("auth", "can-i", "get", f"flinkbluegreendeployments.{FLINK}", "--kubeconfig")
        wait_for("the Flink role", lambda: not kubectl(*can_i, self._installation.kubeconfig, check=False).returncode)
        self._apply_as_operator(WEB)

    def _create_blue_green(self) -> None:
        labels = {"team": "a", f"{FLINK}/canary": "true"}
        parent = {"apiVersion": f"{FLINK}/v1beta1", "kind": "FlinkBlueGreenDeployment"}
        stored = self._apply_as_operator(parent | {"metadata": {"name": "orders", "labels": labels}})
        owner = parent | {"name": "orders", "uid": stored["metadata"]["uid"], "controller": True}
        own_labels = {"flink/blue-green-deployment-type": "BLUE"}
        metadata = {"name": "orders-blue", "labels": own_labels, "ownerReferences": [owner]}
        terminal.say_wrapped((f"The operator creates orders-blue with only {json.dumps(own_labels)}.", "dim"))
        self._apply_as_operator(parent | {"kind": "FlinkDeployment", "metadata": metadata})

    def _apply_as_operator(self, manifest: dict[str, Any], namespace: str = "default") -> Any:
        flags = ("--server-side", "--force-conflicts", "--field-manager=shop-operator", "-o", "json", "-f", "-")
        who = (f"--as={OPERATOR}", f"--as-group={EDITORS}")
        return json.loads(
            self._plane.kubectl("apply", "-n", namespace, *flags, *who, stdin=json.dumps(manifest)).stdout
        )

    def _scene(self, title: str, mode: str, action: str, show_policy: bool = False) -> None:
        policy = POLICY.format(mode=mode, action=action, operator=OPERATOR)
        self._installation.set_policy(policy)
        self._heading(title)
        if show_policy:
            terminal.say(("shop-operator has applied the Deployment web, and the policy is:", "dim"))
            for line in policy.splitlines():
                terminal.say((f"  {line}", "dim"))

    def _heading(self, title: str) -> None:
        terminal.say()
        terminal.say((title, "bold cyan"))

    def _as_alice(self, command: str) -> None:
        done = self._plane.kubectl("--as=alice", f"--as-group={EDITORS}", *shlex.split(command), check=False)
        self._show(f"kubectl {command}", done)

    def _fieldguard(self, command: str) -> "subprocess.CompletedProcess[str]":
        arguments = [*FIELDGUARD, *command.split()]
        environment = self._plane.environment | ({"FORCE_COLOR": "1"} if terminal.shows_colour() else {})
        if terminal.width() != terminal.UNLIMITED:
            environment["COLUMNS"] = str(terminal.width())
        done = subprocess.run(arguments, capture_output=True, text=True, env=environment, timeout=60)
        if done.returncode:
            raise SandboxError(f"fieldguard {command} failed: {done.stderr}")
        return done

    def _show(self, command: str, done: "subprocess.CompletedProcess[str]", until: str | None = None) -> None:
        terminal.say(("$ ", "dim"), (command, "bold"))
        for line in done.stderr.splitlines():
            terminal.say((line, "red" if done.returncode else "yellow"))
        shown, cut, _ = done.stdout.partition(f"\n{until}") if until else (done.stdout, "", "")
        print(shown + ("\n...\n" if cut else ""), end="", flush=True)
