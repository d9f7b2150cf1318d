"""The flux commands that rewrite Flux's own objects, where Git holds those objects."""

from tests.tools.rig.objects import condition, make
from tests.tools.rig.supply import supplied

GROUP = "source.toolkit.fluxcd.io"


def test_flux_migrate(stage):
    stage.rig.need("flux")
    # This release serves one version. Serve an older one too, as before an upgrade.
    crd = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/helmrepositories.{GROUP}"
    [current] = [version for version in stage.rig.api.get(crd)["spec"]["versions"] if version["storage"]]
    versions = [current, current | {"name": "v1beta2", "storage": False}]
    stage.rig.patch(
        crd, {"metadata": {"labels": {"app.kubernetes.io/part-of": "flux"}}, "spec": {"versions": versions}}
    )
    stage.rig.wait(f"/apis/{GROUP}/v1beta2", "to be served", bool)
    source = make(f"{GROUP}/v1beta2", "HelmRepository", "charts", spec={"type": "oci", "url": "oci://127.0.0.1/charts"})
    stage.deployed("kustomization", [source])

    def versions_of_flux():
        entries = stage.get(source)["metadata"]["managedFields"]
        return [entry["apiVersion"] for entry in entries if entry["manager"] == "kustomize-controller"]

    assert versions_of_flux() == [f"{GROUP}/v1beta2"]
    with stage.recording_a_command("flux migrate"):
        stage.run(supplied("flux"), "migrate")
    assert versions_of_flux() == [f"{GROUP}/v1"]
    stage.expect(stage.patch(source, {"spec": {"url": "oci://127.0.0.1/other"}}), "denied", ".spec.url")


def test_flux_uninstall(stage):
    """It leaves the cluster without Flux, so it is the last flow of all."""
    spec = {"interval": "10m", "prune": False, "force": False, "sourceRef": {"kind": "GitRepository", "name": "none"}}
    child = make("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "child", spec=spec)
    stage.deployed("kustomization", [child])
    stage.wait(child, "to get its finalizer", lambda obj: obj["metadata"].get("finalizers") and condition(obj, "Ready"))
    # The command begins by deleting the controllers' Deployments.
    for name in ("source-controller", "kustomize-controller", "helm-controller"):
        stage.rig.processes[name].kill()
    with stage.recording_a_command("flux uninstall"):
        printed = stage.run(supplied("flux"), "uninstall", "--silent", "--keep-namespace")
    assert "denied" not in printed
    stage.wait(child, "to lose its finalizer", lambda obj: not obj.get("metadata", {}).get("finalizers"))
