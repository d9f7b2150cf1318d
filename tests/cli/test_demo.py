import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from webhook.sandbox.installation import FIELDGUARD
from webhook.sandbox.processes import wait_for

pytestmark = pytest.mark.cluster


def processes_in(directory):
    def command_line(path):
        try:
            return path.read_bytes()
        except OSError:
            return b""

    return [path for path in Path("/proc").glob("[0-9]*/cmdline") if bytes(directory) in command_line(path)]


@pytest.fixture
def demo(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    process = subprocess.Popen([*FIELDGUARD, "demo", "--keep"], stdout=subprocess.PIPE, text=True, env=environment)
    yield process
    process.kill()
    process.communicate()


def test_the_demo_shows_its_scenes_and_keeps_the_cluster_until_ctrl_c(demo, tmp_path):
    shown = ""
    while "export PATH" not in shown:
        shown += (line := demo.stdout.readline())
        assert line, shown
    audit, deny, revert, inherit, cost, follow, operator = re.split(r"\n\d\. ", shown)[1:]
    assert "web:hotfix   <none>" in audit and "would-deny" in audit
    assert "denied the request" in deny and "web:1   <none>" in deny
    assert "web:1   map[debug:true]" in revert and "[protected by shop]" in revert
    assert re.search(r"orders-blue .* flink/blue-green-deployment-type=BLUE,team=a\n", inherit)
    for scene, team in ((cost, "shop"), (follow, "checkout")):
        assert sorted(re.findall(r"^(Pod|PersistentVolumeClaim) +([a-z]+)\S* +(\S+)$", scene, re.MULTILINE)) == [
            *(("PersistentVolumeClaim", "data", "data"), ("PersistentVolumeClaim", "uploads", team)),
            *(("Pod", "db", "data"), ("Pod", "web", team), ("Pod", "web", team)),
        ]
    belongs = (
        "Deployment/orders belongs to FlinkDeployment/orders-blue, which belongs to FlinkBlueGreenDeployment/orders"
    )
    assert re.search(f"may undo.*{belongs}.*was undone by.*parents: .*denied the request", operator, re.DOTALL)

    exports = "\n".join(line for line in shown.splitlines() if "export " in line)
    played = subprocess.run(["sh", "-c", f"{exports}\nkubectl fieldguard status"], capture_output=True, text=True)
    assert played.stdout.startswith("Ready")
    assert len(processes_in(tmp_path)) == 5
    demo.send_signal(signal.SIGINT)
    assert demo.wait(30) == 0
    assert processes_in(tmp_path) == [] and list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_stopped_while_it_starts_it_leaves_no_process(demo, tmp_path, number):
    wait_for("etcd and the API server", lambda: len(processes_in(tmp_path)) >= 2)
    demo.send_signal(number)
    demo.wait(30)
    wait_for("them to end", lambda: not processes_in(tmp_path), 10)
