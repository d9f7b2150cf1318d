import os
from pathlib import Path

import pytest

from tests.tools.flows.stage import Stage
from tests.tools.replay import recording
from tests.tools.rig.cluster import policy, running_rig
from tests.tools.twin.kubectl import PERSON


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    return Path(os.environ.get("FIELDGUARD_TOOLS_SCRATCH") or tmp_path_factory.mktemp("flows"))


@pytest.fixture(scope="session")
def rig(scratch):
    with running_rig(scratch / "flow-logs", controllers=True, tools_too=True) as running:
        yield running


@pytest.fixture(scope="session")
def records(scratch):
    kept = []
    yield kept
    recording.save(scratch / recording.FLOWS.name, kept)


@pytest.fixture
def stage(rig, records, request):
    """A tool retries, and a webhook that fails open hides its errors. So each flow also checks for both."""
    rig.set_policy(policy())
    stage = Stage(rig, request.node.name)
    rig.recorder.on_tool_write = stage.note_tool_write
    rejections, failures = rig.rejections(), rig.failures()
    yield stage
    rejected, failed = rig.rejections() - rejections, rig.failures()
    records += stage.records
    for deployer in stage.deployers:
        if deployer.url and rig.api.call("GET", deployer.url).code == 200:
            deployer.abandon()
    denied = rig.replica.logged(message="finding", outcome="denied")
    assert [each for each in denied if each["user"] != PERSON and each["object"]["namespace"] == stage.namespace] == []
    assert rejected <= stage.denials, "a tool's write was refused"
    assert stage.had_outage or failed == failures
