"""What became of a command, by the API server's audit log and the webhook's own log.

kubectl's output alone would not do: it cannot show a finding under `audit`, or a webhook that failed open.
"""

import json
import re
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from webhook.admission.response import WARNING_PREFIX
from webhook.cli.test.judge import Happened, LoggedFinding
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.installation import Replica
from webhook.sandbox.processes import wait_for

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "Metadata", "users": ["admin"], "verbs": ["create", "update", "patch", "delete", "deletecollection"]}
    ],
}
_OUR_DENIAL = re.compile(r'admission webhook "[\w-]+\.fieldguard\.io" denied the request')
# kubectl starts each error on a new line, with one of these.
_NEXT_ERROR = re.compile(r"^(?=error\b|Error from server|The .+ is invalid|resource mapping|unable to )", re.MULTILINE)
_FAILED_OPEN = "failed-open.mutation.webhook.admission.k8s.io/"


def audit_flags(folder: Path) -> list[str]:
    (folder / "audit.json").write_text(json.dumps(_AUDIT_POLICY))
    return [f"--audit-policy-file={folder / 'audit.json'}", f"--audit-log-path={folder / 'audit.log'}"]


class AuditLogReader:
    def __init__(self, replica: Replica, folder: Path) -> None:
        self._replica = replica
        self._audit_log = folder / "audit.log"
        self._offset = 0

    def writes(self, patience: float = 0) -> list[dict[str, Any]]:
        """Those that people in a case have sent since the last call, waiting that many seconds for the first."""
        deadline = time.monotonic() + patience
        while not (writes := self._new_writes()) and time.monotonic() < deadline:
            time.sleep(0.02)
        return writes

    def _new_writes(self) -> list[dict[str, Any]]:
        """Fails if one got past the webhook unseen."""
        with open(self._audit_log, "rb") as log:
            log.seek(self._offset)
            lines = [line for line in log if line.endswith(b"\n")]
        self._offset += sum(map(len, lines))
        writes = [event for event in map(json.loads, lines) if "impersonatedUser" in event]
        if any(key.startswith(_FAILED_OPEN) for event in writes for key in event.get("annotations", ())):
            raise SandboxError("the webhook did not answer, and the API server let a write pass without it")
        return writes

    def watch_findings(self) -> Callable[[], list[LoggedFinding]]:
        """Returns a function that gives the findings from now on."""
        # Reading the metrics makes the server record all that it has answered. Its log follows a moment later.
        before, start = self._replica.metric("fieldguard_findings_total"), datetime.now(UTC)

        def logged() -> list[dict[str, Any]]:
            lines = self._replica.logged(message="finding")
            return [line for line in lines if datetime.fromisoformat(line["time"]) > start]

        def findings() -> list[LoggedFinding]:
            count = self._replica.metric("fieldguard_findings_total") - before
            wait_for("the webhook's log", lambda: len(logged()) >= count)
            return list(map(LoggedFinding.of, logged()))

        return findings


def reached_admission(write: dict[str, Any]) -> bool:
    """A write to an object that does not exist, as under --ignore-not-found, is answered before any webhook."""
    group = write.get("objectRef", {}).get("apiGroup")
    return write["responseStatus"]["code"] != 404 and group not in ("authorization.k8s.io", "authentication.k8s.io")


def what_happened(
    code: int, said: str, writes: Sequence[dict[str, Any]], findings: list[LoggedFinding]
) -> Happened | None:
    """None if kubectl failed for any other reason than our denial, even beside one."""
    if code:
        refusals = [status for event in writes if (status := event["responseStatus"])["code"] >= 400]
        # A patch of what does not exist yet is how some commands find that they must create it.
        messages = [each.get("message", "") for each in refusals if each["code"] != 404] + _NEXT_ERROR.split(said)[1:]
        is_ours = any(each.outcome == "denied" for each in findings) and all(map(_OUR_DENIAL.search, messages))
        if not is_ours:
            return None
    return Happened(code != 0, f"\nWarning: {WARNING_PREFIX}" in f"\n{said}", findings)
