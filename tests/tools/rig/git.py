"""Git repositories that Flux and Argo CD fetch over loopback."""

import os
import subprocess
from contextlib import contextmanager

from tests.tools.rig.serving import serving

_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Repository:
    def __init__(self, directory, url):
        self.directory = directory
        self.url = url
        directory.mkdir(parents=True)
        self._git("init", "--initial-branch=main")

    def commit(self, files):
        """Writes these files over the last commit's, and returns the new commit's hash."""
        for name, text in files.items():
            (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
            (self.directory / name).write_text(text)
        self._git("add", "--all")
        self._git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", "x")
        return self._git("rev-parse", "HEAD").strip()

    def _git(self, *arguments):
        command = ["git", "-C", self.directory, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True, env=os.environ | _NO_SETTINGS).stdout


@contextmanager
def git_server(root):
    """Yields a function that makes a repository from its name."""

    def answer(request, body):
        path, _, query = request.path.partition("?")
        gateway = {
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers["Git-Protocol"] or "",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": request.command,
            "CONTENT_TYPE": request.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": request.headers["Content-Encoding"] or "",
        }
        environment = os.environ | _NO_SETTINGS | gateway
        done = subprocess.run(["git", "http-backend"], input=body, capture_output=True, env=environment, timeout=120)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, content

    with serving(answer) as port:
        yield lambda name: Repository(root / name, f"http://127.0.0.1:{port}/{name}")
