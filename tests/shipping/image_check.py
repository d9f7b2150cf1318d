"""Builds the Dockerfile and runs the image. Needs buildah and root.

make test-all WORKERS=0 ARGS=tests/shipping/image_check.py
"""

import json
import os
import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.shipping import base_image
from tests.shipping.installs import POLICY
from tests.shipping.rendering import run
from tests.support.lab import ROOT
from webhook import __version__
from webhook.policy.exemptions import DEFAULT_NAMESPACE
from webhook.registration.webhooks import SERVICE_PORT
from webhook.sandbox.installation import Replica
from webhook.sandbox.processes import free_port

BASE, IMAGE = "localhost/base", "localhost/fieldguard"
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


@pytest.fixture(scope="module")
def storage():
    assert shutil.which("buildah") and os.geteuid() == 0, "this check needs buildah, and root to run it"
    with tempfile.TemporaryDirectory(prefix="fieldguard-image-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def buildah(storage):
    return ("buildah", "--storage-driver=vfs", f"--root={storage}/root", f"--runroot={storage}/run")


@pytest.fixture(scope="module")
def container(buildah):
    base = run(*buildah, "from", "scratch").strip()
    base_image.fill_root(Path(run(*buildah, "mount", base).strip()))
    settings = ("PATH=/usr/local/bin:/bin", "PIP_NO_INDEX=1", "PIP_FIND_LINKS=/wheels")
    run(*buildah, "config", *(f"--env={setting}" for setting in settings), base)
    run(*buildah, "commit", "--rm", base, BASE)
    options = (f"--build-arg=BASE_IMAGE={BASE}", f"--volume={base_image.wheels()}:/wheels:ro", f"--tag={IMAGE}")
    run(*buildah, "build", "--isolation=chroot", "--pull-never", *options, ROOT)
    return run(*buildah, "from", "--pull-never", IMAGE).strip()


@pytest.fixture(scope="module")
def config(buildah, container):
    return json.loads(run(*buildah, "inspect", container))["OCIv1"]["config"]


@pytest.fixture(scope="module")
def inside(buildah, storage):
    """buildah cannot make the root read-only. With /tmp covered, the image's user can write nowhere all the same."""
    (storage / "empty").mkdir()
    return (*buildah, "run", "--isolation=chroot", f"--volume={storage}/empty:/tmp:ro")


def innermost(pid):
    """buildah runs the command at the end of a chain of its own processes."""
    threads = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for thread in threads for child in thread.read_text().split()]
    return innermost(children[0]) if children else pid


def test_it_runs_serve_as_a_numeric_user(config, inside, container):
    assert (config["Entrypoint"], config["Cmd"], config["User"]) == (["fieldguard"], ["serve"], "65532:65532")
    assert run(*inside, container, "--", "fieldguard", "--version") == f"fieldguard {__version__}\n"


def test_its_user_can_write_nowhere_and_the_sources_are_left_behind(inside, container):
    script = """
import os
assert not os.path.exists("/src")
for folder, folders, files in os.walk("/"):
    if folder == "/":
        folders[:] = set(folders) - {"dev", "proc", "sys"}
    for path in (folder, *(os.path.join(folder, name) for name in files)):
        assert not os.access(path, os.W_OK), path
"""
    run(*inside, container, "--", "python3", "-c", script)


def test_all_that_the_server_imports_has_bytecode(inside, container):
    script = """
import os, sys, webhook.cli.main, webhook.cli.serve.command, kubernetes.aio.config
cached = [module.__spec__.cached for module in list(sys.modules.values()) if getattr(module, "__spec__", None)]
assert len(cached) > 100
print([path for path in cached if path and not os.path.exists(path)])
"""
    assert run(*inside, container, "--", "python3", "-B", "-c", script) == "[]\n"


@pytest.mark.parametrize("user", [None, "1000650000:0"], ids=["as the image says", "as OpenShift assigns"])
def test_run_as_a_pod_it_denies_a_theft(installs, config, inside, container, storage, user):
    plane, installation = installs.plane, installs.apply()
    pod = installs.pod_spec()
    account = storage / "account"
    account.mkdir(exist_ok=True)
    (account / "token").write_text(plane.token_for(DEFAULT_NAMESPACE, pod["serviceAccountName"]))
    (account / "namespace").write_text(DEFAULT_NAMESPACE)
    shutil.copy(plane.ca_file, account / "ca.crt")

    http_port = free_port()
    command = [
        *inside,
        "--cap-drop=all",
        *([f"--user={user}"] if user else []),
        f"--volume={account}:{ACCOUNT}:ro",
        "--env=KUBERNETES_SERVICE_HOST=127.0.0.1",
        f"--env=KUBERNETES_SERVICE_PORT={plane.port}",
        container,
        "--",
        *config["Entrypoint"],
        *pod["containers"][0]["args"],
        f"--host={installation.address}",
        f"--http-port={http_port}",
        "--shutdown-delay=0",
    ]
    process = plane.spawn("image", command)
    try:
        installs.watch(Replica(process, installs.api, installation.address, SERVICE_PORT, http_port))
        status = Path(f"/proc/{innermost(process.pid)}/status").read_text()
        assert f"Uid:\t{(user or config['User']).partition(':')[0]}\t" in status
        installation.set_policy(POLICY)
        installs.assert_theft_denied()
    finally:
        with suppress(ProcessLookupError):
            os.kill(innermost(process.pid), signal.SIGTERM)
    assert process.wait() == 0
