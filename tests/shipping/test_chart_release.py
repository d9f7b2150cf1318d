import json

import pytest

from tests.shipping import keys
from tests.shipping.helm import Helm
from tests.shipping.installs import POLICY, Installs
from tests.support.lab import Thing
from tests.support.objects import make
from webhook.kube import urls
from webhook.pki.identity import to_pem
from webhook.sandbox.control_plane import control_plane
from webhook.state.registration import PATH as REGISTRATION
from webhook.state.registration import published_in

CLIENTS = keys.authority()


@pytest.fixture(scope="module")
def helm_plane(tmp_path_factory):
    """Its API server shows a client certificate to fieldguard in the namespace `locked`, set up as the manual says."""
    folder = tmp_path_factory.mktemp("admission")
    (folder / "client.pem").write_bytes(keys.issued(CLIENTS, "kube-apiserver").pem)
    user = dict.fromkeys(["client-certificate", "client-key"], str(folder / "client.pem"))
    kubeconfig = {"apiVersion": "v1", "kind": "Config", "users": [{"name": "fieldguard.locked.svc:8443", "user": user}]}
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    version = {"apiVersion": "apiserver.config.k8s.io/v1"}
    webhooks = version | {"kind": "WebhookAdmissionConfiguration", "kubeConfigFile": str(folder / "kubeconfig")}
    plugins = [{"name": "MutatingAdmissionWebhook", "configuration": webhooks}]
    (folder / "admission").write_text(json.dumps(version | {"kind": "AdmissionConfiguration", "plugins": plugins}))
    with control_plane(api_server_flags=[f"--admission-control-config-file={folder}/admission"]) as plane:
        yield plane


@pytest.fixture
def installs(helm_plane):
    installs = Installs(helm_plane)
    yield installs
    installs.reset()


@pytest.mark.parametrize(("major", "namespace"), [(3, "fieldguard-system"), (4, "guard")])
def test_install_upgrade_and_uninstall(installs, tmp_path, major, namespace):
    plane, helm = installs.plane, Helm(major, tmp_path, namespace, installs.plane)
    helm.release("install", "--create-namespace")
    plane.kubectl("-n", namespace, "create", "configmap", "fieldguard", f"--from-literal=policy.yaml={POLICY}")
    installs.run_pod(tmp_path, namespace)
    installs.wait_for_policy(POLICY, namespace)
    installs.assert_theft_denied()

    installs.stop_servers()  # Or it would repair what the upgrade broke.
    before = installs.api.get(REGISTRATION)
    helm.release("upgrade", image={"tag": "next"}, networkPolicy={"enabled": True})
    after = installs.api.get(REGISTRATION)
    assert installs.pod_spec(namespace)["containers"][0]["image"].endswith(":next")
    assert after["webhooks"] == before["webhooks"]
    assert after["metadata"]["annotations"] == before["metadata"]["annotations"]
    assert installs.api.get(f"{urls.config_maps(namespace)}/fieldguard")["data"] == {"policy.yaml": POLICY}

    kinds = ",".join({kind for kind, _ in helm.rendered(networkPolicy={"enabled": True})})
    listing = ("get", kinds, "--all-namespaces", "--output=name")
    assert "fieldguard" in plane.kubectl(*listing).stdout
    helm("uninstall", "any-name", "--wait")
    assert "fieldguard" not in plane.kubectl(*listing).stdout


@pytest.mark.parametrize("major", [3, 4])
def test_an_upgrade_without_the_value_keeps_the_policy(installs, tmp_path, major):
    namespace = f"keeping-{major}"
    helm, path = Helm(major, tmp_path, namespace, installs.plane), f"{urls.config_maps(namespace)}/fieldguard"
    helm.release("install", "--create-namespace")
    helm.release("upgrade", policy=POLICY)
    # As the chart's first version left it.
    unmarked = {"metadata": {"annotations": {"helm.sh/resource-policy": None}}}
    installs.api.call("PATCH", path, unmarked, patch="merge").ok()
    helm.release("upgrade", replicas=3)
    assert installs.api.get(path)["data"] == {"policy.yaml": POLICY}
    helm("rollback", "any-name", "1")
    assert installs.api.get(path)["data"] == {"policy.yaml": POLICY}

    installs.api.call("DELETE", path).ok()
    helm.release("upgrade", replicas=2)
    assert installs.api.call("GET", path).code == 404
    helm("uninstall", "any-name", "--wait")


def test_with_a_policy_a_certificate_and_a_client_ca(installs, tmp_path):
    api, helm, issuer = installs.api, Helm(4, tmp_path, "locked", installs.plane), keys.authority()
    values = {"policy": POLICY, "tls": {"secretName": "serving"}, "clientCA": {"configMapName": "clients"}}
    helm.release("install", "--create-namespace", **values)
    clients = make("v1", "ConfigMap", "clients", data={"ca.crt": to_pem([CLIENTS.certificate]).decode()})
    for manifest in (clients, keys.tls_secret("serving", issuer, "fieldguard.locked.svc")):
        Thing(api, manifest, "locked").create().ok()
    installs.run_pod(tmp_path, "locked")
    installs.wait_for_policy(POLICY, "locked")

    installs.assert_theft_denied()
    assert published_in(api.get(REGISTRATION)) == [issuer.certificate]
    assert any(flag.startswith("--client-ca=") for flag in installs.pod_spec("locked")["containers"][0]["args"])
    helm("uninstall", "any-name", "--wait")
