"""What `scan`, its reports and `backfill` print."""

import json

from tests.advice.reader import case
from tests.support import flux
from tests.support.charts import App
from tests.support.lab import OPERATOR, assert_denied, assert_untouched, rule
from tests.support.objects import config_map, container_of, deployment, in_container, make, owned_by, pod_spec, widget
from webhook.sandbox.processes import wait_for

ROTATOR = {"user": "system:serviceaccount:data:rotator", "manager": "the rotator's $job"}
TEAMS = {"name": "teams", "labels": ["team"], "children": ["configmaps"]}


def scanned(lab, reader, view="text"):
    """The commands that a scan gives in that view."""
    if view == "text":
        return lab.cli("scan", "-n", lab.namespace, env={"COLUMNS": "60"}).stdout
    found = json.loads(lab.cli("scan", "-n", lab.namespace, "-o", view).stdout)
    if view == "json":
        return "\n".join(problem["detail"] for obj in found["objects"] for problem in obj["problems"])
    return "\n".join(result["properties"]["fix"] for report in found["items"] for result in report["results"])


@case("text", "json", "policyreport")
def a_key_that_a_rotator_added_outlasts_flux(lab, reader, view):
    lab.policy({"name": "flux", "preset": "flux"}, mode="audit")
    lab.created(flux.kustomization())
    secret = lab.thing(
        make("v1", "Secret", "keys", flux.labels_of(lab.namespace), data={"user": "MQ==", "host": "MQ=="})
    )
    flux.reconcile(secret)
    secret.patch({"data": {"password.2": "Mg==", "host": "Mg=="}}, **ROTATOR).ok()
    lab.policy({"name": "flux", "preset": "flux"})
    reader.run(scanned(lab, reader, view), "fieldguard release")
    flux.reconcile(secret)
    assert secret.get()["data"] == {"user": "MQ==", "host": "MQ==", "password.2": "Mg=="}
    assert_denied(secret.patch({"data": {"host": "Mw=="}}, **ROTATOR))
    assert_untouched(secret.patch({"data": {"password.2": "Mw=="}}, **ROTATOR))


@case()
def a_sidecar_and_replicas_outlast_an_operators_apply(lab, reader):
    lab.policy(rule(), mode="audit")
    manifest = deployment()
    del manifest["spec"]["replicas"]
    web = lab.applied(manifest)
    sidecar = {"spec": {"replicas": 3, "template": {"spec": {"containers": [{"name": "proxy", "image": "proxy:1"}]}}}}
    web.patch(sidecar, "strategic", **ROTATOR).ok()
    reader.run(scanned(lab, reader), "fieldguard release")
    assert web.apply(force=True).ok()["spec"]["replicas"] == 3
    assert lab.cli("scan", "-n", lab.namespace).returncode == 0


@case("scaled", "scaled-to-zero")
def replicas_go_back_to_helm_3_and_nothing_else_does(lab, reader, how):
    lab.policy({"name": "helm", "preset": "helm"}, mode="audit")
    app = App(lab, 3, reader.folder).upgrade()
    web = app.deployment
    web.patch(in_container(workingDir="/added"), "strategic", **ROTATOR).ok()
    for replicas in (0, 2):
        web.patch({"spec": {"replicas": replicas}}, subresource="/scale" * (how != "scaled"), **ROTATOR).ok()
    lab.policy({"name": "helm", "preset": "helm"})
    reader.run(scanned(lab, reader), "fieldguard release")
    assert container_of(app.upgrade("app:2").deployment.get())["workingDir"] == "/added"
    assert_denied(web.scale(9), 'owner "helm"')
    assert "workingDir" not in str(web.fields_of("helm"))


@case()
def backfill_mends_children_and_leaves_an_orphan_its_label(lab, reader):
    lab.policy()
    parents = {name: lab.created(widget(name, labels={"team": "a"})) for name in ("early", "moved", "left", "deleted")}
    children = {"early": lab.applied(owned_by(config_map("early"), parents["early"].get()))}
    lab.policy(inherit=[TEAMS])
    for name in ("moved", "left", "deleted"):
        children[name] = lab.applied(owned_by(config_map(name), parents[name].get()))
    for name, team in (("moved", "b"), ("left", None)):
        parents[name].patch({"metadata": {"labels": {"team": team}}}).ok()
    lab.api.call("DELETE", parents["deleted"].path, propagationPolicy="Orphan").ok()
    wait_for("the orphaning", lambda: lab.api.call("GET", parents["deleted"].path).code == 404, 90)

    reader.may_remove = ["configmaps/left.labels.team"]
    reader.run(scanned(lab, reader), "fieldguard backfill")
    for name in ("early", "moved", "left"):
        assert_untouched(children[name].apply())
    teams = {name: child.labels().get("team") for name, child in children.items()}
    assert teams == {"early": "a", "moved": "b", "left": None, "deleted": "a"}


@case()
def a_left_out_label_comes_with_reselect(lab, reader):
    pods = {"name": "teams", "labels": ["team"], "parents": ["namespaces"], "children": ["pods"]}
    lab.policy(inherit=[pods | {"namespaces": [lab.namespace]}])
    pod = lab.created(make("v1", "Pod", "running", spec=pod_spec()))
    lab.created(make("v1", "Service", "team-a", spec={"clusterIP": "None", "selector": {"team": "a"}}))
    lab.thing(make("v1", "Namespace", lab.namespace)).patch({"metadata": {"labels": {"team": "a"}}}).ok()
    [key] = reader.heed(reader.output_of("scan", "-n", lab.namespace), r"and (\w+) is not set")
    lab.policy(inherit=[pods | {"namespaces": [lab.namespace], key: True}])
    reader.run(scanned(lab, reader), "fieldguard backfill")
    assert pod.labels() == {"team": "a"}


@case()
def the_flags_that_backfill_asks_for(lab, reader):
    lab.policy()
    parent = lab.created(widget(labels={"team": "new"}))
    child = lab.applied(owned_by(config_map(), parent.get()))
    # An earlier fieldguard left a label with no owner and no record.
    child.patch({"metadata": {"labels": {"team": "old"}}}, manager="earlier").ok()
    assert lab.cli("release", "cm/settings", "-n", lab.namespace, "--manager=earlier", "--apply").returncode == 0
    lab.policy(inherit=[TEAMS])
    command = ["backfill", "cm", "-n", lab.namespace]
    for _ in range(2):
        command += reader.heed(reader.output_of(*command), r"add (--\w+)")
        assert child.labels() == {"team": "old"}
    assert lab.cli(*command).returncode == 0
    child.apply().ok()
    assert child.labels() == {"team": "new"}


@case()
def a_link_to_a_parent_that_a_label_names(lab, reader):
    lab.policy(inherit=[TEAMS])
    lab.created(widget("shop", labels={"team": "a"}))
    manifest = config_map(labels={"example.com/owner": "shop"})
    child = lab.created(manifest | {"metadata": manifest["metadata"] | {"name": "a-child"}}, user=OPERATOR)
    [link] = reader.heed(reader.output_of("scan", "-n", lab.namespace), r"such as (links: .*)")
    lab.policy(inherit=[TEAMS | reader.paste(link.replace("RESOURCE", "widgets.example.com"))])
    reader.run(scanned(lab, reader), "fieldguard backfill")
    assert child.labels()["team"] == lab.created(manifest, user=OPERATOR).labels()["team"] == "a"
