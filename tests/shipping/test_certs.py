from tests.shipping import keys
from tests.shipping.installs import POLICY
from tests.shipping.rendering import define_kinds, kustomized
from tests.support.lab import ROOT, Thing
from webhook.state.registration import PATH as REGISTRATION
from webhook.state.registration import published_in

HOST = "fieldguard.fieldguard-system.svc"


def test_bring_your_own_serves_with_no_rights_on_secrets(installs, tmp_path):
    installation = installs.apply(ROOT / "certs/bring-your-own")
    issuer = keys.authority()
    Thing(installs.api, keys.tls_secret("fieldguard-tls", issuer, HOST), "fieldguard-system").create().ok()
    replica = installs.run_pod(tmp_path)
    installation.set_policy(POLICY)

    installs.assert_theft_denied()
    assert published_in(installs.api.get(REGISTRATION)) == [issuer.certificate]
    assert replica.metric("fieldguard_cluster_errors_total") == 0
    for verb, what in (("create", "secrets"), ("update", "secrets/fieldguard-ca"), ("get", "secrets/fieldguard-tls")):
        lookup = ("auth", "can-i", verb, what, "-n", "fieldguard-system", "--kubeconfig", installation.kubeconfig)
        assert installs.plane.kubectl(*lookup, check=False).stdout == "no\n"


def test_cert_manager_applies(installs):
    installs.apply()
    define_kinds(installs.plane, "cert-manager.io", "Issuer", "Certificate")
    applied = installs.plane.kubectl("apply", "--dry-run=server", "-k", ROOT / "certs/cert-manager")
    assert "certificate.cert-manager.io/fieldguard created" in applied.stdout
    assert "PodSecurity" not in applied.stderr


def test_cert_manager_fills_the_mounted_secret_from_a_lasting_ca():
    objects = kustomized(ROOT / "certs/cert-manager")
    assert objects.keys() > kustomized(ROOT / "certs/bring-your-own").keys()
    certificates = {
        obj["spec"]["secretName"]: obj["spec"] for (kind, _), obj in objects.items() if kind == "Certificate"
    }
    [volume] = objects["Deployment", "fieldguard"]["spec"]["template"]["spec"]["volumes"]

    leaf = certificates[volume["secret"]["secretName"]]
    authority = certificates[objects["Issuer", leaf["issuerRef"]["name"]]["spec"]["ca"]["secretName"]]
    assert leaf["dnsNames"] == [HOST]
    assert authority["isCA"] and authority["privateKey"]["rotationPolicy"] == "Never"
    assert objects["Issuer", authority["issuerRef"]["name"]]["spec"] == {"selfSigned": {}}
