"""The rules that `init` proposes for kube-system."""

import yaml

from tests.advice.reader import case
from tests.support.lab import assert_untouched, assert_warned
from tests.support.objects import config_map


@case()
def rules_for_add_ons(lab, reader):
    lab.policy()
    labels = {"addonmanager.kubernetes.io/mode": "Reconcile", "add-on": lab.namespace}
    writer = {"user": "aksService", "manager": "kubectl-client-side-apply"}
    coredns = lab.created(config_map(lab.namespace, labels, Corefile="a"), "kube-system", **writer)
    try:
        printed = lab.cli("init", "-l", f"add-on={lab.namespace}").stdout
        text = next(yaml.safe_load_all(printed))["data"]["policy.yaml"]
        reader.paste(text)
        lab.installation.set_policy(text)
        assert_warned(coredns.patch({"data": {"Corefile": "b"}}), "add-on manager applies this object again")
        assert_untouched(coredns.patch({"data": {"Corefile": "a"}}, **writer))
    finally:
        lab.api.call("DELETE", coredns.path).ok()
