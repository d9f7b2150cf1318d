"""`override a b`, when only some of the objects can be opened."""

import json

import pytest

from tests.support.objects import config_map

UNTIL = "fieldguard.io/override-until"


@pytest.mark.parametrize("words", [["cm/b", "cm/a", "cm/absent"], ["cm", "a", "absent", "b", "-o", "json"]], ids=len)
def test_it_shows_what_is_open_beside_what_failed(lab, words):
    lab.policy()
    a, b = lab.applied(config_map("a")), lab.applied(config_map("b"))
    kubeconfig = lab.kubeconfig_of("on-call")
    for role, flags in (("edit", ["--verb=get,patch"]), ("open", ["--verb=override", "--resource-name=a"])):
        lab.plane.kubectl("-n", lab.namespace, "create", "role", role, "--resource=configmaps", *flags)
        account = f"--serviceaccount={lab.namespace}:on-call"
        lab.plane.kubectl("-n", lab.namespace, "create", "rolebinding", role, f"--role={role}", account)

    done = lab.cli("override", *words, "--reason=x", "-n", lab.namespace, "--kubeconfig", kubeconfig)
    until = a.get()["metadata"]["annotations"][UNTIL]
    assert done.returncode == 1 and UNTIL not in b.get()["metadata"].get("annotations", {})
    if "json" in words:
        assert [(row["name"], row["until"]) for row in json.loads(done.stdout)["objects"]] == [("a", until)]
    else:
        assert f"configmaps/a -n {lab.namespace}: override set until {until}" in done.stdout
    missing, refused = done.stderr.splitlines()
    assert '"absent" not found' in missing and "you lack the verb 'override' on configmaps/b" in refused
