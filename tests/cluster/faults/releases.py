"""Commands that run other releases of fieldguard, and this one on a wrong clock."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]
FIRST_RELEASE, SECOND_RELEASE, THIRD_RELEASE = "e980407", "d5922fa", "22cc7d3"

is_history_allowed = True
"""`tiers.py` turns this off for the tests of `make test`, which must pass from a source archive."""


def running_from(folder):
    start = f"import sys; sys.path.insert(0, {str(folder)!r}); from webhook.cli.main import main; main()"
    return (sys.executable, "-P", "-c", start)


def first_release(folder):
    return released(FIRST_RELEASE, folder)


def released(commit, folder):
    assert is_history_allowed, "a test that runs an earlier release needs Git's history: add @pytest.mark.slow"
    archive = subprocess.run(["git", "archive", commit, "webhook"], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, (
        f"this test needs the commit {commit}, and so a clone with its history (git fetch --unshallow): "
        + archive.stderr.decode()
    )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return running_from(folder)


def release_with_manager(folder, manager):
    """A copy of this release in which the only change is the manager's name in the data of the preset `argocd`."""
    shutil.copytree(ROOT / "webhook", folder / "webhook")
    for data in (folder / "webhook/policy").glob("presets.*"):
        data.write_text(re.sub(r"\bargocd-controller\b", manager, data.read_text()))
    return running_from(folder)


_WRONG_CLOCK = """
import datetime, time
from webhook.cli.main import main
import webhook.cli.report.command, webhook.cli.serve.command, webhook.cli.status.command, webhook.server.lifecycle
import sys
from pathlib import Path

real_time, real_datetime = time.time, datetime.datetime
time.time = lambda: real_time() + {seconds}

class Shifted:
    now = staticmethod(lambda zone=None: real_datetime.fromtimestamp(time.time(), zone))
    __call__ = staticmethod(real_datetime)
    __getattr__ = staticmethod(lambda name: getattr(real_datetime, name))

for name, module in list(sys.modules.items()):
    if name.startswith("webhook.") and getattr(module, "datetime", None) is real_datetime:
        module.datetime = Shifted()
main()
"""


def with_clock_off_by(seconds):
    """A process cannot have a wall clock of its own, so this shifts `time.time` and `datetime.now` inside it."""
    return (sys.executable, "-P", "-c", _WRONG_CLOCK.format(seconds=seconds))
