"""Reviews that no API server sent, so that the command line can ask the server's own decision what it would do."""

from typing import Any

import msgspec

from webhook.admission.questions import Asking
from webhook.admission.review import Review, UserInfo
from webhook.admission.verdict import ALL_JOBS, Settings, Verdict
from webhook.fields.entries import Identity
from webhook.fields.paths import Path
from webhook.protect.ownership import Ownership
from webhook.protect.theft import find_charges, is_exempt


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
    charges = yield from find_charges(review, settings, ALL_JOBS, Ownership(review), Verdict(), now)
    guarded: dict[tuple[Identity, Path], list[str]] = {}
    for case in charges.cases if charges else ():
        for take in case.takes:
            guarded.setdefault((take.entry.identity, take.path), []).append(case.rule.name)
    return guarded
