"""The reports against the real CRDs, which refuse a wrong value and drop an unknown key."""

import json

import pytest

from tests.cli.test_reports import many_results
from tests.support.lab import ON_CALL, override_annotations, rule
from tests.support.objects import config_map, make
from tests.support.reports import KINDS, held, installed, rights, rows, run_job, stored
from tests.tools.rig import supply
from webhook.cli.scan.report_types import APIS
from webhook.cli.scan.reports import reports_of


@pytest.mark.parametrize("output", KINDS)
def test_reports_are_stored_as_they_were_sent(lab, output):
    supply.require(["reports"])
    lab.policy(rule(), mode="audit")
    held(lab, "taken"), lab.applied(config_map("clean"))
    lab.applied(config_map("opened")).annotate(override_annotations(), user=ON_CALL).ok()
    lab.applied(make("v1", "Namespace", output, {"a": "b"})).patch({"metadata": {"labels": {"c": "d"}}}).ok()
    definitions = supply.supplied(f"{output}-crds.yaml").read_text()
    with installed(lab.plane, definitions), installed(lab.plane, rights()):
        printed = lab.cli("scan", "-o", output).stdout
        lab.plane.kubectl("apply", "--validate=strict", "-f", "-", stdin=printed)
        for sent in json.loads(printed)["items"]:
            kept = lab.api.get(APIS[output].path_of(sent))
            assert {key: kept[key] for key in sent if key != "metadata"} | {"metadata": sent["metadata"]} == sent
        assert (output, "ops", "held", "fail") in rows(stored(lab, output, cluster_scoped=True).values())

        assert run_job(lab).returncode == 0
        assert run_job(lab).stdout.startswith("Reports: 0 written")

        lab.api.call("POST", "/api/v1/namespaces", make("v1", "Namespace", "shop"))
        large = reports_of(APIS[output], many_results(10_000), {"shop": 1})
        for start in range(0, len(large), 8):
            lab.plane.kubectl("apply", "-f", "-", stdin="\n".join(map(json.dumps, large[start : start + 8])))
        done = run_job(lab)
        assert done.returncode == 0 and f"{len(large)} removed" in done.stdout
