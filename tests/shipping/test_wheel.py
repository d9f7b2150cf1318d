import re
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.shipping.installs import POLICY
from tests.shipping.rendering import run
from tests.support.lab import ROOT
from webhook import __version__
from webhook.sandbox import binaries


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}", cwd=ROOT)
    [wheel] = folder.glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    """Only what the wheel asks for, at the locked versions."""
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, symlinks=True)
    pins = re.findall(r"^(\S+==.*?) \\$", (ROOT / "requirements.txt").read_text(), re.MULTILINE)
    (folder / "pins.txt").write_text("\n".join(pins))
    pip = (sys.executable, "-m", "pip", "--python", folder / "bin/python")
    run(*pip, "install", "--no-compile", "--constraint", folder / "pins.txt", wheel, cwd=folder)
    return folder / "bin"


def test_it_holds_the_manifests(wheel):
    prefix, shipped = "webhook/sandbox/manifests/", ROOT / "manifests"
    with zipfile.ZipFile(wheel) as archive:
        held = {name.removeprefix(prefix): archive.read(name) for name in archive.namelist() if name.startswith(prefix)}
    assert held == {str(path.relative_to(shipped)): path.read_bytes() for path in shipped.rglob("*") if path.is_file()}


def test_it_is_a_kubectl_plugin(programs, spare_plane):
    assert run(programs / "kubectl-fieldguard", "--version") == f"fieldguard {__version__}\n"
    assert spare_plane.kubectl("fieldguard", "--version", env={"PATH": str(programs)}).stdout.endswith(
        f"{__version__}\n"
    )


def test_it_serves_from_its_own_manifests_outside_the_checkout(programs, installs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = "from webhook.sandbox.installation import MANIFESTS; print(MANIFESTS)"
    manifests = Path(run(programs / "python", "-c", script).strip())
    assert manifests.is_relative_to(programs.parent)

    installation = installs.apply(manifests)
    installs.watch(installation.start_replica(command=[str(programs / "fieldguard")]))
    installation.set_policy(POLICY)
    installs.assert_theft_denied()


@pytest.mark.slow
@pytest.mark.cluster
def test_it_runs_policy_tests_with_no_extra_where_the_programs_are_given(programs, tmp_path):
    [schema] = programs.parent.glob("lib/*/site-packages/webhook/cli/test/test.schema.json")
    assert run(programs / "fieldguard", "test", "--schema") == schema.read_text()
    environment = {binaries.ASSETS: str(binaries.kubernetes()), "XDG_CACHE_HOME": str(tmp_path)}
    command = [programs / "fieldguard", "test", schema.parents[2] / "sandbox/manifests/examples/gitops.test.yaml"]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
