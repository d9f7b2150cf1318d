"""Reviews that no API server sent, so that the command line can ask the server's own decision what it would do."""

import copy
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec

from webhook.admission.findings import Action, Conflict, GiveBack
from webhook.admission.lookups import Lookups
from webhook.admission.ownership import Ownership
from webhook.admission.review import SIMULATED, Metadata, Review, UserInfo
from webhook.admission.target import Target
from webhook.admission.verdict import Settings
from webhook.decision.decision import as_sent
from webhook.fields.entries import Entry, Identity
from webhook.fields.paths import REPLICAS, Path, is_item
from webhook.policy.people import STRANGER
from webhook.policy.presets import Protects
from webhook.policy.protect import ProtectRule
from webhook.protect.checks import theft
from webhook.protect.exemptions import is_exempt
from webhook.protect.override import REASON, UNTIL
from webhook.protect.pipeline import pause, verdict
from webhook.protect.pipeline.run import as_check, judged
from webhook.protect.violation import Violation
from webhook.tools.registry import TOOLS

_GUARDING = (Action.DENY, Action.REVERT, Action.OVERRIDE)
_STRANGER = UserInfo(STRANGER)
_THEFT = as_check(theft.CHECK, TOOLS)


def review_of(
    plural: str, old: dict[str, Any] | None, new: dict[str, Any], user: UserInfo, field_manager: str
) -> Review:
    group, _, version = new["apiVersion"].rpartition("/")
    metadata = new["metadata"]
    request = {
        "uid": SIMULATED,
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
) -> Lookups[dict[tuple[Identity, Path], list[str]]]:
    """The rules that guard each manager's fields: those that would object if a stranger took them all."""
    disowned = obj | {"metadata": obj["metadata"] | {"managedFields": []}}
    review = review_of(plural, obj, disowned, _STRANGER, _STRANGER.username)
    if is_exempt(review, settings):
        return {}
    guarded: dict[tuple[Identity, Path], list[str]] = {}
    for finding in (yield from _THEFT.run(as_sent(review, settings, now), _THEFT.rules(settings))):
        for conflict in (
            finding.edit.conflicts if isinstance(finding.edit, GiveBack) and finding.action in _GUARDING else ()
        ):
            guarded.setdefault((conflict.entry.identity, conflict.path), []).append(finding.rule)
    return guarded


def stranger_at(plural: str, obj: dict[str, Any]) -> Review:
    """A stranger's write that only names the object. It is cheap enough to make for every object."""
    metadata = obj["metadata"]
    place = metadata["name"] if (obj["apiVersion"], plural) == ("v1", "namespaces") else metadata.get("namespace", "")
    review = copy.copy(_stranger_in(plural, obj["apiVersion"], obj["kind"], place))
    review.name = metadata["name"]
    return review


@lru_cache(maxsize=16)
def _stranger_in(plural: str, api_version: str, kind: str, place: str) -> Review:
    named = {"apiVersion": api_version, "kind": kind, "metadata": {"name": place, "namespace": place}}
    return review_of(plural, named, named, _STRANGER, _STRANGER.username)


def stance(review: Review, stored: Metadata, rule: ProtectRule, entry: Entry) -> Lookups[list[Violation]]:
    """What the rule's tool makes of the object as a whole: nothing if it disowns it, a waiver if it stands down."""
    target = Target(review, review.kind, stored, stored)
    # A delete concerns no field in particular, so no rule about single fields gets in the way.
    violation = Violation.of(rule, [Conflict(entry, REPLICAS, None)], "deletes")
    # What an operator makes of a delete says nothing about edits.
    tools = {} if rule.protects is Protects.OPERATORS else TOOLS
    left = []
    for each in (yield from verdict.of_the_tool(violation, target, Ownership(review), tools)):
        left.append((yield from pause.unless_paused(each, target, tools)))
    return left


def guarded_if_owned(
    plural: str, obj: dict[str, Any], rule: ProtectRule, entry: Entry, paths: Sequence[Path], settings: Settings
) -> Lookups[list[Path]]:
    """Those of the paths that the rule would guard if `entry` held them, with no override and no suspend.

    `obj` needs only its metadata: the write changes made-up values.
    """
    annotations = {
        key: text for key, text in (obj["metadata"].get("annotations") or {}).items() if key not in (REASON, UNTIL)
    }
    old = obj | {"metadata": obj["metadata"] | {"annotations": annotations}}
    new = msgspec.json.decode(msgspec.json.encode(old))
    for path in paths:
        _put_a_value(new, path)
    review = review_of(plural, old, new, _STRANGER, _STRANGER.username)
    findings = yield from judged(theft.CHECK, TOOLS, as_sent(review, settings, 0), [Violation.at(rule, entry, paths)])
    edits = [finding.edit for finding in findings if finding.action in (*_GUARDING, Action.WAIVE)]
    return [conflict.path for edit in edits if isinstance(edit, GiveBack) for conflict in edit.conflicts]


def _put_a_value(obj: dict[str, Any], path: Path) -> None:
    """Not inside a list, as managedFields do not say where in it an item is."""
    if any(map(is_item, path)) or (path[0] == "f:metadata" and len(path) != 3):
        return
    for step in path[:-1]:
        if not isinstance(obj.get(step[2:]), dict):
            obj[step[2:]] = {}
        obj = obj[step[2:]]
    obj[path[-1][2:]] = "made-up"
