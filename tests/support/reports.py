"""The component `reports` on a lab, and stand-ins for the CRDs that it needs."""

import json
from contextlib import contextmanager

import yaml

from tests.support.lab import ROOT
from tests.support.objects import config_map, crd

COMPONENT = ROOT / "manifests/components/reports"
KINDS = {
    "policyreport": ("wgpolicyk8s.io", "v1alpha2", "PolicyReport"),
    "openreports": ("openreports.io", "v1alpha1", "Report"),
}


def stand_ins(output):
    """With no schema. tests/tools/flows/reports_check.py uses the real ones."""
    group, version, kind = KINDS[output]
    namespaced, cluster = (crd(group, each, (version,)) for each in (kind, f"Cluster{kind}"))
    cluster["spec"]["scope"] = "Cluster"
    return f"{json.dumps(namespaced)}\n{json.dumps(cluster)}"


@contextmanager
def installed(plane, manifests):
    plane.kubectl("apply", "--server-side", "-f", "-", stdin=manifests)
    try:
        plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
        yield
    finally:
        plane.kubectl("delete", "-f", "-", stdin=manifests)


def rights():
    return (COMPONENT / "rbac.yaml").read_text()


def run_job(lab, *flags):
    """The CronJob's command, under its account."""
    pod = yaml.safe_load((COMPONENT / "cron-job.yaml").read_text())["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    token = lab.plane.token_for("fieldguard-system", pod["serviceAccountName"])
    kubeconfig = lab.plane.write_kubeconfig("reports", {"token": token})
    return lab.cli(*pod["containers"][0]["args"], "--kubeconfig", kubeconfig, *flags)


def stored(lab, output="policyreport", cluster_scoped=False):
    """This lab's namespace's, by name."""
    group, version, kind = KINDS[output]
    scope = "cluster" if cluster_scoped else f"namespaces/{lab.namespace}/"
    items = lab.api.get(f"/apis/{group}/{version}/{scope}{kind.lower()}s")["items"]
    return {each["metadata"]["name"]: each for each in items}


def rows(reports):
    return sorted(
        (result["resources"][0]["name"], result["policy"], result["rule"], result["result"])
        for report in reports
        for result in report["results"]
    )


def held(lab, name, namespace=None):
    """An object of the operator's, with a field that alice has added."""
    thing = lab.applied(config_map(name), namespace)
    thing.patch({"data": {"extra": "VALUE-OF-A-FIELD"}}).ok()
    return thing
