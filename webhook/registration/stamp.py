"""Who may rewrite the registration. Replicas have no leader, so they follow one order and never fight.

The writer leaves a stamp: which policy, which revision of the generator, and a digest of the result. A replica rewrites
only what is damaged, or what it outranks.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec

from webhook.admission.verdict import Settings
from webhook.registration.revision import REVISION as REVISION
from webhook.registration.webhooks import Webhook

STAMP = "fieldguard.io/registration"
PAUSED = "fieldguard.io/paused"

# A newer API server may default keys that we do not know; those are no damage.
_KEYS = (
    *("name", "admissionReviewVersions", "failurePolicy", "matchConditions", "matchPolicy", "namespaceSelector"),
    *("objectSelector", "reinvocationPolicy", "rules", "sideEffects", "timeoutSeconds"),
)


class Stamp(msgspec.Struct, frozen=True):
    version: int
    revision: int
    policy: str
    paused: bool
    webhooks: str


def _digest(webhooks: Sequence[Webhook]) -> str:
    known = [[hook["clientConfig"].get("service"), *(hook.get(key) for key in _KEYS)] for hook in webhooks]
    return hashlib.sha256(msgspec.json.encode(known, order="sorted")).hexdigest()[:16]


def _annotations(configuration: dict[str, Any]) -> dict[str, str]:
    return configuration["metadata"].get("annotations") or {}


def is_paused(configuration: dict[str, Any]) -> bool:
    return _annotations(configuration).get(PAUSED, "").strip().lower() == "true"


def stamp_for(settings: Settings, webhooks: Sequence[Webhook]) -> str:
    stamp = Stamp(1, REVISION, settings.policy.digest, settings.paused, _digest(webhooks))
    return msgspec.json.encode(stamp).decode()


def intact_stamp(configuration: dict[str, Any]) -> Stamp | None:
    """The stamp, if the webhooks are still as its writer left them."""
    try:
        stamp = msgspec.json.decode(_annotations(configuration).get(STAMP, ""), type=Stamp)
    except msgspec.DecodeError:
        return None
    return stamp if stamp.webhooks == _digest(configuration.get("webhooks") or []) else None


def outranks(settings: Settings, stamp: Stamp | None, preferred_policies: Sequence[str]) -> bool:
    """`preferred_policies` holds digests, best first: the ConfigMap's, then the last good one's."""
    if stamp is None or stamp.paused != settings.paused:
        return True

    def rank(digest: str) -> int:
        return -preferred_policies.index(digest) if digest in preferred_policies else -len(preferred_policies)

    return (rank(settings.policy.digest), REVISION) > (rank(stamp.policy), stamp.revision)
