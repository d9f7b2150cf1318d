"""A verdict as an AdmissionReview, inside the API server's limits."""

from collections.abc import Sequence
from typing import Any

import msgspec

from webhook.admission.findings import Finding, Outcome
from webhook.admission.messages import harmless, plain, short_path
from webhook.admission.verdict import Verdict

WARNING_PREFIX = "fieldguard: "
# The API server keeps 4096 characters of warnings from all webhooks together, and cuts each to 256 past that.
MAX_WARNING = 256
MAX_WARNINGS = 14
MAX_CAUSES = 50
MAX_AUDITED_FINDINGS = 5
MAX_AUDITED_FIELDS = 5

_encode = msgspec.json.Encoder().encode


def encode_response(uid: str, verdict: Verdict) -> bytes:
    response: dict[str, Any] = {"uid": uid, "allowed": verdict.denial is None}
    if verdict.denial is not None:
        # Always 403: on 409 or 422, `kubectl apply --force` and Flux delete the object and create it again.
        response["status"] = {
            "code": 403,
            "reason": "Forbidden",
            "message": harmless(verdict.denial),
            "details": {"causes": _causes(verdict.findings)},
        }
    elif verdict.patch:
        response["patchType"] = "JSONPatch"
        response["patch"] = _encode(verdict.patch)
    if verdict.warnings:
        warnings = list(dict.fromkeys(verdict.warnings))
        if len(warnings) > MAX_WARNINGS:
            warnings[MAX_WARNINGS - 1 :] = [f"and {len(warnings) - MAX_WARNINGS + 1} more warnings"]
        response["warnings"] = [plain(WARNING_PREFIX + warning, MAX_WARNING) for warning in warnings]
    if verdict.findings:
        audited = [_audited(finding) for finding in verdict.findings[:MAX_AUDITED_FINDINGS]]
        response["auditAnnotations"] = {"findings": _encode(audited).decode()}
    return _encode({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})


def _causes(findings: Sequence[Finding]) -> list[dict[str, str]]:
    causes: list[dict[str, str]] = []
    for finding in findings:
        if finding.outcome is Outcome.DENIED:
            fields = finding.fields[: MAX_CAUSES - len(causes)]
            causes += [{"reason": "FieldValueForbidden", "field": short_path(path, 500)} for path in fields]
    return causes


def _audited(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "mode": finding.mode,
        "outcome": finding.outcome,
        "owner": finding.owner[:128],
        "fields": [short_path(path) for path in finding.fields[:MAX_AUDITED_FIELDS]],
        "fieldCount": len(finding.fields),
    }
