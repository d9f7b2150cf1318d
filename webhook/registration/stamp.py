"""Who may rewrite the registration. Replicas have no leader, so they all follow one order of precedence.

The writer leaves a stamp in an annotation: its policy, the revision of its generator, a digest of the webhooks, and
the keyring of their paths.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec

from webhook.admission.verdict import Settings
from webhook.registration.keyring import Keyring
from webhook.registration.paths import Webhook, with_secret
from webhook.registration.revision import REVISION

STAMP = "fieldguard.io/registration"
PAUSED = "fieldguard.io/paused"
FORMAT = 1

# A newer API server may add defaults for keys that we do not know. They are left out of the digest.
_KEYS = (
    *("name", "admissionReviewVersions", "failurePolicy", "matchConditions", "matchPolicy", "namespaceSelector"),
    *("objectSelector", "reinvocationPolicy", "rules", "sideEffects", "timeoutSeconds"),
)

Term = dict[str, Any]
"""One of the `matchExpressions` of a namespace selector."""


class _StampVersion(msgspec.Struct, frozen=True):
    version: int


class Stamp(_StampVersion, frozen=True):
    revision: int
    policy: str
    paused: bool
    webhooks: str
    terms: dict[str, list[str]] = {}
    """For each webhook, a digest of each term that we wrote. This tells them from terms that a platform adds."""
    keyring: Keyring | None = None
    """Releases before 0.2.0 write none, and pass over it."""


def digest_of_webhooks(webhooks: Sequence[Webhook]) -> str:
    return _digest([[hook["clientConfig"].get("service"), *(hook.get(key) for key in _KEYS)] for hook in webhooks])


def is_paused(configuration: dict[str, Any]) -> bool:
    return _annotation(configuration, PAUSED).strip().lower() == "true"


def stamp_for(settings: Settings, webhooks: Sequence[Webhook], keyring: Keyring) -> str:
    terms = {hook["name"]: [_digest(term) for term in _terms(hook)] for hook in webhooks}
    digest = digest_of_webhooks(webhooks)
    stamp = Stamp(FORMAT, REVISION, settings.policy.digest, settings.paused, digest, terms, keyring)
    return msgspec.json.encode(stamp).decode()


def stamp_after_rotation(configuration: dict[str, Any], stamp: Stamp, keyring: Keyring) -> str:
    """All else stays as its writer left it, who may be of another release and have written keys that we do not know."""
    as_written = [_without_added_terms(hook, stamp) for hook in configuration["webhooks"]]
    changes = {"webhooks": digest_of_webhooks(with_secret(as_written, keyring.secret)), "keyring": keyring}
    return msgspec.json.encode(msgspec.json.decode(_annotation(configuration, STAMP)) | changes).decode()


def keyring_in(configuration: dict[str, Any] | None) -> Keyring | None:
    """Also if the webhooks are damaged, so that their repair needs no new secret."""
    stamp = _stamp(configuration) if configuration else None
    return stamp.keyring if stamp else None


def has_later_stamp(configuration: dict[str, Any]) -> bool:
    """Whether a later release wrote the stamp, in a format that this one cannot judge."""
    try:
        return msgspec.json.decode(_annotation(configuration, STAMP), type=_StampVersion).version > FORMAT
    except msgspec.DecodeError:
        return False


def intact_stamp(configuration: dict[str, Any]) -> Stamp | None:
    """The stamp, if the webhooks are as its writer left them, apart from any `added_terms`."""
    stamp = _stamp(configuration)
    if stamp is None:
        return None
    as_written = [_without_added_terms(hook, stamp) for hook in configuration.get("webhooks") or ()]
    return stamp if stamp.webhooks == digest_of_webhooks(as_written) else None


def added_terms(configuration: dict[str, Any]) -> list[Term]:
    """The `NotIn` terms that someone else put in our namespace selectors.

    GKE Autopilot adds them on every write, to keep webhooks out of its own namespaces. Removing them would never end.
    """
    stamp = _stamp(configuration)
    if stamp is None:
        return []
    hooks = configuration.get("webhooks") or ()
    return list(
        {_digest(term): term for hook in hooks for term in _terms(hook) if _is_added(term, hook, stamp)}.values()
    )


def outranks(settings: Settings, stamp: Stamp | None, preferred_policies: Sequence[str]) -> bool:
    """`preferred_policies` holds digests, best first: the ConfigMap's, then the last good one's."""
    if stamp is None or stamp.paused != settings.paused:
        return True

    def rank(digest: str) -> int:
        return -preferred_policies.index(digest) if digest in preferred_policies else -len(preferred_policies)

    return (rank(settings.policy.digest), REVISION) > (rank(stamp.policy), stamp.revision)


def _stamp(configuration: dict[str, Any]) -> Stamp | None:
    try:
        stamp = msgspec.json.decode(_annotation(configuration, STAMP), type=Stamp)
    except msgspec.DecodeError:
        return None
    return stamp if stamp.version <= FORMAT else None


def _without_added_terms(hook: Webhook, stamp: Stamp) -> Webhook:
    written = stamp.terms.get(hook["name"])
    if written is None:
        return hook
    # By digest, as a platform may put its terms first, or add one that equals ours.
    kept = {_digest(term): term for term in _terms(hook) if not _is_added(term, hook, stamp)}
    if kept.keys() != set(written):
        return hook
    selector = {key: value for key, value in hook.get("namespaceSelector", {}).items() if key != "matchExpressions"}
    ours = {"matchExpressions": [kept[digest] for digest in written]} if written else {}
    return hook | {"namespaceSelector": selector | ours}


def _is_added(term: Term, hook: Webhook, stamp: Stamp) -> bool:
    written = stamp.terms.get(hook["name"])
    return written is not None and term["operator"] == "NotIn" and _digest(term) not in written


def _terms(hook: Webhook) -> list[Term]:
    return hook.get("namespaceSelector", {}).get("matchExpressions") or []


def _annotation(configuration: dict[str, Any], key: str) -> str:
    annotations: dict[str, str] = configuration["metadata"].get("annotations") or {}
    return annotations.get(key, "")


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]
