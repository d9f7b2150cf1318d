"""Under `Fail`, a policy that is too large for the exact condition still blocks no tool's own write in an outage."""

import pytest

from tests.support.lab import FLUX, HPA, KEDA, assert_denied, assert_untouched, rule
from tests.support.objects import autoscaler, config_map, deployment, in_container
from webhook.registration.condition import MAX_EXPRESSION

PRESETS = [{"name": name, "preset": name} for name in ("flux", "helm", "hpa")]
NAMES = [f"team-{number}-{'x' * 40}" for number in range(2100)]
PADDING = {
    "without the other checks": [rule(exceptNamespaces=NAMES[:1200])],
    "without the rules' scope": [rule(exceptNamespaces=NAMES)],
}


@pytest.mark.smoke
@pytest.mark.parametrize("padding", PADDING)
def test_an_outage_blocks_a_theft_and_no_tool(bare, padding):
    replica = bare.start().wait_ready()
    bare.policy(*PRESETS, *PADDING[padding], failurePolicy="Fail")
    hooks = {hook["name"]: hook["matchConditions"][0]["expression"] for hook in bare.registration()["webhooks"]}
    assert "f:stringData" not in hooks["enforce.fieldguard.io"] and max(map(len, hooks.values())) <= MAX_EXPRESSION
    as_flux = {"user": FLUX, "manager": "kustomize-controller", "force": True}
    web, settings = bare.applied(deployment(), **as_flux), bare.applied(config_map(), manager="helm", user="ci")
    bare.created(autoscaler())
    web.patch({"status": {"replicas": 2}}, user=None, manager="kube-controller-manager", subresource="/status").ok()
    web.scale(6, HPA, "kube-controller-manager").ok()
    assert_denied(web.patch(in_container(image="app:9"), "strategic"))
    assert_denied(web.patch(in_container(image="app:9"), "strategic", manager="kustomize-controller"))
    assert web.scale(3).warnings and web.get()["spec"]["replicas"] == 6

    replica.process.kill()
    assert web.patch(in_container(image="app:9"), "strategic").code == 500
    assert_untouched(web.apply(deployment(image="app:2"), **as_flux))
    assert_untouched(web.scale(4, KEDA, "keda"))
    assert_untouched(settings.apply(config_map(a="2"), manager="helm", user="ci"))
    assert_untouched(web.annotate({"note": "1"}))
