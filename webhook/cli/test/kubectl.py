"""Runs kubectl with nothing of the user's: no kubeconfig, preferences, plugins, editor or proxy."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from webhook.kube.client import Object
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.control_plane import ControlPlane

SECONDS = 60

_END_OF_FILE = {"apiVersion": "fieldguard.io/v1", "kind": "EndOfFile"}


class Kubectl:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._read: dict[Path, list[Object]] = {}

    def run(self, words: Sequence[str], folder: Path, cache: str = "") -> tuple[int, str, str]:
        """`cache` names the folder in which kubectl remembers the cluster's types."""
        home = self._plane.directory / "home"
        environment = {
            "HOME": str(home),
            "PATH": str(home),
            "KUBECONFIG": str(self._plane.kubeconfig),
            "KUBECACHEDIR": str(home / f"cache-{cache}"),
        }
        command = [str(self._plane.programs / "kubectl"), *words]
        try:
            done = subprocess.run(command, input=b"", capture_output=True, cwd=folder, env=environment, timeout=SECONDS)
        except subprocess.TimeoutExpired:
            raise SandboxError(f"kubectl did not end within {SECONDS} s: no controller runs here") from None
        return done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")

    def objects_in(self, path: Path) -> list[Object]:
        """kubectl reads the file, so that it means here what it means on a cluster."""
        if path not in self._read and (error := self.read([path])):
            raise SandboxError(
                f"{path}: {error.strip().removeprefix('error: ').replace('0.manifest', path.name)[:500]}"
            )
        if not self._read[path]:
            raise SandboxError(f"{path}: there are no objects in it")
        return self._read[path]

    def read(self, paths: Sequence[Path]) -> str:
        """In one run, as starting kubectl takes longer than reading. Returns its error, if one file is bad."""
        with tempfile.TemporaryDirectory(dir=self._plane.directory) as folder:
            Path(folder, "end").write_text(json.dumps(_END_OF_FILE))
            words = ["patch", "--local", "--type=merge", "--patch={}", "--output=json"]
            for number, path in enumerate(paths):
                # A copy, because kubectl would split a name at each comma.
                shutil.copyfile(path, Path(folder, f"{number}.manifest"))
                words += [f"--filename={number}.manifest", "--filename=end"]
            code, printed, said = self.run(words, Path(folder))
        if code:
            return said or "kubectl cannot read it"
        objects = _json_stream(printed)
        for path in paths:
            own = takewhile(lambda obj: obj != _END_OF_FILE, objects)
            self._read[path] = [obj | {"metadata": obj.get("metadata") or {}} for obj in own]
        return ""


def _json_stream(text: str) -> Iterator[Object]:
    while text := text.lstrip():
        obj, end = json.JSONDecoder().raw_decode(text)
        text = text[end:]
        yield obj
