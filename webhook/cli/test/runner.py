"""Runs cases one after another, on one control plane with the shipped manifests and the real server."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from webhook.cli.test.arguments import Arguments
from webhook.cli.test.audit_log import AuditLogReader, audit_flags, reached_admission, what_happened
from webhook.cli.test.definitions import CRD, stand_ins
from webhook.cli.test.judge import Happened, differences, object_differences
from webhook.cli.test.kubectl import Kubectl
from webhook.cli.test.model import Case, Given
from webhook.cli.test.stage import Stage, groups_of, has_crds, has_fieldguard, title_of
from webhook.cli.test.suites import Suite
from webhook.kube.client import Object
from webhook.kube.urls import BadName
from webhook.registration.paths import hide_secrets
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.control_plane import control_plane
from webhook.sandbox.installation import Installation
from webhook.sandbox.snapshot import NO_WATCH_CACHE, Snapshot

_API_SERVER_FLAGS = (
    NO_WATCH_CACHE,
    # No controller makes a namespace's default account, without which this plugin refuses Pods.
    "--disable-admission-plugins=ServiceAccount",
)

_NO_RULES = "apiVersion: fieldguard.io/v1\nkind: Policy\n# Between two cases.\n"

AUDIT_SECONDS = 1
"""The API server may log a write just after it has answered it."""

Steps = list[tuple[Given, Object]]


@dataclass
class Result:
    suite: Suite
    index: int
    happened: Happened | None = None
    message: str = ""
    """What kubectl printed."""
    differences: list[str] = field(default_factory=list)
    error: str = ""
    """Why the case could not be judged."""
    seconds: float = 0

    @property
    def case(self) -> Case:
        return self.suite.document.cases[self.index]

    @property
    def verdict(self) -> str:
        return "error" if self.error else "failed" if self.differences else "ok"


class Runner:
    def __init__(self, installation: Installation, folder: Path) -> None:
        self.installation = installation
        self.replica = installation.start_replica()
        self._folder = folder
        self._stage = Stage(installation.plane)
        self.kubectl = Kubectl(installation.plane)
        self._audit_log = AuditLogReader(self.replica.wait_ready(), folder)

    def run(self, suite: Suite) -> list[Result]:
        self.installation.set_policy(suite.policy_text)
        # If one is bad, each is read again by itself, and the error goes to the cases that use it.
        self.kubectl.read(suite.manifests)
        results = [Result(suite, index) for index in range(len(suite.document.cases))]
        # A CRD takes longer to install than a case takes to run, so cases with the same CRDs run together.
        groups: dict[str, tuple[Steps, list[Result]]] = {}
        for result in results:
            with _errors_to(result):
                crds = self._crds_of(result)
                text = json.dumps([[given.model_dump(exclude={"file"}), crd] for given, crd in crds])
                groups.setdefault(hashlib.sha256(text.encode()).hexdigest(), (crds, []))[1].append(result)
        for key, (crds, group) in groups.items():
            self._run_group(key, crds, group)
        return results

    def _run_group(self, key: str, crds: Steps, group: list[Result]) -> None:
        plane = self.installation.plane
        start, with_crds = Snapshot(plane), None
        for result in group:
            began = monotonic()
            with _errors_to(result):
                if with_crds is None:
                    self._give(crds)
                    with_crds = Snapshot(plane)
                self._give([(given, obj) for given, obj in self._steps_of(result) if obj["kind"] != CRD])
                self._act(result, key)
            # A CRD that a case has changed is installed afresh, as the API server may be half way through removing it.
            if result is group[-1] or (with_crds and has_crds(with_crds.changes())):
                with_crds = None
            if has_fieldguard(self._stage.restore(with_crds or start)):
                self._stage.restore(start)  # Without the CRDs, as this becomes the new start.
                self._reload_policy(result.suite)
                start, with_crds = Snapshot(plane), None
            result.seconds = monotonic() - began

    def _reload_policy(self, suite: Suite) -> None:
        """The server may not have seen the case's change yet. Once it serves a later policy, it has seen all."""
        self.installation.set_policy(_NO_RULES)
        self.installation.set_policy(suite.policy_text)

    def _steps_of(self, result: Result) -> Steps:
        folder = result.suite.path.parent
        return [(given, obj) for given in result.case.given for obj in self.kubectl.objects_in(folder / given.file)]

    def _sent_files(self, result: Result) -> dict[str, list[Object]]:
        paths = {name: result.suite.path.parent / name for name in Arguments(result.case.when.kubectl).files}
        return {name: self.kubectl.objects_in(path) for name, path in paths.items() if path.is_file()}

    def _crds_of(self, result: Result) -> Steps:
        steps = self._steps_of(result)
        objects = [obj for _, obj in steps] + [obj for sent in self._sent_files(result).values() for obj in sent]
        built_in = Given.model_validate({"file": "a stand-in"})
        return [(built_in, crd) for crd in stand_ins(objects)] + [step for step in steps if step[1]["kind"] == CRD]

    def _give(self, steps: Steps) -> None:
        try:
            for given, obj in steps:
                with _about(f"given {given.file}", obj):
                    self._stage.give(obj, given, given.manager, given.create)
        finally:
            self._audit_log.writes()

    def _act(self, result: Result, cache: str) -> None:
        when, expect = result.case.when, result.case.expect
        arguments = Arguments(when.kubectl)
        who = [f"--as={when.user}", *(f"--as-group={group}" for group in groups_of(when))]
        server = f"https://127.0.0.1:{self.installation.plane.port}"
        words = arguments.for_server(server, self._prepare_files(result, arguments.namespace))

        watched = self._audit_log.watch_findings()
        code, printed, said = self.kubectl.run([*who, *words], result.suite.path.parent, cache)
        result.message = hide_secrets(said + printed).strip()
        writes = self._audit_log.writes(AUDIT_SECONDS)
        if not code and not any(map(reached_admission, writes)):
            raise SandboxError("kubectl sent no write, so the policy was not tested")
        result.happened = what_happened(code, said, writes, watched())
        if result.happened is None:
            raise SandboxError("kubectl failed, and not only by a denial of fieldguard's")
        result.differences += differences(expect, result.happened)
        if expect.object:
            written = [name for event in writes if (name := event.get("objectRef", {}).get("namespace"))]
            found = self._stage.find(expect.object, written[-1] if written else arguments.namespace)
            result.differences += object_differences(expect, found)

    def _prepare_files(self, result: Result, namespace: str) -> dict[str, str]:
        """Makes the namespaces that kubectl needs. Returns a copy for each file whose owners lack their UIDs."""
        copies: dict[str, str] = {}
        needed, brought = {namespace}, set()
        for name, objects in self._sent_files(result).items():
            filled = []
            for obj in objects:
                needed.add(place := obj["metadata"].get("namespace") or namespace)
                brought |= {obj["metadata"].get("name")} if obj["kind"] == "Namespace" else set()
                with _about(name, obj):
                    filled.append(self._stage.with_owners(obj, place))
            if filled != objects:
                copy = self._folder / f"{len(copies)}-{Path(name).stem}.json"
                copy.write_text("\n".join(map(json.dumps, filled)))
                copies[name] = str(copy)
        for name in needed - brought - {"default"}:
            self._stage.add_namespace(name)
        return copies


@contextmanager
def _about(file: str, obj: Object) -> Iterator[None]:
    try:
        yield
    except (SandboxError, BadName) as error:
        raise SandboxError(f"{file}: {title_of(obj)}: {error}") from None


@contextmanager
def _errors_to(result: Result) -> Iterator[None]:
    """The other cases still run."""
    try:
        yield
    except SandboxError as error:
        result.error = str(error)


@contextmanager
def running(version: str | None = None) -> Iterator[Runner]:
    with tempfile.TemporaryDirectory(prefix="fieldguard-test-") as name:
        flags = [*_API_SERVER_FLAGS, *audit_flags(Path(name))]
        with control_plane(version, controllers=False, api_server_flags=flags) as plane:
            yield Runner(Installation(plane), Path(name))
