"""Reviews that no API server sent, so that the command line can ask the server's own decision what it would do."""

from typing import Any

import msgspec

from webhook.admission.findings import Action, GiveBack
from webhook.admission.questions import Asking
from webhook.admission.review import Review, UserInfo
from webhook.admission.verdict import Settings
from webhook.decision.answer import as_sent
from webhook.decision.checks import THEFT
from webhook.fields.entries import Identity
from webhook.fields.paths import Path
from webhook.protect.exemptions import is_exempt

_GUARDING = (Action.DENY, Action.REVERT, Action.OVERRIDE)


def review_of(
    plural: str, old: dict[str, Any] | None, new: dict[str, Any], user: UserInfo, field_manager: str
) -> Review:
    group, _, version = new["apiVersion"].rpartition("/")
    metadata = new["metadata"]
    request = {
        "uid": "simulated",
        "operation": "CREATE" if old is None else "UPDATE",
        "resource": {"group": group, "version": version, "resource": plural},
        "kind": {"kind": new["kind"]},
        "name": metadata["name"],
        "namespace": metadata["name"] if (group, plural) == ("", "namespaces") else metadata.get("namespace", ""),
        "userInfo": user,
        "options": {"fieldManager": field_manager},
        "object": new,
        "oldObject": old,
    }
    envelope = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    return Review(msgspec.json.encode(envelope))


def protected_fields(
    plural: str, obj: dict[str, Any], settings: Settings, now: float
) -> Asking[dict[tuple[Identity, Path], list[str]]]:
    """The rules that guard each manager's fields: those that would object if a stranger took them all."""
    disowned = obj | {"metadata": obj["metadata"] | {"managedFields": []}}
    review = review_of(plural, obj, disowned, UserInfo("fieldguard:stranger"), "fieldguard:stranger")
    if is_exempt(review, settings):
        return {}
    guarded: dict[tuple[Identity, Path], list[str]] = {}
    for finding in (yield from THEFT.run(as_sent(review, settings, now), THEFT.rules(settings))):
        for take in finding.edit.takes if isinstance(finding.edit, GiveBack) and finding.action in _GUARDING else ():
            guarded.setdefault((take.entry.identity, take.path), []).append(finding.rule)
    return guarded
