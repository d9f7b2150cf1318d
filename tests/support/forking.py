"""Runs the command line in a fork of a process that has already imported most of it, which saves a second a run.

Each run has its own process, environment, streams and exit code. It imports `webhook.cli` afresh, as that looks at the
terminal while it loads. A test of what happens at start-up, or with a terminal, should start a real process instead.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

LIBRARIES = (
    "aiohttp",
    "cryptography.x509",
    "jsonpatch",
    "kubernetes.aio.client",
    "kubernetes.aio.config",
    "msgspec",
    "pydantic.main",
    "rich.console",
    "typer",
    "yaml",
)
SECONDS = 120

_per_thread = threading.local()


def run_cli(*arguments, stdin="", env=None):
    """Like `subprocess.run` with its output captured, which is bytes if `stdin` is."""
    if not hasattr(_per_thread, "parent"):
        command = [sys.executable, "-P", __file__]
        _per_thread.parent = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        atexit.register(_per_thread.parent.communicate)
    parent, arguments = _per_thread.parent, list(map(str, arguments))
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_bytes(stdin if isinstance(stdin, bytes) else stdin.encode())
        order = [arguments, dict(os.environ if env is None else env), os.getcwd(), list(map(str, streams))]
        print(json.dumps(order), file=parent.stdin, flush=True)
        code = int(parent.stdout.readline())
        output = [path.read_bytes() if isinstance(stdin, bytes) else path.read_text() for path in streams[1:]]
    assert code != -signal.SIGALRM, f"fieldguard {' '.join(arguments)} did not end within {SECONDS} s"
    return subprocess.CompletedProcess(arguments, code, *output)


def _next_order():
    """Returns only in a fork, so that the command ends through the interpreter's own exit."""
    while line := sys.stdin.readline():
        if (child := os.fork()) == 0:
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


def _serve():
    for library in LIBRARIES:
        importlib.import_module(library)
    for module in pkgutil.walk_packages(importlib.import_module("webhook").__path__, "webhook."):
        if module.name.split(".")[1] not in ("cli", "__main__"):
            importlib.import_module(module.name)
    # Without this, each fork spends a tenth of a second at its exit on collecting the libraries' objects.
    gc.freeze()
    arguments, environment, folder, streams = _next_order()
    signal.alarm(SECONDS)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT if number else os.O_RDONLY), number)
    sys.argv[1:] = arguments
    runpy.run_module("webhook", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _serve()
